//! The launches that one encoder has recorded so far.
//!
//! A launch stays open until something else is recorded. So one timestamp both ends it and starts
//! the next, and the last launch of a pass ends at the timestamp of the pass itself.

use std::sync::Arc;

use kernelscope::device::RecordedZone;
use kernelscope::{Loss, Zone};

use super::queries::{Lease, Queries};
use super::shared::Shared;
use super::submission::{Finished, Step};
use super::wgpu::{self, QuerySet};

/// An encoder shares this with its open pass, which may have forgotten its lifetime.
#[derive(Debug)]
pub struct Recording {
    pub shared: Arc<Shared>,
    /// The encoder's number, for the capture filter.
    id: u64,
    steps: Vec<Step>,
    lease: Lease,
    /// The query at which the last step started, while it has no end.
    open: Option<u32>,
    /// A timestamp that no work has followed yet, at which the next launch can start.
    fresh: Option<u32>,
}

impl Recording {
    pub fn new(shared: &Arc<Shared>, id: u64) -> Self {
        Self {
            shared: shared.clone(),
            id,
            steps: Vec::new(),
            lease: Lease::new(shared.pool.clone()),
            open: None,
            fresh: None,
        }
    }

    /// Gives the two queries that a pass must write as it begins and ends.
    pub fn begin_pass(&mut self) -> Result<Queries<'_>, Loss> {
        let queries = self.lease.take_queries(2, &self.shared.device)?;
        self.fresh = Some(queries.number);
        Ok(queries)
    }

    /// Ends the open launch at the query that its pass writes last.
    pub fn end_pass(&mut self, query: u32) {
        self.end_at(Ok(query));
        self.fresh = None;
    }

    /// Ends the open launch, and starts another. `write` is called for at most one timestamp.
    pub fn begin(&mut self, zone: Zone<'_>, mut write: impl FnMut(&QuerySet, u32)) {
        self.end(&mut write);
        let zone = self.place(zone);
        let start = match (self.shared.timeline.wants(zone), self.fresh.take()) {
            // It will count as filtered, so this cause is never seen.
            (false, _) => Err(Loss::NoTimestamps),
            (true, Some(query)) => Ok(query),
            (true, None) => self.write_timestamp(write),
        };
        self.open = start.ok();
        self.steps.push((zone, start.and(Err(Loss::Unfinished))));
    }

    /// Ends the open launch, if there is one, by having `write` write a timestamp.
    pub fn end(&mut self, write: impl FnOnce(&QuerySet, u32)) {
        if self.open.is_some() {
            let end = self.write_timestamp(write);
            self.end_at(end);
            self.fresh = end.ok();
        }
    }

    /// Like [`end`](Self::end), before work that must be in no launch.
    pub fn end_before_gap(&mut self, write: impl FnOnce(&QuerySet, u32)) {
        self.end(write);
        self.fresh = None;
    }

    /// Makes the only launch of a pass, which began at `start`, one of `zone` instead.
    pub fn replace(&mut self, zone: Zone<'_>, start: u32) {
        self.steps.pop();
        (self.open, self.fresh) = (None, Some(start));
        self.begin(zone, |_, _| {});
    }

    /// Adds a launch that cannot be timed.
    pub fn lose(&mut self, zone: Zone<'_>, cause: Loss) {
        self.steps.push((self.place(zone), Err(cause)));
    }

    /// Whether the caller may leave out the timestamps of this launch, which the filter refuses.
    pub fn is_filtered(&self, zone: Zone<'_>) -> bool {
        !self.shared.timeline.wants(self.place(zone))
    }

    /// Takes the launches. Unless that must wait, `encoder` copies their timestamps to a buffer.
    pub fn finish(&mut self, encoder: &mut wgpu::CommandEncoder) -> Finished {
        let readback = self.lease.take_readback(&self.shared.device);
        if let Some(readback) = readback.as_ref().filter(|_| !self.shared.resolves_late) {
            self.lease.resolve(readback, encoder);
        }
        Finished {
            timeline: self.shared.timeline.clone(),
            steps: std::mem::take(&mut self.steps),
            lease: self.lease.take(),
            readback,
        }
    }

    fn write_timestamp(&mut self, write: impl FnOnce(&QuerySet, u32)) -> Result<u32, Loss> {
        let query = self.lease.take_queries(1, &self.shared.device)?;
        write(query.set, query.index);
        Ok(query.number)
    }

    fn end_at(&mut self, end: Result<u32, Loss>) {
        if let (Some(start), Some((_, queries))) = (self.open.take(), self.steps.last_mut()) {
            *queries = end.map(|end| [start, end]);
        }
    }

    fn place(&self, zone: Zone<'_>) -> RecordedZone {
        let index = u32::try_from(self.steps.len()).unwrap_or(u32::MAX);
        RecordedZone::new(zone.command(self.id, index))
    }
}
