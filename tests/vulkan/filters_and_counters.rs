//! The capture filter, and the `invocations` counter.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::CommandBufferUsageFlags as Usage;
use kernelscope::Counter;

use crate::rig::Rig;
use crate::{HAS_TRACY, quiet, spy, validated};

#[test]
fn a_filtered_dispatch_runs_and_gets_no_query() {
    for (option, value, expected) in [
        ("FILTER", "!b*", "a0 a1 c0 c1"),
        ("COMMAND_BUFFER", "1", "b0 b1"),
        ("COMMAND_BUFFER", "77", "c0 c1"),
        ("COMMAND_INDEX", "1", "a1 b1 c1"),
        ("DEVICE_ORDINAL", "2", "a0 a1 b0 b1 c0 c1"),
        ("QUEUE", "3", "a0 a1 b0 b1 c0 c1"),
        ("QUEUE", "0", ""),
    ] {
        let expected: Vec<_> = expected.split_whitespace().collect();
        let scenario = validated().env(format!("KERNELSCOPE_{option}"), value);
        let capture = quiet(
            scenario
                .env("EXPECTED", expected.len().to_string())
                .run(|| {
                    let expected: u64 = std::env::var("EXPECTED").unwrap().parse().unwrap();
                    let rig = Rig::new();
                    let timer = rig.build(rig.builder().device_ordinal(2).queue(3));
                    rig.submit(&rig.record(&timer, &["a0", "a1"]));
                    rig.submit(&rig.record(&timer, &["b0", "b1"]));
                    rig.submit(&rig.record_into(
                        &timer,
                        rig.allocate(),
                        Usage::empty(),
                        |mut commands| {
                            commands.recording = commands.recording.with_id(77);
                            rig.steps(commands, &["c0", "c1"])
                        },
                    ));
                    assert_eq!(rig.executed(), 6);
                    assert_eq!(u64::from(spy::TIMESTAMPS.load(Relaxed)), 2 * expected);
                    assert_eq!(rig.expect(&timer, expected, 0).filtered(), 6 - expected);
                }),
        );
        assert!(
            capture.gpu_zones().map(|zone| &zone.function).eq(expected),
            "{option}={value}"
        );
    }
}

#[test]
fn invocations_are_counted_for_direct_and_indirect_dispatches() {
    let capture = quiet(
        validated()
            .env("KERNELSCOPE_COUNTERS", "invocations")
            .run(|| {
                let rig = Rig::new();
                let timer = rig.timer();
                let commands =
                    rig.record_into(&timer, rig.allocate(), Usage::empty(), |mut commands| {
                        rig.dispatch(&mut commands, rig.profiler.kernel("direct"), Some(640));
                        rig.dispatch(&mut commands, rig.profiler.kernel("indirect"), None);
                        commands
                    });
                for _ in 0..3 {
                    rig.submit(&commands);
                    rig.complete(&commands);
                }
                assert_eq!(rig.executed(), 6);
                rig.expect(&timer, 6, 0);
                let statistics = rig.profiler.statistics();
                let counts = ["direct", "indirect"].map(|name| {
                    let kernel = statistics
                        .kernels()
                        .iter()
                        .find(|kernel| kernel.name() == name);
                    kernel.unwrap().counter(Counter::Invocations)
                });
                assert_eq!(counts, [Some(3 * 640), Some(3 * 192)]);
            }),
    );
    assert_eq!(capture.gpu_zones_of("indirect").len(), 3);
    let plot = capture
        .plots
        .iter()
        .find(|plot| plot.name.contains("invocations"));
    assert!(!HAS_TRACY || plot.unwrap().values.contains(&640.0));
}

#[test]
fn invocations_are_refused_unless_the_feature_is_enabled() {
    quiet(
        validated()
            .without_server()
            .env("KERNELSCOPE_COUNTERS", "invocations")
            .run(|| {
                let rig = Rig::open(false);
                // SAFETY: the handles are the rig's.
                let message = unsafe { rig.builder().build(&rig.profiler) }
                    .unwrap_err()
                    .to_string();
                assert!(
                    message.contains("invocations") && message.contains("pipelineStatisticsQuery")
                );
            }),
    );
}
