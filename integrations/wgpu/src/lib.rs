//! Times wgpu's compute dispatches for [`kernelscope`].
//!
//! Each major version of wgpu has a feature and a module: `wgpu-30` brings `v30`, and `wgpu-31`
//! brings `v31`. The modules have the same contents. Start at their `Timer`.
//!
//! A timer hands out encoders and passes that stand in for wgpu's own. They write a timestamp
//! between one dispatch and the next, and end the encoder by copying those to a buffer. On Apple's
//! GPUs that copy is submitted only once the work is done. A launch is counted when it is submitted.
//! Its times are read when the program polls the device, as it does anyway to get its results, so
//! the timer waits only at the end.
//!
//! Without kernelscope's `measure` or `profile` feature, every call goes straight to wgpu.

#![forbid(unsafe_code)]
#![allow(
    clippy::duplicate_mod,
    reason = "one source serves each version of wgpu"
)]

#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
mod forward;
mod shader;

pub use shader::{load, load_with_overrides};

/// The timer for wgpu 30.
#[cfg(feature = "wgpu-30")]
#[path = "timing"]
pub mod v30 {
    pub use ::wgpu_30 as wgpu;

    mod encoder;
    mod pass;
    mod pipeline;
    mod queries;
    mod recording;
    mod shared;
    mod submission;
    mod timer;

    pub use encoder::{CommandBuffer, CommandEncoder};
    pub use pass::ComputePass;
    pub use pipeline::ComputePipeline;
    pub use timer::Timer;

    /// What `Queue::submit` returns.
    type SubmitOutput = wgpu::SubmissionIndex;
}

/// The timer for wgpu 31.
#[cfg(feature = "wgpu-31")]
#[path = "timing"]
pub mod v31 {
    pub use ::wgpu_31 as wgpu;

    mod encoder;
    mod pass;
    mod pipeline;
    mod queries;
    mod recording;
    mod shared;
    mod submission;
    mod timer;

    pub use encoder::{CommandBuffer, CommandEncoder};
    pub use pass::ComputePass;
    pub use pipeline::ComputePipeline;
    pub use timer::Timer;

    /// What `Queue::submit` returns.
    type SubmitOutput = Option<wgpu::SubmissionIndex>;
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/wgpu.md")]
struct Manual;
