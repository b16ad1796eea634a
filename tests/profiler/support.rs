//! What these tests share.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use kernelscope::executable::{Executable, Export};
use kernelscope::sink::{Interval, Sink};
use kernelscope::{Options, Profiler};
use parking_lot::Mutex;
use serde_json::Value;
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

/// The JSON value that `sql` selects from `trace` in Perfetto's trace processor.
pub fn perfetto(trace: &Path, sql: &str) -> Value {
    assert!(
        std::env::var_os("PERFETTO_DIR").is_some(),
        "scripts/test sets PERFETTO_DIR"
    );
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/profiler/perfetto.js");
    let output = Command::new("node")
        .arg(script)
        .arg(trace)
        .arg(sql)
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{}",
        &log[log.floor_char_boundary(log.len().saturating_sub(2000))..]
    );
    serde_json::from_slice(&output.stdout).unwrap()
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
