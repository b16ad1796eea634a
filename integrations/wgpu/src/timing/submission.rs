//! An encoder's launches, from when it is finished until their times have been read.

use kernelscope::Loss;
use kernelscope::device::{Launch, RecordedZone, Timeline};

use super::queries::{Lease, Readback};
use super::wgpu;

/// A launch that has been recorded, with the index of its pair of queries, or why it has none.
pub type Step = (RecordedZone, Result<u32, Loss>);

/// The launches in a command buffer. None counts until it is submitted.
#[derive(Debug)]
pub struct Finished {
    pub timeline: Timeline,
    pub steps: Vec<Step>,
    pub lease: Lease,
    pub readback: Option<Readback>,
}

/// Launches that the device has been given.
pub struct Submitted {
    timeline: Timeline,
    launches: Vec<(Launch, u32)>,
    lease: Lease,
    readback: Readback,
}

impl Finished {
    /// Counts the launches. Gives `None` if there will be nothing to read.
    pub fn submit(self) -> Option<Submitted> {
        let mut launches = Vec::with_capacity(self.steps.len());
        for (zone, pair) in self.steps {
            match (self.timeline.submit(zone), pair) {
                (None, _) => {}
                (Some(launch), Ok(pair)) if self.readback.is_some() => {
                    launches.push((launch, pair))
                }
                (Some(launch), Ok(_)) => self.timeline.abandon(launch, Loss::DeviceError),
                (Some(launch), Err(cause)) => self.timeline.abandon(launch, cause),
            }
        }
        Some(Submitted {
            timeline: self.timeline,
            launches,
            lease: self.lease,
            readback: self.readback?,
        })
    }
}

impl Submitted {
    /// Has wgpu call back, in whichever poll finds the work done, and then calls `done`.
    pub fn read_later(self, done: impl FnOnce() + Send + 'static) {
        let buffer = self.readback.buffer.clone();
        buffer.map_async(wgpu::MapMode::Read, .., move |_| {
            self.read();
            done();
        });
    }

    fn read(mut self) {
        let Ok(view) = self.readback.buffer.get_mapped_range(..) else {
            return self.abandon(Loss::DeviceError);
        };
        let (ticks, _) = view.as_chunks();
        let tick = |query: u32| u64::from_le_bytes(ticks[query as usize]);
        // wgpu does not say when it refuses a submission, but the buffer is then as it was.
        let is_stale = tick(0) != 0 && tick(0) == self.readback.last_seen;
        if is_stale {
            self.abandon(Loss::LaunchFailed);
        }
        for (launch, pair) in self.launches {
            self.timeline
                .complete(launch, tick(2 * pair), tick(2 * pair + 1));
        }
        self.timeline.flush();
        self.readback.last_seen = tick(0);
        drop(view);
        self.readback.buffer.unmap();
        self.lease.give_back(self.readback);
    }

    fn abandon(&mut self, cause: Loss) {
        for (launch, _) in self.launches.drain(..) {
            self.timeline.abandon(launch, cause);
        }
    }
}
