//! The flush: a batch of raw times becomes ordered intervals, or losses.

use super::batch::{Batch, MAX_QUEUED, Present};
use super::device_clock::{DeviceClock, Placed};
use super::lanes::Lanes;
use super::series::Series;
use crate::clock::{self, Ratio};
use crate::tracy;

/// A shorter batch does not repay the set-up of a [`Series`].
const MIN_SERIES: usize = 4;

pub(super) struct Resolver {
    pub(super) clock: DeviceClock,
    /// The launches to resolve. Empty between flushes.
    pub(super) batch: Batch,
    /// Where each launch lies, with its index. Empty between flushes.
    placed: Vec<(Placed, usize)>,
    lanes: Lanes,
    tracy: tracy::Client,
    ns_per_tick: Ratio,
}

impl Resolver {
    pub(super) fn new(tracy: tracy::Client, clock: DeviceClock, lanes: Lanes) -> Self {
        Self {
            clock,
            batch: Batch::new(),
            placed: Vec::with_capacity(MAX_QUEUED),
            lanes,
            tracy,
            ns_per_tick: Ratio::new(tracy.ns_per_tick()),
        }
    }

    /// Records or loses every launch of the batch.
    pub(super) fn resolve(&mut self, latest_reading_ns: i64) {
        if self.batch.completed().is_empty() {
            return;
        }
        // Read in this order, an interruption in between makes launches seem earlier, and not later.
        let (real_ns, ticks) = (clock::now_ns(), self.tracy.ticks());
        let present = Present {
            ticks,
            ns_per_tick: self.ns_per_tick,
            real_ns,
            now_ns: real_ns.max(latest_reading_ns),
        };
        if self.clock.is_guessing() {
            for (index, done) in self.batch.completed().iter().enumerate() {
                let raw = present.raw(done, self.batch.details(index));
                self.clock.learn(raw, present.now_ns);
            }
        }
        if self.resolve_series(&present).is_none() {
            self.resolve_each(&present);
        }
        self.batch.clear();
    }

    /// Sends the whole batch to a viewer as one series, or does nothing.
    fn resolve_series(&mut self, present: &Present) -> Option<()> {
        let completed = self.batch.completed();
        let first = completed.first()?.launch;
        if completed.len() < MIN_SERIES
            || first.has_sinks()
            || !self.batch.has_only_facts()
            || !self.tracy.admits_many()
        {
            return None;
        }
        let series = Series::of(&self.batch, &self.clock, present)?;
        self.lanes.draw(&series, completed)?;
        let each = completed.iter().enumerate();
        first.record_drawn(
            each.map(|(index, done)| (done.launch, series.place(done).1, self.batch.work(index))),
        );
        Some(())
    }

    #[inline(never)]
    fn resolve_each(&mut self, present: &Present) {
        let completed = self.batch.completed();
        for (index, done) in completed.iter().enumerate() {
            let raw = present.raw(done, self.batch.details(index));
            match self.clock.place(raw, present.now_ns) {
                Ok(at) => self.placed.push((at, index)),
                Err(loss) => done.launch.lose(loss),
            }
        }
        self.placed
            .sort_unstable_by_key(|(at, _)| (at.start_ticks, at.end_ticks));
        for (at, index) in self.placed.drain(..) {
            self.lanes
                .record(completed[index].launch, at, self.batch.details(index));
        }
    }
}
