//! Runs IREE's Vulkan executables, with descriptor sets or with buffer addresses, on Vulkan 1.2 or
//! later.
//!
//! Nothing in a kernel checks the length of a buffer, and a driver trusts the SPIR-V that it is given,
//! so loading and running are `unsafe`.
//!
//! ```no_run
//! use kernelscope::run::vulkan::{Device, Dispatch};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let device = Device::open(kernelscope::global(), 0)?;
//! // SAFETY: the file is the IREE compiler's output.
//! let softmax = unsafe { device.load("mlp", &std::fs::read("softmax.fb")?, 0) }?;
//! let mut matrix = [0; 64 * 32 * 4];
//! let (input, output) = (device.buffer(&matrix)?, device.buffer(&matrix)?);
//!
//! let bindings = [&input, &output];
//! // SAFETY: with one workgroup, it reads one 64x32 matrix and writes another.
//! unsafe { device.run(&[Dispatch::new(&softmax, [1, 1, 1]).bindings(&bindings)], 1) }?;
//! output.read(&mut matrix)?;
//! # Ok(())
//! # }
//! ```

mod abilities;
mod buffer;
mod commands;
mod dispatch;
mod function;
mod handles;
mod needs;

use ash::vk;

pub use self::buffer::Buffer;
use self::commands::Commands;
pub use self::dispatch::Dispatch;
pub use self::function::Function;
use self::handles::Gpu;
use crate::device::vulkan::VulkanTimer;
use crate::run::{Error, ErrorKind};
use crate::{Counter, Profiler};

/// A Vulkan device with one timed queue.
pub struct Device {
    profiler: Profiler,
    timer: VulkanTimer,
    gpu: Gpu,
}

impl Device {
    /// Opens the device with that ordinal. Discrete GPUs are numbered first, and CPUs last.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NoDevice`] without a driver or such a device, and [`ErrorKind::Unsupported`] if
    /// the profiler asks for `invocations` and the device cannot count them.
    pub fn open(profiler: &Profiler, ordinal: u32) -> Result<Self, Error> {
        let gpu = Gpu::open(ordinal)?;
        let statistics = gpu.abilities.core.pipeline_statistics_query == vk::TRUE;
        if !statistics && profiler.counters().contains(&Counter::Invocations) {
            return Err(gpu
                .abilities
                .lacks("pipelineStatisticsQuery, for `invocations`"));
        }
        let timer =
            VulkanTimer::builder(&gpu.instance, gpu.physical, &gpu.raw, gpu.family, gpu.queue)
                .device_ordinal(ordinal)
                .calibrated_timestamps(gpu.abilities.calibration.is_some())
                .pipeline_statistics(statistics);
        // SAFETY: the handles belong together, and the timer is destroyed before the device.
        let timer = unsafe { timer.build(profiler) };
        Ok(Self {
            profiler: profiler.clone(),
            timer: timer.map_err(|error| Error::new(ErrorKind::Unsupported, error))?,
            gpu,
        })
    }

    /// The device's name, as its driver gives it.
    pub fn name(&self) -> &str {
        &self.gpu.abilities.name
    }

    /// Loads the export `ordinal` of one executable, and makes it known to the profiler.
    ///
    /// # Errors
    ///
    /// If the bytes are no Vulkan executable, have no such export, or need what the device lacks.
    ///
    /// # Safety
    ///
    /// The executable's SPIR-V must be valid, and match its tables.
    pub unsafe fn load(
        &self,
        identifier: &str,
        bytes: &[u8],
        ordinal: usize,
    ) -> Result<Function<'_>, Error> {
        // SAFETY: the caller's promise is the same.
        unsafe { Function::new(self, identifier, bytes, ordinal) }
    }

    /// Copies `contents` to a new buffer on the device.
    ///
    /// # Errors
    ///
    /// If it is empty, or the device has no room.
    pub fn buffer(&self, contents: &[u8]) -> Result<Buffer<'_>, Error> {
        Buffer::new(self, contents)
    }

    /// Records the dispatches in one command buffer, and submits it `repeat` times, waiting for each.
    ///
    /// Each dispatch sees what earlier ones wrote. Calls are numbered from 0 as command buffers, and
    /// a dispatch's position is its command index.
    ///
    /// # Errors
    ///
    /// If a dispatch does not match its function or the device's limits, or if the device fails.
    ///
    /// # Safety
    ///
    /// Each kernel must stay within its bindings, given its constants and workgroup count.
    pub unsafe fn run(&self, dispatches: &[Dispatch], repeat: u64) -> Result<(), Error> {
        let bound = dispatches.iter().map(|dispatch| dispatch.bind(self));
        let bound = bound.collect::<Result<Vec<_>, _>>()?;
        let commands = Commands::begin(&self.gpu)?;
        let mut recording = self.timer.begin(commands.buffer, Commands::USAGE);
        for dispatch in &bound {
            commands.barrier();
            // SAFETY: the command buffer is recording, and is submitted only below.
            unsafe { dispatch.record(commands.buffer, &mut recording) };
        }
        commands.end()?;
        for _ in 0..repeat {
            // SAFETY: the previous submission has finished, `bound` outlives this one, and the
            // caller vouches for the kernels.
            unsafe {
                recording.submit(|| commands.submit())?;
                commands.wait()?;
                recording.completed();
            }
        }
        Ok(())
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: nothing else has the queue, and no recording outlives `run`.
        unsafe { self.timer.destroy() }
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

fn failed(what: &str) -> impl Fn(vk::Result) -> Error + Copy {
    move |code| Error::new(ErrorKind::Device, format_args!("{what}: {code:?}"))
}
