//! Launching and collecting: their results, their cost in driver calls, and their limits.

use std::time::Duration;

use kernelscope::Loss;
use kernelscope::device::cuda::CudaTimer;

use crate::rig::{HAS_TRACY, Rig, calls, pause, with_stand_in};

#[test]
fn a_five_millisecond_kernel_gets_a_five_millisecond_zone() {
    for version in ["13000", "12020"] {
        let run = with_stand_in().env("STAND_IN_VERSION", version).run(|| {
            let rig = Rig::new();
            let timer = rig.timer();
            let spin = |ms| rig.kernels.spin(&rig.stream, Duration::from_millis(ms));
            pause(true);
            // Earlier work that is not timed holds the kernel back, and is not part of its zone.
            spin(1200).unwrap();
            timer
                .launch(rig.profiler.kernel("spin"), || spin(5))
                .unwrap();
            timer.collect();
            pause(false);
            timer.finish();
            rig.expect(1, 0);
        });
        let host = run.capture.zones_of("spin");
        let device = run.capture.gpu_zones_of("spin");
        assert_eq!((host.len(), device.len()), (1, 1));
        assert!(
            (device[0].duration() - 5_000_000).abs() < 10_000,
            "{device:?}"
        );
        assert!(host[0].end < device[0].start, "{host:?} {device:?}");
        let track = &run.capture.gpu_tracks[0];
        assert_eq!(track.name, "CUDA 0 stream 0 (kernelscope stand-in)");
        assert_eq!(track.api == "CUDA", HAS_TRACY, "{}", track.api);
    }
}

#[test]
fn the_host_zone_holds_none_of_the_timers_own_calls() {
    let run = with_stand_in().env("STAND_IN_CALL_MS", "10").run(|| {
        let rig = Rig::new();
        let (timer, kernel) = (rig.timer(), rig.profiler.kernel("nothing"));
        for _ in 0..5 {
            timer.launch(kernel, || Ok::<_, ()>(())).unwrap();
        }
        timer.finish();
        assert_eq!(rig.expect(5, 0).unaligned(), 0);
    });
    let zones = run.capture.zones_of("nothing");
    let shortest = zones.iter().map(|zone| zone.duration()).min();
    assert!(shortest.unwrap() < 10_000_000, "{zones:?}");
}

#[test]
fn each_of_two_concurrent_finishes_waits_for_the_work() {
    with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        let spin = || rig.kernels.spin(&rig.stream, Duration::from_millis(500));
        timer.launch(rig.profiler.kernel("spin"), spin).unwrap();
        let finish = || {
            timer.finish();
            assert_eq!(rig.profiler.statistics().kernels()[0].count(), 1);
        };
        std::thread::scope(|scope| {
            scope.spawn(finish);
            std::thread::sleep(Duration::from_millis(50));
            finish();
        });
    });
}

#[test]
fn zones_follow_a_fast_device_clock() {
    // At this rate the clocks part by 2 ms during the test.
    let run = with_stand_in().env("STAND_IN_PPM", "900").run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        for _ in 0..50 {
            rig.profiler.region("round").zone().run(|| {
                rig.increment(&timer, 1);
                rig.stream.synchronize().unwrap();
            });
            std::thread::sleep(Duration::from_millis(45));
        }
        timer.finish();
        rig.expect(50, 0);
    });
    let rounds = run.capture.zones_of("round");
    let zones = run.capture.gpu_zones_of("increment");
    assert_eq!((rounds.len(), zones.len()), (50, 50));
    let outside = |(round, zone): (&&testkit::Zone, &&testkit::Zone)| {
        (round.start - zone.start).max(zone.end - round.end)
    };
    let mut misses: Vec<_> = rounds.iter().zip(&zones).map(outside).collect();
    misses.sort();
    assert!(misses[25] < 50_000, "{misses:?}");
}

#[test]
fn a_thousand_tiny_kernels_cost_a_few_calls_each_and_no_wait() {
    let run = with_stand_in().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        let waits = calls(c"waits");
        pause(true);
        rig.increment(&timer, 1000);
        // Launching: two events each. The rest are probes and polls.
        assert!((2000..2500).contains(&calls(c"cuEventRecord")));
        pause(false);
        rig.stream.synchronize().unwrap();

        // Collecting: two reads each.
        let reads = calls(c"cuEventElapsedTime");
        timer.collect();
        assert!((2000..2250).contains(&(calls(c"cuEventElapsedTime") - reads)));
        assert_eq!(calls(c"waits"), waits + 1);
        rig.expect(1000, 0);
    });
    assert_eq!(run.capture.zones_of("increment").len(), 1000);
    assert_eq!(run.capture.gpu_tracks.len(), 1);
    assert_eq!(run.capture.gpu_zones_of("increment").len(), 1000);
}

