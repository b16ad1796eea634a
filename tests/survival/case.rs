//! What the cases share.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use testkit::{Run, Scenario};

/// Names the program that a copy of this test is to be.
pub const CASE: &str = "SURVIVAL_CASE";
/// Chooses between the variants of one program.
const VARIANT: &str = "SURVIVAL_VARIANT";

#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    pub program: fn(),
    pub check: fn(Trial),
}

/// Lists cases as `program => check`.
macro_rules! cases {
    ($($program:ident => $check:ident,)*) => {
        pub const CASES: &[crate::case::Case] = &[$(crate::case::Case {
            name: stringify!($program),
            program: $program,
            check: $check,
        }),*];
    };
}
pub(crate) use cases;

#[derive(Clone, Copy)]
pub struct Trial {
    pub name: &'static str,
    pub has_viewer: bool,
}

impl Trial {
    /// A program under it ends without waiting for a viewer that is not there.
    pub fn scenario(self) -> Scenario {
        let scenario = Scenario::new().with_server(self.has_viewer);
        scenario.env("TRACY_NO_EXIT", "0").env(CASE, self.name)
    }

    /// The same, with `stats.json` and `trace.json` as outputs.
    pub fn with_files(self) -> Scenario {
        let scenario = self.scenario();
        let [stats, trace] = ["stats.json", "trace.json"].map(|name| scenario.dir().join(name));
        (scenario.env("KERNELSCOPE_STATS", stats)).env("KERNELSCOPE_TRACE", trace)
    }
}

pub fn run(scenario: Scenario, variant: &str) -> Run {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let dir = scenario.dir().to_owned();
    scenario.command(command.env(VARIANT, variant).current_dir(dir))
}

pub fn variant() -> String {
    std::env::var(VARIANT).unwrap()
}

pub fn launch(name: &str, count: u64) {
    let kernel = kernelscope::global().kernel(name);
    (0..count).for_each(|_| kernel.zone().run(|| ()));
}

/// Waits until `is_done`. The scenario's time limit ends this if it never is.
pub fn until(mut is_done: impl FnMut() -> bool) {
    while !is_done() {
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn json(path: impl AsRef<Path>) -> Value {
    let text = std::fs::read_to_string(path).unwrap();
    serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text:.300}"))
}

/// How often a statistics file says that the kernel called `name` ran.
pub fn counted(stats: &Value, name: &str) -> u64 {
    let rows = stats["kernels"].as_array().unwrap().iter();
    let rows = rows.filter(|row| row["name"] == name);
    rows.map(|row| row["count"].as_u64().unwrap()).sum()
}

/// The same for a trace.
pub fn traced(trace: &Value, name: &str) -> u64 {
    let events = trace["traceEvents"].as_array().unwrap().iter();
    events.filter(|event| event["name"] == name).count() as u64
}

#[track_caller]
pub fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
