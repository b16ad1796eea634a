//! The time that kernels take on a device.
//!
//! A host zone around an asynchronous launch says nothing of how long the kernel ran. The timers in
//! `vulkan` and `cuda`, behind the features of those names, gather the device's own timestamps. A
//! runtime on any other API gives its timestamps to a [`Timeline`].

#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(feature = "vulkan")]
pub mod vulkan;

#[cfg(feature = "measure")]
mod collector;
#[cfg(feature = "measure")]
mod host_clock;
#[cfg(feature = "measure")]
mod placement;
mod recorded;
#[cfg(feature = "measure")]
#[doc(hidden)]
pub mod ticks;
mod timeline;

pub use crate::event::DeviceApi;
pub use recorded::RecordedZone;
pub use timeline::{Launch, Timeline, TimelineBuilder};
