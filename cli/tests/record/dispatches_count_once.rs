//! Each dispatch that the device runs is recorded or lost once, and the layer breaks no rule.

use crate::rig::{Recorded, VALIDATION, alone, imitated, number, record, shell, validated};

/// The program's own count is the reference.
#[track_caller]
fn all_are_recorded(program: &str, dispatches: u64) -> Recorded {
    let recorded = record(validated(), "", program);
    assert_eq!(recorded.executed(), dispatches);
    recorded.expect(dispatches, &[]);
    assert_eq!(recorded.stats["complete"], true);
    recorded
}

#[test]
fn the_programs_own_layers_lie_beneath_ours() {
    let scenario = validated().env("VK_LOADER_DEBUG", "layer");
    let stderr = record(scenario, "", "plain 1").run.stderr;
    let (_, stack) = stderr.split_once("vkCreateDevice layer callstack").unwrap();
    let place = |layer| stack.find(layer).unwrap();
    assert!(place("KERNELSCOPE") < place(VALIDATION), "{stack}");
}

#[test]
fn every_form_of_dispatch_and_submission() {
    let recorded = record(validated(), "", "forms");
    assert_eq!(recorded.executed(), 3 * 10);
    recorded.expect(3 * 4, &[]);
    let shapes = recorded.list("kernels")[0]["shapes"].as_array().unwrap();
    for shape in ["1x1x1", "1x2x3", "2x1x1"] {
        let row = shapes.iter().find(|row| row["shape"] == shape).unwrap();
        assert_eq!(row["count"], 3);
    }
}

#[test]
fn secondary_command_buffers() {
    all_are_recorded("secondary", 46);
}

#[test]
fn reused_command_buffers() {
    all_are_recorded("reused", 300);
}

#[test]
fn a_command_buffer_that_may_overlap_itself_but_does_not() {
    all_are_recorded("simultaneous", 400);
}

#[test]
fn a_command_buffer_that_overlaps_itself() {
    all_are_recorded("twice", 8);
    all_are_recorded("frames 200", 1000);
}

#[test]
fn a_secondary_that_is_executed_again_and_again() {
    all_are_recorded("repeated-secondary", 3 * 240);
}

#[test]
fn collecting_never_waits_for_later_work() {
    all_are_recorded("ahead", 4);
}

#[test]
fn reset_and_freed_command_buffers_and_pools() {
    all_are_recorded("recycled", 20 * 29);
}

#[test]
fn several_threads() {
    all_are_recorded("threads", 1000);
}

#[test]
fn many_instances_and_devices() {
    let recorded = all_are_recorded("devices 20", 39);
    assert_eq!(recorded.kernels(), [("count", 39)]);
    assert_eq!(recorded.list("memory")[0]["bytes"], 0);
}

#[test]
fn one_command_buffer_on_two_queues() {
    for (flags, dispatches) in [("", 30), ("--queue 1", 20)] {
        let recorded = record(imitated(), flags, "queues");
        assert_eq!(recorded.executed(), 30);
        recorded.expect(dispatches, &[]);
        assert_eq!(recorded.list("queues").len(), 2);
    }
}

#[test]
fn a_command_buffer_that_runs_on_two_queues_at_once_has_no_true_times() {
    record(imitated(), "", "both-queues").expect(2, &[("resubmitted", 2)]);
}

#[test]
fn vulkan_1_0_with_no_extension() {
    all_are_recorded("vulkan-1.0 3", 3);
}

#[test]
fn what_may_have_no_query_runs_and_is_counted() {
    for (program, timed, untimed) in [
        ("render-pass", 2, 2),
        ("protected 3", 0, 3),
        ("group 3", 0, 3),
    ] {
        let recorded = record(alone(), "", program);
        assert_eq!(recorded.executed(), timed + untimed);
        recorded.expect(timed, &[("no_timestamps", untimed)]);
    }
}

/// This also shows that a message of the validation layer would be noticed.
#[test]
fn unknown_structures_reach_the_next_layer() {
    let flags = "--stats stats.json --counters invocations";
    let recorded = Recorded::of(shell(validated(), flags, "vulkan-programs unknown-chain 3"));
    recorded.expect(3, &[]);
    let lines = recorded.run.stdout.lines();
    let messages = Vec::from_iter(lines.filter(|line| line.contains("Validation")));
    let has = |kind| messages.iter().any(|message| message.contains(kind));
    assert!(has("1999999001") && has("1999999002"), "{messages:?}");
    assert!(messages.iter().all(|message| message.contains("199999900")));
}

#[test]
fn a_script_that_starts_programs_in_turn_and_side_by_side() {
    let line =
        "cd / && vulkan-programs plain 1; vulkan-programs plain 2 & vulkan-programs plain 4; wait";
    let recorded = Recorded::of(shell(validated(), "--stats stats.json", line));
    assert_eq!(recorded.executed(), 7);
    assert_eq!(recorded.kernels(), [("count", 7)]);
    assert_eq!(recorded.stats["program"], "vulkan-programs");
}

#[test]
fn allocations_feed_a_track_for_their_heap() {
    let recorded = all_are_recorded("memory", 1);
    let peaks = recorded.list("memory").iter();
    let peak: u64 = peaks.map(|heap| number(&heap["peak_bytes"])).sum();
    assert_eq!(peak, (3 << 20) + 4096);
}

#[test]
fn drawing_goes_on_and_is_not_timed() {
    let line = "xvfb-run --auto-servernum vkcube --c 20 --validate";
    let run = shell(alone(), "", line);
    assert!(!run.stdout.contains("VALIDATION"), "{}", run.stdout);
    assert!(run.stderr.contains("no compute work"), "{}", run.stderr);
}
