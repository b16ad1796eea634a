//! `kernelscope inspect`.

use std::process::ExitCode;

/// The arguments of `inspect`.
#[derive(clap::Args)]
pub struct Args {}

/// Runs `inspect`.
pub fn main(_: Args) -> ExitCode {
    ExitCode::FAILURE
}
