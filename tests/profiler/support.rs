//! What these tests share.

use std::sync::Arc;

use kernelscope::executable::{Executable, Export};
use kernelscope::sink::{Interval, Sink};
use kernelscope::{Options, Profiler};
use parking_lot::Mutex;
use testkit::Scenario;

/// A scenario with a server, where Tracy is built.
pub fn scenario() -> Scenario {
    Scenario::new().with_server(cfg!(feature = "profile"))
}

/// A profiler that follows the scenario's variables, and so waits for its server.
pub fn profiler(options: Options) -> Profiler {
    Profiler::new(options.with_env()).unwrap()
}

/// An executable with one kernel, at `line` of an embedded file.
pub fn one_kernel(name: &str, path: &str, line: u32, text: &str) -> Executable {
    Executable::builder()
        .source(path, text)
        .export(Export::new(name).at(path, line))
        .build()
}

#[cfg(feature = "profile")]
pub fn fixture(name: &str) -> Executable {
    let path = format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    Executable::parse(&std::fs::read(path).unwrap()).unwrap()
}

/// The scenario's time limit ends this if the connection never changes.
#[cfg(feature = "profile")]
pub fn wait_until_connected(connected: bool) {
    while tracy_client::Client::is_connected() != connected {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub name: String,
    pub track: String,
    pub start: i64,
    pub duration: i64,
}

/// A sink that keeps what it is given.
#[derive(Default)]
pub struct Collector(Mutex<Vec<Seen>>);

impl Collector {
    pub fn with_profiler(options: Options) -> (Arc<Self>, Profiler) {
        let collector = Arc::<Self>::default();
        (Arc::clone(&collector), profiler(options.sink(collector)))
    }

    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.0.lock())
    }
}

impl Sink for Collector {
    fn interval(&self, interval: &Interval<'_>) -> std::io::Result<()> {
        self.0.lock().push(Seen {
            name: interval.name().to_owned(),
            track: interval.track().to_owned(),
            start: interval.start().as_nanos() as i64,
            duration: interval.duration().as_nanos() as i64,
        });
        Ok(())
    }
}

#[path = "../simulated/mod.rs"]
mod simulated;
pub use simulated::SimulatedDevice;
