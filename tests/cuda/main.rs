//! The CUDA timer and runner, through cudarc, against the stand-in driver in `support/libcuda`.
//!
//! No GPU takes part. These tests show that the driver's documented rules are kept.

mod captures_stay_valid;
mod failures_are_counted;
#[path = "../../support/libcuda/install.rs"]
mod install;
#[path = "../../support/gpu-check/src/kernels.rs"]
mod kernels;
mod launches_never_wait;
mod rig;
mod runner;
mod streams_have_tracks;

#[global_allocator]
static ALLOCATOR: testkit::CountingAllocator = testkit::CountingAllocator;
