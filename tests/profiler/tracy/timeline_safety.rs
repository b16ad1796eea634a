//! No sequence of calls on timelines can crash the server, or lose count of a launch.

use std::time::{Duration, Instant};

use kernelscope::device::{Launch, Timeline};
use kernelscope::{Kernel, Loss, Options, Profiler};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use testkit::{Capture, Scenario};

use crate::support::{Collector, SimulatedDevice, profiler};

#[derive(Clone, Debug)]
enum Call {
    Submit,
    Complete {
        pick: usize,
        start: Time,
        length: u64,
    },
    Abandon,
    Forget,
    Calibrate {
        ticks: Time,
        ahead_ns: i64,
    },
    Flush,
    Replace {
        period_ns: f64,
        bits: u32,
    },
}

#[derive(Clone, Copy, Debug)]
enum Time {
    FromNow(i64),
    Raw(u64),
}

fn calls() -> impl Strategy<Value = Vec<(usize, Call)>> {
    let extreme = || {
        prop_oneof![
            any::<u64>(),
            prop::sample::select(vec![0, 1, 1 << 31, 1 << 63, u64::MAX])
        ]
    };
    let time = || prop_oneof![4 => (-200_000..200_000_i64).prop_map(Time::FromNow), 1 => extreme().prop_map(Time::Raw)];
    let length = prop_oneof![6 => 0..100_000_u64, 1 => extreme()];
    let ahead = prop_oneof![20 => -1_000..1_000_i64, 1 => -20_000_000_000..20_000_000_000_i64, 1 => any::<i64>()];
    let period = prop::sample::select(vec![1.0, 1.0, 1.0, 0.001, 52.083, 1e3]);
    let call = prop_oneof![
        10 => Just(Call::Submit),
        9 => (any::<usize>(), time(), length).prop_map(|(pick, start, length)| Call::Complete { pick, start, length }),
        1 => Just(Call::Abandon),
        1 => Just(Call::Forget),
        2 => (time(), ahead).prop_map(|(ticks, ahead_ns)| Call::Calibrate { ticks, ahead_ns }),
        3 => Just(Call::Flush),
        1 => (period, 8..=64_u32).prop_map(|(period_ns, bits)| Call::Replace { period_ns, bits }),
    ];
    prop::collection::vec((0..3_usize, call), 0..150)
}

/// Makes the calls, even completing a launch on another timeline, and counts the launches.
fn play(profiler: &Profiler, kernel: Kernel, calls: Vec<(usize, Call)>) -> u64 {
    let origin = Instant::now();
    let ticks = |time| match time {
        Time::FromNow(ns) => {
            (origin.elapsed().as_nanos() as u64 + 1_000_000).wrapping_add_signed(ns)
        }
        Time::Raw(ticks) => ticks,
    };
    let build = |period_ns, bits| {
        Timeline::builder("q")
            .period_ns(period_ns)
            .valid_bits(bits)
            .build(profiler)
            .unwrap()
    };
    let mut timelines = [build(1.0, 64), build(1.0, 64), build(1.0, 32)];
    let (mut pending, mut launched) = (Vec::<Launch>::new(), 0);
    for (which, call) in calls {
        let timeline = &mut timelines[which];
        match call {
            Call::Submit => {
                pending.extend(timeline.submit(kernel));
                launched += 1;
            }
            Call::Complete {
                pick,
                start,
                length,
            } if !pending.is_empty() => {
                let (launch, start) = (pending.swap_remove(pick % pending.len()), ticks(start));
                timeline.complete(launch, start, start.wrapping_add(length));
            }
            Call::Complete { .. } => {}
            Call::Abandon => pending
                .pop()
                .into_iter()
                .for_each(|launch| timeline.abandon(launch, Loss::Capacity)),
            Call::Forget => pending.truncate(pending.len().saturating_sub(1)),
            Call::Calibrate {
                ticks: time,
                ahead_ns,
            } => {
                let now = Instant::now();
                let distance = Duration::from_nanos(ahead_ns.unsigned_abs());
                timeline.calibrate(
                    ticks(time),
                    if ahead_ns < 0 {
                        now - distance
                    } else {
                        now + distance
                    },
                );
            }
            Call::Flush => timeline.flush(),
            Call::Replace { period_ns, bits } => *timeline = build(period_ns, bits),
        }
    }
    launched
}

