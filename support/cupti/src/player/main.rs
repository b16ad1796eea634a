//! Acts as a CUDA program on a machine that has no GPU. It knows nothing of kernelscope, and does what
//! the driver and NVTX do with `CUDA_INJECTION64_PATH` and `NVTX_INJECTION64_PATH`.
//!
//! ```text
//! cuda-player init                          only calls `cuInit`, with no CUPTI loaded
//! cuda-player CUPTI play TAPE [ENDING]      ENDING is return, _exit, kill or exec
//! cuda-player CUPTI replay NODES REPLAYS    replays a made-up graph
//! cuda-player CUPTI costs                   times launch calls and ranges
//! ```
//!
//! `CUPTI` is the stand-in's file, which it loads first, as `import torch` loads the real one.

mod driver;
mod load;
mod tape;

use std::os::unix::process::CommandExt;

use driver::StandIn;
use load::Load;

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let load = |cupti| {
        let stand_in = StandIn::load(cupti);
        driver::initialise();
        driver::initialise_nvtx();
        if std::env::var_os("CUDA_INJECTION64_PATH").is_none() {
            stand_in.subscribe();
        }
        Load::new(stand_in)
    };
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["init"] => driver::initialise(),
        [cupti, "play", path, ref ending @ ..] => {
            tape::play(StandIn::load(cupti), path);
            end(ending.first().unwrap_or(&"return"));
        }
        [cupti, "replay", nodes, replays] => {
            load(cupti).replay(nodes.parse().unwrap(), replays.parse().unwrap())
        }
        [cupti, "costs"] => load(cupti).print_costs(),
        _ => panic!("{arguments:?} is no call of cuda-player"),
    }
}

fn end(how: &str) {
    match how {
        "return" => {}
        // SAFETY: this takes no pointer, and ends the process.
        "_exit" => unsafe { libc::_exit(0) },
        // SAFETY: this takes no pointer, and ends the process.
        "kill" => _ = unsafe { libc::raise(libc::SIGKILL) },
        "exec" => panic!("{}", std::process::Command::new("true").exec()),
        _ => panic!("`{how}` is no ending"),
    }
}
