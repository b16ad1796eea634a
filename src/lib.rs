//! Shows an inference runtime's kernel launches in the [Tracy](https://github.com/wolfpld/tracy)
//! profiler, each with its kernel's name, file, line and source.
//!
//! A runtime adds one call where it loads kernels, and one where it launches them:
//!
//! ```
//! use kernelscope::executable::{Executable, Export};
//!
//! let profiler = kernelscope::global();
//! let _finish = profiler.finish_on_drop();
//!
//! // For compiled kernels this is `|| Executable::parse(&bytes)`.
//! let source = "fn scale(x: &mut [f32]) {}";
//! let kernels = profiler.load_with("mlp", || {
//!     let scale = Export::new("scale").in_file("kernels.rs");
//!     Ok::<_, String>(Executable::builder().source("kernels.rs", source).export(scale).build())
//! });
//!
//! let mut x = [1.0_f32; 8];
//! kernels.by_name("scale").zone().flops(8).run(|| x.iter_mut().for_each(|x| *x *= 2.0));
//! assert_eq!(x, [2.0; 8]);
//! ```
//!
//! Loading does the work: it copies names and locations, publishes the sources and matches the
//! filter. A launch then costs what a compile-time Tracy zone costs. For the time that a kernel
//! takes on a GPU, see [`device`].
//!
//! # Features
//!
//! | Feature | Brings |
//! |---|---|
//! | `profile` | Recording. Without it the same API does nothing, handles are zero-sized, and Tracy is not built. |
//! | `only-localhost` (default) | Tracy listens on loopback alone. |
//! | `resolve-program-path` | Source for remote viewers, from a program that was started through `PATH`. |
//! | `iree` | The formats of the IREE compiler. SPIR-V, WGSL and PTX need no feature. |
//! | `cubin` | NVIDIA's cubin and fatbin files. `cuda` turns it on. |
//! | `vulkan`, `cuda` | Timers for `ash` and `cudarc`. Neither needs an SDK to build. |
//! | `run` | A small reference runner for IREE executables. |

pub mod device;
pub mod executable;
#[cfg(feature = "run")]
pub mod run;
pub mod sink;

mod clock;
#[cfg(all(doctest, feature = "run", feature = "vulkan", feature = "cuda"))]
mod docs;
mod error;
#[allow(dead_code, unused_imports)]
mod event;
mod live;
mod profiler;

mod text;
mod tracy;

pub use error::SetupError;
pub use event::{Clock, Counter, Loss};
pub use live::ENABLED;
pub use profiler::{
    FinishGuard, Kernel, Kernels, Options, Profiler, Report, Zone, ZoneGuard, global,
};
