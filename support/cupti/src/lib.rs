//! A stand-in for CUPTI 13.0, which follows NVIDIA's headers and what an H200 was seen to do. It is no GPU.
//!
//! `cuda-player` feeds it through the functions that begin with `stand_in_`. It delivers only the
//! callbacks and records that were enabled, and keeps the rules of [`buffers`]. As the real one does, it
//! has one subscriber, and hangs if a forked child flushes.

mod buffers;
mod names;

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use buffers::{Buffers, Complete, Request, size_of_record};

type Callback = extern "C" fn(*mut c_void, u32, u32, *const u8);

const INVALID_PARAMETER: u32 = 1;
const INVALID_OPERATION: u32 = 7;
const END_OF_BUFFER: u32 = 12;
const INVALID_KIND: u32 = 21;
const ANOTHER_SUBSCRIBER: u32 = 39;

static SUBSCRIBER: OnceLock<Callback> = OnceLock::new();
static SUBSCRIBED_PROCESS: AtomicU32 = AtomicU32::new(0);
static CLOCK: OnceLock<extern "C" fn() -> u64> = OnceLock::new();
/// By domain and id.
static CALLBACKS: [[AtomicBool; 1024]; 4] = [const { [const { AtomicBool::new(false) }; 1024] }; 4];
static KINDS: [AtomicBool; 64] = [const { AtomicBool::new(false) }; 64];
static BUFFERS: Mutex<Option<Buffers>> = Mutex::new(None);
static DROPPED: AtomicUsize = AtomicUsize::new(0);

fn set(flag: Option<&AtomicBool>, is_on: bool) -> u32 {
    flag.map(|flag| flag.store(is_on, Relaxed))
        .map_or(INVALID_PARAMETER, |()| 0)
}

fn callback_flag(domain: u32, id: u32) -> Option<&'static AtomicBool> {
    CALLBACKS.get(domain as usize)?.get(id as usize)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetVersion(version: &mut u32) -> u32 {
    *version = 130_001;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetResultString(result: u32, text: &mut *const c_char) -> u32 {
    *text = match result {
        ANOTHER_SUBSCRIBER => c"CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED".as_ptr(),
        _ => c"CUPTI_ERROR_UNKNOWN".as_ptr(),
    };
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetCallbackName(domain: u32, id: u32, name: &mut *const c_char) -> u32 {
    let known = names::FUNCTIONS
        .iter()
        .find(|known| (domain, id) == (1, known.0));
    known
        .map(|known| *name = known.1.as_ptr())
        .map_or(INVALID_PARAMETER, |()| 0)
}

/// `STAND_IN_REFUSES` gives the error with which it fails.
#[unsafe(no_mangle)]
extern "C" fn cuptiSubscribe(handle: &mut usize, callback: Callback, _: *mut c_void) -> u32 {
    if let Ok(error) = std::env::var("STAND_IN_REFUSES") {
        return error.parse().unwrap();
    }
    if SUBSCRIBER.set(callback).is_err() {
        return ANOTHER_SUBSCRIBER;
    }
    SUBSCRIBED_PROCESS.store(std::process::id(), Relaxed);
    *handle = 1;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiUnsubscribe(_: usize) -> u32 {
    CALLBACKS
        .as_flattened()
        .iter()
        .for_each(|flag| flag.store(false, Relaxed));
    0
}

/// `STAND_IN_LACKS` gives an id that it refuses.
#[unsafe(no_mangle)]
extern "C" fn cuptiEnableCallback(is_on: u32, handle: usize, domain: u32, id: u32) -> u32 {
    if std::env::var("STAND_IN_LACKS") == Ok(id.to_string()) {
        return INVALID_PARAMETER;
    }
    set(
        callback_flag(domain, id).filter(|_| handle == 1),
        is_on != 0,
    )
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityRegisterTimestampCallback(clock: extern "C" fn() -> u64) -> u32 {
    let is_late = KINDS.iter().any(|kind| kind.load(Relaxed));
    if is_late || CLOCK.set(clock).is_err() {
        INVALID_OPERATION
    } else {
        0
    }
}

/// The latest caller gets all further records, as `torch.profiler` does when it does not subscribe.
#[unsafe(no_mangle)]
extern "C" fn cuptiActivityRegisterCallbacks(request: Request, complete: Complete) -> u32 {
    *BUFFERS.lock().unwrap() = Some(Buffers::new(request, complete));
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityEnable(kind: u32) -> u32 {
    set(KINDS.get(kind as usize), true)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityDisable(kind: u32) -> u32 {
    set(KINDS.get(kind as usize), false)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityFlushAll(flags: u32) -> u32 {
    while SUBSCRIBED_PROCESS.load(Relaxed) != std::process::id() {
        std::thread::park();
    }
    let mut buffers = BUFFERS.lock().unwrap();
    let flushed = buffers
        .as_mut()
        .map(|it| it.flush(stand_in_now(), flags & 1 != 0));
    flushed.map_or(INVALID_OPERATION, |()| 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityGetNextRecord(
    buffer: *mut u8,
    filled: usize,
    record: &mut *mut u8,
) -> u32 {
    // SAFETY: `record` is null or a record in the buffer, and each record begins with its kind.
    let size = unsafe { record.cast::<u32>().as_ref() }.map(|&kind| size_of_record(kind));
    let next = match size {
        None => buffer,
        Some(Some(size)) => record.wrapping_add(size),
        Some(None) => return INVALID_KIND,
    };
    if next >= buffer.wrapping_add(filled) {
        return END_OF_BUFFER;
    }
    *record = next;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuptiActivityGetNumDroppedRecords(_: *mut c_void, _: u32, count: &mut usize) -> u32 {
    *count = DROPPED.swap(0, Relaxed);
    0
}

/// The player gives each node its id for a handle.
#[unsafe(no_mangle)]
extern "C" fn cuptiGetGraphNodeId(node: u64, id: &mut u64) -> u32 {
    *id = node;
    0
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_now() -> u64 {
    let real_time = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    CLOCK.get().map_or_else(real_time, |clock| clock())
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_callback(domain: u32, id: u32, data: *const u8) {
    if callback_flag(domain, id).is_some_and(|flag| flag.load(Relaxed)) {
        SUBSCRIBER.get().unwrap()(std::ptr::null_mut(), domain, id, data);
    }
}

/// Adds a record that finishes at `end_ns`.
#[unsafe(no_mangle)]
unsafe extern "C" fn stand_in_record(record: *const u8, size: usize, end_ns: u64, now_ns: u64) {
    // SAFETY: the player gives a slice.
    let record = unsafe { std::slice::from_raw_parts(record, size) };
    let kind = u32::from_le_bytes(*record.first_chunk().unwrap());
    if KINDS[kind as usize].load(Relaxed)
        && let Some(buffers) = &mut *BUFFERS.lock().unwrap()
    {
        assert_eq!(Some(size), size_of_record(kind));
        stand_in_drop((!buffers.add(record, end_ns, now_ns)).into());
    }
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_drop(records: usize) {
    DROPPED.fetch_add(records, Relaxed);
}
