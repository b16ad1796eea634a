//! The timer on a real driver (lavapipe in CI), judged from what Tracy's server saved.

#![allow(
    clippy::duplicate_mod,
    reason = "one source serves each version of wgpu"
)]

#[path = "."]
mod v30 {
    use kernelscope_wgpu::v30 as api;

    mod every_launch_is_accounted_for;
    mod rig;
    mod the_driver_sees_little;
    mod unnamed_work_has_its_row;
    mod zones_are_true;
}

#[cfg(feature = "wgpu-31")]
#[path = "."]
mod v31 {
    use kernelscope_wgpu::v31 as api;

    mod every_launch_is_accounted_for;
    mod rig;
    mod the_driver_sees_little;
    mod unnamed_work_has_its_row;
    mod zones_are_true;
}
