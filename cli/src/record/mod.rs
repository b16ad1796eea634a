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

pub use args::Args;

cfg_select! {
    target_os = "linux" => {
        mod feed;
        mod injection;
        mod intake;
        mod job;
        mod plan;
        mod program;
        mod results;
        mod statistics_file;
        mod vulkan;

        pub use job::main;
        pub use program::witness::serve as witness;
    }
    _ => {
        /// Runs `record`.
        pub fn main(_: Args) -> std::process::ExitCode {
            crate::output::complain("`record` needs Linux");
            std::process::ExitCode::FAILURE
        }
    }
}
