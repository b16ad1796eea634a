//! `kernelscope record` and its probe, on the programs of `support/vulkan-programs`.
#![cfg(target_os = "linux")]

mod dispatches_count_once;
mod kernels_are_named;
mod mistakes;
mod nothing_is_lost;
mod one_of_each_output;
mod options;
mod programs_end_as_before;
mod programs_run_as_alone;
mod rig;
mod terminals;
mod the_device_is_left_alone;
mod tokens_are_shown;
