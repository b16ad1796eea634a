//! Whole workloads, captured, taking turns with a build that has `profile` off.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use benches::{TINY_KERNELS, Workload};

use crate::compare::alternate;

/// A workload in the other build. It ends when this drops, and its input closes.
#[expect(clippy::zombie_processes, reason = "this process ends soon after")]
fn in_build(program: &Path, args: &[&str]) -> Workload {
    let mut process = Command::new(program)
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) = (
        process.stdin.take().unwrap(),
        BufReader::new(process.stdout.take().unwrap()).lines(),
    );
    Box::new(move || {
        writeln!(input).unwrap();
        Duration::from_nanos(output.next().unwrap().unwrap().parse().unwrap())
    })
}

pub fn tiny(off_build: &Path) {
    // Finds the length of vector for which a kernel takes 300 ns on this machine.
    let off = |length: u32| in_build(off_build, &["tiny", &length.to_string()]);
    let mut length = 512;
    for _ in 0..3 {
        let ns = alternate(41, TINY_KERNELS, [&mut off(length)])[0].median();
        length = ((f64::from(length) * 300.0 / ns) as u32)
            .next_multiple_of(16)
            .clamp(16, 4096);
    }

    let [captured, off] = alternate(
        201,
        TINY_KERNELS,
        [&mut benches::tiny(length), &mut off(length)],
    );
    captured.report("tiny/off", &off);
}

pub fn inference(off_build: &Path) {
    let [captured, off] = alternate(
        301,
        1,
        [
            &mut benches::inference(),
            &mut in_build(off_build, &["inference"]),
        ],
    );
    captured.report("encoder/off", &off);
}
