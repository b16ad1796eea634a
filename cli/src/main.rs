//! The `kernelscope` command.

mod compare;
mod files;
mod inspect;
mod output;
mod profiling;
mod record;
mod report;
mod run;
mod seconds;
mod statistics;
mod steps;
mod traces;
mod tracy;

use std::process::ExitCode;

use clap::Parser;

/// Inspects compiled kernels, and runs IREE executables under the Tracy profiler.
#[derive(Parser)]
#[command(name = "kernelscope", version)]
enum Command {
    /// List the kernels in compiled files, with their source locations
    Inspect(inspect::Args),
    /// Run one kernel of an IREE executable under the profiler
    Run(Box<run::Args>),
    /// Time the kernels of any CUDA or Vulkan program, without changing it
    Record(Box<record::Args>),
    /// Show statistics files or traces by kernel, shape, region, tag, step or position
    Report(report::Args),
    /// Say whether the new runs are slower than the old, and where
    Compare(compare::Args),
    /// A helper that `record` starts. Its arguments are only there to be seen
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Witness { arguments: Vec<std::ffi::OsString> },
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Inspect(args) => inspect::main(args),
        Command::Run(args) => run::main(*args),
        Command::Record(args) => record::main(*args),
        Command::Report(args) => report::main(args),
        Command::Compare(args) => compare::main(args),
        #[cfg(target_os = "linux")]
        Command::Witness { .. } => record::witness(),
    }
}
