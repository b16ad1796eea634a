//! The statistics, through the public API, from made-up device times whose answers are known.
//!
//! These tests need no Tracy server, and run under both `measure` and `profile`.

mod figures;
mod golden;
mod layout;
mod limits;
mod merging;
mod prometheus;
mod provenance;
mod queues;
mod reading;
mod regions;
mod shapes;
#[path = "../simulated/mod.rs"]
mod simulated;
mod tables;

use std::time::Duration;

use kernelscope::sink::{KernelStatistics, Statistics};
use kernelscope::{Clock, Options, Profiler};
use proptest::test_runner::Config;
use serde_json::Value;

/// Tracy's backlog has room for all these tests, so that none prints a warning about it.
fn profiler() -> Profiler {
    Profiler::new(Options::new().keep_statistics().backlog(10_000_000)).unwrap()
}

/// A profiler is never freed, and each case makes one.
fn few_cases() -> Config {
    Config {
        failure_persistence: None,
        ..Config::with_cases(64)
    }
}

fn ns(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap()
}

fn json(statistics: &Statistics) -> Value {
    serde_json::from_str(&statistics.to_json()).unwrap()
}

#[track_caller]
fn row<'a>(statistics: &'a Statistics, name: &str, clock: Clock) -> &'a KernelStatistics {
    let mut rows = statistics.kernels().iter();
    let found = rows.find(|row| row.name() == name && row.clock() == clock);
    found.unwrap_or_else(|| panic!("no {name} in {clock} time:\n{statistics}"))
}

/// The sum of what each item of `list` has under `key`.
fn sum(list: &Value, key: &str) -> u64 {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[key].as_u64().unwrap()).sum()
}

#[track_caller]
fn assert_includes(object: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&object[key], value, "{key} in {object}");
    }
}
