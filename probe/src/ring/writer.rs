//! The probe's end of a ring.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use memmap2::{Advice, MmapRaw};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::{Errno, retry_on_intr};

use super::{FRAME, HEADER, MAX_CAPACITY, MIN_CAPACITY, Mapping, frame};
use crate::process;

/// How long a full ring waits for `record`. It does not wait again until something has been read.
const PATIENCE: Duration = Duration::from_secs(1);
/// One part in this many is kept for definitions.
const RESERVE: usize = 8;

#[derive(Debug)]
pub(crate) struct Writer {
    mapping: Mapping,
    head: u64,
    launched: u64,
    dropped: u64,
    /// Where the reader stood when it was last waited for in vain.
    stalled_at: Option<u64>,
}

impl Writer {
    /// Makes a ring, which appears at `path` only once it is whole and locked.
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        Self::with_limit(path, process::file_size_limit())
    }

    pub(super) fn with_limit(path: &Path, file_size: u64) -> io::Result<Self> {
        let draft = path.with_extension("draft");
        let create = || {
            let file = File::create_new(&draft)?;
            allocate(&file, file_size)?;
            file.lock()?;
            let mapping = Mapping(MmapRaw::map_raw(&file)?);
            mapping.0.advise(Advice::DontFork)?;
            let header = mapping.header();
            header.pid.store(std::process::id().into(), Relaxed);
            for (place, byte) in header.name.iter().zip(process::name().bytes()) {
                place.store(byte, Relaxed);
            }
            fs::rename(&draft, path).map(|()| mapping)
        };
        Ok(Self {
            mapping: create().inspect_err(|_| drop(fs::remove_file(&draft)))?,
            head: 0,
            launched: 0,
            dropped: 0,
            stalled_at: None,
        })
    }

    pub(crate) fn announce(&mut self, launches: u64) {
        let header = self.mapping.header();
        if header.first_launch_ns.load(Relaxed) == 0 {
            header.first_launch_ns.store(process::now_ns(), Relaxed);
        }
        self.launched += launches;
        header.launched.store(self.launched, Relaxed);
    }

    pub(crate) fn count_dropped(&mut self, launches: u64) {
        self.dropped += launches;
        self.mapping.header().dropped.store(self.dropped, Relaxed);
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.mapping.header().is_closed.load(Relaxed) != 0
    }

    /// Says whether the record found room. `is_abandoned` is asked only while the ring is full.
    pub(crate) fn append(
        &mut self,
        record: &[u8],
        is_definition: bool,
        is_abandoned: impl Fn() -> bool,
    ) -> bool {
        let capacity = self.mapping.capacity();
        let usable = capacity - if is_definition { 0 } else { capacity / RESERVE };
        let length = FRAME + record.len();
        let end = self.head + length as u64;
        let needed_tail = end.saturating_sub(usable as u64);
        if length > usable || (self.tail() < needed_tail && !self.wait(needed_tail, is_abandoned)) {
            return false;
        }
        self.mapping.write(self.head, &frame(self.head, record));
        self.mapping.write(self.head + FRAME as u64, record);
        self.head = end;
        self.mapping.header().head.store(end, Release);
        true
    }

    fn tail(&self) -> u64 {
        self.mapping.header().tail.load(Acquire)
    }

    /// Says whether the reader has come as far as `needed_tail` in time.
    #[cold]
    fn wait(&mut self, needed_tail: u64, is_abandoned: impl Fn() -> bool) -> bool {
        if self.stalled_at == Some(self.tail()) {
            return false;
        }
        let start = Instant::now();
        while self.tail() < needed_tail {
            if is_abandoned() {
                self.mapping.header().is_closed.store(1, Relaxed);
            }
            if self.is_closed() || start.elapsed() > PATIENCE {
                self.stalled_at = Some(self.tail());
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

/// Gives the file all of its pages now. On a full disk, a missing one would raise `SIGBUS` later.
fn allocate(file: &File, file_size: u64) -> io::Result<()> {
    let allowed = file_size.saturating_sub(HEADER as u64);
    let mut capacity = allowed.min(MAX_CAPACITY as u64);
    let mut error = Errno::FBIG;
    while capacity >= MIN_CAPACITY as u64 {
        let length = HEADER as u64 + capacity;
        match retry_on_intr(|| fallocate(file, FallocateFlags::empty(), 0, length)) {
            Ok(()) => return file.set_len(length),
            Err(Errno::OPNOTSUPP) => {
                return io::copy(&mut io::Read::take(io::repeat(0), length), &mut &*file).map(drop);
            }
            Err(other) => (error, capacity) = (other, capacity / 4),
        }
    }
    Err(error.into())
}
