//! The options that choose what is recorded.

use crate::rig::{assert_mentions, number, record};
use crate::tape::{LAUNCH, Tape};

/// CUPTI's ids of `cuProfilerStart` and `cuProfilerStop`.
const START: u32 = 308;
const STOP: u32 = 309;

#[test]
fn the_profiler_api_chooses_launches_by_their_calls() {
    let tape = Tape::recorded("window");
    let recorded = record(&tape, "--profiler-api");
    assert_eq!(
        recorded.counts(),
        [("own_add", 6), ("own_scale<float>", 3), ("own_spin", 6)]
    );
    assert_eq!(
        (
            number(&recorded.stats["filtered"]),
            recorded.visits(&["step"])
        ),
        (15, 3)
    );
    assert_eq!(record(&tape, "").visits(&["step"]), 6);
}

#[test]
fn the_time_between_two_windows_is_not_idle_time() {
    let mut tape = Tape::new();
    tape.call(START, &[]).launch(1, "k").call(STOP, &[]);
    tape.launch(1, "unseen").idle();
    tape.call(START, &[]).launch(1, "k");
    let recorded = record(&tape, "--profiler-api");
    assert_eq!(recorded.counts(), [("k", 2)]);
    let idle = &recorded.stats["idle"][0];
    assert_eq!([&idle["idle_ns"], &idle["pauses"]], [0, 0], "{idle}");
    assert_eq!(idle["span_ns"], recorded.kernel("k")["total_ns"]);
}

#[test]
fn a_process_has_one_track_for_all_its_pauses() {
    let mut tape = Tape::new();
    for _ in 0..4 {
        tape.call(START, &[]).launch(1, "k").call(STOP, &[]).idle();
    }
    let events = record(&tape, "--profiler-api").events();
    let pauses = events.iter().filter(|it| it["name"] == "(not recorded)");
    let tracks = events.iter().filter(|it| it["args"]["name"] == "pauses");
    assert_eq!((pauses.count(), tracks.count()), (3, 1));
}

#[test]
fn a_program_that_never_starts_the_profiler_is_told_so() {
    let recorded = record(&Tape::recorded("graph"), "--profiler-api");
    assert_eq!((recorded.counts(), recorded.lost()), (vec![], vec![]));
    assert_mentions(&recorded.run.stderr, &["cudaProfilerStart"]);
}

#[test]
fn names_devices_and_streams_can_be_chosen() {
    let mut tape = Tape::new();
    for (name, device, stream) in [("a", 0, 7), ("b", 0, 13), ("c", 1, 7)] {
        tape.call(LAUNCH, &[1])
            .run(name, |it| it.on(device, stream));
    }
    for (flags, name) in [
        ("--filter a", "a"),
        ("--queue 13", "b"),
        ("--device-ordinal 1", "c"),
    ] {
        assert_eq!(record(&tape, flags).counts(), [(name, 1)]);
    }
}

#[test]
fn the_delay_and_the_duration_count_from_the_first_launch() {
    let mut tape = Tape::new();
    tape.launch(1, "early").idle().launch(1, "late");
    assert_eq!(record(&tape, "--delay 1.9").counts(), [("late", 1)]);
    assert_eq!(record(&tape, "--duration 1.9").counts(), [("early", 1)]);
}
