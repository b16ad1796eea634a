//! `kernelscope record`: runs any program with the probe in it, and holds the one profiler of the job.
//!
//! ```text
//! plan -> injection -> program      the probe appends to a ring in each process
//!                         |
//!                      intake       reads the rings, and gives each record to its API's module
//!                         |
//!                       feed        hands launches, calls and visits to the profiler
//! ```
//!
//! `job` leads through all of that, on one thread.

mod args;
#[cfg(target_os = "linux")]
mod cuda;
#[cfg(target_os = "linux")]
mod feed;
#[cfg(target_os = "linux")]
mod injection;
#[cfg(target_os = "linux")]
mod intake;
#[cfg(target_os = "linux")]
mod job;
#[cfg(target_os = "linux")]
mod plan;
#[cfg(target_os = "linux")]
mod program;
#[cfg(target_os = "linux")]
mod results;
#[cfg(target_os = "linux")]
mod statistics_file;
#[cfg(target_os = "linux")]
mod vulkan;

pub use args::Args;
#[cfg(target_os = "linux")]
pub use {job::main, program::witness::serve as witness};

/// Runs `record`.
#[cfg(not(target_os = "linux"))]
pub fn main(_: Args) -> std::process::ExitCode {
    crate::output::complain("`record` needs Linux");
    std::process::ExitCode::FAILURE
}
