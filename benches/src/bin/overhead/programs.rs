//! Comparisons that start a program for each measurement, with a server of its own when it profiles.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use testkit::{Run, Scenario};

use benches::compare::alternate;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Build {
    /// With `profile`, and a server.
    Captured,
    Off,
}

impl Build {
    /// How to run this build of the program called `name`, and its path.
    pub fn of(self, builds: &Path, name: &str) -> (Scenario, PathBuf) {
        match self {
            Self::Captured => (Scenario::new(), builds.join(name)),
            Self::Off => (
                Scenario::new().without_server(),
                builds.join(format!("{name}-off")),
            ),
        }
    }
}

/// Runs a build of `name`. `command` is given its path and its directory.
fn run(
    builds: &Path,
    name: &str,
    build: Build,
    command: impl FnOnce(&Path, &Path) -> Command,
) -> Run {
    let (scenario, program) = build.of(builds, name);
    let mut command = command(&program, scenario.dir());
    let run = scenario.command(&mut command);
    assert_eq!(run.capture.frames > 0, build == Build::Captured);
    run
}

/// The encoder on the machine's Vulkan device, by its own timing of its inferences.
pub fn vulkan_encoder(builds: &Path) {
    let inferences = |build| {
        let run = run(builds, "encoder", build, |program, _| {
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
    let [captured, off] = alternate(
        11,
        5,
        [&mut || inferences(Build::Captured), &mut || {
            inferences(Build::Off)
        }],
    );
    captured.report("encoder_vulkan/off", &off);
}

/// The instructions of one warm CPU inference on its own thread, which noise does not touch.
pub fn instructions(builds: &Path) {
    let count = |build, rounds: usize| {
        let run = run(builds, "workload", build, |program, dir| {
            std::fs::write(dir.join("rounds"), "\n".repeat(rounds)).unwrap();
            let mut command = Command::new("sh");
            command.current_dir(dir).arg("-c");
            // Valgrind runs one thread at a time, and by default may starve the one that talks to the viewer.
            command.arg(r#"exec valgrind --fair-sched=yes --tool=callgrind --toggle-collect='*Encoder*embed' "$0" inference <rounds"#);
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
    let [captured, off] =
        [Build::Captured, Build::Off].map(|build| count(build, 2) - count(build, 1));
    println!("ratio encoder_instructions/off {:.5}", captured / off);
    println!("#   encoder_instructions/off: {captured} against {off}");
}
