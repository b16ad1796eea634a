//! The launches that one encoder has recorded so far.

use std::sync::Arc;

use kernelscope::device::{RecordedZone, Timeline};
use kernelscope::{Loss, Profiler, Zone};
use parking_lot::Mutex;

use super::queries::{Lease, Pair, Pool};
use super::submission::{Finished, Step};
use super::wgpu;

/// What a timer shares with its encoders.
#[derive(Debug)]
pub struct Context {
    pub profiler: Profiler,
    pub timeline: Timeline,
    pub device: wgpu::Device,
    /// The device's features, without timestamps if its clock is of no use.
    pub features: wgpu::Features,
    pub pool: Arc<Mutex<Pool>>,
}

/// An encoder shares this with its open pass, which may have forgotten its lifetime.
#[derive(Debug)]
pub struct Recording {
    pub context: Arc<Context>,
    /// The encoder's number, for the capture filter.
    id: u64,
    steps: Vec<Step>,
    lease: Lease,
}

impl Recording {
    pub fn new(context: &Arc<Context>, id: u64) -> Self {
        Self {
            context: context.clone(),
            id,
            steps: Vec::new(),
            lease: Lease::new(context.pool.clone()),
        }
    }

    /// Adds a launch, and gives the queries to write around it, if it is wanted and any are left.
    pub fn time(&mut self, zone: Zone<'_>) -> Option<Pair<'_>> {
        let zone = self.place(zone);
        let pair = if self.context.timeline.wants(zone) {
            self.lease.pair(&self.context.device)
        } else {
            // It will count as filtered, so this cause is never seen.
            Err(Loss::NoTimestamps)
        };
        let index = pair.as_ref().map(|pair| pair.index);
        self.steps.push((zone, index.map_err(|&cause| cause)));
        pair.ok()
    }

    /// Queries for a launch that cannot be named yet.
    pub fn reserve(&mut self) -> Result<Pair<'_>, Loss> {
        self.lease.pair(&self.context.device)
    }

    /// Adds a launch whose queries were reserved, or that has none.
    pub fn add(&mut self, zone: Zone<'_>, pair: Result<u32, Loss>) {
        self.steps.push((self.place(zone), pair));
    }

    fn place(&self, zone: Zone<'_>) -> RecordedZone {
        let index = u32::try_from(self.steps.len()).unwrap_or(u32::MAX);
        RecordedZone::new(zone.command(self.id, index))
    }

    pub fn finish(&mut self, encoder: &mut wgpu::CommandEncoder) -> Finished {
        Finished {
            timeline: self.context.timeline.clone(),
            steps: std::mem::take(&mut self.steps),
            readback: self.lease.resolve(&self.context.device, encoder),
            lease: self.lease.take(),
        }
    }
}
