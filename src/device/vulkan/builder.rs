//! The settings of a Vulkan timer, and the checks made when it is set up.

use std::sync::Arc;
use std::time::Instant;

use ash::vk;
use kernelscope_vulkan_queries::{Clock, Pools, Setup, cannot_time};
use parking_lot::ReentrantMutex;

use super::family::{Family, Member};
use super::timer::VulkanTimer;
use crate::device::{DeviceApi, Timeline};
use crate::live::Live;
use crate::{Counter, Profiler, SetupError};

const NO_CALIBRATION: &str = "neither VK_KHR_calibrated_timestamps nor VK_EXT_calibrated_timestamps is \
                              enabled on the device: enable one, or pass `calibrated_timestamps(false)`";

/// The settings of a [`VulkanTimer`].
#[must_use = "a builder does nothing until it is built"]
pub struct VulkanTimerBuilder<'a> {
    instance: &'a ash::Instance,
    physical_device: vk::PhysicalDevice,
    device: &'a ash::Device,
    family: u32,
    handle: vk::Queue,
    name: Option<String>,
    device_ordinal: u32,
    queue: u32,
    calibrated_timestamps: bool,
    host_query_reset: bool,
    pipeline_statistics: bool,
    max_pending: u32,
}

impl VulkanTimer {
    /// Starts a timer for `queue`, which belongs to the queue family `family` of `device`.
    pub fn builder<'a>(
        instance: &'a ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: &'a ash::Device,
        family: u32,
        queue: vk::Queue,
    ) -> VulkanTimerBuilder<'a> {
        VulkanTimerBuilder {
            instance,
            physical_device,
            device,
            family,
            handle: queue,
            name: None,
            device_ordinal: 0,
            queue: 0,
            calibrated_timestamps: false,
            host_query_reset: false,
            pipeline_statistics: false,
            max_pending: 65_536,
        }
    }
}

