//! The `kernelscope` command.

mod inspect;

use std::process::ExitCode;

use clap::Parser;

/// Inspects compiled kernels, and runs IREE executables under the Tracy profiler.
#[derive(Parser)]
#[command(name = "kernelscope", version)]
enum Command {
    /// List the kernels in compiled files, with their source locations
    Inspect(inspect::Args),
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Inspect(args) => inspect::main(args),
    }
}
