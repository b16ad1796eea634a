//! What reaches the driver, as the imitating layer beneath ours logs it.

use crate::rig::{Recorded, imitated, record, validated};

fn all_calls(recorded: &Recorded) -> Vec<&str> {
    let mut lines = recorded.run.stdout.lines();
    let line = lines.find_map(|line| line.strip_prefix("calls "));
    line.unwrap().split(' ').collect()
}

/// Whether the program's thread has to reset a query on the host depends on when the probe's last ran.
fn calls(recorded: &Recorded) -> Vec<&str> {
    let mut calls = all_calls(recorded);
    calls.retain(|word| !["barrier", "host-reset"].contains(word));
    calls
}

fn on_a_gpu(program: &str) -> Recorded {
    record(imitated().env("IMITATE_GPU", "1"), "", program)
}

#[test]
fn neighbours_share_a_timestamp_and_the_device_gets_nothing_else() {
    let recorded = on_a_gpu("tokens 3");
    recorded.expect(600, &[]);
    let buffer = [
        &["stamp"][..],
        &["dispatch", "stamp"].repeat(20),
        &["submit"],
    ]
    .concat();
    let calls = calls(&recorded);
    // The program's own polls are its wait. Only after those is anything read.
    let is_wait = |word: &&str| ["poll", "read"].contains(word);
    let tokens = Vec::from_iter(calls.split(is_wait).filter(|it| !it.is_empty()));
    assert_eq!(tokens, vec![buffer.repeat(10); 3]);
    assert!(!calls.windows(2).any(|pair| pair == ["submit", "read"]));
}

#[test]
fn a_command_buffer_that_comes_again_is_reset_on_the_host() {
    let recorded = on_a_gpu("reused");
    let calls = all_calls(&recorded);
    let prepared = calls
        .windows(2)
        .filter(|pair| pair == &["host-reset", "submit"]);
    assert!(prepared.count() >= 99 && !calls.contains(&"reset"));
}

#[test]
fn other_work_between_two_dispatches_counts_for_neither() {
    let recorded = on_a_gpu("interleaved");
    recorded.expect(3, &[]);
    let expected = "stamp dispatch stamp dispatch stamp reset stamp dispatch stamp submit";
    assert_eq!(calls(&recorded)[..10].join(" "), expected);
}

#[test]
fn where_the_host_may_not_reset_all_resets_come_before_the_first_dispatch() {
    let recorded = on_a_gpu("vulkan-1.0 500");
    recorded.expect(500, &[]);
    let mut calls = all_calls(&recorded);
    calls.retain(|&word| word != "barrier");
    assert_eq!(calls[0], "reset");
    assert!(!calls[1..].iter().any(|word| word.ends_with("reset")));
}

#[test]
fn queries_that_are_read_directly_count_once() {
    for program in [
        "reused",
        "secondary",
        "recycled",
        "frames 50",
        "repeated-secondary",
    ] {
        let recorded = on_a_gpu(program);
        recorded.expect(recorded.executed(), &[]);
    }
}

#[test]
fn threads_may_submit_to_an_internally_synchronised_queue_at_once() {
    for recorded in [
        record(imitated(), "", "shared-queue"),
        on_a_gpu("shared-queue"),
    ] {
        assert_eq!(recorded.executed(), 500);
        recorded.expect(500, &[]);
    }
}

#[test]
fn a_wait_costs_the_same_however_much_is_in_flight() {
    let recorded = record(imitated(), "", "queued 300");
    recorded.expect(300, &[]);
    let asks = calls(&recorded)
        .into_iter()
        .filter(|word| ["poll", "read"].contains(word));
    assert!(asks.count() <= 2 * 300 + 2);
}

#[test]
fn features_in_read_only_memory_are_enabled_in_a_copy() {
    let recorded = record(imitated(), "--counters invocations", "read-only-features 3");
    assert_eq!(recorded.list("kernels")[0]["counters"]["invocations"], 3);
    assert!(!calls(&recorded).contains(&"reset"));
}

#[test]
fn dispatches_with_no_barrier_are_marked_unless_they_are_isolated() {
    let barriers = |recorded: &Recorded| {
        let calls = all_calls(recorded).into_iter();
        Vec::from_iter(calls.filter(|word| ["barrier", "dispatch"].contains(word))).join(" ")
    };
    let together = on_a_gpu("side-by-side");
    together.expect(4, &[]);
    assert_eq!(together.list("kernels")[0]["overlapped"], 3);
    assert_eq!(
        barriers(&together),
        "barrier dispatch dispatch dispatch dispatch"
    );

    let isolated = record(
        imitated().env("IMITATE_GPU", "1"),
        "--isolate",
        "side-by-side",
    );
    assert!(isolated.list("kernels")[0]["overlapped"].is_null());
    assert_eq!(barriers(&isolated), ["barrier dispatch"; 4].join(" "));
}

#[test]
fn copies_and_fills_are_timed_with_their_bytes_on_a_transfer_queue_too() {
    let transfer = || imitated().env("IMITATE_TRANSFER", "1");
    for scenario in [validated(), transfer().env("IMITATE_GPU", "1")] {
        let recorded = record(scenario, "", "copies");
        recorded.expect(5, &[]);
        for (name, bytes) in [
            ("vkCmdFillBuffer", 136),
            ("vkCmdUpdateBuffer", 12),
            ("vkCmdCopyBuffer", 96),
        ] {
            let row = recorded
                .list("kernels")
                .iter()
                .find(|row| row["name"] == name)
                .unwrap();
            assert_eq!(
                (&row["tag"], &row["bytes"]),
                (&"copy".into(), &bytes.into())
            );
        }
    }
    // A software driver's queries must be copied, which a transfer queue may not do.
    record(transfer(), "", "copies").expect(0, &[("no_timestamps", 5)]);
}
