//! `record` on CUDA programs, which `cuda-player` acts out against a stand-in for CUPTI.
//!
//! No GPU takes part. The recorded tapes hold what a real one reported, and the others what we expect of one.
#![cfg(target_os = "linux")]

mod endings;
mod finding_cupti;
mod kernels;
mod options;
mod ranges;
mod rig;
mod tape;
mod tapes_come_out_right;
