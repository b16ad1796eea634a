//! Comparisons that start a program for each measurement, with a server of its own when it profiles.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use testkit::{Run, Scenario};

use crate::compare::alternate;

/// Runs the build of `name` with `profile` on or off, which `command` is given the path of.
fn run(
    builds: &Path,
    name: &str,
    profile: bool,
    command: impl FnOnce(&Path, &Path) -> Command,
) -> Run {
    let (scenario, name) = match profile {
        true => (Scenario::new(), name.to_owned()),
        false => (Scenario::new().without_server(), format!("{name}-off")),
    };
    let mut command = command(&builds.join(name), scenario.dir());
    let run = scenario.command(&mut command);
    assert_eq!(run.capture.frames > 0, profile);
    run
}

/// The encoder on the machine's Vulkan device, by its own timing of its inferences.
pub fn vulkan_encoder(builds: &Path) {
    let inferences = |profile| {
        let run = run(builds, "encoder", profile, |program, _| {
            let mut command = Command::new(program);
            command.args(["--device", "vulkan", "--repeat", "5", "One short sentence."]);
            command
        });
        let took = run
            .stderr
            .split_once("inferences in ")
            .unwrap()
            .1
            .split_once("s.")
            .unwrap()
            .0;
        let (number, unit) = took.strip_suffix('m').map_or((took, 1.0), |ms| (ms, 1e-3));
        Duration::from_secs_f64(number.parse::<f64>().unwrap() * unit)
    };
    let [captured, off] = alternate(11, 5, [&mut || inferences(true), &mut || inferences(false)]);
    captured.report("encoder_vulkan/off", &off);
}

/// The instructions of one warm CPU inference on its own thread, which noise does not touch.
pub fn instructions(builds: &Path) {
    let count = |profile, rounds: usize| {
        let run = run(builds, "workload", profile, |program, dir| {
            std::fs::write(dir.join("rounds"), "\n".repeat(rounds)).unwrap();
            let mut command = Command::new("sh");
            command.current_dir(dir).arg("-c");
            command.arg(r#"exec valgrind --tool=callgrind --toggle-collect='*Encoder*embed' "$0" inference <rounds"#);
            command.arg(program);
            command
        });
        let total = run
            .stderr
            .split_once("Collected : ")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap();
        total.parse::<f64>().unwrap()
    };
    let [captured, off] = [true, false].map(|profile| count(profile, 2) - count(profile, 1));
    println!("ratio encoder_instructions/off {:.5}", captured / off);
    println!("#   encoder_instructions/off: {captured} against {off}");
}
