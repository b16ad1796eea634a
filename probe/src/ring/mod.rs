//! A queue of records in a file that one process writes and `record` reads, both through a mapping.
//!
//! The file is a [`Header`] and then the ring's bytes. `head` and `tail` count the bytes that have been
//! written and read, and never wrap. Each record is framed by its length and a checksum, and is
//! committed when `head` moves past it. So a writer that is killed leaves only whole records.
//!
//! The writer locks the file, maps it and closes it. The lock then lasts as long as the mapping, and
//! tells the reader that the process lives, even in another namespace.

mod reader;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::atomic::{AtomicU8, AtomicU64};

use memmap2::MmapRaw;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use reader::{Counts, Reader};
pub(crate) use writer::Writer;

const HEADER: usize = 4096;
/// The bytes of a record's length and checksum.
const FRAME: usize = 8;
/// The most and the least that a ring holds. A Vulkan dispatch takes about 30 bytes.
const MAX_CAPACITY: usize = 8 << 20;
const MIN_CAPACITY: usize = 4096;

/// Every field is atomic, since the other process may change any of them at any time.
#[repr(C)]
struct Header {
    head: AtomicU64,
    launched: AtomicU64,
    /// The launches of the records that found no room.
    dropped: AtomicU64,
    first_launch_ns: AtomicU64,
    pid: AtomicU64,
    /// The program's name, padded with zeros. It also keeps `tail` off the cache line of `head`.
    name: [AtomicU8; 256],
    tail: AtomicU64,
    /// Set once nothing will be read any more.
    is_closed: AtomicU64,
}

/// A ring's file, which is longer than [`HEADER`].
#[derive(Debug)]
struct Mapping(MmapRaw);

impl Mapping {
    fn header(&self) -> &Header {
        const { assert!(size_of::<Header>() <= HEADER) };
        // SAFETY: the mapping is aligned to a page and long enough, and any bytes make valid atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }

    fn capacity(&self) -> usize {
        self.0.len() - HEADER
    }

    /// Where the `length` bytes from `position` lie: up to the end of the ring, and then from its start.
    fn pieces(&self, position: u64, length: usize) -> [(*mut u8, usize); 2] {
        assert!(length <= self.capacity());
        let ring = self.0.as_mut_ptr().wrapping_add(HEADER);
        let offset = (position % self.capacity() as u64) as usize;
        let first = length.min(self.capacity() - offset);
        [(ring.wrapping_add(offset), first), (ring, length - first)]
    }

    fn write(&self, position: u64, bytes: &[u8]) {
        let [(first, length), (second, rest)] = self.pieces(position, bytes.len());
        // SAFETY: both pieces lie in the mapping, to whose bytes there is no reference.
        unsafe {
            first.copy_from_nonoverlapping(bytes.as_ptr(), length);
            second.copy_from_nonoverlapping(bytes[length..].as_ptr(), rest);
        }
    }

    fn read(&self, position: u64, into: &mut [u8]) {
        let [(first, length), (second, rest)] = self.pieces(position, into.len());
        // SAFETY: both pieces lie in the mapping. Only the copy is looked at, so it cannot change later.
        unsafe {
            first.copy_to_nonoverlapping(into.as_mut_ptr(), length);
            second.copy_to_nonoverlapping(into[length..].as_mut_ptr(), rest);
        }
    }
}

/// What comes before a record. The checksum covers its position, so a record of an earlier lap fails it.
fn frame(position: u64, record: &[u8]) -> [u8; FRAME] {
    let checksum = xxh3_64_with_seed(record, position);
    (checksum << 32 | record.len() as u64).to_le_bytes()
}
