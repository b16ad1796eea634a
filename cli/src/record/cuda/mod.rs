//! The side of `record` that knows CUDA: how the driver finds the probe, and what its records mean.
//!
//! The probe reports calls as they return, and finished work much later and in no order. [`CudaSource`]
//! joins the two by CUPTI's correlation id, and gives each activity the ranges and the cubin of its call.

mod graphs;
mod handles;
mod holding;
mod kernels;
mod launches;
mod losses;
mod ranges;
mod replays;
mod source;
mod variables;
mod windows;

pub use source::CudaSource;
pub use variables::{check_cupti, injection_variables, own_prefix, why_nothing};