impl VulkanTimerBuilder<'_> {
    /// Names the track. The default is `Vulkan <device ordinal> queue <queue>: <device name>`.
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        self.name = crate::ENABLED.then(|| name.as_ref().to_owned());
        self
    }

    /// Sets the device ordinal that the capture filter sees. The default is 0.
    pub fn device_ordinal(mut self, ordinal: u32) -> Self {
        self.device_ordinal = ordinal;
        self
    }

    /// Sets the queue number that the capture filter sees. The default is 0.
    pub fn queue(mut self, queue: u32) -> Self {
        self.queue = queue;
        self
    }

    /// Says that the device has `VK_KHR_calibrated_timestamps` or its `EXT` form enabled, with the
    /// device time domain. The timer then reads the device's clock, and places zones exactly.
    pub fn calibrated_timestamps(mut self, enabled: bool) -> Self {
        self.calibrated_timestamps = enabled;
        self
    }

    /// Says that the device has Vulkan 1.2's `hostQueryReset` feature enabled. The timer then resets its
    /// queries on the host, at each submission, and adds no reset to a command buffer.
    pub fn host_query_reset(mut self, enabled: bool) -> Self {
        self.host_query_reset = enabled;
        self
    }

    /// Says that the device has the `pipelineStatisticsQuery` feature enabled.
    ///
    /// It is used only when the profiler asks for the `invocations` counter.
    pub fn pipeline_statistics(mut self, enabled: bool) -> Self {
        self.pipeline_statistics = enabled;
        self
    }

    /// Limits the dispatches that hold queries at one time. The default is 65,536.
    ///
    /// Recordings take queries for 16 dispatches at a time, and keep them until they are dropped and
    /// collected. Dispatches past the limit run untimed, and are counted as lost.
    pub fn max_pending(mut self, dispatches: u32) -> Self {
        self.max_pending = dispatches;
        self
    }

    /// Makes the timer.
    ///
    /// # Errors
    ///
    /// If the queue family does not exist, if calibrated timestamps were promised and are missing, or
    /// if the profiler asks for `invocations` and this queue cannot count them.
    ///
    /// # Safety
    ///
    /// The handles must be valid and belong together, and what the builder was told must be true.
    /// The device must live until [`VulkanTimer::destroy`], or else until the last use of the timer
    /// and its recordings.
    pub unsafe fn build(self, profiler: &Profiler) -> Result<VulkanTimer, SetupError> {
        // SAFETY: the handles belong together, and the device outlives the timer's use.
        let family = Live::try_new(|| unsafe { self.open(profiler, &[]) })?;
        Ok(VulkanTimer::new(&family, 0))
    }

    /// Makes a timer for this queue and for each of `others`, which are queues of the same family.
    /// They get the next queue numbers, and tracks of their own.
    ///
    /// These timers share their recordings: one that any of them began may be given to
    /// [`submit`](VulkanTimer::submit) on any other. They also finish and are destroyed together.
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build).
    ///
    /// # Safety
    ///
    /// As for [`build`](Self::build). Where `finish` and `destroy` speak of the queue, they mean all.
    pub unsafe fn build_with(
        self,
        profiler: &Profiler,
        others: &[vk::Queue],
    ) -> Result<Vec<VulkanTimer>, SetupError> {
        // SAFETY: the handles belong together, and the device outlives the timers' use.
        let family = Live::try_new(|| unsafe { self.open(profiler, others) })?;
        let timers = (0..=others.len()).map(|queue| VulkanTimer::new(&family, queue));
        Ok(timers.collect())
    }

    /// # Safety
    ///
    /// As for [`build`](Self::build).
    unsafe fn open(
        self,
        profiler: &Profiler,
        others: &[vk::Queue],
    ) -> Result<Arc<Family>, SetupError> {
        let (instance, physical) = (self.instance, self.physical_device);
        // SAFETY: the physical device belongs to the instance.
        let (properties, families, extensions) = unsafe {
            (
                instance.get_physical_device_properties(physical),
                instance.get_physical_device_queue_family_properties(physical),
                instance.enumerate_device_extension_properties(physical),
            )
        };
        let family = families.get(self.family as usize).ok_or_else(|| {
            let (family, count) = (self.family, families.len());
            let message = format!("there is no queue family {family}: the device has {count}");
            SetupError::new("Vulkan timer", message)
        })?;
        let invocations = profiler.counters().contains(&Counter::Invocations);
        if invocations && let Some(reason) = self.cannot_count(family) {
            let message = format!("`invocations` {reason}; this queue offers no other counter");
            return Err(SetupError::new("counters", message));
        }
        let clock = match self.calibrated_timestamps {
            true => {
                let find = instance.fp_v1_0().get_device_proc_addr;
                // SAFETY: the device is the instance's, and is said to have the device time domain.
                let clock = unsafe { Clock::new(find, self.device.handle(), Instant::now) };
                Some(clock.ok_or_else(|| SetupError::new("Vulkan timer", NO_CALIBRATION))?)
            }
            false => None,
        };

        // The driver's id needs Vulkan 1.1. This extension, which MoltenVK always lists, does not.
        let portability = Ok(ash::khr::portability_subset::NAME);
        let mut extensions = extensions.iter().flatten();
        if extensions.any(|extension| extension.extension_name_as_c_str() == portability) {
            profiler.warn(
                "this Vulkan driver appears to be MoltenVK, whose times can be wrong: on Apple GPUs \
                 it writes timestamps at the end of a Metal encoder, and on others it changes \
                 timestampPeriod as it runs",
            );
        }

        let device_name = properties.device_name_as_c_str().unwrap_or_default();
        // The driver's name needs Vulkan 1.2, which the instance may lack.
        let driver = format!("Vulkan driver {:#x}", properties.driver_version);
        profiler.describe_device(&device_name.to_string_lossy(), &driver);
        let queue = |(&handle, offset): (&vk::Queue, u32)| {
            let (ordinal, number) = (self.device_ordinal, self.queue.saturating_add(offset));
            let name = match &self.name {
                Some(name) if others.is_empty() => name.clone(),
                Some(name) => format!("{name} queue {number}"),
                None => format!(
                    "Vulkan {ordinal} queue {number}: {}",
                    device_name.to_string_lossy()
                ),
            };
            let mut timeline = Timeline::builder(&name)
                .api(DeviceApi::Vulkan)
                .device_ordinal(ordinal)
                .queue(number);
            match cannot_time(family) {
                Some(reason) => profiler.warn(format!("{name} is not timed: its family {reason}")),
                None => {
                    timeline = timeline
                        .period_ns(properties.limits.timestamp_period.into())
                        .valid_bits(family.timestamp_valid_bits);
                }
            }
            let timeline = timeline.build(profiler)?;
            let entrance = ReentrantMutex::new(());
            Ok(Member {
                handle,
                timeline,
                entrance,
            })
        };
        let handles = std::iter::once(&self.handle).chain(others);
        let queues = handles.zip(0..).map(queue).collect::<Result<_, _>>()?;
        let setup = Setup {
            counts_invocations: invocations,
            resets_on_host: self.host_query_reset && cannot_time(family).is_none(),
            max_dispatches: self.max_pending,
        };
        // SAFETY: the handles belong together, and the device has the features that the builder was told of.
        let pools = unsafe { Pools::new(instance, physical, self.device, family, setup) };
        let family = Family::new(profiler, self.device.clone(), queues, pools, clock);
        Ok(Arc::new(family))
    }

    fn cannot_count(&self, family: &vk::QueueFamilyProperties) -> Option<&'static str> {
        if !self.pipeline_statistics {
            Some(
                "needs the device feature pipelineStatisticsQuery: enable it, and tell the timer \
                 with `pipeline_statistics(true)`",
            )
        } else if !family.queue_flags.contains(vk::QueueFlags::COMPUTE) {
            Some("needs a compute queue")
        } else if family.timestamp_valid_bits == 0 {
            Some("needs a queue family with timestamps")
        } else {
            None
        }
    }
}

impl std::fmt::Debug for VulkanTimerBuilder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("VulkanTimerBuilder")
            .field("family", &self.family)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
