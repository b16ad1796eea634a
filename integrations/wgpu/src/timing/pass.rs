//! A compute pass, and the ways in which a device can time it.
//!
//! On Vulkan, wgpu resets a query just before each timestamp inside a pass, and so within the
//! launch that the timestamp ends. The two timestamps of the pass itself are reset before it
//! begins. So they serve for the start of its first launch and the end of its last.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use kernelscope::{Kernel, Loss, Zone};
use parking_lot::Mutex;

use super::recording::Recording;
use super::wgpu::{self, Features};
use crate::forward::forward;

/// A `wgpu::ComputePass` in which each [`dispatch`](Self::dispatch) is timed.
///
/// It has all of wgpu's methods too, and can be lent as a `&mut wgpu::ComputePass`. Work that
/// comes either way names no kernel, and is timed as `<the pass's label> (unnamed work)`.
///
/// A device that has no timestamps inside passes times the whole pass. With more than one launch
/// in it, the pass is one launch of `<its label> (pass)`.
#[derive(Debug)]
pub struct ComputePass<'encoder> {
    /// Only `forget_lifetime` takes it out.
    pass: Option<wgpu::ComputePass<'encoder>>,
    timing: Option<Timing>,
}

#[derive(Debug)]
struct Timing {
    recording: Arc<Mutex<Recording>>,
    plan: Plan,
    /// The first of the two queries that the pass itself writes.
    queries: Option<u32>,
    label: String,
    /// The kernel of the work that names none, once there has been some.
    unnamed: Option<Kernel>,
    /// Whether the last launch is that of a helper to which the pass was lent.
    is_lent: bool,
}

/// What becomes of the next launch in the pass.
#[derive(Clone, Copy, Debug)]
enum Plan {
    /// It is timed by itself.
    Each,
    /// It takes the timestamps of the pass, which start at this query.
    First(u32),
    /// It shares those timestamps with the first, so they become the launch `<label> (pass)`.
    Second(u32),
    /// It is part of a launch that covers the whole pass.
    Covered,
    Lose(Loss),
}

impl<'encoder> ComputePass<'encoder> {
    /// With a `zone`, the pass is timed as that launch on every device.
    pub(super) fn begin(
        encoder: &'encoder mut wgpu::CommandEncoder,
        recording: Option<&Arc<Mutex<Recording>>>,
        descriptor: &wgpu::ComputePassDescriptor<'_>,
        zone: Option<Zone<'_>>,
    ) -> Self {
        let Some(recording) = recording else {
            let pass = Some(encoder.begin_compute_pass(descriptor));
            return Self { pass, timing: None };
        };
        let mut locked = recording.lock();
        let can_time_each = (locked.shared).has_timestamps(Features::TIMESTAMP_QUERY_INSIDE_PASSES);
        // A pass has room for one pair of timestamps, and the program's own come first.
        let has_room = locked.shared.has_timestamps(Features::empty())
            && descriptor.timestamp_writes.is_none();
        let queries = match has_room && !zone.is_some_and(|zone| locked.is_filtered(zone)) {
            true => locked.begin_pass(),
            false => Err(Loss::NoTimestamps),
        };
        let mut ours = descriptor.clone();
        if let Ok(queries) = &queries {
            ours.timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                query_set: queries.set,
                beginning_of_pass_write_index: Some(queries.index),
                end_of_pass_write_index: Some(queries.index + 1),
            });
        }
        let pass = Some(encoder.begin_compute_pass(&ours));
        let queries = queries.map(|queries| queries.number);
        let plan = match (zone, queries) {
            (Some(zone), Ok(_)) => {
                locked.begin(zone, |_, _| {});
                Plan::Covered
            }
            (Some(zone), Err(cause)) => {
                locked.lose(zone, cause);
                Plan::Covered
            }
            (None, _) if can_time_each => Plan::Each,
            (None, Ok(start)) => Plan::First(start),
            (None, Err(cause)) => Plan::Lose(cause),
        };
        let timing = Some(Timing {
            recording: recording.clone(),
            plan,
            queries: queries.ok(),
            label: descriptor.label.unwrap_or("compute").into(),
            unnamed: None,
            is_lent: false,
        });
        Self { pass, timing }
    }

    /// Dispatches these workgroups, as one launch of a [`Kernel`] or [`Zone`].
    #[inline]
    pub fn dispatch<'a>(&mut self, zone: impl Into<Zone<'a>>, [x, y, z]: [u32; 3]) {
        self.launch(|_| zone.into().workgroups([x, y, z]))
            .dispatch_workgroups(x, y, z);
    }

    /// Like [`dispatch`](Self::dispatch), with the workgroup count read from a buffer.
    ///
    /// The time includes the small dispatch with which wgpu checks that count, unless the instance
    /// lacks `InstanceFlags::VALIDATION_INDIRECT_CALL`.
    #[inline]
    pub fn dispatch_indirect<'a>(
        &mut self,
        zone: impl Into<Zone<'a>>,
        buffer: &wgpu::Buffer,
        offset: wgpu::BufferAddress,
    ) {
        self.launch(|_| zone.into())
            .dispatch_workgroups_indirect(buffer, offset);
    }

    /// wgpu's own `dispatch_workgroups`, as one launch of `<label> (unnamed work)`.
    #[inline]
    pub fn dispatch_workgroups(&mut self, x: u32, y: u32, z: u32) {
        self.launch(|timing| timing.unnamed().workgroups([x, y, z]))
            .dispatch_workgroups(x, y, z);
    }

    /// wgpu's own `dispatch_workgroups_indirect`, as one launch of `<label> (unnamed work)`.
    #[inline]
    pub fn dispatch_workgroups_indirect(&mut self, buffer: &wgpu::Buffer, offset: u64) {
        self.launch(Timing::unnamed)
            .dispatch_workgroups_indirect(buffer, offset);
    }

    /// wgpu's own `set_bind_group`, which is not timed.
    #[inline]
    pub fn set_bind_group<'a, B>(&mut self, index: u32, group: B, offsets: &[wgpu::DynamicOffset])
    where
        Option<&'a wgpu::BindGroup>: From<B>,
    {
        self.untimed().set_bind_group(index, group, offsets);
    }

    /// wgpu's own `transition_resources`. Like wgpu's other barriers, these count in the next launch.
    pub fn transition_resources<'a>(
        &mut self,
        buffers: impl Iterator<Item = wgpu::BufferTransition<&'a wgpu::Buffer>>,
        textures: impl Iterator<Item = wgpu::TextureTransition<&'a wgpu::TextureView>>,
    ) {
        let pass = self.pass.as_mut().expect(PRESENT);
        if let Some(
            timing @ Timing {
                plan: Plan::Each,
                is_lent: false,
                ..
            },
        ) = &self.timing
        {
            let write = |set: &_, index| pass.write_timestamp(set, index);
            timing.recording.lock().end(write);
        }
        pass.transition_resources(buffers, textures);
    }

    forward! {
        fn set_pipeline(pipeline: &wgpu::ComputePipeline);
        fn set_immediates(offset: u32, data: &[u8]);
        fn insert_debug_marker(label: &str);
        fn push_debug_group(label: &str);
        fn pop_debug_group();
        fn write_timestamp(set: &wgpu::QuerySet, index: u32);
        fn begin_pipeline_statistics_query(set: &wgpu::QuerySet, index: u32);
        fn end_pipeline_statistics_query();
    }

    /// As in wgpu, lets the pass be stored beside its encoder. Drop it before finishing that.
    pub fn forget_lifetime(mut self) -> ComputePass<'static> {
        ComputePass {
            pass: self.pass.take().map(wgpu::ComputePass::forget_lifetime),
            timing: self.timing.take(),
        }
    }

    /// wgpu's pass, for a command that gives the device no work.
    #[inline]
    fn untimed(&mut self) -> &mut wgpu::ComputePass<'encoder> {
        self.pass.as_mut().expect(PRESENT)
    }

    /// Starts a launch, and gives wgpu's pass for its work.
    #[inline]
    fn launch<'a>(
        &mut self,
        zone: impl FnOnce(&mut Timing) -> Zone<'a>,
    ) -> &mut wgpu::ComputePass<'encoder> {
        let pass = self.pass.as_mut().expect(PRESENT);
        if let Some(timing) = &mut self.timing
            && !matches!(timing.plan, Plan::Covered)
        {
            let zone = zone(timing);
            timing.launch(zone, pass);
        }
        pass
    }
}