/// Every zone is whole, and its track is flat and in order. A tie to Tracy's clock may shift a little.
fn assert_sound(capture: &Capture) {
    for track in &capture.gpu_tracks {
        assert!(
            track
                .zones
                .iter()
                .all(|zone| zone.depth == 0 && 0 <= zone.start && zone.start <= zone.end),
            "{track:?}"
        );
        for pair in track.zones.windows(2) {
            assert!(
                pair[0].end <= pair[1].start + 20_000,
                "{}: {pair:?}",
                track.name
            );
        }
    }
}

#[test]
fn any_sequence_of_calls_gives_a_sound_capture_and_an_exact_report() {
    let run = Scenario::new().run(|| {
        let (seen, profiler) = Collector::with_profiler(Options::new());
        let (kernel, launched) = (profiler.kernel("k"), std::cell::Cell::new(0));
        let config = Config {
            cases: 600,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&calls(), |calls| {
            launched.set(launched.get() + play(&profiler, kernel, calls));
            Ok(())
        });
        outcome.unwrap();
        let report = profiler.finish();
        assert_eq!(
            (report.launched(), report.recorded()),
            (launched.get(), seen.take().len() as u64)
        );
        println!("in Tracy: {}", report.recorded() - report.not_in_tracy());
    });
    assert_sound(&run.capture);
    let drawn = run.capture.gpu_zones().count();
    assert!(
        drawn > 1_000 && run.stdout.contains(&format!("in Tracy: {drawn}\n")),
        "{drawn}: {}",
        run.stdout
    );
}

#[test]
fn many_threads_share_one_timeline_and_have_their_own() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let (kernel, origin) = (profiler.kernel("k"), Instant::now());
        let shared = Timeline::builder("shared").build(&profiler).unwrap();
        shared.calibrate(1, origin);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let mut own = SimulatedDevice::named("own", &profiler);
                    for _ in 0..5_000 {
                        own.run(kernel, 100);
                        let launch = shared.submit(kernel).unwrap();
                        let now = origin.elapsed().as_nanos() as u64;
                        shared.complete(launch, now + 1, now + 50);
                        shared.flush();
                    }
                });
            }
        });
        assert_eq!(
            profiler.finish().to_string(),
            "80000 launches: 80000 recorded, 0 lost"
        );
    });
    assert_sound(&run.capture);
    assert_eq!(run.capture.gpu_zones().count(), 80_000);
}

#[test]
fn a_thousand_timelines_reuse_tracks_and_too_many_at_once_are_counted() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let used = |name: &str| {
            let timeline = Timeline::builder(name).build(&profiler).unwrap();
            timeline.complete(timeline.submit(profiler.kernel("k")).unwrap(), 10, 11);
            timeline.flush();
            timeline
        };
        (0..1_000).for_each(|_| drop(used("again")));
        (0..1_000).for_each(|at| drop(used(&format!("stream {at}"))));
        let _live: Vec<_> = (0..300).map(|at| used(&format!("live {at}"))).collect();
        assert_eq!(
            profiler.finish().to_string(),
            "2300 launches: 2192 recorded, 108 lost (108 no_track)"
        );

        // The application's own contexts still have their ids.
        let theirs = tracy_client::Client::start().new_gpu_context(
            Some("theirs"),
            tracy_client::GpuContextType::OpenGL,
            0,
            1.0,
        );
        theirs.unwrap();
    });
    assert_sound(&run.capture);
    assert_eq!(
        (
            run.capture.gpu_tracks.len(),
            run.capture.gpu_zones().count()
        ),
        (193, 2_192)
    );
    assert!(run.capture.gpu_tracks[0].zones.len() >= 1_000);
}

#[test]
fn more_overlap_than_there_are_lanes_still_reaches_the_statistics() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let timeline = Timeline::builder("q").build(&profiler).unwrap();
        (0..40).for_each(|_| {
            timeline.complete(timeline.submit(profiler.kernel("k")).unwrap(), 10, 110)
        });
        assert_eq!(profiler.finish().not_in_tracy(), 8);
        assert_eq!(profiler.statistics().kernels()[0].total().as_nanos(), 4_000);
    });
    assert_eq!(
        (
            run.capture.gpu_tracks.len(),
            run.capture.gpu_zones().count()
        ),
        (32, 32)
    );
}
