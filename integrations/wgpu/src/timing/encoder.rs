//! A command encoder, and the buffer that it makes.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use kernelscope::{Loss, Zone};
use parking_lot::Mutex;

use super::pass::ComputePass;
use super::recording::Recording;
use super::submission::Finished;
use super::wgpu::{self, Buffer, BufferAddress, Extent3d, Features, QuerySet};
use super::wgpu::{TexelCopyBufferInfo, TexelCopyTextureInfo};
use crate::forward::forward;

/// A `wgpu::CommandEncoder` whose compute passes are timed.
///
/// It has all of wgpu's methods too. It can be lent as a `&mut wgpu::CommandEncoder`, and all that
/// the borrower records is one launch of `<the encoder's label> (unnamed work)`.
///
/// It may be dropped unfinished, or go to another thread.
#[derive(Debug)]
pub struct CommandEncoder {
    encoder: wgpu::CommandEncoder,
    timing: Option<Timing>,
}

#[derive(Debug)]
struct Timing {
    recording: Arc<Mutex<Recording>>,
    label: String,
    /// Whether the last launch is that of a helper to which the encoder was lent.
    is_lent: bool,
    /// Whether the program is known to have recorded through wgpu. Until then a borrower may use
    /// `as_hal_mut`, which wgpu forbids in an encoder with other commands. So ours go in others.
    takes_commands: bool,
    /// The commands to run before the encoder's own.
    before: Option<wgpu::CommandBuffer>,
}

/// Commands for [`Timer::submit`](super::Timer::submit). Dropped unsubmitted, they count as nothing.
///
/// A plain `wgpu::CommandBuffer` converts to this, so that both kinds can be submitted together.
#[derive(Debug)]
pub struct CommandBuffer {
    /// The program's commands, between any of the timer's.
    pub(super) buffers: [Option<wgpu::CommandBuffer>; 3],
    pub(super) launches: Option<Finished>,
}

impl CommandEncoder {
    pub(super) fn new(
        encoder: wgpu::CommandEncoder,
        label: Option<&str>,
        recording: Option<Recording>,
    ) -> Self {
        let timing = recording.map(|recording| Timing {
            recording: Arc::new(Mutex::new(recording)),
            label: label.unwrap_or("encoder").into(),
            is_lent: false,
            takes_commands: false,
            before: None,
        });
        Self { encoder, timing }
    }

