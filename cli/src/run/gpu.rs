//! Runs a job on a GPU.
//!
//! A kernel does not check its buffers, and no executable records their sizes. So each binding is
//! followed by padding: a kernel that reads it gets NaNs, and one that writes it is caught.

use anyhow::{Context, Result, bail};
use kernelscope::Profiler;
use kernelscope::run::{cuda, vulkan};

use super::job::Job;

const PADDING_BYTES: usize = 1 << 20;

/// Dispatches the job on a Vulkan device, and leaves each binding's last contents in `buffers`.
pub fn vulkan(profiler: &Profiler, job: &Job, buffers: &mut [Vec<u8>]) -> Result<()> {
    let device = vulkan::Device::open(profiler, 0)?;
    // SAFETY: the user asked for this file's code to be run.
    let function = unsafe { device.load(job.identifier, job.bytes, job.ordinal) }?;
    padded(buffers, |buffers| {
        let copies = buffers.iter().map(|data| device.buffer(data));
        let copies = copies.collect::<Result<Vec<_>, _>>()?;
        let bindings: Vec<_> = copies.iter().collect();
        let dispatch = vulkan::Dispatch::new(&function, job.workgroups)
            .constants(job.constants)
            .bindings(&bindings);
        // SAFETY: the user vouches for the kernel and its sizes.
        unsafe { device.run_with(&[dispatch], job.repeat, || job.end_round(profiler)) }?;
        (copies.iter().zip(buffers)).try_for_each(|(copy, data)| copy.read(data))
    })
}

/// Dispatches the job on a CUDA device, and leaves each binding's last contents in `buffers`.
pub fn cuda(profiler: &Profiler, job: &Job, buffers: &mut [Vec<u8>]) -> Result<()> {
    let device = cuda::Device::open(profiler, 0)?;
    let function = device.load(job.identifier, job.bytes, job.ordinal)?;
    padded(buffers, |buffers| {
        let copies = buffers.iter().map(|data| device.buffer(data));
        let copies = copies.collect::<Result<Vec<_>, _>>()?;
        let bindings: Vec<_> = copies.iter().collect();
        let dispatch = cuda::Dispatch::new(&function, job.workgroups)
            .constants(job.constants)
            .bindings(&bindings);
        // SAFETY: the user vouches for the kernel and its sizes.
        unsafe { device.run_with(&[dispatch], job.repeat, || job.end_round(profiler)) }?;
        (copies.iter().zip(buffers)).try_for_each(|(copy, data)| copy.read(data))
    })
}

/// Pads the buffers while `run` has them, and fails if the padding changed.
fn padded(
    buffers: &mut [Vec<u8>],
    run: impl FnOnce(&mut [Vec<u8>]) -> Result<(), kernelscope::run::Error>,
) -> Result<()> {
    // Each binding has its own NaN, so that a copy from one padding to another shows.
    let padding = |index: usize| {
        (0xffff_7e00 | index as u32)
            .to_le_bytes()
            .repeat(PADDING_BYTES / 4)
    };
    for (index, data) in buffers.iter_mut().enumerate() {
        (data.try_reserve_exact(PADDING_BYTES)).context("no memory for a binding")?;
        data.extend(padding(index));
    }
    run(buffers)?;
    for (index, data) in buffers.iter_mut().enumerate() {
        let bytes = data.len() - PADDING_BYTES;
        if data.split_off(bytes) != padding(index) {
            bail!(
                "the kernel wrote outside binding {index} ({bytes} bytes): check its shape, \
                 --workgroups and --constant"
            );
        }
    }
    Ok(())
}
