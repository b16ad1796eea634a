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
mod execution;
mod family;
mod recording;
mod timer;

/// The version of `ash` whose types this module takes.
pub use ash;

pub use self::builder::VulkanTimerBuilder;
pub use self::recording::Recording;
pub use self::timer::VulkanTimer;
