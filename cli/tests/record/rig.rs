//! Builds the programs, and runs them under `record`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
use testkit::{Run, Scenario};

pub const KERNELSCOPE: &str = env!("CARGO_BIN_EXE_kernelscope");
pub const VALIDATION: &str = "VK_LAYER_KHRONOS_validation";

/// The directory with `vulkan-programs`, and with the imitating layer.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vulkan-programs");
    let output = Command::new(env!("CARGO"))
        .args(["build", "--offline", "--package", "vulkan-programs"])
        .arg("--target-dir")
        .arg(&dir)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    dir.join("debug")
});

pub fn alone() -> Scenario {
    Scenario::new().without_server()
}

/// With the validation layer, and its checks of synchronisation, beneath ours.
pub fn validated() -> Scenario {
    let synchronisation = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT";
    alone()
        .env("VK_INSTANCE_LAYERS", VALIDATION)
        .env("VK_LAYER_ENABLES", synchronisation)
}

/// With the layer of `imitator.rs` beneath ours.
pub fn imitated() -> Scenario {
    let scenario = alone();
    let layer = serde_json::json!({"file_format_version": "1.1.0", "layer": {
        "name": "VK_LAYER_TEST_imitator", "type": "GLOBAL", "description": "",
        "library_path": BUILT.join("libimitator.so"),
        "api_version": "1.3.0", "implementation_version": "1",
        "functions": {
            "vkGetInstanceProcAddr": "imitator_instance_function",
            "vkGetDeviceProcAddr": "imitator_device_function",
        },
    }});
    let manifest = scenario.dir().join("layer.json");
    std::fs::write(&manifest, layer.to_string()).unwrap();
    (scenario.env("VK_LAYER_PATH", manifest)).env("VK_INSTANCE_LAYERS", "VK_LAYER_TEST_imitator")
}

/// `kernelscope record FLAGS --` in `dir`, with `vulkan-programs` on the path.
pub fn command(dir: &Path, flags: &str) -> Command {
    let path = format!("{}:{}", BUILT.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(KERNELSCOPE);
    command.arg("record").args(flags.split_whitespace());
    command.arg("--").current_dir(dir).env("PATH", path);
    command
}

/// Records a line of shell, with `flags` as they are.
pub fn shell(scenario: Scenario, flags: &str, line: &str) -> Run {
    let mut command = command(scenario.dir(), flags);
    scenario.command(command.args(["sh", "-c", line]))
}

/// Records one of `vulkan-programs` to `stats.json`, and allows no message of the validation layer.
#[track_caller]
pub fn record(scenario: Scenario, flags: &str, program: &str) -> Recorded {
    let mut command = command(scenario.dir(), &format!("--stats stats.json {flags}"));
    let run = scenario.command(command.arg("vulkan-programs").args(program.split(' ')));
    assert!(!run.stdout.contains("Validation"), "{}", run.stdout);
    assert!(!run.stderr.contains("panicked"), "{}", run.stderr);
    Recorded::of(run)
}

/// Starts a line of shell in a group of its own, and waits for its first line of output.
pub fn started(
    scenario: &Scenario,
    flags: &str,
    line: &str,
) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut command = command(scenario.dir(), flags);
    // A test that was started in the background inherits an ignored SIGINT, which no shell can trap.
    let heed_interrupts = || {
        // SAFETY: this only restores a signal's default action.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: `signal` may be called between a fork and an exec.
    unsafe { command.pre_exec(heed_interrupts) };
    let mut child = (command.args(["sh", "-c", line]))
        .env("TMPDIR", scenario.dir())
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut lines = lines.map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "ready");
    (child, lines)
}

pub fn send(pid: i32, signal: i32) {
    // SAFETY: this takes no pointer.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

pub fn json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn files_in(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub struct Recorded {
    pub run: Run,
    pub stats: Value,
}

impl Recorded {
    pub fn of(run: Run) -> Self {
        let stats = json(run.dir().join("stats.json"));
        Self { run, stats }
    }

    /// The workgroups that the program's shader counted.
    pub fn executed(&self) -> u64 {
        let lines = self.run.stdout.lines();
        let counts = lines.filter_map(|line| line.strip_prefix("executed "));
        counts.map(|count| count.parse::<u64>().unwrap()).sum()
    }

    pub fn list(&self, key: &str) -> &[Value] {
        self.stats[key].as_array().unwrap()
    }

    /// Each kernel's name and count, the rarest first.
    pub fn kernels(&self) -> Vec<(&str, u64)> {
        let rows = self.list("kernels").iter();
        let rows = rows.map(|row| (row["name"].as_str().unwrap(), number(&row["count"])));
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|&(_, count)| count);
        rows
    }

    /// Checks that the rows hold `recorded` dispatches, and that only `lost` were launched besides.
    #[track_caller]
    pub fn expect(&self, recorded: u64, lost: &[(&str, u64)]) {
        let in_rows = self.kernels().iter().map(|(_, count)| count).sum();
        let causes = self.stats["lost"].as_object().unwrap().iter();
        let causes = causes.map(|(cause, count)| (cause.as_str(), number(count)));
        let causes = Vec::from_iter(causes.filter(|&(_, count)| count > 0));
        let launched = recorded + lost.iter().map(|(_, count)| count).sum::<u64>();
        assert_eq!(
            (in_rows, &*causes, number(&self.stats["launched"])),
            (recorded, lost, launched),
            "{}",
            self.run.stderr
        );
    }
}
