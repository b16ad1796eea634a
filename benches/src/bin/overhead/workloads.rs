//! Whole workloads, in which a captured build takes turns with one that has `profile` off.
//!
//! Both are started and woken in the same way. Where a process's memory happens to lie changes its
//! speed by several percent, so the rounds are spread over many pairs of them.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Command;
use std::thread::Scope;
use std::time::Duration;

use benches::workloads::{TINY_KERNELS, Workload};

use crate::programs::Build;
use benches::compare::{Times, alternate};

/// Starts one build of `workload`. It ends when the result drops, and its input closes.
fn start<'a>(scope: &'a Scope<'a, '_>, builds: &Path, build: Build, args: &[&str]) -> Workload {
    let (scenario, program) = build.of(builds, "workload");
    let pipes = ["input", "output"].map(|name| scenario.dir().join(name));
    assert!(
        Command::new("mkfifo")
            .args(&pipes)
            .status()
            .unwrap()
            .success()
    );
    let mut command = Command::new("sh");
    command.current_dir(scenario.dir());
    command.args(["-c", r#"exec "$0" "$@" <input >output"#]);
    command.arg(program).args(args);
    scope.spawn(move || {
        let capture = scenario.command(&mut command).capture;
        assert_eq!(capture.zones.len() > 100, build == Build::Captured);
    });
    let mut input = File::options().write(true).open(&pipes[0]).unwrap();
    let mut output = BufReader::new(File::open(&pipes[1]).unwrap()).lines();
    Box::new(move || {
        writeln!(input).unwrap();
        Duration::from_nanos(output.next().unwrap().unwrap().parse().unwrap())
    })
}

fn compare(name: &str, builds: &Path, args: &[&str], operations: u32) {
    const PAIRS: usize = 41;
    const ROUNDS: usize = 31;
    let (mut captured, mut off) = (Times::default(), Times::default());
    for _ in 0..PAIRS {
        std::thread::scope(|scope| {
            let [mut one, mut other] =
                [Build::Captured, Build::Off].map(|build| start(scope, builds, build, args));
            let [more_captured, more_off] = alternate(ROUNDS, operations, [&mut one, &mut other]);
            captured.extend(more_captured);
            off.extend(more_off);
        });
    }
    captured.report(name, &off);
}

pub fn tiny(builds: &Path) {
    // Finds the length of vector for which a kernel takes 300 ns on this machine.
    let mut length = 512_u32;
    for _ in 0..3 {
        let ns = std::thread::scope(|scope| {
            let mut off = start(scope, builds, Build::Off, &["tiny", &length.to_string()]);
            alternate(41, TINY_KERNELS, [&mut off])[0].median()
        });
        length = ((f64::from(length) * 300.0 / ns) as u32)
            .next_multiple_of(16)
            .clamp(16, 4096);
    }
    compare(
        "tiny/off",
        builds,
        &["tiny", &length.to_string()],
        TINY_KERNELS,
    );
}

pub fn inference(builds: &Path) {
    compare("encoder/off", builds, &["inference"], 1);
}
