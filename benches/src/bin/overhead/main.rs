//! Prints `ratio <name> <median ratio>` for each benchmark, with the real Tracy server attached.
//! Lines that begin with `#` give the times behind them.

mod compare;
mod loading;
mod workloads;
mod zones;

use std::process::Command;
use std::time::Duration;

use testkit::{Scenario, Viewer};

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    if std::env::var_os("TRACY_PORT").is_none() {
        // Tracy takes its port before `main`, so the measuring is done by a copy of this program.
        let scenario = Scenario::new()
            .without_server()
            .time_limit(Duration::from_secs(1800));
        let run = scenario.command(Command::new(std::env::current_exe().unwrap()).args(args));
        return print!("{}", run.stdout);
    }

    let no_viewer = zones::without_a_viewer();
    testkit::viewer(Viewer::Connect);
    while !tracy_client::Client::is_connected() {
        std::thread::sleep(Duration::from_millis(10));
    }
    zones::host(&no_viewer);
    zones::device();
    if let [off_build] = &args[..] {
        zones::others();
        zones::threads();
        workloads::tiny(off_build);
        workloads::inference(off_build);
        loading::linearity();
    }
    assert!(
        tracy_client::Client::is_connected(),
        "the server left during the run"
    );
    // Nobody wants this capture, and saving it would take longer than the run.
    testkit::viewer(Viewer::Die);
}
