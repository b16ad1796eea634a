//! Intervals that have already happened, and that something else has timed.
//!
//! A driver's own profiler, another process or a stored trace reports work long after it ran, and in
//! no order. A [`Batch`] takes such intervals from any thread, each with its true times, its [`Track`]
//! and the [`Submission`](crate::Submission) that it came from. They reach the same outputs as any
//! launch. For raw ticks of a device's counter, use a [`Timeline`](crate::device::Timeline), which
//! turns them into such intervals.
//!
//! ```
//! use kernelscope::device::DeviceApi;
//! use kernelscope::past::{Batch, Track};
//! use std::time::Duration;
//!
//! let (profiler, us) = (kernelscope::global(), Duration::from_micros);
//! let thread = Track::thread(profiler, "worker");
//! let stream = Track::queue(profiler, "stream 7", DeviceApi::Cuda);
//! let layer = profiler.submission_at(us(100)).in_region(profiler.region("layer 3"));
//!
//! let mut batch = Batch::new(profiler);
//! let called = batch.call(&thread, profiler.call("cuLaunchKernel"), us(110)..us(115), layer);
//! batch.launch(&stream, profiler.kernel("softmax"), us(120)..us(170), called);
//! batch.visit(&thread, us(100)..us(118), layer);
//! batch.deliver();
//! ```

mod batch;
#[cfg(feature = "measure")]
mod busy;
#[cfg(feature = "measure")]
mod gathered;
#[cfg(feature = "measure")]
mod lanes;
#[cfg(feature = "measure")]
mod layout;
mod track;

pub use batch::Batch;
pub use track::Track;

#[cfg(feature = "measure")]
pub(crate) use {lanes::Position, layout::QueueLayout};
