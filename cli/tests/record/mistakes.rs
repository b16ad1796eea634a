//! What `record` says when it cannot do its job.

use std::fs;
use std::process::Command;

use crate::rig::{KERNELSCOPE, Recorded, alone, command, shell};

#[test]
fn a_wrong_call_starts_nothing_and_replaces_nothing() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures");
    for (flags, complaint) in [
        ("--frames 5..", "--delay and --duration"),
        ("--queue first", "--queue or KERNELSCOPE_QUEUE: `first`"),
        ("--delay -1", "a number of seconds"),
        ("--wait 5", "needs --tracy"),
        ("--counters task-clock", "only `invocations`"),
        ("--stats out.txt", "--stats or KERNELSCOPE_STATS"),
        ("--trace missing/trace.json", "cannot write"),
        ("--trace earlier.json", "a file of its own"),
        ("--executable missing.vmfb", "--executable missing.vmfb: "),
        ("--executable cpu.vmfb", "no code for Vulkan"),
        ("--executable gpu.vmfb --trace ./gpu.vmfb", "would replace"),
    ] {
        let scenario = alone().may_fail().env("KERNELSCOPE_STATS", "earlier.json");
        let dir = scenario.dir().to_owned();
        fs::write(dir.join("earlier.json"), "earlier").unwrap();
        fs::copy(format!("{fixtures}/mlp-cpu-g2.vmfb"), dir.join("cpu.vmfb")).unwrap();
        fs::copy(
            format!("{fixtures}/small-vulkan-g2.vmfb"),
            dir.join("gpu.vmfb"),
        )
        .unwrap();
        let run = shell(scenario, flags, "echo started");
        assert_eq!((run.status.code(), &*run.stdout), (Some(2), ""), "{flags}");
        assert!(run.stderr.contains(complaint), "{flags}: {}", run.stderr);
        assert_eq!(fs::read(dir.join("earlier.json")).unwrap(), b"earlier");
    }
}

#[test]
fn a_program_that_cannot_be_run_has_a_shells_status() {
    for (program, status) in [("no-such-program", 127), ("./earlier.txt", 126)] {
        let scenario = alone().may_fail();
        fs::write(scenario.dir().join("earlier.txt"), "").unwrap();
        let mut command = command(scenario.dir(), "--stats stats.json");
        let run = scenario.command(command.arg(program));
        assert_eq!(run.status.code(), Some(status));
        assert!(run.stderr.contains(&format!("cannot run `{program}`")));
        assert!(!run.dir().join("stats.json").exists());
    }
}

#[test]
fn a_missing_layer_file_is_named() {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let moved = dir.path().join("kernelscope");
    fs::hard_link(KERNELSCOPE, &moved).unwrap();
    let run = (alone().may_fail()).command(Command::new(moved).args(["record", "--", "true"]));
    assert_eq!(run.status.code(), Some(125));
    assert!(run.stderr.contains("libkernelscope_layer\" is missing"));
}

#[test]
fn a_missing_loader_is_named() {
    let scenario = alone().may_fail();
    let dir = scenario.dir().to_owned();
    fs::write(dir.join("libvulkan.so.1"), "").unwrap();
    let run = shell(scenario.env("LD_LIBRARY_PATH", dir), "", "true");
    assert_eq!(run.status.code(), Some(125));
    assert!(run.stderr.contains("the Vulkan loader is missing"));
}

#[test]
fn a_variable_that_makes_ncnn_bypass_the_loader_is_named() {
    for variable in ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"] {
        let stderr = shell(alone().env(variable, "driver.json"), "", "true").stderr;
        assert!(
            stderr.contains(&format!("{variable} is set, and ncnn")),
            "{stderr}"
        );
    }
}

#[test]
fn a_run_without_dispatches_gives_the_likely_cause() {
    for (line, cause) in [
        ("exit 0", "may not use Vulkan"),
        (
            "env -i $(command -v vulkan-programs) plain 1",
            "clear its environment",
        ),
        ("vulkan-programs plain 0", "no compute work"),
    ] {
        let recorded = Recorded::of(shell(alone(), "--stats stats.json", line));
        let stderr = &recorded.run.stderr;
        assert!(
            stderr.contains("no dispatch was seen") && stderr.contains(cause),
            "{stderr}"
        );
        recorded.expect(0, &[]);
    }
}
