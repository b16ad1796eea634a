//! The profiler: its options, its kernels, and their zones and regions.
//!
//! The files here are the public handles, which exist in every build. The engine behind them is built
//! only with `measure`.

mod context;
#[cfg(feature = "measure")]
pub(crate) mod engine;
mod handle;
mod kernel;
mod memory;
mod options;
mod report;
mod submission;
mod zone;

pub use context::{Context, ContextGuard, Visit};
pub use handle::{FinishGuard, Profiler, global};
pub use kernel::{Kernel, Kernels};
pub use memory::Memory;
pub use options::Options;
pub use report::Report;
pub use submission::Submission;
pub use zone::{Zone, ZoneGuard};
