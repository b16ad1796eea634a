//! The command line of `record`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::profiling::Profiling;
use crate::seconds::parse_seconds;
use crate::steps::StepAt;

/// The arguments of `record`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelscope record -- python infer.py
  kernelscope record -- llama-bench -m model.gguf -ngl 99
  kernelscope record --tracy --executable mlp.vmfb -- iree-run-module --device=vulkan --module=mlp.vmfb")]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub struct Args {
    /// Send zones to Tracy too. This opens a port on loopback
    #[arg(long)]
    pub(super) tracy: bool,

    /// An IREE module or SPIR-V file that the program runs, for its names and source; may be repeated
    #[arg(long = "executable", value_name = "FILE")]
    pub(super) executables: Vec<PathBuf>,

    /// Put a barrier before each Vulkan dispatch that has none, so that no two overlap
    #[arg(long)]
    pub(super) isolate: bool,

    /// Leave out this many seconds from the first launch on
    #[arg(long, value_parser = parse_seconds, value_name = "SECONDS", allow_negative_numbers = true)]
    pub(super) delay: Option<Duration>,

    /// Record for this many seconds. The program runs on
    #[arg(long, value_parser = parse_seconds, value_name = "SECONDS", allow_negative_numbers = true)]
    pub(super) duration: Option<Duration>,

    #[command(flatten)]
    pub(super) step_at: StepAt,

    /// Record CUDA only between the program's cudaProfilerStart and cudaProfilerStop
    #[arg(long)]
    pub(super) profiler_api: bool,

    /// The libcupti to use [default: the program's own, then this environment's, then the toolkit's]
    #[arg(long, value_name = "FILE")]
    pub(super) cupti: Option<PathBuf>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub(super) command: Vec<OsString>,

    /// It is here to be refused with a reason.
    #[arg(long, hide = true)]
    pub(super) frames: Option<String>,

    #[command(flatten)]
    pub(super) profiling: Profiling,
}