    /// Begins a pass in which each [`dispatch`](ComputePass::dispatch) is a launch.
    pub fn begin_compute_pass(
        &mut self,
        descriptor: &wgpu::ComputePassDescriptor<'_>,
    ) -> ComputePass<'_> {
        self.begin_pass(descriptor, None)
    }

    /// Begins a pass that is one launch of `zone` as a whole, whatever is dispatched in it.
    pub fn begin_timed_pass<'a>(
        &mut self,
        zone: impl Into<Zone<'a>>,
        descriptor: &wgpu::ComputePassDescriptor<'_>,
    ) -> ComputePass<'_> {
        self.begin_pass(descriptor, Some(zone.into()))
    }

    forward! {
        fn begin_render_pass(descriptor: &wgpu::RenderPassDescriptor<'_>) -> wgpu::RenderPass<'_>;
        fn copy_buffer_to_buffer(
            source: &Buffer,
            source_offset: BufferAddress,
            destination: &Buffer,
            destination_offset: BufferAddress,
            size: impl Into<Option<BufferAddress>>
        );
        fn copy_buffer_to_texture(
            source: TexelCopyBufferInfo<'_>,
            destination: TexelCopyTextureInfo<'_>,
            size: Extent3d
        );
        fn copy_texture_to_buffer(
            source: TexelCopyTextureInfo<'_>,
            destination: TexelCopyBufferInfo<'_>,
            size: Extent3d
        );
        fn copy_texture_to_texture(
            source: TexelCopyTextureInfo<'_>,
            destination: TexelCopyTextureInfo<'_>,
            size: Extent3d
        );
        fn clear_buffer(buffer: &Buffer, offset: BufferAddress, size: Option<BufferAddress>);
        fn clear_texture(texture: &wgpu::Texture, range: &wgpu::ImageSubresourceRange);
        fn insert_debug_marker(label: &str);
        fn push_debug_group(label: &str);
        fn pop_debug_group();
        fn write_timestamp(set: &QuerySet, index: u32);
        fn resolve_query_set(
            set: &QuerySet,
            queries: std::ops::Range<u32>,
            destination: &Buffer,
            offset: BufferAddress
        );
    }

    /// wgpu's own `transition_resources`, which is not timed.
    pub fn transition_resources<'a>(
        &mut self,
        buffers: impl Iterator<Item = wgpu::BufferTransition<&'a Buffer>>,
        textures: impl Iterator<Item = wgpu::TextureTransition<&'a wgpu::Texture>>,
    ) {
        self.untimed().transition_resources(buffers, textures);
    }

    /// Adds the commands that fetch the timestamps, and finishes the encoder.
    pub fn finish(mut self) -> CommandBuffer {
        let Some(timing) = self.timing else {
            return self.encoder.finish().into();
        };
        let mut recording = timing.recording.lock();
        let is_apart = timing.before.is_some() && !timing.takes_commands;
        let mut after = is_apart.then(|| recording.shared.create_encoder());
        let last = after.as_mut().unwrap_or(&mut self.encoder);
        recording.end(|set, index| last.write_timestamp(set, index));
        let launches = Some(recording.finish(last));
        let after = after.map(wgpu::CommandEncoder::finish);
        CommandBuffer {
            buffers: [timing.before, Some(self.encoder.finish()), after],
            launches,
        }
    }

    fn begin_pass(
        &mut self,
        descriptor: &wgpu::ComputePassDescriptor<'_>,
        zone: Option<Zone<'_>>,
    ) -> ComputePass<'_> {
        self.untimed();
        let recording = self.timing.as_ref().map(|timing| &timing.recording);
        ComputePass::begin(&mut self.encoder, recording, descriptor, zone)
    }

    /// wgpu's encoder, for commands that are no part of a borrower's launch.
    #[inline]
    fn untimed(&mut self) -> &mut wgpu::CommandEncoder {
        if let Some(timing) = &mut self.timing {
            timing.takes_commands = true;
            if std::mem::take(&mut timing.is_lent) {
                let write = |set: &_, index| self.encoder.write_timestamp(set, index);
                timing.recording.lock().end_before_gap(write);
            }
        }
        &mut self.encoder
    }
}

impl Timing {
    /// Starts the launch of a borrower.
    fn lend(&mut self, encoder: &mut wgpu::CommandEncoder) {
        // While a pass is open, wgpu lets nobody record in its encoder.
        if self.is_lent || Arc::strong_count(&self.recording) > 1 {
            return;
        }
        self.is_lent = true;
        let mut recording = self.recording.lock();
        let shared = recording.shared.clone();
        let zone = shared.unnamed_work(&self.label).zone();
        if !shared.has_timestamps(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS) {
            return recording.lose(zone, Loss::NoTimestamps);
        }
        recording.begin(zone, |set, index| {
            if self.takes_commands {
                return encoder.write_timestamp(set, index);
            }
            let mut before = shared.create_encoder();
            before.write_timestamp(set, index);
            self.before = Some(before.finish());
        });
    }
}

impl From<wgpu::CommandBuffer> for CommandBuffer {
    fn from(buffer: wgpu::CommandBuffer) -> Self {
        Self {
            buffers: [None, Some(buffer), None],
            launches: None,
        }
    }
}

impl Deref for CommandEncoder {
    type Target = wgpu::CommandEncoder;

    fn deref(&self) -> &Self::Target {
        &self.encoder
    }
}

/// The borrower may begin passes of its own. All that it records, up to the next call that the
/// timer can see, is one launch.
impl DerefMut for CommandEncoder {
    fn deref_mut(&mut self) -> &mut Self::Target {
        if let Some(timing) = &mut self.timing {
            timing.lend(&mut self.encoder);
        }
        &mut self.encoder
    }
}
