//! Kernel launches in the Tracy profiler.

pub mod device;
pub mod executable;
#[cfg(feature = "run")]
pub mod run;
