//! `kernelscope record`: runs any program with the Vulkan layer, and gathers what its processes saw.

mod args;
#[cfg(target_os = "linux")]
mod job;
#[cfg(target_os = "linux")]
mod plan;
#[cfg(target_os = "linux")]
mod program;
#[cfg(target_os = "linux")]
mod results;

pub use args::Args;
#[cfg(target_os = "linux")]
pub use job::main;

/// Runs `record`.
#[cfg(not(target_os = "linux"))]
pub fn main(_: Args) -> std::process::ExitCode {
    crate::output::complain("`record` needs Linux");
    std::process::ExitCode::FAILURE
}
