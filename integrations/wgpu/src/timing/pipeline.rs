//! A pipeline that knows its kernel.

use std::ops::Deref;

use kernelscope::Kernel;

use super::wgpu;

/// A `wgpu::ComputePipeline` together with its kernel.
///
/// A runtime that compiles in one place and dispatches in another can use this in place of wgpu's
/// type, and change nothing that lies between the two.
#[derive(Clone, Debug)]
pub struct ComputePipeline {
    pipeline: wgpu::ComputePipeline,
    kernel: Kernel,
}

impl ComputePipeline {
    /// Pairs a pipeline with the kernel that it runs.
    pub fn new(pipeline: wgpu::ComputePipeline, kernel: Kernel) -> Self {
        Self { pipeline, kernel }
    }

    /// The kernel to give to [`ComputePass::dispatch`](super::ComputePass::dispatch).
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }
}

impl Deref for ComputePipeline {
    type Target = wgpu::ComputePipeline;

    fn deref(&self) -> &Self::Target {
        &self.pipeline
    }
}
