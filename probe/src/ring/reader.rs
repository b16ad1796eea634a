//! The end of a ring that `record` holds. It trusts nothing that it reads.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::MmapOptions;

use super::{FRAME, HEADER, MAX_CAPACITY, MIN_CAPACITY, Mapping, frame};
use crate::record::Record;

/// One call reads about this many bytes at most, so that no process holds up the others.
const MAX_READ: u64 = 256 << 10;
/// A count of launches beyond this is not believed.
const MAX_COUNT: u64 = 1 << 48;

/// Reads the records of one process.
#[derive(Debug)]
pub struct Reader {
    file: File,
    mapping: Mapping,
    pid: u32,
    name: String,
    tail: u64,
    /// The header's figures, as they were when it was last looked at.
    launched: u64,
    dropped: u64,
    first_launch_ns: u64,
    /// The launches of the records that have been read.
    accounted: u64,
    is_damaged: bool,
    record: Vec<u8>,
}

/// The announced launches of which no record has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// Their records found the ring full.
    pub dropped: u64,
    /// Their results had not been appended.
    pub unfinished: u64,
    /// The ring was damaged before their records were read.
    pub damaged: u64,
}

impl Reader {
    /// This many calls of [`read`](Self::read) take all that was waiting before the first.
    pub const READS_PER_LAP: u64 = MAX_CAPACITY as u64 / MAX_READ + 1;

    /// Takes the ring at `path` out of its directory.
    ///
    /// # Errors
    ///
    /// The file cannot be mapped, or is no ring.
    pub fn open(path: &Path) -> io::Result<Self> {
        let opened = File::options().read(true).write(true).open(path);
        fs::remove_file(path)?;
        let file = opened?;
        let capacity = file.metadata()?.len().saturating_sub(HEADER as u64);
        if !(MIN_CAPACITY as u64..=MAX_CAPACITY as u64).contains(&capacity) {
            return Err(io::Error::other("it does not have the size of a ring"));
        }
        let length = HEADER + capacity as usize;
        let mapping = Mapping(MmapOptions::new().len(length).map_raw(&file)?);
        let name = mapping.header().name.iter().map(|byte| byte.load(Relaxed));
        let name = Vec::from_iter(name.take_while(|&byte| byte != 0));
        Ok(Self {
            pid: mapping.header().pid.load(Relaxed) as u32,
            name: String::from_utf8_lossy(&name).into_owned(),
            file,
            mapping,
            tail: 0,
            launched: 0,
            dropped: 0,
            first_launch_ns: 0,
            accounted: 0,
            is_damaged: false,
            record: Vec::new(),
        })
    }

    /// The id that the process has in its own namespace.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The name of its program.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the process may still append. Ask before the last [`read`](Self::read), not after it.
    pub fn is_alive(&self) -> bool {
        self.file.try_lock_shared().is_err()
    }

    /// Whether a record was torn or changed. None is read from there on.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged
    }

    /// Gives `take` some of the waiting records, in order, and says whether more are waiting.
    ///
    /// Each comes with the time of the process's first launch, which is 0 until there is one.
    pub fn read(&mut self, mut take: impl FnMut(Record<'_>, u64)) -> bool {
        if !self.is_whole() {
            self.is_damaged = true;
            return false;
        }
        let header = self.mapping.header();
        let head = header.head.load(Acquire);
        let believed = |count, before| Some(count).filter(|&it| it < MAX_COUNT).unwrap_or(before);
        self.launched = believed(header.launched.load(Relaxed), self.launched);
        self.dropped = believed(header.dropped.load(Relaxed), self.dropped);
        self.first_launch_ns = header.first_launch_ns.load(Relaxed);

        let enough = self.tail.saturating_add(MAX_READ);
        while !self.is_damaged && self.tail != head && self.tail < enough {
            self.is_damaged = self.read_one(head, &mut take).is_none();
        }
        if self.is_damaged {
            // The writer goes on counting its launches, and must not wait for room.
            self.tail = head;
        }
        self.mapping.header().tail.store(self.tail, Release);
        self.tail != head
    }

    fn read_one(&mut self, head: u64, take: &mut impl FnMut(Record<'_>, u64)) -> Option<()> {
        let waiting = usize::try_from(head.checked_sub(self.tail)?).ok()?;
        let mut framed = [0; FRAME];
        self.mapping.read(self.tail, &mut framed);
        let length = u64::from_le_bytes(framed) as u32 as usize;
        if waiting > self.mapping.capacity() || length > waiting.checked_sub(FRAME)? {
            return None;
        }
        self.record.resize(length, 0);
        (self.mapping).read(self.tail + FRAME as u64, &mut self.record);
        if framed != frame(self.tail, &self.record) {
            return None;
        }
        let record: Record = postcard::from_bytes(&self.record).ok()?;
        self.accounted = self.accounted.saturating_add(record.launches());
        self.tail += (FRAME + length) as u64;
        take(record, self.first_launch_ns);
        Some(())
    }

    /// What is missing, as of the latest [`read`](Self::read).
    pub fn counts(&self) -> Counts {
        let missing = self.launched.saturating_sub(self.accounted);
        let rest = missing.saturating_sub(self.dropped);
        Counts {
            dropped: self.dropped,
            unfinished: if self.is_damaged { 0 } else { rest },
            damaged: if self.is_damaged { rest } else { 0 },
        }
    }

    /// Touching the mapping of a file that has been cut short would raise `SIGBUS`.
    fn is_whole(&self) -> bool {
        let length = self.mapping.0.len() as u64;
        self.file.metadata().is_ok_and(|file| file.len() >= length)
    }
}

/// Tells a process that outlives `record` to stop appending.
impl Drop for Reader {
    fn drop(&mut self) {
        if self.is_whole() {
            self.mapping.header().is_closed.store(1, Relaxed);
        }
    }
}
