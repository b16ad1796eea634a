//! A recorded program's tokens show in the summary, in the statistics and in Tracy.

use testkit::Scenario;

use crate::rig::{alone, number, record, shell};

#[test]
fn the_summary_has_steps_and_idle_time_with_no_flag() {
    let summary = shell(alone(), "", "vulkan-programs tokens 4").stderr;
    for part in [
        "begins at count",
        "launches",
        "idle on Vulkan 0",
        "had not been launched yet",
    ] {
        assert!(summary.contains(part), "`{part}` is not in:\n{summary}");
    }
}

#[test]
fn a_filter_changes_neither_the_steps_nor_the_idle_time() {
    for flags in ["--step-at token", "--step-at token --command-index 3"] {
        let statistics = record(alone(), flags, "tokens 5").stats;
        let (step, idle) = (&statistics["steps"][0], &statistics["idle"][0]);
        assert_eq!([&step["count"], &step["launches"]], [5, 200], "{flags}");
        let queue = &statistics["queues"][0];
        let unused_ns = number(&queue["span_ns"]) - number(&queue["busy_ns"]);
        assert_eq!(
            [&idle["span_ns"], &idle["idle_ns"]],
            [number(&queue["span_ns"]), unused_ns]
        );
    }
}

#[test]
fn tracy_has_a_zone_for_each_token_the_shapes_and_a_frame_to_open_on() {
    let capture = record(Scenario::new(), "--tracy", "tokens 3").run.capture;
    let kernels = capture.gpu_zones_of("count");
    assert_eq!(
        [kernels.len(), capture.gpu_zones_of("1x1x1 count").len()],
        [600; 2]
    );

    // On a slow machine, a token may last over a second and come in pieces.
    let tokens = &capture.region_tracks[0].zones;
    assert!(tokens.iter().all(|zone| zone.name == "[token]"));
    let is_near = |a: i64, b: i64| (a - b).abs() < 100_000;
    for token in kernels.chunks(200) {
        assert!(
            tokens
                .iter()
                .any(|zone| is_near(zone.start, token[0].start))
        );
        assert!(tokens.iter().any(|zone| is_near(zone.end, token[199].end)));
    }
    let seconds = (kernels[599].end - kernels[0].start) / 1_000_000_000;
    assert!(
        (3..=3 + 2 * seconds as usize).contains(&tokens.len()),
        "{tokens:?}"
    );

    // The viewer opens on the last three frames, which end at marks and begin with the run.
    assert!(
        (1..=3 + seconds as usize).contains(&capture.frames),
        "{}",
        capture.frames
    );
}
