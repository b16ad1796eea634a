//! The subscriber's buffers, under CUPTI's rules.
//!
//! A record takes its place when its work is launched. A buffer is handed back only once all of its
//! records have finished, and only if it is full or there is a flush. A forced flush hands back every
//! buffer, with zero times in the records that have not finished.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr::null_mut;

pub type Request = extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
pub type Complete = extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

/// The size of a record in CUPTI 13.0, by its kind.
pub fn size_of_record(kind: u32) -> Option<usize> {
    Some(match kind {
        1 | 22 => 96,
        2 => 88,
        8 => 184,
        10 => 216,
        _ => return None,
    })
}

struct Buffer {
    address: usize,
    size: usize,
    filled: usize,
    /// The offset and the end of each record that was still running when it was added.
    running: Vec<(usize, u64)>,
}

pub struct Buffers {
    request: Request,
    complete: Complete,
    lent: VecDeque<Buffer>,
}

impl Buffers {
    pub fn new(request: Request, complete: Complete) -> Self {
        let lent = VecDeque::new();
        Self {
            request,
            complete,
            lent,
        }
    }

    /// Says whether the subscriber gave room for the record.
    pub fn add(&mut self, record: &[u8], end_ns: u64, now_ns: u64) -> bool {
        let fits = |buffer: &Buffer| buffer.filled + record.len() <= buffer.size;
        if !self.lent.back().is_some_and(fits) {
            self.flush(now_ns, false);
            let (mut start, mut size) = (null_mut(), 0);
            (self.request)(&mut start, &mut size, &mut 0);
            if start.is_null() || size < record.len() {
                return false;
            }
            assert!(start.cast::<u64>().is_aligned());
            let (address, running) = (start.expose_provenance(), Vec::new());
            self.lent.push_back(Buffer {
                address,
                size,
                filled: 0,
                running,
            });
        }
        let buffer = self.lent.back_mut().unwrap();
        let place = (buffer.address + buffer.filled) as *mut u8;
        // SAFETY: the subscriber has lent us the buffer, and the record fits.
        unsafe { place.copy_from_nonoverlapping(record.as_ptr(), record.len()) };
        buffer
            .running
            .extend((end_ns > now_ns).then_some((buffer.filled, end_ns)));
        buffer.filled += record.len();
        true
    }

    /// The newest buffer goes first, since CUPTI promises no order.
    pub fn flush(&mut self, now_ns: u64, is_forced: bool) {
        for mut buffer in std::mem::take(&mut self.lent).into_iter().rev() {
            buffer.running.retain(|&(_, end_ns)| end_ns > now_ns);
            if !buffer.running.is_empty() && !is_forced {
                self.lent.push_front(buffer);
                continue;
            }
            for (offset, _) in buffer.running {
                // SAFETY: a timed record lies there, whose start and end are its bytes 16 to 32.
                unsafe { ((buffer.address + offset + 16) as *mut u8).write_bytes(0, 16) };
            }
            (self.complete)(
                null_mut(),
                0,
                buffer.address as _,
                buffer.size,
                buffer.filled,
            );
        }
    }
}
