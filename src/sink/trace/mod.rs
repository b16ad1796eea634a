//! The trace, on its way from the launching threads to the writer.
//!
//! Each thread copies its events into a [`Buffer`] of its own. The writer swaps a full one for an
//! empty one, and [`json`] formats it. A launch that finds its buffer full waits, so that a flood
//! loses nothing. If the writer takes nothing for a second the trace is stalled, and events are
//! dropped and counted until it moves again.

mod chunk;
mod json;

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::Thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

pub(crate) use chunk::Chunk;
pub(crate) use json::{CLOSING, Formatter, count_events};

/// How long anything waits for an output that does not move.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

/// The same for an output that has not opened yet, and may never.
const PATIENCE_FOR_OPENING: Duration = Duration::from_millis(200);

/// The buffers of one profiler's threads. They serve one trace file after another.
#[derive(Default)]
pub(crate) struct Trace {
    buffers: Mutex<Vec<&'static Buffer>>,
    /// The number of the file that is being written, which is unique in the process. 0 if none is wanted.
    id: AtomicUsize,
    writer: Mutex<Option<Thread>>,
    /// How many times the writer has taken a buffer.
    taken: AtomicU64,
    is_stalled: AtomicBool,
    dropped: AtomicU64,
}

/// One thread's events.
pub(crate) struct Buffer {
    trace: &'static Trace,
    chunk: Mutex<Chunk>,
    has_room: Condvar,
}

impl Trace {
    pub(crate) fn new_buffer(&'static self) -> &'static Buffer {
        let mut buffers = self.buffers.lock();
        let buffer = Box::leak(Box::new(Buffer {
            trace: self,
            chunk: Mutex::new(Chunk::new(self.id())),
            has_room: Condvar::new(),
        }));
        // A thread's first wait allocates, which no warm launch may do.
        (buffer.has_room).wait_for(&mut buffer.chunk.lock(), Duration::ZERO);
        buffers.push(buffer);
        buffer
    }

    fn id(&self) -> usize {
        self.id.load(Relaxed)
    }

    /// Begins to take events for a new file.
    pub(super) fn open(&self) {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(1);
        let buffers = self.buffers.lock();
        self.id.store(NEXT_ID.fetch_add(1, Relaxed), Relaxed);
        for buffer in buffers.iter() {
            *buffer.chunk.lock() = self.empty_chunk();
        }
        *self.writer.lock() = None;
        self.is_stalled.store(false, Relaxed);
    }

    /// Says that no more events are wanted, so that one which is still on its way is not missed.
    pub(super) fn stop(&self) {
        self.id.store(0, Relaxed);
    }

    /// The events that never reached the file.
    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// Says which thread to wake when a buffer fills.
    pub(super) fn set_writer(&self, writer: Thread) {
        *self.writer.lock() = Some(writer);
    }

    pub(super) fn empty_chunk(&self) -> Chunk {
        Chunk::new(self.id())
    }

    /// Swaps the events of the buffer at `index` for `empty`, and says whether there is such a buffer.
    pub(super) fn take(&self, index: usize, empty: &mut Chunk) -> bool {
        let Some(buffer) = self.buffers.lock().get(index).copied() else {
            return false;
        };
        let mut chunk = buffer.chunk.lock();
        if !chunk.is_empty() {
            std::mem::swap(&mut *chunk, empty);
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
            let left = std::mem::take(&mut *buffer.chunk.lock());
            self.count_dropped(left.events_from(0));
            buffer.has_room.notify_all();
        }
    }

    fn count_dropped(&self, events: u64) {
        if self.id() != 0 {
            self.dropped.fetch_add(events, Relaxed);
        }
    }

    fn wake_writer(&self) {
        if let Some(writer) = &*self.writer.lock() {
            writer.unpark();
        }
    }
}

impl Buffer {
    /// Lets `add` add one event, once there is room.
    #[inline]
    pub(crate) fn push(&self, add: impl FnOnce(&mut Chunk)) {
        let mut chunk = self.chunk.lock();
        if chunk.is_full() && !self.wait_for_room(&mut chunk) {
            self.trace.count_dropped(1);
            return;
        }
        let was_half_full = chunk.is_half_full();
        add(&mut chunk);
        if !was_half_full && chunk.is_half_full() {
            self.trace.wake_writer();
        }
    }

    #[cold]
    fn wait_for_room(&self, chunk: &mut MutexGuard<'_, Chunk>) -> bool {
        let trace = self.trace;
        while chunk.is_full() && trace.id() != 0 && !trace.is_stalled.load(Relaxed) {
            let taken = trace.taken.load(Relaxed);
            let patience = match *trace.writer.lock() {
                Some(_) => PATIENCE,
                None => PATIENCE_FOR_OPENING,
            };
            trace.wake_writer();
            let timed_out = self.has_room.wait_for(chunk, patience).timed_out();
            // A writer that is busy with other threads' buffers is not stalled.
            if timed_out && trace.taken.load(Relaxed) == taken {
                trace.is_stalled.store(true, Relaxed);
            }
        }
        !chunk.is_full()
    }
}
