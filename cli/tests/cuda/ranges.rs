//! NVTX's ranges become regions, also inside graphs.

use serde_json::{Value, json};

use testkit::Scenario;

use crate::rig::{assert_mentions, number, record, record_in};
use crate::tape::{BEGIN_CAPTURE, END_CAPTURE, LAUNCH, LAUNCH_GRAPH, Tape, UPDATE_GRAPH};

#[test]
fn the_ranges_of_a_capture_lie_inside_those_of_each_replay() {
    let recorded = record(&Tape::recorded("graph"), "");
    let expected = [
        "replay/step: 10",
        "replay/step/layer 0: 20",
        "replay/step/layer 1: 20",
    ];
    assert_eq!(recorded.counts_by_region(), expected);
    assert_eq!(recorded.visits(&["replay"]), 10);
    assert_eq!(recorded.visits(&["replay", "step", "layer 1"]), 10);
}

#[test]
fn a_captured_range_has_a_visit_for_each_replay_and_none_for_the_capture() {
    let recorded = record(&Tape::recorded("py-graph"), "");
    for path in [&["model"][..], &["model", "0"], &["model", "1", "3"]] {
        assert_eq!(recorded.visits(path), 20, "{path:?}");
    }
}

#[test]
fn a_captured_visit_spans_its_nodes_on_all_streams_whatever_runs_between_them() {
    let mut tape = Tape::new();
    tape.call(BEGIN_CAPTURE, &[]);
    for (range, nodes) in [("left", 0..2), ("right", 2..3)] {
        tape.push(range);
        for index in nodes {
            let node = json!({"is": "node", "id": 13, "node": 1_u64 << 32 | index});
            tape.call_with(LAUNCH, &[1], &[node], json!({}));
        }
        tape.pop();
    }
    tape.call(END_CAPTURE, &[]);
    for _ in 0..3 {
        tape.call(LAUNCH_GRAPH, &[9]);
        for (index, stream, start) in [(1, 8, 900), (2, 7, 500), (0, 7, 100)] {
            tape.run("k", |it| {
                it.times(start, start + 200).on(0, stream);
                it.node(1 << 32 | index);
            });
        }
        tape.join_buffers(3);
    }
    let recorded = record(&tape, "");
    let regions = recorded.list("regions").iter();
    let figures =
        regions.map(|it| json!([it["path"], it["count"], it["total_ns"], it["device_ns"]]));
    let expected = json!([[["left"], 3, 3000, 1200], [["right"], 3, 600, 600]]);
    assert_eq!(Value::from_iter(figures), expected);

    // Each kernel of `right` follows a gap in a graph that had been launched by then.
    let idle = &recorded.stats["idle"][0];
    assert!(number(&idle["idle_ns"]) >= 3 * 400);
    assert!(!idle["gaps"].to_string().contains("region right"), "{idle}");
}

#[test]
fn in_tracy_each_visit_is_a_zone_over_its_kernels_also_in_a_graph() {
    let mut tape = Tape::new();
    tape.call(BEGIN_CAPTURE, &[]);
    for index in 0..2 {
        let node = json!({"is": "node", "id": 13, "node": 1_u64 << 32 | index});
        tape.push("layer")
            .call_with(LAUNCH, &[1], &[node], json!({}))
            .pop();
    }
    tape.call(END_CAPTURE, &[]);
    for _ in 0..3 {
        tape.push("token").launch(1, "k").call(LAUNCH_GRAPH, &[9]);
        (0..2).for_each(|index| _ = tape.run("k", |it| it.node(1 << 32 | index)));
        tape.pop();
    }
    let capture = record_in(Scenario::new(), &tape, "--tracy", "play tape")
        .run
        .capture;
    let zones = &capture.region_tracks[0].zones;
    let count = |name| zones.iter().filter(|zone| zone.name == name).count();
    // On a busy machine a token may last over a second, and then comes in pieces.
    assert!((3..9).contains(&count("[token]")), "{zones:?}");
    assert_eq!(count("[layer]"), 6);
}

