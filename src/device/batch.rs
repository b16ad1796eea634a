//! Launches whose raw times are known, while they wait for a flush.

use super::device_clock::Raw;
use crate::clock::Ratio;
use crate::event::{Facts, Work};
use crate::profiler::DeviceLaunch;

/// A launch that finds this many waiting flushes them.
pub(super) const MAX_QUEUED: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Completed {
    pub(super) launch: DeviceLaunch,
    /// Tracy's clock at the launch, which is cheaper to read than the host's.
    pub(super) launched: i64,
    pub(super) start: u64,
    pub(super) end: u64,
}

/// What only some launches bring.
#[derive(Clone, Copy, Default)]
pub(super) struct Details {
    /// `None` if nothing needs them.
    pub(super) facts: Option<Facts>,
    pub(super) invocations: Option<u64>,
    /// The host time of a reading that came before the launch, yet lay in the future.
    pub(super) not_before_ns: Option<i64>,
}

impl Details {
    pub(super) fn is_empty(&self) -> bool {
        self.facts.is_none() && self.invocations.is_none() && self.not_before_ns.is_none()
    }
}

/// The moment of a flush, by which its launches are dated.
#[derive(Clone, Copy)]
pub(super) struct Present {
    pub(super) ticks: i64,
    pub(super) ns_per_tick: Ratio,
    pub(super) real_ns: i64,
    /// The real time, or that of the latest reading if it is later.
    pub(super) now_ns: i64,
}

impl Present {
    #[inline(always)]
    pub(super) fn raw(&self, done: &Completed, details: Option<&Details>) -> Raw {
        let real_ns = self.real_ns - self.ns_per_tick.of(self.ticks - done.launched);
        let not_before_ns = details.and_then(|details| details.not_before_ns);
        Raw {
            start: done.start,
            end: done.end,
            launched_ns: real_ns.max(not_before_ns.unwrap_or(0)).min(self.now_ns),
        }
    }
}

pub(super) struct Batch {
    completed: Vec<Completed>,
    /// Those of `completed`, as far as the last launch that has any.
    details: Vec<Details>,
    order: Order,
}

/// Follows whether each launch comes after the last in every way. Here the checks cost less than a
/// pass of their own, since the processor waits for the lock in any case.
#[derive(Clone, Copy)]
struct Order {
    is_kept: bool,
    profiler: usize,
    launched: i64,
    end: u64,
}

impl Order {
    const FRESH: Self = Self {
        is_kept: true,
        profiler: 0,
        launched: i64::MIN,
        end: 0,
    };

    #[inline(always)]
    fn add(&mut self, next: Completed) {
        let profiler = next.launch.profiler_id();
        if next.start < self.end || next.end < next.start || next.launched < self.launched {
            std::hint::cold_path();
            self.is_kept = false;
        }
        if profiler != self.profiler {
            std::hint::cold_path();
            self.is_kept &= self.profiler == 0;
            self.profiler = profiler;
        }
        (self.launched, self.end) = (next.launched, next.end);
    }
}

impl Batch {
    pub(super) fn new() -> Self {
        Self {
            completed: Vec::with_capacity(MAX_QUEUED),
            details: Vec::with_capacity(MAX_QUEUED),
            order: Order::FRESH,
        }
    }

    /// Adds a launch without details, if there is room.
    #[inline(always)]
    pub(super) fn try_push(&mut self, completed: Completed) -> bool {
        let has_room = self.completed.len() != self.completed.capacity();
        if has_room {
            self.completed.push(completed);
            self.order.add(completed);
        }
        has_room
    }

    /// Adds a launch, if there is room.
    pub(super) fn try_push_with(&mut self, completed: Completed, details: Details) -> bool {
        let (index, has_room) = (self.completed.len(), self.try_push(completed));
        if has_room && !details.is_empty() {
            self.details.resize_with(index, Details::default);
            self.details.push(details);
        }
        has_room
    }

    pub(super) fn completed(&self) -> &[Completed] {
        &self.completed
    }

    /// Whether the launches are one profiler's, came in the order of their submission, and each ended
    /// before the next started, with no wrap of the counter.
    pub(super) fn is_in_order(&self) -> bool {
        self.order.is_kept
    }

    pub(super) fn details(&self, index: usize) -> Option<&Details> {
        self.details.get(index)
    }

    pub(super) fn work(&self, index: usize) -> Work {
        let facts = self
            .details(index)
            .and_then(|details| details.facts.as_ref());
        facts.map_or_else(Work::default, |facts| facts.work)
    }

    /// Whether no launch has any details but its facts.
    pub(super) fn has_only_facts(&self) -> bool {
        let mut details = self.details.iter();
        details.all(|details| details.invocations.is_none() && details.not_before_ns.is_none())
    }

    pub(super) fn clear(&mut self) {
        self.completed.clear();
        self.details.clear();
        self.order = Order::FRESH;
    }
}
