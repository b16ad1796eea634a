//! `kernelscope run` on the CPU. The fixtures are for x86-64.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod bindings;
mod files;
mod mistakes;
mod options;
mod tracy;

use std::process::Command;

use testkit::{Run, Scenario};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures");

const SOFTMAX_NAME: &str = "mlp_dispatch_3_softmax_64x32xf32_dispatch_tensor_store";
const SOFTMAX: &str =
    "mlp-cpu-g3.vmfb --export 3 --workgroups 8 --binding 64x32xf32=1 --binding 64x32xf32";

/// `kernelscope run` in the scenario's directory. The first word names a fixture or a file there.
fn command(scenario: &Scenario, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let file = words.next().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernelscope"));
    command.current_dir(scenario.dir()).arg("run");
    match file.ends_with(".vmfb") && file.contains("-g") {
        true => command.arg(format!("{FIXTURES}/{file}")),
        false => command.arg(file),
    };
    command.args(words);
    command
}

fn run_in(scenario: Scenario, line: &str) -> Run {
    let mut command = command(&scenario, line);
    scenario.command(&mut command)
}

fn alone() -> Scenario {
    Scenario::new().without_server()
}

#[track_caller]
fn assert_fails_in(scenario: Scenario, line: &str, status: i32, text: &str) -> Run {
    let run = run_in(scenario.may_fail(), line);
    assert_eq!(run.status.code(), Some(status), "{line}\n{}", run.stderr);
    assert!(run.stderr.contains(text), "{line}\n{}", run.stderr);
    assert_eq!(run.stdout, "", "{line}");
    run
}

#[track_caller]
fn assert_fails(line: &str, status: i32, text: &str) -> Run {
    assert_fails_in(alone(), line, status, text)
}

fn read_npy<T: npyz::Deserialize>(run: &Run, name: &str) -> (Vec<u64>, Vec<T>) {
    let file = npyz::NpyFile::new(std::fs::File::open(run.dir().join(name)).unwrap()).unwrap();
    (file.shape().to_vec(), file.into_vec().unwrap())
}

/// Compiles the CPU runner's test library into the scenario's directory, as `library.so`.
fn compile_library(scenario: &Scenario, flags: &[&str]) {
    let status = Command::new("cc")
        .args(["-shared", "-fPIC", "-nostdlib", "-o"])
        .arg(scenario.dir().join("library.so"))
        .arg(format!("{FIXTURES}/../cpu/library.c"))
        .args(flags)
        .status();
    assert!(status.expect("a C compiler named cc").success());
}