fn node(event: u32, graph: u64, original_graph: u64) -> Value {
    json!({"is": "node", "id": event, "node": graph << 32, "original": original_graph << 32})
}

#[test]
fn an_update_brings_its_own_ranges_to_later_launches_only() {
    const EXECUTABLE: u64 = 900;
    let mut tape = Tape::new();
    let capture = |tape: &mut Tape, range, graph| {
        tape.call(BEGIN_CAPTURE, &[]).push(range);
        tape.call_with(LAUNCH, &[1], &[node(13, graph, 0)], json!({}));
        tape.pop().call(END_CAPTURE, &[]);
    };
    let replay = |tape: &mut Tape| {
        _ = tape
            .call(LAUNCH_GRAPH, &[EXECUTABLE])
            .run("k", |it| it.node(2 << 32))
    };
    capture(&mut tape, "prefill", 1);
    tape.add(node(13, 2, 0))
        .add(node(20, 2, 1))
        .add(node(14, 1, 0));
    replay(&mut tape);
    capture(&mut tape, "decode", 3);
    tape.call(UPDATE_GRAPH, &[EXECUTABLE, 3])
        .add(node(14, 3, 0));
    replay(&mut tape);
    replay(&mut tape);
    capture(&mut tape, "refused", 4);
    tape.call_with(UPDATE_GRAPH, &[EXECUTABLE, 4], &[], json!({"result": 910}));
    replay(&mut tape);
    let recorded = record(&tape, "");
    assert_eq!(recorded.counts_by_region(), ["decode: 3", "prefill: 1"]);
    assert_eq!(recorded.lost(), []);
}

#[test]
fn pytorchs_running_numbers_fold() {
    let mut tape = Tape::new();
    for step in 0..50 {
        tape.push(&format!("ProfilerStep#{step}"));
        tape.push(&format!("aten::mm, seq = {step}, op_id = {}", 7 * step));
        tape.launch(1, "k").pop().pop();
    }
    let recorded = record(&tape, "");
    assert_eq!(recorded.counts_by_region(), ["ProfilerStep/aten::mm: 50"]);
    assert_eq!(recorded.visits(&["ProfilerStep", "aten::mm"]), 50);
}

#[test]
fn every_kind_of_push_counts_and_each_domain_nests_by_itself() {
    let mut tape = Tape::new();
    tape.pop()
        .add(json!({"is": "push", "function": "RangePushW", "type": 2, "text": "wïde"}));
    tape.add(json!({"is": "push", "function": "DomainRangePushEx", "domain": "NCCL", "type": 3, "text": "reduce"}));
    tape.add(json!({"is": "push", "function": "RangePushEx", "type": 1, "text": ""}));
    tape.launch(1, "k").pop().pop().launch(1, "k");
    tape.add(json!({"is": "pop", "function": "DomainRangePop", "domain": "NCCL"}));
    tape.launch(1, "k");
    assert_eq!(
        record(&tape, "").counts_by_region(),
        ["reduce: 1", "wïde/reduce/(unnamed): 1"]
    );
}

#[test]
fn ranges_that_are_started_and_not_pushed_are_counted() {
    let mut tape = Tape::new();
    for function in ["RangeStartA", "DomainRangeStartEx"] {
        tape.add(json!({"is": "push", "function": function, "type": 1, "text": "request"}));
    }
    let recorded = record(tape.push("layer").launch(1, "k").pop(), "");
    assert_eq!(recorded.counts_by_region(), ["layer: 1"]);
    assert_mentions(&recorded.run.stderr, &["2 ranges from nvtxRangeStart"]);
}

#[test]
fn a_program_that_never_pops_loses_no_kernel() {
    let mut tape = Tape::new();
    (0..1000).for_each(|_| _ = tape.push("again").launch(1, "k"));
    assert_eq!(record(&tape, "").counts(), [("k", 1000)]);
}
