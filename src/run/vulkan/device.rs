//! An open device. Its methods that make buffers, load functions and run them are beside those types.

use ash::vk;

use super::handles::Gpu;
use crate::device::vulkan::VulkanTimer;
use crate::run::{Error, ErrorKind};
use crate::{Counter, Profiler};

/// A Vulkan device with one timed queue.
pub struct Device {
    pub(super) profiler: Profiler,
    pub(super) timer: VulkanTimer,
    pub(super) gpu: Gpu,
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
