//! What the profiled program does.

use std::time::Duration;

use kernelscope::{Options, Profiler};

/// Carries out each line of standard input, and echoes it.
pub fn follow_steps() {
    let mut profiler = None;
    for step in std::io::stdin().lines().map(Result::unwrap) {
        match &*step {
            "nothing" => {}
            "set up" => profiler = Profiler::new(Options::new().with_env()).ok(),
            "set up without Tracy" => profiler = Profiler::new(Options::new().tracy(false)).ok(),
            "launch" => profiler.as_ref().unwrap().kernel("k").zone().run(|| ()),
            "wait for a viewer" => wait_until_connected(true),
            "wait for it to leave" => wait_until_connected(false),
            _ => panic!("`{step}` is no step"),
        }
        println!("{step}");
    }
}

fn wait_until_connected(wanted: bool) {
    let is_done = |_| {
        std::thread::sleep(Duration::from_millis(5));
        tracy_client::Client::is_connected() == wanted
    };
    assert!((0..12_000).any(is_done), "the connection did not change");
}
