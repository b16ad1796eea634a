//! `cubecl-check BUILDS KERNELSCOPE`: runs the programs `released`, `off` and `on` that are in the
//! directory BUILDS, and the first of them under `KERNELSCOPE record`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use testkit::{Capture, Scenario};

/// The workload runs each of its four kernels this many times.
const BATCHES: usize = 20;

fn main() {
    let arguments = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [builds, kernelscope] = &arguments[..] else {
        panic!("usage: cubecl-check BUILDS KERNELSCOPE");
    };
    let program = |name| Command::new(builds.join(name));
    let alone = |name| Scenario::new().without_server().command(&mut program(name));
    let expected = alone("released").stdout;
    assert_eq!(expected.lines().count(), BATCHES);
    assert_eq!(alone("off").stdout, expected, "with profiling off");

    let on = Scenario::new().command(&mut program("on"));
    assert_eq!(on.stdout, expected, "with profiling on");
    check_kernels(&on.capture);

    let scenario = Scenario::new().without_server();
    let statistics = scenario.dir().join("statistics.json");
    let mut record = Command::new(kernelscope);
    record.args(["record", "--stats"]).arg(&statistics);
    let recorded = scenario.command(record.arg("--").arg(builds.join("released")));
    assert_eq!(recorded.stdout, expected, "under `kernelscope record`");
    let dispatches = on.capture.gpu_zones().count();
    assert_eq!(recorded_dispatches(&statistics), dispatches as u64);
    println!("The results agree, and the edit and `record` each saw {dispatches} dispatches.");
}

/// Each kernel has a name of its own, and points at its entry point in the WGSL that cubecl generated.
fn check_kernels(capture: &Capture) {
    let mut counts = BTreeMap::<_, usize>::new();
    for zone in capture.gpu_zones() {
        let line = capture.source_line(zone).expect("a zone has no source");
        let entry_point = zone.function.split(' ').next().unwrap();
        assert!(
            line.contains(&format!("fn {entry_point}(")),
            "{zone:?}: {line}"
        );
        assert!(zone.duration() > 0, "{zone:?}");
        *counts.entry(&zone.function).or_default() += 1;
    }
    for (name, count) in &counts {
        println!("{count} zones of {name}");
    }
    assert_eq!(Vec::from_iter(counts.values().copied()), [BATCHES; 4]);
    for (name, part) in counts.keys().zip(["matmul", "matmul", "reduce", "relu"]) {
        assert!(name.contains(part), "{name} is no {part}");
    }
}

/// The launches on the device, without its copies.
fn recorded_dispatches(statistics: &Path) -> u64 {
    let json: Value = serde_json::from_slice(&std::fs::read(statistics).unwrap()).unwrap();
    let rows = json["kernels"].as_array().unwrap().iter();
    let on_device = rows.filter(|row| row["clock"] == "device" && row["tag"] != "copy");
    on_device.map(|row| row["count"].as_u64().unwrap()).sum()
}
