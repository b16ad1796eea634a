//! However a program ends, each launch is either recorded or counted, and the user is told why.

use serde_json::json;

use crate::rig::{Recorded, alone, assert_mentions, record, record_in};
use crate::tape::{LAUNCH, LAUNCH_GRAPH, Tape, WAIT};

/// A program that leaves one kernel running, long after two others have finished.
fn leaves_one_running() -> Tape {
    let mut tape = Tape::new();
    tape.launch(1, "k").launch(1, "k").idle();
    tape.call(LAUNCH, &[1]).run("k", |it| _ = it.times(0, 0));
    tape
}

fn ends(ending: &str, status: i32) -> Recorded {
    let line = format!("play tape {ending}; exit $?");
    let recorded = record_in(alone().may_fail(), &leaves_one_running(), "", &line);
    assert_eq!(recorded.run.status.code(), Some(status));
    assert_eq!(
        (recorded.counts(), recorded.lost()),
        (vec![("k", 2)], vec![("unfinished", 1)])
    );
    recorded
}

#[test]
fn by_returning() {
    assert_mentions(&ends("return", 0).run.stderr, &["still running"]);
}

#[test]
fn without_its_exit_handlers() {
    assert_mentions(&ends("_exit", 0).run.stderr, &["without its exit handlers"]);
}

#[test]
fn by_sigkill() {
    ends("kill", 137);
}

#[test]
fn by_exec() {
    ends("exec", 0);
}

#[test]
fn a_graph_that_is_cut_short_loses_as_many_as_it_had_before() {
    let mut tape = Tape::new();
    tape.call(LAUNCH_GRAPH, &[5]);
    (0..3).for_each(|node| _ = tape.run("k", |it| it.node(1 << 32 | node)));
    tape.idle().call(LAUNCH_GRAPH, &[5]);
    let recorded = record_in(alone(), &tape, "", "play tape _exit");
    assert_eq!(
        (recorded.counts(), recorded.lost()),
        (vec![("k", 3)], vec![("unfinished", 3)])
    );
}

#[test]
fn a_forked_child_exits_and_takes_nothing_from_its_parent() {
    let mut tape = Tape::new();
    tape.push("parent").launch(1, "k");
    tape.add(json!({"is": "fork", "function": "RangePushA", "text": "child"}));
    tape.launch(1, "k").pop();
    let recorded = record(&tape, "");
    assert_eq!(recorded.counts_by_region(), ["parent: 2"]);
    assert_eq!((recorded.lost(), recorded.visits(&["parent"])), (vec![], 1));
}

#[test]
fn a_fault_is_named_as_a_cause() {
    assert_mentions(
        &record(&Tape::recorded("fault"), "").run.stderr,
        &["11 ", "fault"],
    );

    let mut tape = Tape::new();
    tape.call(LAUNCH, &[1]).run("k", |it| _ = it.times(0, 0));
    tape.lines.last_mut().unwrap()["is_spoiled"] = true.into();
    tape.call_with(WAIT, &[], &[], json!({"result": 700}));
    let recorded = record(&tape, "");
    assert_eq!(recorded.lost(), [("zero_time", 1)]);
    assert_mentions(
        &recorded.run.stderr,
        &["a kernel faulted", "700", "compute-sanitizer"],
    );
}

#[test]
fn records_that_cupti_drops_are_counted_once() {
    let mut tape = Tape::new();
    tape.call(LAUNCH, &[1]).call(LAUNCH, &[1]).launch(1, "k");
    tape.lines.last_mut().unwrap()["dropped"] = 2.into();
    let recorded = record(&tape, "");
    assert_eq!(
        (recorded.counts(), recorded.lost()),
        (vec![("k", 1)], vec![("capacity", 2)])
    );
    assert_mentions(&recorded.run.stderr, &["CUPTI dropped 2"]);
}

#[test]
fn records_that_another_profiler_turns_off_are_missed() {
    let mut tape = Tape::new();
    tape.launch(1, "k")
        .add(json!({"is": "disable"}))
        .launch(1, "k");
    let recorded = record(&tape, "");
    assert_eq!(
        (recorded.counts(), recorded.lost()),
        (vec![("k", 1)], vec![("unfinished", 1)])
    );
    assert_mentions(
        &recorded.run.stderr,
        &["never got a record", "torch.profiler"],
    );
}
