//! Prints `ratio <name> <median ratio>` for each benchmark, with the real Tracy server attached.
//! Lines that begin with `#` give the times behind them.

mod device;
mod loading;
mod programs;
mod workloads;
mod zones;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use kernelscope::Options;
use testkit::{Scenario, Viewer};

fn main() {
    // For the longer benchmarks: the directory of the other builds, which scripts/bench makes.
    let builds = std::env::args_os().nth(1).map(PathBuf::from);
    if std::env::var_os("TRACY_PORT").is_none() {
        // Tracy takes its port before `main`, so the measuring is done by a copy of this program.
        let scenario = Scenario::new()
            .without_server()
            .time_limit(Duration::from_secs(1800));
        let run = scenario.command(Command::new(std::env::current_exe().unwrap()).args(&builds));
        print!("{}", run.stdout);
        if let Some(builds) = builds {
            workloads::tiny(&builds);
            workloads::inference(&builds);
            programs::vulkan_encoder(&builds);
            programs::instructions(&builds);
        }
        return;
    }

    let no_viewer = zones::without_a_viewer();
    testkit::viewer(Viewer::Connect);
    while !tracy_client::Client::is_connected() {
        std::thread::sleep(Duration::from_millis(10));
    }
    zones::host(&no_viewer);
    device::compare("device", Options::new(), false);
    if builds.is_some() {
        let statistics = Options::new().keep_statistics();
        device::compare("device_stats_shaped", statistics, true);
        zones::others();
        zones::threads();
        loading::linearity();
    }
    assert!(
        tracy_client::Client::is_connected(),
        "the server left during the run"
    );
    // Nobody wants this capture, and saving it would take longer than the run.
    testkit::viewer(Viewer::Die);
}
