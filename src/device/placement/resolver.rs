//! The flush: launches with raw times become ordered intervals, or losses.

use super::device_clock::{DeviceClock, Raw};
use crate::event::Queue;
use crate::past::{Position, QueueLayout};
use crate::profiler::engine::{Late, Measured};

/// A launch whose raw times are known.
pub(crate) struct Completed {
    pub(crate) launch: Late,
    pub(crate) ticks: [u64; 2],
    pub(crate) invocations: Option<u64>,
}

impl Completed {
    fn raw(&self) -> Raw {
        Raw {
            start: self.ticks[0],
            end: self.ticks[1],
            launched_ns: self.launch.submission.at_ns.cast_signed(),
        }
    }
}

pub(crate) struct Resolver {
    pub(crate) clock: DeviceClock,
    /// The launches to resolve. Empty between flushes.
    pub(crate) completed: Vec<Completed>,
    /// Where each launch lies, with its index. Empty between flushes.
    placed: Vec<(Position, usize)>,
    /// A key to sort by and an index into `placed`, in one number, which sorts quickest.
    order: Vec<i128>,
    pub(crate) layout: QueueLayout,
}

impl Resolver {
    /// It resolves up to `capacity` launches at a time, which is at most 65,536.
    pub(crate) fn new(queue: Queue, clock: DeviceClock, capacity: usize) -> Self {
        Self {
            clock,
            completed: Vec::with_capacity(capacity),
            placed: Vec::with_capacity(capacity),
            order: Vec::with_capacity(capacity),
            layout: QueueLayout::new(queue),
        }
    }

    /// Records or loses every completed launch. Says whether the readings could place all of them.
    pub(crate) fn resolve(&mut self, now_ns: i64) -> bool {
        self.place(now_ns);
        let mut are_aligned = true;
        for key in self.order.drain(..) {
            let (ref at, index) = self.placed[usize::from(key as u16)];
            let done = &self.completed[index];
            are_aligned &= at.ticks.is_some();
            done.launch.arrive();
            self.layout
                .record_launch(&done.launch, at, |measured| Measured {
                    is_aligned: at.ticks.is_some(),
                    invocations: done.invocations,
                    ..measured
                });
        }
        self.placed.clear();
        self.completed.clear();
        are_aligned
    }

    fn place(&mut self, now_ns: i64) {
        if self.clock.is_guessing() {
            (self.completed.iter()).for_each(|done| self.clock.learn(done.raw(), now_ns));
        }
        for (index, done) in self.completed.iter().enumerate() {
            match self.clock.place(done.raw(), now_ns) {
                Ok(at) => self.placed.push((at, index)),
                Err(loss) => done.launch.abandon(loss),
            }
        }
        // The device's own order is the true one, but only aligned intervals have a place in it.
        let are_aligned = self.placed.iter().all(|(at, _)| at.ticks.is_some());
        let key = |(at, _): &(Position, usize)| match at.ticks {
            Some((start, end)) if are_aligned => (start, (end - start).min(1 << 47)),
            _ => (at.start_ns, 0),
        };
        let keys = self.placed.iter().map(key).zip(0..=u16::MAX);
        let pack = |((start, length), at)| {
            i128::from(start) << 64 | i128::from(length) << 16 | i128::from(at)
        };
        self.order.extend(keys.map(pack));
        self.order.sort_unstable();
    }
}
