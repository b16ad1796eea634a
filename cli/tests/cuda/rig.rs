//! Builds the player and the stand-in, and runs tapes under `record`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use testkit::{Run, Scenario};

use crate::tape::Tape;

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/cupti");

/// The directory with `cuda-player` and `libcupti.so.13`.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cupti");
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--quiet", "--package", "cupti", "--target-dir"])
        .arg(&dir);
    assert!(cargo.current_dir(FIXTURES).status().unwrap().success());
    let link = dir.join("debug/libcupti.so.13");
    let made = std::os::unix::fs::symlink("libcupti_stand_in.so", &link);
    assert!(link.exists(), "{made:?}");
    dir.join("debug")
});

pub fn alone() -> Scenario {
    Scenario::new().without_server()
}

/// Records a line of shell, in which `$player` is the player and `play TAPE` plays with the stand-in loaded.
pub fn shell(scenario: Scenario, flags: &str, line: &str) -> Run {
    let line = format!("play() {{ \"$player\" \"$cupti\" play \"$@\"; }}; {line}");
    let mut record = Command::new(env!("CARGO_BIN_EXE_kernelscope"));
    record.arg("record").args(flags.split_whitespace());
    record
        .args(["--", "sh", "-c", &line])
        .current_dir(scenario.dir());
    record
        .env("player", BUILT.join("cuda-player"))
        .env("cupti", BUILT.join("libcupti.so.13"));
    for name in [
        "CUDA_INJECTION64_PATH",
        "NVTX_INJECTION64_PATH",
        "PYTHONPATH",
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "CUDA_HOME",
        "CUDA_PATH",
    ] {
        record.env_remove(name);
    }
    scenario.command(&mut record)
}

/// A count and a sum of nanoseconds, by name.
pub type Totals = BTreeMap<String, (u64, u64)>;

pub fn add(totals: &mut Totals, name: &str, count: u64, ns: u64) {
    let total = totals.entry(name.to_owned()).or_default();
    *total = (total.0 + count, total.1 + ns);
}

pub struct Recorded {
    pub run: Run,
    pub stats: Value,
}

pub fn record(tape: &Tape, flags: &str) -> Recorded {
    record_in(alone(), tape, flags, "play tape")
}

/// The tape is in the file `tape`.
pub fn record_in(scenario: Scenario, tape: &Tape, flags: &str, line: &str) -> Recorded {
    tape.save(&scenario.dir().join("tape"));
    let run = shell(
        scenario,
        &format!("--stats stats.json --trace trace.json {flags}"),
        line,
    );
    assert!(!run.stderr.contains("panicked"), "{}", run.stderr);
    let stats = json(&run, "stats.json");
    Recorded { run, stats }
}

fn json(run: &Run, name: &str) -> Value {
    let text = std::fs::read(run.dir().join(name));
    serde_json::from_slice(&text.expect(&run.stderr)).unwrap()
}

pub fn number(value: &Value) -> u64 {
    value
        .as_u64()
        .unwrap_or_else(|| panic!("{value} is no count"))
}

pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no text"))
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

impl Recorded {
    pub fn list(&self, key: &str) -> &[Value] {
        self.stats[key].as_array().unwrap()
    }

    /// Each kernel's name and count, in the order of the names.
    pub fn counts(&self) -> Vec<(&str, u64)> {
        let rows = self.list("kernels").iter();
        let mut rows = Vec::from_iter(rows.map(|row| (text(&row["name"]), number(&row["count"]))));
        rows.sort_unstable();
        rows
    }

    pub fn kernel(&self, name: &str) -> &Value {
        let row = self.list("kernels").iter().find(|row| row["name"] == name);
        row.unwrap_or_else(|| panic!("{name} is not among {:?}", self.counts()))
    }

    pub fn lost(&self) -> Vec<(&str, u64)> {
        let causes = self.stats["lost"].as_object().unwrap().iter();
        let causes = causes.map(|(cause, count)| (cause.as_str(), number(count)));
        causes.filter(|&(_, count)| count > 0).collect()
    }

    pub fn events(&self) -> Vec<Value> {
        serde_json::from_value(json(&self.run, "trace.json")["traceEvents"].take()).unwrap()
    }

    /// The kernels that lie directly in each region, by its path.
    pub fn by_region(&self) -> Totals {
        let mut totals = Totals::new();
        for region in self.list("regions") {
            let path =
                Vec::from_iter(region["path"].as_array().unwrap().iter().map(text)).join("/");
            let rows = region["kernels"].as_array().unwrap().iter();
            for row in rows.filter(|row| path != "(no region)" && !self.is_copy(row)) {
                add(
                    &mut totals,
                    &path,
                    number(&row["count"]),
                    number(&row["total_ns"]),
                );
            }
        }
        totals
    }

    /// The count of [`by_region`](Self::by_region), as `path: count`.
    pub fn counts_by_region(&self) -> Vec<String> {
        let totals = self.by_region().into_iter();
        totals
            .map(|(path, (count, _))| format!("{path}: {count}"))
            .collect()
    }

    pub fn is_copy(&self, row: &Value) -> bool {
        self.kernel(text(&row["name"]))["tag"] == "copy"
    }

    pub fn visits(&self, path: &[&str]) -> u64 {
        let region = self
            .list("regions")
            .iter()
            .find(|it| it["path"] == Value::from(path));
        region.map_or(0, |region| number(&region["count"]))
    }
}
