//! Copies of events, which wait to be formatted.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::event::{Clock, CounterValues, Event, Form, KernelInfo, Lane, Region, Shape, Work};

/// A chunk is full at this many entries, or this many bytes of text. That is about 1 MiB.
const MAX_ENTRIES: usize = 8192;
const MAX_TEXT_BYTES: usize = 128 * 1024;

pub(super) enum Entry {
    /// A lane's id and its name, before its first event.
    Lane(u64, Range<u32>),
    /// The counters of the slice that follows.
    Counters(CounterValues),
    Slice(Slice),
    Frame {
        lane: u64,
        number: u64,
        times_ns: Range<u64>,
    },
    Memory {
        name: &'static str,
        at_ns: u64,
        bytes: u64,
    },
}

/// An [`Event`] that borrows nothing.
pub(super) struct Slice {
    pub(super) kernel: &'static KernelInfo,
    pub(super) form: Form,
    pub(super) region: Option<&'static Region>,
    pub(super) work: Work,
    pub(super) workgroups: Option<[u32; 3]>,
    pub(super) command: Option<(u64, u32)>,
    pub(super) lane: u64,
    pub(super) clock: Clock,
    pub(super) start_ns: u64,
    pub(super) duration_ns: u64,
    pub(super) call: u64,
    pub(super) shape: Range<u32>,
    pub(super) text: Range<u32>,
}

/// One thread's events since the writer last took them. The default one has no room, and is for a closed trace.
#[derive(Default)]
pub(crate) struct Chunk {
    trace_id: usize,
    pub(super) entries: Vec<Entry>,
    /// What the entries' ranges point into.
    text: String,
    extents: Vec<usize>,
}

impl Chunk {
    pub(super) fn new(trace_id: usize) -> Self {
        Self {
            trace_id,
            // The last event may bring its lane, its counters and its text.
            entries: Vec::with_capacity(MAX_ENTRIES + 2),
            text: String::with_capacity(2 * MAX_TEXT_BYTES),
            extents: Vec::with_capacity(MAX_ENTRIES * Shape::MAX_RANK),
        }
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.text.clear();
        self.extents.clear();
    }

    pub(super) fn text(&self, at: &Range<u32>) -> &str {
        &self.text[at.start as usize..at.end as usize]
    }

    pub(super) fn extents(&self, at: &Range<u32>) -> &[usize] {
        &self.extents[at.start as usize..at.end as usize]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.entries.len() + 2 >= self.entries.capacity() || self.text.len() >= MAX_TEXT_BYTES
    }

    #[inline]
    pub(super) fn is_half_full(&self) -> bool {
        self.entries.len() >= MAX_ENTRIES / 2 || self.text.len() >= MAX_TEXT_BYTES / 2
    }

    /// How many events there are from the entry at `first` on.
    pub(super) fn events_from(&self, first: usize) -> u64 {
        let is_event = |entry: &&Entry| !matches!(entry, Entry::Lane(..) | Entry::Counters(_));
        self.entries[first..].iter().filter(is_event).count() as u64
    }

    #[inline]
    pub(crate) fn add_event(&mut self, event: &Event<'_>) {
        let lane = self.name_once(event.lane);
        if let Some(&counters) = event.counters {
            self.entries.push(Entry::Counters(counters));
        }
        let (text, first_extent) = (self.keep(event.text), self.extents.len() as u32);
        for &extent in event.facts.shape.extents() {
            self.extents.push(extent);
        }
        self.entries.push(Entry::Slice(Slice {
            kernel: event.kernel,
            form: event.form,
            region: event.region,
            work: event.facts.work,
            workgroups: event.facts.workgroups,
            command: event.facts.place.command(),
            lane,
            clock: event.clock,
            start_ns: event.start_ns,
            duration_ns: event.duration_ns,
            call: event.call,
            shape: first_extent..self.extents.len() as u32,
            text,
        }));
    }

    pub(crate) fn add_frame(&mut self, lane: &Lane, number: u64, times_ns: Range<u64>) {
        let lane = self.name_once(lane);
        self.entries.push(Entry::Frame {
            lane,
            number,
            times_ns,
        });
    }

    pub(crate) fn add_memory(&mut self, name: &'static str, at_ns: u64, bytes: u64) {
        self.entries.push(Entry::Memory { name, at_ns, bytes });
    }

    /// Gives the lane's id. A thread that alternates between traces is named again, which does no harm.
    #[inline]
    fn name_once(&mut self, lane: &Lane) -> u64 {
        if lane.named_in_trace.load(Relaxed) != self.trace_id {
            std::hint::cold_path();
            lane.named_in_trace.store(self.trace_id, Relaxed);
            let name = self.keep(&lane.name);
            self.entries.push(Entry::Lane(lane.id, name));
        }
        lane.id
    }

    #[inline]
    fn keep(&mut self, text: &str) -> Range<u32> {
        let start = self.text.len() as u32;
        if !text.is_empty() {
            self.text.push_str(text);
        }
        start..self.text.len() as u32
    }
}
