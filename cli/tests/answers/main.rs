//! `kernelscope report` and `kernelscope compare`, run as a user runs them.

mod compare;
mod cycles;
mod files;
mod gate;
mod idle;
mod made_up;
mod noise;
mod ranks;
mod report;
#[path = "../../../tests/simulated/mod.rs"]
mod simulated;
mod since;
mod steps;
mod traces;

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::process::Command;

use serde_json::{Value, json};

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/released");

/// A directory in which files are written and the command is run.
struct Desk(tempfile::TempDir);

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A desk with the directories `old` and `new`, which hold these runs.
    fn of_sides(
        old: impl IntoIterator<Item = Value>,
        new: impl IntoIterator<Item = Value>,
    ) -> Self {
        let desk = Self::new();
        for (side, runs) in [("old", Vec::from_iter(old)), ("new", Vec::from_iter(new))] {
            for (at, run) in runs.iter().enumerate() {
                desk.save(&format!("{side}/{at}.json"), run);
            }
        }
        desk
    }

    /// Sides of five runs that are all alike, so that there is no noise.
    fn of_steady_sides(old: &Value, new: &Value) -> Self {
        Self::of_sides(vec![old.clone(); 5], vec![new.clone(); 5])
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn save(&self, name: &str, statistics: &Value) -> &Self {
        self.write(name, statistics.to_string())
    }

    /// Runs the command with `words`, which spaces separate.
    fn run(&self, words: &str) -> Outcome {
        self.run_with(words, &[])
    }

    fn run_with(&self, words: &str, more: &[&str]) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernelscope"));
        command.current_dir(&self.0).args(words.split(' '));
        let output = command.args(more).output().unwrap();
        Outcome {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// What the command shows on a terminal of this width, which util-linux's `script` provides.
    fn on_terminal(&self, columns: usize, words: &str) -> String {
        let line = format!("stty cols {columns} rows 24; \"$PROGRAM\" {words}");
        let output = Command::new("script")
            .args(["--quiet", "--return", "--command", &line, "/dev/null"])
            .env("PROGRAM", env!("CARGO_BIN_EXE_kernelscope"))
            .env("SHELL", "/bin/sh")
            .current_dir(&self.0)
            .output()
            .expect("`script` is installed");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        let outcome = self.run(&format!("{words} --format json"));
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        serde_json::from_str(&outcome.stdout).unwrap()
    }
}

/// The statistics of the first release.
fn released() -> Vec<u8> {
    fs::read(format!("{RELEASED}/d5da083/statistics.json")).unwrap()
}

/// The figures of `count` launches that took `ns` each.
fn steady(count: u64, ns: u64) -> Value {
    json!({
        "count": count, "total_ns": count * ns, "self_ns": count * ns, "mean_ns": ns, "stddev_ns": 0,
        "min_ns": ns, "p50_ns": ns, "p99_ns": ns, "max_ns": ns, "histogram": [[ns, count]],
    })
}

fn with(mut object: Value, members: Value) -> Value {
    let Value::Object(members) = members else {
        panic!("{members} is no object")
    };
    object.as_object_mut().unwrap().extend(members);
    object
}

fn id(name: &str) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
    format!("{hash:016x}")
}

fn on_host(kernel: Value) -> Value {
    with(kernel, json!({"clock": "host"}))
}

fn kernel(name: &str, count: u64, ns: u64) -> Value {
    let about = json!({"name": name, "id": id(name), "file": "k.c", "line": 1, "clock": "device"});
    with(steady(count, ns), about)
}

/// A kernel with these shapes, counts and durations.
fn shaped(name: &str, shapes: &[(&str, u64, u64)]) -> Value {
    let count: u64 = shapes.iter().map(|shape| shape.1).sum();
    let total: u64 = shapes.iter().map(|shape| shape.1 * shape.2).sum();
    let shape =
        |&(shape, count, ns): &(&str, _, _)| with(steady(count, ns), json!({"shape": shape}));
    let shapes: Value = shapes.iter().map(shape).collect();
    let kernel = kernel(name, count, total / count);
    with(kernel, json!({"total_ns": total, "shapes": shapes}))
}

fn region(path: &[&str], count: u64, ns: u64, device_ns: u64) -> Value {
    let about = json!({"path": path, "host_ns": count * ns, "device_ns": device_ns});
    with(steady(count, ns), about)
}

fn run_of(frames: u64, kernels: impl IntoIterator<Item = Value>) -> Value {
    let kernels: Value = kernels.into_iter().collect();
    json!({"version": 1, "complete": true, "frames": frames, "launched": 0, "kernels": kernels})
}

/// What each item of `list` has under `key`.
fn column(list: &Value, key: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[key].clone()).collect()
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    let value = value.as_f64().unwrap();
    assert!((value - expected).abs() < 1e-4, "{value} is not {expected}");
}
