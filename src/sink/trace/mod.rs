//! The trace, on its way from the launching threads to the writer.
//!
//! Each thread copies its events into a [`Buffer`] of its own. The writer swaps a full one for an
//! empty one, and [`json`] formats it. A launch that finds its buffer full waits, so that a flood
//! loses nothing. If the writer takes nothing for a second the trace is stalled, and events are
//! dropped and counted until it moves again.

mod batch;
mod json;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::Thread;
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::{Condvar, Mutex, MutexGuard};

pub(crate) use batch::Batch;
pub(crate) use json::{CLOSING, Formatter, count_events};

/// How long anything waits for an output that does not move.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

/// The same for an output that has not opened yet, and may never.
const PATIENCE_FOR_OPENING: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct Trace {
    buffers: Mutex<Vec<&'static Buffer>>,
    writer: OnceCell<Thread>,
    /// How many times the writer has taken a buffer.
    taken: AtomicU64,
    is_stalled: AtomicBool,
    dropped: AtomicU64,
}

/// One thread's events.
pub(crate) struct Buffer {
    trace: &'static Trace,
    batch: Mutex<Batch>,
    has_room: Condvar,
}

impl Trace {
    pub(crate) fn new_buffer(&'static self) -> &'static Buffer {
        let buffer = Box::leak(Box::new(Buffer {
            trace: self,
            batch: Mutex::new(Batch::new(self.id())),
            has_room: Condvar::new(),
        }));
        // A thread's first wait allocates, which no warm launch may do.
        (buffer.has_room).wait_for(&mut buffer.batch.lock(), Duration::ZERO);
        self.buffers.lock().push(buffer);
        buffer
    }

    /// A trace is never freed, so its address is unique.
    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The events that never reached the file.
    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// Says which thread to wake when a buffer fills.
    pub(super) fn set_writer(&self, writer: Thread) {
        let _ = self.writer.set(writer);
    }

    pub(super) fn empty_batch(&self) -> Batch {
        Batch::new(self.id())
    }

    /// Swaps the events of the buffer at `index` for `empty`, and says whether there is such a buffer.
    pub(super) fn take(&self, index: usize, empty: &mut Batch) -> bool {
        let Some(buffer) = self.buffers.lock().get(index).copied() else {
            return false;
        };
        let mut batch = buffer.batch.lock();
        if !batch.is_empty() {
            std::mem::swap(&mut *batch, empty);
            self.taken.fetch_add(1, Relaxed);
            self.is_stalled.store(false, Relaxed);
            buffer.has_room.notify_all();
        }
        true
    }

    /// Frees the buffers, and drops what they hold and whatever comes later. `unwritten` events had
    /// been taken, but not written.
    pub(super) fn close(&self, unwritten: u64) {
        self.is_stalled.store(true, Relaxed);
        self.dropped.fetch_add(unwritten, Relaxed);
        for buffer in self.buffers.lock().iter() {
            let left = std::mem::take(&mut *buffer.batch.lock());
            self.dropped.fetch_add(left.events_from(0), Relaxed);
            buffer.has_room.notify_all();
        }
    }

    fn wake_writer(&self) {
        if let Some(writer) = self.writer.get() {
            writer.unpark();
        }
    }
}

impl Buffer {
    /// Lets `add` add one event, once there is room.
    #[inline]
    pub(crate) fn push(&self, add: impl FnOnce(&mut Batch)) {
        let mut batch = self.batch.lock();
        if batch.is_full() && !self.wait_for_room(&mut batch) {
            self.trace.dropped.fetch_add(1, Relaxed);
            return;
        }
        let was_half_full = batch.is_half_full();
        add(&mut batch);
        if !was_half_full && batch.is_half_full() {
            self.trace.wake_writer();
        }
    }

    #[cold]
    fn wait_for_room(&self, batch: &mut MutexGuard<'_, Batch>) -> bool {
        let trace = self.trace;
        while batch.is_full() && !trace.is_stalled.load(Relaxed) {
            let taken = trace.taken.load(Relaxed);
            let patience = match trace.writer.get() {
                Some(_) => PATIENCE,
                None => PATIENCE_FOR_OPENING,
            };
            trace.wake_writer();
            let timed_out = self.has_room.wait_for(batch, patience).timed_out();
            // A writer that is busy with other threads' buffers is not stalled.
            if timed_out && trace.taken.load(Relaxed) == taken {
                trace.is_stalled.store(true, Relaxed);
            }
        }
        !batch.is_full()
    }
}
