//! Runs a job on a GPU.

use anyhow::{Result, bail};
use kernelscope::Profiler;

use super::Job;

/// Dispatches the job on a Vulkan device, and leaves each binding's last contents in `buffers`.
pub fn vulkan(_: &Profiler, _: &Job, _buffers: &mut [Vec<u8>]) -> Result<()> {
    bail!("this build cannot run on Vulkan")
}

/// Dispatches the job on a CUDA device, and leaves each binding's last contents in `buffers`.
pub fn cuda(_: &Profiler, _: &Job, _buffers: &mut [Vec<u8>]) -> Result<()> {
    bail!("this build cannot run on CUDA")
}
