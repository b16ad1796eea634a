//! Work that a program has waited for outlives it, and whatever is missing is counted.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::rig::{KERNELSCOPE, Recorded, alone, json, number, record, send, shell, started};

#[test]
fn however_abruptly_a_process_ends() {
    for how in [0, 1, libc::SIGINT, libc::SIGKILL] {
        let recorded = record(alone().may_fail(), "", &format!("abrupt {how}"));
        assert_eq!(recorded.run.status.signal(), (how > 1).then_some(how));
        recorded.expect(8, &[("unfinished", 2)]);
    }
}

#[test]
fn forked_workers_share_one_table_and_have_a_track_each() {
    let recorded = record(alone(), "", "workers 4");
    assert_eq!(recorded.executed(), 403);
    recorded.expect(403, &[]);
    assert_eq!(recorded.kernels(), [("count", 403)]);
    assert_eq!(recorded.list("queues").len(), 5);
    assert_eq!(recorded.stats["complete"], true);
    assert_eq!(recorded.run.stderr, "");
}

#[test]
fn a_process_that_outlives_the_program_is_named() {
    let line = "sleep 30 >/dev/null 2>&1 & echo $!";
    let run = shell(alone(), "", line);
    let pid = run.stdout.trim();
    send(pid.parse().unwrap(), libc::SIGKILL);
    let named = format!("still run: sleep (process {pid})\n");
    assert!(run.stderr.contains(&named), "{}", run.stderr);
}

#[test]
fn a_program_may_set_the_loaders_variables_or_disable_implicit_layers() {
    for variables in [
        "VK_LAYER_PATH=/nowhere",
        "VK_INSTANCE_LAYERS=",
        // This is all that a loader before 1.3.207 sees.
        "-u VK_ADD_LAYER_PATH",
        "VK_LOADER_LAYERS_DISABLE='~implicit~'",
        "XDG_DATA_DIRS=/usr/share",
    ] {
        let line = format!("env {variables} vulkan-programs plain 5");
        let recorded = Recorded::of(shell(alone(), "--stats stats.json", &line));
        assert_eq!(recorded.kernels(), [("count", 5)], "{variables}");
    }
}

#[test]
fn an_earlier_runs_outputs_never_pass_for_this_ones() {
    let scenario = alone();
    let dir = scenario.dir().to_owned();
    for file in ["stats.prom", "trace.json"] {
        fs::write(dir.join(file), "earlier").unwrap();
    }
    let _run = shell(scenario, "--stats stats.prom --trace trace.json", "true");
    let statistics = fs::read_to_string(dir.join("stats.prom")).unwrap();
    let is_zero = |line: &str| line.starts_with("kernelscope_recorded") && line.ends_with(" 0");
    assert!(statistics.lines().any(is_zero), "{statistics}");
    assert_eq!(
        json(dir.join("trace.json"))["traceEvents"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_damaged_ring_costs_only_the_rest_of_its_process() {
    let line = "vulkan-programs plain 20; exec vulkan-programs scribble";
    let recorded = Recorded::of(shell(alone(), "--stats stats.json", line));
    let damaged = number(&recorded.stats["lost"]["damaged"]);
    assert!([5, 8].contains(&damaged), "{damaged}");
    recorded.expect(28 - damaged, &[("damaged", damaged)]);
    assert!(recorded.run.stderr.contains("were damaged"));
}

#[test]
fn a_process_that_can_make_no_ring_runs_on_and_is_named() {
    let run = shell(
        alone(),
        "",
        "rmdir $VK_KERNELSCOPE_DIR/rings; vulkan-programs plain 3",
    );
    assert_eq!(run.stdout, "executed 3\n");
    assert!(
        run.stderr.contains("cannot make its ring"),
        "{}",
        run.stderr
    );
}

/// The limit on files makes the ring a small one.
const FILLS_ITS_RING: &str =
    "ulimit -f 48; MESA_SHADER_CACHE_DISABLE=true vulkan-programs on-request 400";

#[test]
fn a_stopped_record_does_not_hang_the_program_and_counts_what_was_dropped() {
    let scenario = alone();
    let (mut child, mut lines) = started(&scenario, "--stats stats.json", FILLS_ITS_RING);
    send(child.id() as _, libc::SIGSTOP);
    writeln!(child.stdin.take().unwrap()).unwrap();
    assert_eq!(lines.next().unwrap(), "executed 2003");
    send(child.id() as _, libc::SIGCONT);
    assert!(child.wait().unwrap().success());
    let stats = json(scenario.dir().join("stats.json"));
    let recorded = number(&stats["recorded"]);
    let dropped = number(&stats["lost"]["capacity"]);
    assert!(
        recorded > 3 && dropped > 0 && recorded + dropped == 2003,
        "{stats}"
    );
}

#[test]
fn a_killed_record_does_not_hang_the_programs_children_and_leaves_a_whole_trace() {
    let scenario = alone();
    let line = format!("{FILLS_ITS_RING}; true");
    let (mut child, mut lines) = started(&scenario, "--trace trace.json", &line);
    let mut input = child.stdin.take().unwrap();
    let trace = scenario.dir().join("trace.json");
    while fs::read_to_string(&trace)
        .unwrap()
        .matches(r#""name":"count""#)
        .count()
        < 3
    {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    writeln!(input).unwrap();
    assert_eq!(lines.next().unwrap(), "executed 2003");
    let perfetto = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/profiler/perfetto.js");
    let query = "select count(*) from slice where name = 'count'";
    let output = Command::new("node")
        .arg(perfetto)
        .arg(trace)
        .arg(query)
        .output()
        .unwrap();
    assert_eq!(
        output.stdout,
        b"3",
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// A large Python process may have no static TLS left, and a C++ library of its own.
#[test]
fn the_probes_file_needs_no_static_tls_and_no_cpp() {
    let file = std::path::Path::new(KERNELSCOPE).with_file_name("libkernelscope_layer");
    let output = Command::new("readelf")
        .args(["--dynamic", "--relocs", "--wide"])
        .arg(file)
        .output();
    let text = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(text.contains("libc.so"), "{text}");
    for unwanted in ["STATIC_TLS", "TPOFF64", "TLS_TPREL", "c++", "__cxa_throw"] {
        assert!(
            !text.replace("DTPOFF64", "").contains(unwanted),
            "{unwanted}"
        );
    }
}
