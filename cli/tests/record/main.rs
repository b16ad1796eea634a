//! `kernelscope record` and its layer, on the programs of `support/vulkan-programs`.
#![cfg(target_os = "linux")]

mod dispatches_count_once;
mod kernels_are_named;
mod mistakes;
mod options;
mod programs_end_as_before;
mod rig;
