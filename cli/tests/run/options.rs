//! The profiler's options, as flags and as variables.

use serde_json::Value;

use crate::*;

fn json(run: &Run, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(run.dir().join(name)).unwrap()).unwrap()
}

/// How many launches the statistics hold.
fn recorded(scenario: Scenario, flags: &str) -> u64 {
    let run = run_in(
        scenario,
        &format!("{SOFTMAX} --repeat 3 --stats s.json {flags}"),
    );
    assert!(
        run.stdout.contains("0.03125"),
        "an excluded kernel still runs"
    );
    json(&run, "s.json")["kernels"][0]["count"]
        .as_u64()
        .unwrap_or(0)
}

#[test]
fn statistics_counters_and_a_trace_are_written() {
    let flags = "--repeat 7 --stats s.json --trace t.json --counters task-clock --backlog 0 --wait 0 --label v2";
    let run = run_in(alone(), &format!("{SOFTMAX} {flags}"));
    assert!(!run.stderr.contains("p99"), "{}", run.stderr);
    assert_eq!(json(&run, "s.json")["label"], "v2");
    let kernel = &json(&run, "s.json")["kernels"][0];
    assert_eq!(
        (&kernel["name"], &kernel["count"]),
        (&SOFTMAX_NAME.into(), &7.into())
    );
    assert!(kernel["counters"]["task-clock"].as_u64().unwrap() > 0);

    let trace = json(&run, "t.json");
    let events = trace
        .get("traceEvents")
        .unwrap_or(&trace)
        .as_array()
        .unwrap();
    assert_eq!(events.iter().filter(|event| event["ph"] == "X").count(), 7);
}

#[test]
fn each_filter_flag_takes_effect() {
    assert_eq!(
        recorded(alone(), "--filter *softmax* --device-ordinal 0 --queue 0"),
        3
    );
    for flag in [
        "filter *matmul*",
        "device-ordinal 1",
        "queue 1",
        "command-buffer 1",
        "command-index 0",
    ] {
        assert_eq!(recorded(alone(), &format!("--{flag}")), 0, "{flag}");
    }
}

#[test]
fn a_range_of_frames_chooses_among_the_dispatches() {
    assert_eq!(recorded(alone(), "--frames 1.."), 2);
    assert_eq!(recorded(alone().env("KERNELSCOPE_FRAMES", "1..2"), ""), 1);

    let vulkan = SOFTMAX
        .replace("cpu", "vulkan")
        .replace("groups 8", "groups 1");
    let flags = "--repeat 5 --frames 2.. --stats s.json";
    let statistics = json(&run_in(alone(), &format!("{vulkan} {flags}")), "s.json");
    assert_eq!(statistics["kernels"][0]["count"], 3);
    assert_eq!(statistics["frames"], 3);
}

#[test]
fn with_tracy_off_nothing_waits_for_a_viewer() {
    let scenario = alone().env("TRACY_NO_EXIT", "1");
    assert_eq!(recorded(scenario, "--tracy off"), 3);
}

#[test]
fn a_flag_overrides_its_variable() {
    let excluding = || alone().env("KERNELSCOPE_FILTER", "!*softmax*");
    assert_eq!(recorded(excluding(), ""), 0);
    assert_eq!(recorded(excluding(), "--filter *"), 3);
    assert_eq!(
        recorded(alone().env("KERNELSCOPE_QUEUE", "bad"), "--queue 0"),
        3
    );

    let run = run_in(alone().env("KERNELSCOPE_STATS", "env.json"), SOFTMAX);
    assert_eq!(json(&run, "env.json")["kernels"][0]["count"], 1);
}

#[test]
fn a_bad_option_is_a_wrong_call_that_names_it() {
    for flag in [
        "--filter=",
        "--device-ordinal=x",
        "--queue=-1",
        "--command-buffer=x",
        "--command-index=1.5",
        "--counters=joules",
        "--stats=missing/s.json",
        "--trace=missing/t.json",
        "--wait=soon",
        "--backlog=lots",
        "--frames=-5",
        "--tracy=maybe",
    ] {
        let name = flag.split('=').next().unwrap();
        assert_fails(
            &format!("{SOFTMAX} {flag}"),
            2,
            &format!("{name} or KERNELSCOPE_"),
        );
    }
    assert_fails_in(
        alone().env("KERNELSCOPE_WAIT", "soon"),
        SOFTMAX,
        2,
        "KERNELSCOPE_WAIT",
    );
}

#[test]
fn a_counter_that_the_device_lacks_is_refused_with_the_alternatives() {
    let cpu = "`invocations` is not available on cpu. Available there: task-clock, page-faults";
    assert_fails(
        &format!("{SOFTMAX} --counters task-clock,invocations"),
        2,
        cpu,
    );
    for (device, available) in [("vulkan", "invocations"), ("cuda", "none")] {
        let line = format!("{} --counters task-clock", SOFTMAX.replace("cpu", device));
        assert_fails(
            &line,
            2,
            &format!("not available on {device}. Available there: {available}"),
        );
    }
}
