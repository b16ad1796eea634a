//! A job has one trace, one Prometheus file and one Tracy capture, and they agree with its statistics.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;
use testkit::Scenario;

use crate::rig::{KERNELSCOPE, Recorded, alone, files_in, json, number, record, shell};

const TWO_PROCESSES: &str = "cd / && vulkan-programs plain 1 && vulkan-programs plain 2";

fn events(recorded: &Recorded) -> Vec<Value> {
    let trace = json(recorded.run.dir().join("trace.json"));
    trace["traceEvents"].as_array().unwrap().clone()
}

fn named<'a>(events: &'a [Value], name: &str) -> Vec<&'a Value> {
    let is_wanted = |event: &&Value| event["ph"] == "X" && event["name"] == name;
    events.iter().filter(is_wanted).collect()
}

#[test]
fn one_trace_has_every_process_and_takes_the_id_of_the_first() {
    let run = shell(
        alone(),
        "--trace trace-%p.json",
        &format!("echo $$; {TWO_PROCESSES}"),
    );
    let pid = run.stdout.lines().next().unwrap();
    let mut traces = files_in(run.dir());
    traces.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    assert_eq!(traces, [run.dir().join(format!("trace-{pid}.json"))]);
    let trace = json(&traces[0]);
    let launches = named(trace["traceEvents"].as_array().unwrap(), "count");
    let tracks = BTreeSet::from_iter(launches.iter().map(|launch| number(&launch["tid"])));
    assert_eq!((launches.len(), tracks.len()), (3, 2));
}

#[test]
fn report_counts_a_wrapped_job_once_beside_its_trace() {
    for stats in ["stats.json", "stats-%p.json"] {
        let flags = format!("--stats {stats} --trace trace.json");
        let run = shell(alone(), &flags, &format!("{TWO_PROCESSES} && true"));
        for more in [&[][..], &["--from", "0"]] {
            let mut report = Command::new(KERNELSCOPE);
            report.args(["report", "--format", "json"]).args(more);
            let merged = report.arg(run.dir()).output().unwrap().stdout;
            let merged: Value = serde_json::from_slice(&merged).unwrap();
            assert_eq!(merged["recorded"], 3, "{stats} {more:?}");
        }
    }
}

#[test]
fn one_prometheus_file_and_one_capture_have_every_process() {
    let run = shell(Scenario::new(), "--tracy --stats stats.prom", TWO_PROCESSES);
    assert_eq!(run.capture.gpu_zones_of("count").len(), 3);
    assert_eq!(run.capture.gpu_tracks.len(), 2);
    let text = std::fs::read_to_string(run.dir().join("stats.prom")).unwrap();
    let is_count = |line: &str| line.contains("\"count\"") && line.ends_with(" 3");
    assert!(text.lines().any(is_count), "{text}");
}

#[test]
fn a_kernel_has_one_name_everywhere() {
    let recorded = record(Scenario::new(), "--tracy --trace trace.json", "names");
    let events = events(&recorded);
    assert_eq!(recorded.kernels().len(), 8);
    for (name, count) in recorded.kernels() {
        assert_eq!(named(&events, name).len() as u64, count, "{name}");
        assert_eq!(
            recorded.run.capture.gpu_zones_of(name).len() as u64,
            count,
            "{name}"
        );
    }
}

#[test]
fn the_trace_has_arrows_waits_and_compilations() {
    let recorded = record(alone(), "--trace trace.json", "tokens 2");
    let events = events(&recorded);
    let count = |name| named(&events, name).len();
    assert_eq!(
        (count("vkQueueSubmit"), count("vkCreateComputePipelines")),
        (20, 1)
    );
    // A spin is one wait, unless its thread was put aside in the middle.
    assert!(count("vkGetFenceStatus") >= 2 && count("vkDeviceWaitIdle") == 1);
    let ids = |name| {
        BTreeSet::from_iter(
            named(&events, name)
                .iter()
                .map(|it| it["bind_id"].to_string()),
        )
    };
    assert_eq!(ids("count"), ids("vkQueueSubmit"));
    assert_eq!(ids("count").len(), 20);
}

#[test]
fn a_queue_label_that_is_never_closed_has_a_visit_for_each_opening() {
    let recorded = record(alone(), "", "tokens 40");
    let [token] = recorded.list("regions") else {
        panic!("{}", recorded.stats["regions"])
    };
    assert_eq!(
        (&token["path"][0], &token["count"]),
        (&"token".into(), &40.into())
    );
    let in_kernels = number(&recorded.list("kernels")[0]["total_ns"]);
    assert_eq!(number(&token["device_ns"]), in_kernels);
    assert!(number(&token["total_ns"]) >= in_kernels);
}

#[test]
fn a_filter_leaves_the_busy_time_alone() {
    let recorded = record(alone(), "--filter from_entry", "names");
    let shown = number(&recorded.list("kernels")[0]["total_ns"]);
    let queue = &recorded.list("queues")[0];
    // The dispatches share their timestamps, so the queue has no gap.
    assert!(number(&queue["busy_ns"]) > shown, "{queue}");
    assert!(
        number(&queue["busy_ns"]) * 100 >= number(&queue["span_ns"]) * 99,
        "{queue}"
    );
}
