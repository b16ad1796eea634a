//! Regions are those of the recording, or else of the submission. Pauses are those of the submission.

use ash::vk::CommandBufferUsageFlags as Usage;
use serde_json::Value;

use crate::rig::Rig;
use crate::{quiet, validated};

#[test]
fn a_dispatch_is_in_the_regions_of_its_recording_or_else_of_its_submission() {
    let scenario = validated().without_server();
    let stats = scenario.dir().join("stats.json");
    quiet(scenario.env("KERNELSCOPE_STATS", stats).run(|| {
        let rig = Rig::new();
        let (timer, region) = (rig.timer(), |name| rig.profiler.region(name));
        let commands = rig.record_into(&timer, rig.allocate(), Usage::empty(), |commands| {
            let inside = || rig.steps(commands, &["inside"]);
            rig.steps(region("recorded").zone().run(inside), &["outside"])
        });
        region("submitted").zone().run(|| rig.submit(&commands));
        rig.complete(&commands);
        let given = region("given");
        // SAFETY: the earlier submission has finished.
        let submitted = unsafe {
            timer.submit_with(
                &[&commands.recording],
                move |_, _, zone| zone.in_regions(&[given]),
                || rig.enqueue(&[commands.buffer]),
            )
        };
        submitted.unwrap();
        rig.expect(&timer, 4, 0);

        let statistics = std::fs::read(testkit::scratch_dir().join("stats.json")).unwrap();
        let statistics: Value = serde_json::from_slice(&statistics).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut rows = Vec::new();
        for region in statistics["regions"].as_array().unwrap() {
            let path = Vec::from_iter(region["path"].as_array().unwrap().iter().map(text));
            for kernel in region["kernels"].as_array().unwrap() {
                rows.push(format!("{}: {}", path.join(" > "), text(&kernel["name"])));
            }
        }
        rows.sort();
        let expected = [
            "given: outside",
            "recorded > given: inside",
            "recorded: inside",
            "submitted: outside",
        ];
        assert_eq!(rows, expected);
    }));
}

#[test]
fn what_was_recorded_in_a_pause_or_before_the_frames_is_timed_when_it_runs_after() {
    let scenario = validated().env("KERNELSCOPE_FRAMES", "1..");
    quiet(scenario.without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        rig.profiler.pause();
        let commands = rig.record(&timer, &["a", "b"]);
        rig.profiler.resume();
        rig.submit(&commands);
        rig.complete(&commands);

        rig.profiler.frame();
        rig.submit(&commands);
        // What is in flight when the pause begins still counts.
        rig.profiler.pause();
        rig.complete(&commands);
        rig.submit(&commands);
        rig.complete(&commands);
        assert_eq!(rig.executed(), 6);
        assert_eq!(rig.expect(&timer, 2, 0).filtered(), 4);
    }));
}
