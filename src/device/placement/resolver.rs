//! The flush: a batch of raw times becomes ordered intervals, or losses.

use super::busy::Busy;
use super::device_clock::{DeviceClock, Placed, Present, Raw};
use super::lanes::Lanes;
use crate::clock;
use crate::event::Queue;
use crate::profiler::engine::{DeviceLaunch, Measured};

/// A launch whose raw times are known.
pub(crate) struct Completed {
    pub(crate) launch: DeviceLaunch,
    pub(crate) raw: Raw,
    pub(crate) invocations: Option<u64>,
}

pub(crate) struct Resolver {
    pub(crate) clock: DeviceClock,
    /// The launches to resolve. Empty between flushes.
    pub(crate) batch: Vec<Completed>,
    /// Where each launch lies, with its index. Empty between flushes.
    placed: Vec<(Placed, usize)>,
    /// A key to sort by and an index into `placed`, in one number, which sorts quickest.
    order: Vec<i128>,
    lanes: Lanes,
    busy: Busy,
}

impl Resolver {
    pub(crate) fn new(queue: Queue, clock: DeviceClock, batch_size: usize) -> Self {
        Self {
            clock,
            batch: Vec::with_capacity(batch_size),
            placed: Vec::with_capacity(batch_size),
            order: Vec::with_capacity(batch_size),
            lanes: Lanes::new(queue),
            busy: Busy::new(),
        }
    }

    /// Records or loses every launch of the batch. Says whether the readings could place all of them.
    pub(crate) fn resolve(&mut self) -> bool {
        let now = self.clock.present(clock::now_ns().cast_signed());
        self.place(now);
        let mut are_aligned = true;
        for key in self.order.drain(..) {
            let (ref at, index) = self.placed[usize::from(key as u16)];
            let (track, times_ns, has_room) = self.lanes.place(at);
            let measured = Measured {
                own_ns: self.busy.add(times_ns.clone()),
                times_ns,
                is_aligned: at.ticks.is_some(),
                has_room,
                invocations: self.batch[index].invocations,
            };
            are_aligned &= measured.is_aligned;
            self.batch[index].launch.record(track, &measured);
        }
        self.placed.clear();
        self.batch.clear();
        are_aligned
    }

    fn place(&mut self, now: Present) {
        if self.clock.is_guessing() {
            (self.batch.iter()).for_each(|done| self.clock.learn(done.raw, now));
        }
        for (index, done) in self.batch.iter().enumerate() {
            match self.clock.place(done.raw, now) {
                Ok(at) => self.placed.push((at, index)),
                Err(loss) => done.launch.lose(loss),
            }
        }
        // The device's own order is the true one, but only aligned intervals have a place in it.
        let are_aligned = self.placed.iter().all(|(at, _)| at.ticks.is_some());
        let key = |(at, _): &(Placed, usize)| match at.ticks {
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
