//! Times dispatches in the caller's own Vulkan command buffers.
//!
//! A [`VulkanTimer`] serves one queue. Each command buffer gets a [`Recording`], which writes a
//! timestamp on either side of a dispatch, and reads them once the caller has waited for the work.
//! The timer never submits anything.
//!
//! ```no_run
//! use kernelscope::device::vulkan::VulkanTimer;
//! use kernelscope::device::vulkan::ash::{self, vk};
//!
//! # unsafe fn run(
//! #     instance: &ash::Instance, physical: vk::PhysicalDevice, device: &ash::Device, family: u32,
//! #     queue: vk::Queue, commands: vk::CommandBuffer, fence: vk::Fence,
//! # ) -> Result<(), Box<dyn std::error::Error>> { unsafe {
//! let profiler = kernelscope::global();
//! let timer = VulkanTimer::builder(instance, physical, device, family, queue).build(profiler)?;
//!
//! let begin = vk::CommandBufferBeginInfo::default();
//! device.begin_command_buffer(commands, &begin)?;
//! let mut recording = timer.begin(commands, begin.flags);
//! recording.dispatch(profiler.kernel("softmax"), || device.cmd_dispatch(commands, 64, 1, 1));
//! device.end_command_buffer(commands)?;
//!
//! let submit = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
//! recording.submit(|| device.queue_submit(queue, &[submit], fence))?;
//! device.wait_for_fences(&[fence], true, u64::MAX)?;
//! recording.completed();
//!
//! timer.destroy();
//! # Ok(()) } }
//! ```

mod builder;
mod clock;
mod queries;
mod queue;
mod recording;

use std::sync::Arc;
use std::time::Instant;

/// The version of `ash` whose types this module takes.
pub use ash;
use ash::vk;

pub use self::builder::VulkanTimerBuilder;
use self::queue::Queue;
pub use self::recording::Recording;
use crate::live::Live;

/// Gives each dispatch on one Vulkan queue a device zone, and each submission a host zone.
///
/// Clones share their state, and any thread may use them. Without the `profile` feature the timer is
/// zero-sized and calls no driver.
///
/// Dropping it never calls Vulkan, since the device may be gone: call [`destroy`](Self::destroy).
#[derive(Clone)]
pub struct VulkanTimer(Live<Arc<Queue>>);

const _: () = assert!(crate::ENABLED || size_of::<(VulkanTimer, Recording)>() == 0);

impl VulkanTimer {
    /// Starts a timer for `queue`, which belongs to the queue family `family` of `device`.
    pub fn builder<'a>(
        instance: &'a ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: &'a ash::Device,
        family: u32,
        queue: vk::Queue,
    ) -> VulkanTimerBuilder<'a> {
        VulkanTimerBuilder::new(instance, physical_device, device, family, queue)
    }

    /// Starts to follow a command buffer that was begun with the flags `usage`.
    ///
    /// Make a new recording each time the command buffer is recorded.
    #[inline]
    pub fn begin(
        &self,
        command_buffer: vk::CommandBuffer,
        usage: vk::CommandBufferUsageFlags,
    ) -> Recording {
        Recording::new(&self.0, command_buffer, usage)
    }

    /// Runs `submit`, which hands the command buffers of all `recordings` to the queue.
    ///
    /// The result comes back unchanged. If it is an error, the dispatches are counted as lost.
    ///
    /// # Safety
    ///
    /// As for [`Recording::submit`], for each recording.
    #[inline]
    pub unsafe fn submit<T, E>(
        &self,
        recordings: &[&Recording],
        submit: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        match self.0.get() {
            // SAFETY: the caller's promise is the same.
            Some(queue) => unsafe { recording::submit(queue, recordings, submit) },
            None => submit(),
        }
    }

    /// Tells the timer that the queue's timestamp counter read `ticks` at the moment `at`.
    ///
    /// This serves a device without calibrated timestamps, whose clock the caller can read in some
    /// other way. With no readings, each zone is placed between its submission and its collection.
    pub fn calibrate(&self, ticks: u64, at: Instant) {
        if let Some(queue) = self.0.get() {
            queue.timeline.calibrate(ticks, at);
        }
    }

    /// Hands on every submitted dispatch that has not been collected. The timer stays usable.
    ///
    /// If there are any, it first waits for the queue to be idle.
    ///
    /// # Safety
    ///
    /// No other thread may use the queue during the call.
    pub unsafe fn finish(&self) {
        if let Some(queue) = self.0.get() {
            // SAFETY: the caller's promise is the same.
            unsafe { queue.finish() }
        }
    }

    /// Waits for the queue to be idle, collects what is left, and destroys the query pools.
    ///
    /// Call it before the device is destroyed. A second call does nothing.
    ///
    /// # Safety
    ///
    /// No other thread may use the queue during the call. Afterwards the timer, its clones and its
    /// recordings may only be dropped, and their command buffers must not be submitted again.
    pub unsafe fn destroy(&self) {
        if let Some(queue) = self.0.get() {
            // SAFETY: the caller's promise is the same.
            unsafe { queue.destroy() }
        }
    }
}

impl std::fmt::Debug for VulkanTimer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("VulkanTimer").finish_non_exhaustive()
    }
}
