//! Idle time is measured to the nanosecond, and put down to what the host was doing.

use serde_json::json;

use crate::made_up::traced;
use crate::{assert_mentions, column};

#[test]
fn the_gaps_between_tokens_are_the_hosts() {
    let desk = traced(|program| (0..11).for_each(|_| program.token("matvec", 1)));
    let idle = &desk.json("report trace.json")["idle"];
    let expected = json!([{
        "device": "GPU 0: NVIDIA H100", "span_ns": 7_710_000, "idle_ns": 1_000_000, "late_ns": 970_000,
        "knows_calls": true, "pauses": 0, "paused_ns": 0,
        "gaps": [{"before": "embed", "count": 10, "total_ns": 1_000_000, "host": "region sample"}],
    }]);
    assert_eq!(idle, &expected);
    let line = "idle on GPU 0: NVIDIA H100: 1.00ms of 7.71ms, and for 970us of that the next kernel had not";
    assert_mentions(&desk.run("report trace.json").stdout, &[line]);
}

#[test]
fn a_device_is_busy_while_any_stream_runs_a_kernel_or_a_copy() {
    let desk = traced(|program| {
        program.launch_on(1, "long", 100);
        program.launch_on(2, "short", 10);
        program.now = 100;
        program.copy(1, 50);
    });
    let idle = &desk.json("report trace.json")["idle"][0];
    assert_eq!([&idle["span_ns"], &idle["idle_ns"]], [150_000, 0]);
}

#[test]
fn a_pause_between_requests_is_shown_apart_and_is_in_no_step() {
    let desk = traced(|program| {
        for _ in 0..3 {
            program.token("matvec", 1);
            program.now += 5_000_000;
            program.token("matvec", 1);
        }
    });
    let report = desk.json("report trace.json");
    let idle = &report["idle"][0];
    assert_eq!(
        [&idle["pauses"], &idle["paused_ns"]],
        [3, 15_000_300_000_u64]
    );
    assert_eq!(column(&idle["gaps"], "total_ns"), json!([200_000]));
    assert_eq!(column(&report["steps"], "wall_ns"), json!([710_000]));
    assert_mentions(
        &desk.run("report trace.json").stdout,
        &["15.0s of it is 3 long pauses"],
    );
}

#[test]
fn compilations_and_slow_first_launches_are_warm_up() {
    let desk = traced(|program| {
        program.launch("norm", 3_000_000);
        program.wait();
        program.annotate("load", |program| {
            _ = program.call("cuModuleLoadData", 2_000_000)
        });
        (0..10).for_each(|_| program.token("matvec", 1));
    });
    let report = desk.json("report trace.json");
    assert_eq!(
        report["idle"][0]["gaps"][0]["host"],
        "compilation cuModuleLoadData"
    );
    let warm_up = &report["warm_up"];
    assert_eq!(
        [&warm_up["total_ns"], &warm_up["compiling_ns"]],
        [4_999_995_000_u64, 2_000_005_000]
    );
    let table = desk.run("report trace.json").stdout;
    assert_mentions(
        &table,
        &[
            "Warm-up took 5.00s",
            "the first norm and compiling on the host",
        ],
    );

    let warm = traced(|program| program.request(10));
    assert!(!warm.run("report trace.json").stdout.contains("Warm-up"));
}
