//! Lends CUPTI buffers, and appends the records that come back in them.

use std::collections::HashSet;
use std::ffi::{CStr, c_void};
use std::time::Instant;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::abi::{
    self, AnyRecord, CopyRecord, DeviceRecord, KernelRecord, MemsetRecord, PeerCopyRecord,
};
use super::cupti::{Cupti, Failure};
use super::record::{Activity, Record, Transfer, Work};
use super::session::Session;
use super::text::c_text;
use crate::poller::Source;
use crate::process::{self, PerProcess};
use crate::record::clip;

/// About 600 kernels. CUPTI keeps a whole buffer back while one of its records is unfinished, so this
/// bounds what a dying process takes with it.
const BUFFER_BYTES: usize = 128 << 10;

/// A longer symbol is cut, and is then shown without demangling.
const MAX_SYMBOL: usize = 64 << 10;

const KINDS: [u32; 5] = [
    abi::KERNEL,
    abi::COPY,
    abi::MEMSET,
    abi::PEER_COPY,
    abi::DEVICE,
];

pub(super) const SOURCE: Source = Source {
    name: "CUDA",
    poll,
    finish,
};

/// The addresses of the buffers that CUPTI has. It may also hand back one of another profiler's.
static LENT: PerProcess<Mutex<HashSet<usize>>> = PerProcess::new();
/// The hashes of the symbols that have been appended.
static SYMBOLS: PerProcess<Mutex<HashSet<u64>>> = PerProcess::new();

pub(super) fn enable(cupti: &Cupti) -> Result<(), Failure> {
    extern "C" fn clock() -> u64 {
        process::now_ns()
    }
    cupti.prepare_records(clock, lend, take_back)?;
    KINDS
        .iter()
        .try_for_each(|&kind| cupti.set_records(kind, true))
}

pub(super) fn disable(cupti: &Cupti) {
    for kind in KINDS {
        let _ = cupti.set_records(kind, false);
    }
}

/// Once `record` has gone, the program is spared the cost of CUPTI's records.
fn poll() {
    Session::with(|session| {
        if !session.probe.is_heard() {
            disable(&session.cupti);
        }
        session.flush(0);
    });
}

/// A forced flush spoils the records of running kernels, so there is only this one. It does not wait for
/// them, since the program would not have.
fn finish(_deadline: Instant) {
    Session::with(|session| {
        session.flush(0);
        session.append(Record::Exiting);
        session.flush(abi::FORCED);
    });
}

/// This gives a buffer even after the probe has stopped, since CUPTI before 12.9 can crash without one.
unsafe extern "C" fn lend(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    // SAFETY: `malloc` takes any size, and aligns as CUPTI needs. CUPTI gives the three places to fill.
    let lent = unsafe {
        let lent = libc::malloc(BUFFER_BYTES).cast::<u8>();
        (*buffer, *size, *max_records) = (lent, if lent.is_null() { 0 } else { BUFFER_BYTES }, 0);
        lent
    };
    LENT.get_or_init(Mutex::default).lock().insert(lent.addr());
}

unsafe extern "C" fn take_back(
    context: *mut c_void,
    stream: u32,
    buffer: *mut u8,
    _: usize,
    filled: usize,
) {
    Session::with(|session| {
        // SAFETY: CUPTI has filled that much of the buffer with whole records, and names the context.
        let dropped = unsafe {
            if !buffer.is_null() {
                (session.cupti.records(buffer, filled)).for_each(|it| session.append_record(it));
            }
            session.cupti.take_dropped(context, stream)
        };
        if dropped > 0 {
            session.append(Record::Dropped(dropped as u64));
        }
    });
    if LENT
        .get()
        .is_some_and(|lent| lent.lock().remove(&buffer.addr()))
    {
        // SAFETY: the buffer came from `malloc` in `lend`, and CUPTI is done with it.
        unsafe { libc::free(buffer.cast()) };
    }
}

/// Every kind of timed record has these fields, each at offsets of its own.
macro_rules! activity {
    ($record:expr, $work:expr) => {
        Activity {
            start_ns: $record.start(),
            end_ns: $record.end(),
            device: $record.device(),
            stream: $record.stream(),
            correlation: $record.correlation(),
            node: $record.node(),
            work: $work,
        }
    };
}

impl Session {
    fn flush(&self, flags: u32) {
        if let Err(failure) = self.cupti.flush(flags) {
            let cause = self.cupti.explain(failure);
            (self.probe.directory()).note(format_args!("CUDA kernels may be missing: {cause}"));
        }
    }

    /// # Safety
    ///
    /// `record` must point at one of CUPTI's records, in a buffer that it has just handed back.
    unsafe fn append_record(&self, record: *const u8) {
        // SAFETY: a record's kind says which structure it is, and its name is null or a C string.
        let activity = unsafe {
            match AnyRecord::at(record).kind() {
                abi::KERNEL => {
                    let kernel = KernelRecord::at(record);
                    let name = kernel.name();
                    let name = if name.is_null() {
                        c""
                    } else {
                        CStr::from_ptr(name)
                    };
                    activity!(kernel, self.work_of(kernel, name))
                }
                abi::COPY => {
                    let copy = CopyRecord::at(record);
                    activity!(copy, Work::Transfer(transfer_of(copy), copy.bytes()))
                }
                abi::PEER_COPY => {
                    let copy = PeerCopyRecord::at(record);
                    activity!(copy, Work::Transfer(Transfer::BetweenDevices, copy.bytes()))
                }
                abi::MEMSET => {
                    let memset = MemsetRecord::at(record);
                    activity!(memset, Work::Transfer(Transfer::Memset, memset.bytes()))
                }
                abi::DEVICE => {
                    let device = DeviceRecord::at(record);
                    let (ordinal, uuid, name) = (device.id(), device.uuid(), c_text(device.name()));
                    return self.append(Record::Device {
                        ordinal,
                        uuid,
                        driver: &self.driver,
                        name: clip(&name),
                    });
                }
                // The program has enabled this kind for a profiler of its own.
                _ => return,
            }
        };
        self.probe.announce(1);
        self.append(Record::Activity(activity));
    }

    fn work_of(&self, kernel: KernelRecord, name: &CStr) -> Work {
        let hash = xxh3_64(name.to_bytes());
        // The lock is held while appending, so that no thread uses a symbol before it is defined.
        let mut symbols = SYMBOLS.get_or_init(Mutex::default).lock();
        if symbols.insert(hash) {
            let text = name.to_string_lossy();
            let text = &text[..text.floor_char_boundary(MAX_SYMBOL)];
            self.append(Record::Symbol { hash, text });
        }
        Work::Kernel {
            symbol: hash,
            grid: [kernel.grid_x(), kernel.grid_y(), kernel.grid_z()],
            block: [kernel.block_x(), kernel.block_y(), kernel.block_z()],
            registers: kernel.registers(),
            shared_bytes: kernel
                .static_shared()
                .saturating_add(kernel.dynamic_shared()),
        }
    }
}

fn transfer_of(copy: CopyRecord) -> Transfer {
    let is_pageable = [copy.source(), copy.target()]
        .map(u32::from)
        .contains(&abi::PAGEABLE);
    match copy.direction().into() {
        abi::HOST_TO_DEVICE | abi::HOST_TO_ARRAY => Transfer::HostToDevice { is_pageable },
        abi::DEVICE_TO_HOST | abi::ARRAY_TO_HOST => Transfer::DeviceToHost { is_pageable },
        abi::HOST_TO_HOST => Transfer::WithinHost,
        abi::PEER_TO_PEER => Transfer::BetweenDevices,
        _ => Transfer::WithinDevice,
    }
}
