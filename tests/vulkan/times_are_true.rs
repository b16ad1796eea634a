//! Where zones lie, with each kind of clock.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ash::vk::CommandBufferUsageFlags as Usage;
use kernelscope::Loss;

use crate::rig::{LENGTH, Rig};
use crate::{quiet, spy, validated};

/// How far Tracy's clock and the host's may disagree.
const SLACK_NS: i64 = 100_000;

#[test]
fn a_zone_lies_where_its_kernel_ran_and_submitting_does_not_wait() {
    // 30 bits of nanoseconds wrap every 1.07 s.
    for (reader, bits) in [
        ("timer", "64"),
        ("timer", "30"),
        ("caller", "64"),
        ("nobody", "64"),
    ] {
        let scenario = validated().env("READER", reader).env("BITS", bits);
        let capture = quiet(scenario.run(|| {
            let reader = std::env::var("READER").unwrap();
            spy::VALID_BITS.store(std::env::var("BITS").unwrap().parse().unwrap(), Relaxed);
            let rig = Rig::open(reader != "nobody");
            let timer = rig.build(rig.builder().calibrated_timestamps(reader == "timer"));
            if reader == "caller" {
                let read = |_| {
                    let at = Instant::now();
                    let ticks = rig.ticks();
                    (at.elapsed(), ticks, at)
                };
                let (_, ticks, at) = (0..10).map(read).min().unwrap();
                timer.calibrate(ticks, at);
            }
            let commands =
                rig.record_into(&timer, rig.allocate(), Usage::empty(), |mut commands| {
                    rig.dispatch(&mut commands, rig.profiler.kernel("long"), Some(LENGTH));
                    rig.steps(commands, &["short"])
                });
            for _ in 0..15 {
                rig.profiler.region("round").zone().run(|| {
                    rig.gated(|| {
                        rig.submit(&commands);
                        let held = rig.profiler.region("held").zone();
                        held.run(|| std::thread::sleep(Duration::from_millis(80)));
                    });
                    rig.complete(&commands);
                });
            }
            rig.expect(&timer, 30, 0);
        }));
        let [rounds, held, submissions] =
            ["round", "held", "vkQueueSubmit"].map(|n| capture.zones_of(n));
        let [long, short] = ["long", "short"].map(|name| capture.gpu_zones_of(name));
        for round in 0..15 {
            // Without readings, all that is known is that it ran after it was submitted.
            let earliest = match reader {
                "nobody" => rounds[round].start,
                _ => held[round].end,
            };
            assert!(submissions[round].end <= held[round].start);
            assert!(
                long[round].start > earliest - SLACK_NS,
                "{reader} {bits} {round}"
            );
            assert!(
                short[round].end < rounds[round].end + SLACK_NS,
                "{reader} {bits} {round}"
            );
        }
        // The short kernel's zone leaves out the long one before it.
        let least = |zones: &[&testkit::Zone]| zones.iter().map(|zone| zone.duration()).min();
        assert!(least(&short) < least(&long));
    }
}

#[test]
fn a_queue_without_timestamps_runs_untimed_and_says_so() {
    quiet(validated().without_server().run(|| {
        spy::VALID_BITS.store(0, Relaxed);
        let rig = Rig::new();
        let timer = rig.timer();
        rig.submit(&rig.record(&timer, &["a", "b"]));
        assert_eq!((rig.executed(), spy::TIMESTAMPS.load(Relaxed)), (2, 0));
        let report = rig.expect(&timer, 0, 2);
        assert_eq!(report.lost_to(Loss::NoTimestamps), 2);
        assert!(
            report
                .warnings()
                .iter()
                .any(|text| text.contains("no timestamps"))
        );
    }));
}

#[test]
fn a_transfer_queue_gets_no_queries_since_it_could_not_reset_them() {
    quiet(validated().without_server().run(|| {
        spy::TRANSFER_ONLY.store(true, Relaxed);
        let rig = Rig::new();
        let timer = rig.timer();
        rig.submit(&rig.record(&timer, &["a", "b"]));
        assert_eq!((rig.executed(), spy::POOLS.load(Relaxed)), (2, 0));
        assert_eq!(rig.expect(&timer, 0, 2).lost_to(Loss::NoTimestamps), 2);
    }));
}

#[test]
fn only_moltenvk_gets_its_warning() {
    for driver in ["MoltenVK", "lavapipe"] {
        let run = validated().without_server().env("DRIVER", driver).run(|| {
            spy::MOLTEN.store(std::env::var("DRIVER").unwrap() == "MoltenVK", Relaxed);
            let rig = Rig::new();
            rig.expect(&rig.timer(), 0, 0);
        });
        assert_eq!(run.stderr.contains("to be MoltenVK"), driver == "MoltenVK");
    }
}

#[test]
fn calibration_that_is_not_enabled_is_refused() {
    quiet(validated().without_server().run(|| {
        let rig = Rig::open(false);
        // SAFETY: the handles are the rig's.
        let refused = unsafe {
            rig.builder()
                .calibrated_timestamps(true)
                .build(&rig.profiler)
        };
        assert!(
            refused
                .unwrap_err()
                .to_string()
                .contains("VK_EXT_calibrated_timestamps")
        );
    }));
}
