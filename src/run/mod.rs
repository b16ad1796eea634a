//! A small reference runner: loads an IREE executable on a device and dispatches its exports.
//!
//! It serves the `kernelscope run` command, the examples and the tests, and shows how a runtime
//! uses the rest of the crate. A runtime with a loader of its own needs none of it.

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod error;
#[cfg(any(feature = "cuda", feature = "vulkan"))]
mod gpu;
#[cfg(feature = "vulkan")]
pub mod vulkan;

pub use error::{Error, ErrorKind};