const PRESENT: &str = "only a pass that is being dropped is empty";

impl Timing {
    fn launch(&mut self, zone: Zone<'_>, pass: &mut wgpu::ComputePass<'_>) {
        let mut recording = self.recording.lock();
        self.is_lent = false;
        match self.plan {
            Plan::Each => recording.begin(zone, |set, index| pass.write_timestamp(set, index)),
            Plan::First(start) => {
                recording.begin(zone, |_, _| {});
                self.plan = Plan::Second(start);
            }
            Plan::Second(start) => {
                let name = format!("{} (pass)", self.label);
                let whole = recording.shared.profiler.kernel(&name);
                recording.replace(whole.zone(), start);
                self.plan = Plan::Covered;
            }
            Plan::Covered => {}
            Plan::Lose(cause) => recording.lose(zone, cause),
        }
    }

    fn unnamed(&mut self) -> Zone<'static> {
        let find = || self.recording.lock().shared.unnamed_work(&self.label);
        self.unnamed.get_or_insert_with(find).zone()
    }
}

impl Drop for ComputePass<'_> {
    fn drop(&mut self) {
        if let (Some(timing), Some(pass)) = (&self.timing, &mut self.pass) {
            let mut recording = timing.recording.lock();
            match timing.queries {
                Some(start) => recording.end_pass(start + 1),
                None => recording.end_before_gap(|set, index| pass.write_timestamp(set, index)),
            }
        }
    }
}

impl<'encoder> Deref for ComputePass<'encoder> {
    type Target = wgpu::ComputePass<'encoder>;

    fn deref(&self) -> &Self::Target {
        self.pass.as_ref().expect(PRESENT)
    }
}

/// The borrower may dispatch anything. All that it records, up to the next dispatch that the timer
/// can see, is one launch.
impl DerefMut for ComputePass<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        if self.timing.as_ref().is_some_and(|timing| !timing.is_lent) {
            self.launch(Timing::unnamed);
        }
        if let Some(timing) = &mut self.timing {
            timing.is_lent = true;
        }
        self.untimed()
    }
}
