//! A stand-in for `libcuda`, which follows the CUDA driver API's documentation. It is no GPU.
//!
//! A stream is a time at which its queued work ends, so launches return at once and events are not
//! ready until that time has come. Device memory is host memory. PTX is read only for its kernels'
//! names and parameters, and is never run: see [`kernel`] for the few kernels that do anything.
//!
//! It enforces the rules that a profiler could break: contexts, event flags, stream capture and its
//! modes, and sticky errors. Tests steer it through the `standIn` functions in [`control`].
//!
//! The driver's functions keep their C names and contracts. Handles are small numbers that are looked
//! up, so a stale one is an error. A place for a result is an `Option<&mut T>`, which has the layout
//! of a pointer.

#![allow(non_snake_case, reason = "these are the driver's names")]

mod capture;
mod context;
mod control;
mod kernel;
mod memory;
mod state;
mod stream;
