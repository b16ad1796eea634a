//! Checks the CUDA and Vulkan timers, and `record`, on the machine that it runs on. `scripts/gpu-check` bundles it.
//!
//! Each check starts this program again, with `--part`, under the real Tracy server. The part does the
//! work and prints what it saw as JSON, and [`checks`] judges that and the saved capture.

mod axpy;
mod checks;
mod costs;
mod cupti;
mod kernels;
mod layer;
#[path = "../../../examples/mlp/mod.rs"]
mod mlp;
mod parts;
mod start;
mod tally;

use std::process::ExitCode;

use clap::Parser;

use crate::parts::{Api, Part};
use crate::tally::Tally;

/// Checks kernelscope's GPU timers and `record` on this machine.
#[derive(Parser)]
struct Args {
    /// The APIs that must work [default: CUDA, and Vulkan too if it has a device]
    #[arg(ignore_case = true)]
    apis: Vec<Api>,
    #[arg(long, hide = true, requires = "apis")]
    part: Option<Part>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    if let Some(part) = args.part {
        return match part.run(args.apis[0]) {
            Ok(facts) => {
                println!("{facts}");
                ExitCode::SUCCESS
            }
            Err(error) => {
                eprintln!("{error:#}");
                ExitCode::FAILURE
            }
        };
    }

    let mut tally = Tally::default();
    for api in [Api::Cuda, Api::Vulkan] {
        if args.apis.is_empty() || args.apis.contains(&api) {
            let required = api == Api::Cuda || !args.apis.is_empty();
            checks::all(api, required, &mut tally);
        }
    }
    tally.finish()
}
