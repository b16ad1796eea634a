//! An encoder's launches, from when it is finished until their times have been read.

use std::sync::Arc;

use kernelscope::Loss;
use kernelscope::device::{Launch, RecordedZone, Timeline};

use super::queries::{Lease, Readback};
use super::shared::Shared;
use super::wgpu;

/// A launch that has been recorded, with the numbers of its two queries, or why it has none.
pub type Step = (RecordedZone, Result<[u32; 2], Loss>);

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
    launches: Vec<(Launch, [u32; 2])>,
    lease: Lease,
    readback: Readback,
    /// By the copies of this, the timer knows how much has yet to be read.
    _unread: Arc<()>,
}

impl Finished {
    /// Counts the launches. Gives `None` if there will be nothing to read.
    pub fn submit(self, unread: &Arc<()>) -> Option<Submitted> {
        let mut launches = Vec::with_capacity(self.steps.len());
        for (zone, queries) in self.steps {
            match (self.timeline.submit(zone), queries) {
                (None, _) => {}
                (Some(launch), Ok(queries)) if self.readback.is_some() => {
                    launches.push((launch, queries))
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
            _unread: unread.clone(),
        })
    }
}

/// Has the times of one submission read, in whichever poll finds them ready.
#[cfg_attr(target_family = "wasm", allow(unused_variables))]
pub fn read_later(submitted: Vec<Submitted>, shared: &Arc<Shared>, queue: &wgpu::Queue) {
    match shared.resolves_late {
        #[cfg(not(target_family = "wasm"))]
        true => resolve_when_done(submitted, shared, queue),
        _ => map(submitted, shared),
    }
}

/// Metal resolves most queries wrongly if it is asked to before their work is done.
#[cfg(not(target_family = "wasm"))]
fn resolve_when_done(submitted: Vec<Submitted>, shared: &Arc<Shared>, queue: &wgpu::Queue) {
    let (shared, same_queue) = (shared.clone(), queue.clone());
    queue.on_submitted_work_done(move || {
        super::queries::without_errors(&shared.device, || {
            let mut encoder = shared.create_encoder();
            for each in &submitted {
                each.lease.resolve(&each.readback, &mut encoder);
            }
            same_queue.submit([encoder.finish()]);
        });
        map(submitted, &shared);
    });
}

fn map(submitted: Vec<Submitted>, shared: &Shared) {
    // A lost device's buffers cannot be mapped, which is no error of the program's.
    let _errors = shared
        .device
        .push_error_scope(wgpu::ErrorFilter::Validation);
    for each in submitted {
        let (buffer, is_late) = (each.readback.buffer.clone(), shared.resolves_late);
        buffer.map_async(wgpu::MapMode::Read, .., move |_| each.read(is_late));
    }
}

impl Submitted {
    fn read(mut self, was_resolved_late: bool) {
        let Ok(view) = self.readback.buffer.get_mapped_range(..) else {
            return self.abandon(Loss::DeviceError);
        };
        let (ticks, _) = view.as_chunks();
        let tick = |query: u32| u64::from_le_bytes(ticks[query as usize]);
        // wgpu does not say when it refuses a submission, but what that would have written is then
        // as it was: the queries, and the buffer too if the same submission resolves them.
        let is_stale = match was_resolved_late {
            true => self.lease.remember(tick),
            false => std::mem::replace(&mut self.readback.last_seen, tick(0)) == tick(0),
        };
        if is_stale && tick(0) != 0 {
            self.abandon(Loss::LaunchFailed);
        }
        for (launch, [start, end]) in self.launches {
            self.timeline.complete(launch, tick(start), tick(end));
        }
        self.timeline.flush();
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
