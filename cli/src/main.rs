//! The `kernelscope` command.

mod inspect;
mod run;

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
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Inspect(args) => inspect::main(args),
        Command::Run(args) => run::main(*args),
    }
}
