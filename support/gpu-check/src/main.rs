//! Checks the CUDA and Vulkan timers on the machine that it runs on. `scripts/gpu-check` bundles it.
//!
//! Each check starts this program again, with `--part`, under the real Tracy server. The part does the
//! work and prints what it saw as JSON, and [`checks`] judges that and the saved capture.

mod checks;
mod costs;
mod kernels;
#[path = "../../../examples/mlp/mod.rs"]
mod mlp;
mod parts;
mod tally;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use crate::parts::Part;
use crate::tally::Tally;

/// Checks kernelscope's GPU timers on this machine.
#[derive(Parser)]
struct Args {
    /// The APIs that must work [default: CUDA, and Vulkan too if it has a device]
    #[arg(ignore_case = true)]
    apis: Vec<Api>,
    #[arg(long, hide = true, requires = "apis")]
    part: Option<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Api {
    Cuda,
    Vulkan,
}

/// A value as the command line spells it.
fn spelling(value: impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no value is skipped");
    value.get_name().to_owned()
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