#[test]
fn collection_happens_by_itself_and_events_are_reused() {
    with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        for _ in 0..1000 {
            rig.increment(&timer, 10);
            rig.stream.synchronize().unwrap();
        }
        assert!(rig.profiler.statistics().kernels()[0].count() > 9900);
        assert!(calls(c"cuEventCreate") < 100);
        drop(timer);
        assert_eq!(calls(c"cuEventDestroy"), calls(c"cuEventCreate"));
        assert_eq!(calls(c"cuStreamDestroy"), 1);
        rig.expect(10_000, 0);
    });
}

#[test]
fn a_launch_allocates_nothing_in_steady_state() {
    with_stand_in().with_server(HAS_TRACY).run(|| {
        let rig = Rig::new();
        let kernel = rig.profiler.kernel("increment");
        for stream in [rig.stream.clone(), rig.context.per_thread_stream()] {
            let timer = CudaTimer::new(&rig.profiler, &stream);
            let launch = |times| {
                for _ in 0..times {
                    let zone = kernel.zone().workgroups([1, 1, 1]).flops(1);
                    timer
                        .launch(zone, || rig.kernels.increment(&stream))
                        .unwrap();
                }
            };
            pause(true);
            launch(500);
            pause(false);
            timer.finish();
            let allocations = testkit::allocations_in(|| {
                for _ in 0..50 {
                    launch(100);
                    stream.synchronize().unwrap();
                }
                timer.collect();
            });
            assert_eq!(allocations, 0);
        }
        rig.expect(11_000, 0);
    });
}

#[test]
fn a_hundred_thousand_uncollected_launches_are_recorded_or_counted() {
    let run = with_stand_in().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        pause(true);
        rig.increment(&timer, 100_000);
        pause(false);
        timer.finish();
        // Once there is room again, launches are timed again.
        rig.increment(&timer, 1);
        timer.finish();
        let report = rig.expect(16_385, 100_000 - 16_384);
        assert_eq!(report.lost_to(Loss::Capacity), report.lost());
    });
    assert_eq!(run.capture.gpu_zones_of("increment").len(), 16_385);
}

#[test]
fn a_million_launches_that_are_never_collected_leave_the_result_right() {
    with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        let timer = CudaTimer::builder()
            .max_pending(1000)
            .build(&rig.profiler, &rig.stream);
        pause(true);
        rig.increment(&timer, 1_000_000);
        drop(timer);
        pause(false);
        assert_eq!(rig.kernels.count().unwrap(), 1_000_000);
        let report = rig.expect(0, 1_000_000);
        assert_eq!(report.lost_to(Loss::Unfinished), 1000);
        assert_eq!(report.lost_to(Loss::Capacity), 999_000);
        assert_eq!(calls(c"cuEventDestroy"), calls(c"cuEventCreate"));
        assert!(testkit::peak_memory() < 96 << 20);
    });
}

#[test]
fn a_filtered_kernel_runs_and_gets_no_event() {
    let run = with_stand_in()
        .env("KERNELSCOPE_FILTER", "!hidden")
        .run(|| {
            let rig = Rig::new();
            let timer = rig.timer();
            let before = calls(c"all");
            rig.kernels.increment(&rig.stream).unwrap();
            let bare = calls(c"all") - before;
            rig.increment_on(&timer, &rig.stream, "hidden", 10);
            assert_eq!(calls(c"all") - before, 11 * bare);
            rig.increment(&timer, 2);
            timer.finish();
            assert_eq!(rig.kernels.count().unwrap(), 13);
            assert_eq!(rig.expect(2, 0).filtered(), 10);
        });
    assert_eq!(run.capture.gpu_zones().count(), 2);
    assert!(run.capture.zones_of("hidden").is_empty());
}

#[test]
fn the_profiler_collects_what_the_program_has_waited_for() {
    with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        pause(true);
        rig.increment(&timer, 5);
        pause(false);
        rig.stream.synchronize().unwrap();
        rig.expect(5, 0);
    });
}
