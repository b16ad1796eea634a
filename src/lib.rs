//! Measures an inference runtime's kernel launches. They become statistics, a trace file, or zones in
//! the [Tracy](https://github.com/wolfpld/tracy) profiler, each with its kernel's name, file, line
//! and source.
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
//! filter. A launch then costs about as much as reading the clock twice. For the time that a kernel
//! takes on a GPU, see [`device`]. For work that something else has timed, see [`past`].
//!
//! # Features
//!
//! | Feature | Brings |
//! |---|---|
//! | `measure` | Statistics, trace files and sinks, in pure Rust and with no socket. Without it the same API does nothing, and its handles are zero-sized. |
//! | `profile` | `measure`, and Tracy. |
//! | `only-localhost` (default) | Tracy listens on loopback alone. |
//! | `resolve-program-path` | Source for remote viewers, from a program that was started through `PATH`. |
//! | `iree` | The formats of the IREE compiler. SPIR-V, WGSL and PTX need no feature. |
//! | `cubin` | NVIDIA's cubin and fatbin files. `cuda` turns it on. |
//! | `vulkan`, `cuda` | Timers for `ash` and `cudarc`. Neither needs an SDK to build. |
//! | `run` | A small reference runner for IREE executables. |

pub mod device;
pub mod executable;
#[cfg(feature = "measure")]
#[doc(hidden)]
pub mod internal;
pub mod past;
#[cfg(feature = "run")]
pub mod run;
pub mod sink;

#[cfg(feature = "measure")]
mod clock;
#[cfg(all(doctest, feature = "run", feature = "vulkan", feature = "cuda"))]
mod docs;
mod error;
mod event;
#[cfg(feature = "measure")]
mod filter;
mod live;
#[cfg(feature = "measure")]
mod process;
mod profiler;
#[cfg(feature = "measure")]
mod table;
mod text;

pub use error::SetupError;
pub use event::{Clock, Counter, Loss};
pub use live::ENABLED;
pub use profiler::{
    Context, ContextGuard, FinishGuard, Kernel, Kernels, Memory, Options, Profiler, Report,
    Submission, Visit, Zone, ZoneGuard, global,
};
