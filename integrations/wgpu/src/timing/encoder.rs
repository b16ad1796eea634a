//! A command encoder, and the buffer that it makes.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use kernelscope::Zone;
use parking_lot::Mutex;

use super::pass::ComputePass;
use super::recording::Recording;
use super::submission::Finished;
use super::wgpu;

/// A `wgpu::CommandEncoder` whose compute passes can be timed. It has all of wgpu's methods too.
///
/// It may be dropped unfinished, or go to another thread.
#[derive(Debug)]
pub struct CommandEncoder {
    pub(super) encoder: wgpu::CommandEncoder,
    pub(super) recording: Option<Arc<Mutex<Recording>>>,
}

/// Commands for [`Timer::submit`](super::Timer::submit). Dropped unsubmitted, they count as nothing.
///
/// A plain `wgpu::CommandBuffer` converts to this, so that both kinds can be submitted together.
#[derive(Debug)]
pub struct CommandBuffer {
    pub(super) buffer: wgpu::CommandBuffer,
    pub(super) launches: Option<Finished>,
}

impl CommandEncoder {
    /// Begins a pass in which each [`dispatch`](ComputePass::dispatch) is a launch.
    pub fn begin_compute_pass(
        &mut self,
        descriptor: &wgpu::ComputePassDescriptor<'_>,
    ) -> ComputePass<'_> {
        ComputePass::begin(&mut self.encoder, self.recording.as_ref(), descriptor, None)
    }

    /// Begins a pass that is one launch of `zone` as a whole, whatever is dispatched in it.
    pub fn begin_timed_pass<'a>(
        &mut self,
        zone: impl Into<Zone<'a>>,
        descriptor: &wgpu::ComputePassDescriptor<'_>,
    ) -> ComputePass<'_> {
        let zone = Some(zone.into());
        ComputePass::begin(&mut self.encoder, self.recording.as_ref(), descriptor, zone)
    }

    /// Adds the commands that fetch the timestamps, and finishes the encoder.
    pub fn finish(mut self) -> CommandBuffer {
        let launches = self.recording.map(|r| r.lock().finish(&mut self.encoder));
        CommandBuffer {
            buffer: self.encoder.finish(),
            launches,
        }
    }
}

impl From<wgpu::CommandBuffer> for CommandBuffer {
    fn from(buffer: wgpu::CommandBuffer) -> Self {
        Self {
            buffer,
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

impl DerefMut for CommandEncoder {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.encoder
    }
}
