//! A compute pass, and the ways in which a device can time it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use kernelscope::device::RecordedZone;
use kernelscope::{Loss, Zone};
use parking_lot::Mutex;

use super::queries::Pair;
use super::recording::Recording;
use super::wgpu::{self, Features};

/// A `wgpu::ComputePass` whose [`dispatch`](Self::dispatch) is timed. It has all of wgpu's methods
/// too, and `dispatch_workgroups` among them is not timed.
///
/// A device that has no timestamps inside passes times the whole pass. With one dispatch, the pass
/// counts as that kernel. Otherwise it is one launch of `<its label> (pass)`.
#[derive(Debug)]
pub struct ComputePass<'encoder> {
    pass: wgpu::ComputePass<'encoder>,
    timing: Option<Timing>,
}

#[derive(Debug)]
struct Timing {
    recording: Arc<Mutex<Recording>>,
    plan: Plan,
}

/// What a dispatch in the pass has to do.
#[derive(Debug)]
enum Plan {
    /// Write its own timestamps.
    Time,
    /// Count as lost.
    Lose(Loss),
    /// Help to name the pass, which has the timestamps.
    Name(Box<Unnamed>),
}

#[derive(Debug)]
struct Unnamed {
    pair: u32,
    label: String,
    dispatches: usize,
    /// The dispatch, while there is only one.
    only: Option<RecordedZone>,
}

impl<'encoder> ComputePass<'encoder> {
    /// With a `zone`, the pass is timed as that launch on every device.
    pub(super) fn begin(
        encoder: &'encoder mut wgpu::CommandEncoder,
        shared: Option<&Arc<Mutex<Recording>>>,
        descriptor: &wgpu::ComputePassDescriptor<'_>,
        zone: Option<Zone<'_>>,
    ) -> Self {
        let Some(shared) = shared else {
            let pass = encoder.begin_compute_pass(descriptor);
            return Self { pass, timing: None };
        };
        let mut recording = shared.lock();
        let (plan, pair) = plan(&mut recording, descriptor, zone);
        let mut descriptor = descriptor.clone();
        if let Some(pair) = pair {
            descriptor.timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                query_set: pair.set,
                beginning_of_pass_write_index: Some(pair.start),
                end_of_pass_write_index: Some(pair.start + 1),
            });
        }
        Self {
            pass: encoder.begin_compute_pass(&descriptor),
            timing: plan.map(|plan| Timing {
                recording: shared.clone(),
                plan,
            }),
        }
    }

    /// Dispatches these workgroups, as one launch of a [`Kernel`](kernelscope::Kernel) or [`Zone`].
    #[inline]
    pub fn dispatch<'a>(&mut self, zone: impl Into<Zone<'a>>, [x, y, z]: [u32; 3]) {
        self.time(zone.into().workgroups([x, y, z]), |pass| {
            pass.dispatch_workgroups(x, y, z);
        });
    }

    /// Like [`dispatch`](Self::dispatch), with the workgroup count read from a buffer.
    #[inline]
    pub fn dispatch_indirect<'a>(
        &mut self,
        zone: impl Into<Zone<'a>>,
        buffer: &wgpu::Buffer,
        offset: wgpu::BufferAddress,
    ) {
        self.time(zone.into(), |pass| {
            pass.dispatch_workgroups_indirect(buffer, offset);
        });
    }

    /// As in wgpu, lets the pass be stored beside its encoder. Drop it before finishing that.
    pub fn forget_lifetime(self) -> ComputePass<'static> {
        ComputePass {
            pass: self.pass.forget_lifetime(),
            timing: self.timing,
        }
    }

    #[inline]
    fn time(&mut self, zone: Zone<'_>, dispatch: impl FnOnce(&mut wgpu::ComputePass<'_>)) {
        let Some(Timing { recording, plan }) = &mut self.timing else {
            return dispatch(&mut self.pass);
        };
        match plan {
            Plan::Time => {
                if let Some(pair) = recording.lock().time(zone) {
                    self.pass.write_timestamp(pair.set, pair.start);
                    dispatch(&mut self.pass);
                    return self.pass.write_timestamp(pair.set, pair.start + 1);
                }
            }
            Plan::Lose(cause) => recording.lock().add(zone, Err(*cause)),
            Plan::Name(pass) => {
                pass.dispatches += 1;
                pass.only = (pass.dispatches == 1).then(|| RecordedZone::new(zone));
            }
        }
        dispatch(&mut self.pass);
    }
}

/// What is left for the dispatches to do, and the queries for the pass itself to write.
fn plan<'r>(
    recording: &'r mut Recording,
    descriptor: &wgpu::ComputePassDescriptor<'_>,
    zone: Option<Zone<'_>>,
) -> (Option<Plan>, Option<Pair<'r>>) {
    let features = recording.context.features;
    // A pass has room for one pair of timestamps, and the program's own come first.
    let can_time_pass =
        features.contains(Features::TIMESTAMP_QUERY) && descriptor.timestamp_writes.is_none();
    let inside = Features::TIMESTAMP_QUERY | Features::TIMESTAMP_QUERY_INSIDE_PASSES;
    match zone {
        Some(zone) if can_time_pass => (None, recording.time(zone)),
        Some(zone) => {
            recording.add(zone, Err(Loss::NoTimestamps));
            (None, None)
        }
        None if features.contains(inside) => (Some(Plan::Time), None),
        None if !can_time_pass => (Some(Plan::Lose(Loss::NoTimestamps)), None),
        None => match recording.reserve() {
            Ok(pair) => {
                let pass = Unnamed {
                    pair: pair.index,
                    label: descriptor.label.unwrap_or("compute").into(),
                    dispatches: 0,
                    only: None,
                };
                (Some(Plan::Name(Box::new(pass))), Some(pair))
            }
            Err(cause) => (Some(Plan::Lose(cause)), None),
        },
    }
}

impl Drop for Timing {
    fn drop(&mut self) {
        if let Plan::Name(pass) = &self.plan {
            let mut recording = self.recording.lock();
            let zone = pass.only.map(Zone::from).unwrap_or_else(|| {
                let name = format!("{} (pass)", pass.label);
                recording.context.profiler.kernel(&name).zone()
            });
            recording.add(zone, Ok(pass.pair));
        }
    }
}

impl<'encoder> Deref for ComputePass<'encoder> {
    type Target = wgpu::ComputePass<'encoder>;

    fn deref(&self) -> &Self::Target {
        &self.pass
    }
}

impl DerefMut for ComputePass<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.pass
    }
}
