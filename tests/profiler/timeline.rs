//! Raw device timestamps end up at their true place, or are counted.

use std::time::{Duration, Instant};

use kernelscope::device::Timeline;
use kernelscope::{Loss, Options};

use crate::support::{Collector, SimulatedDevice, assert_mentions, profiler, scenario};

const SECOND: u64 = 1_000_000_000;

#[test]
fn a_clock_100_ppm_fast_is_followed_for_an_hour_within_20_microseconds() {
    for (period, bits) in [(1.0, 64), (1.0, 32), (52.083, 36)] {
        let (seen, profiler) = Collector::with_profiler(Options::new().backlog(0));
        let kernel = profiler.kernel("k");
        let origin = Instant::now() + Duration::from_secs(1000);

        // An exact clock shows where the simulation's time 0 lies.
        let exact = Timeline::builder("exact").build(&profiler).unwrap();
        exact.set_host_clock(origin);
        exact.calibrate(1, origin);
        exact.complete(exact.submit(kernel).unwrap(), 1, 1);
        exact.flush();
        let zero = seen.take()[0].start;

        let timeline = Timeline::builder("q")
            .period_ns(period)
            .valid_bits(bits)
            .build(&profiler)
            .unwrap();
        let ticks = |ns: u64| {
            ((1 << 59) + 12_345 + (ns as f64 * 1.0001 / period) as u64) & (u64::MAX >> (64 - bits))
        };
        // Each reading is off by up to 3 microseconds.
        let read = |ns: u64| {
            timeline.set_host_clock(origin + Duration::from_nanos(ns));
            timeline.calibrate(
                ticks(ns + ns / SECOND * 7_919 % 6_000 - 3_000),
                origin + Duration::from_nanos(ns),
            )
        };
        read(SECOND);
        let mut truth = Vec::new();
        for second in 1..=3600 {
            let launches = [
                (1_000, 5_000),
                (300_000_000, 400_000_000),
                (900_000_000, 50_000),
            ]
            .map(|(at, length)| {
                truth.push((second * SECOND + at, second * SECOND + at + length));
                (timeline.submit(kernel).unwrap(), truth[truth.len() - 1])
            });
            read((second + 1) * SECOND);
            for (launch, (start, end)) in launches {
                timeline.complete(launch, ticks(start), ticks(end));
            }
            timeline.flush();
        }
        let zones = seen.take();
        assert_eq!(zones.len(), truth.len(), "{}", profiler.finish());
        for (zone, (start, end)) in zones.iter().zip(truth) {
            let misses = [
                zone.start - zero - start as i64,
                zone.start + zone.duration - zero - end as i64,
            ];
            assert!(
                misses.iter().all(|miss| miss.abs() <= 20_000),
                "{bits} bits, at {start}: {misses:?}"
            );
            assert!(
                zone.start - zero >= (start / SECOND * SECOND) as i64,
                "it starts before its launch"
            );
            assert_eq!(zone.track, "q");
        }
    }
}

#[cfg(feature = "profile")]
#[test]
fn zones_resolved_out_of_order_or_overlapping_each_show_at_their_true_time() {
    // Start and length. The second takes 4 s, and the last two are flushed late.
    const TIMES: [(u64, u64); 6] = [
        (5 * SECOND, 300),
        (1_000, 4 * SECOND),
        (0, 1_000),
        (SECOND, 500),
        (4 * SECOND + 2_000, 7),
        (500, 600),
    ];
    let run = scenario().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let mut device = SimulatedDevice::new(
            Timeline::builder("queue")
                .api(kernelscope::device::DeviceApi::Metal)
                .build(&profiler)
                .unwrap(),
        );
        let launches: Vec<_> = (0..TIMES.len())
            .map(|at| {
                device
                    .timeline
                    .submit(profiler.kernel(&at.to_string()))
                    .unwrap()
            })
            .collect();
        device.advance(6 * SECOND);
        for (at, (launch, (start, length))) in launches.into_iter().zip(TIMES).enumerate() {
            device.timeline.complete(
                launch,
                SimulatedDevice::ticks(start),
                SimulatedDevice::ticks(start + length),
            );
            if at >= 3 {
                device.timeline.flush();
            }
        }
        for row in profiler.statistics().kernels() {
            assert_eq!(
                row.total().as_nanos() as u64,
                TIMES[row.name().parse::<usize>().unwrap()].1
            );
        }
    });
    let tracks = run.capture.gpu_tracks.iter().map(|track| {
        assert_eq!(track.api, "Metal");
        (
            &*track.name,
            track
                .zones
                .iter()
                .map(|zone| &*zone.name)
                .collect::<String>(),
        )
    });
    let expected = [
        ("queue", "210"),
        ("queue (lane 2)", "34"),
        ("queue (lane 3)", "5"),
    ];
    assert_eq!(
        tracks.collect::<Vec<_>>(),
        expected.map(|(name, zones)| (name, zones.to_owned()))
    );
    let zero = run.capture.gpu_zones_of("2")[0].start;
    for (at, (start, length)) in TIMES.into_iter().enumerate() {
        let zone = run.capture.gpu_zones_of(&at.to_string())[0];
        assert!(
            (zone.start - zero - start as i64).abs() < 20_000,
            "{zone:?}"
        );
        assert_eq!((zone.duration(), zone.depth), (length as i64, 0));
    }
}

#[cfg(feature = "profile")]
#[test]
fn a_device_zone_lies_inside_the_host_zone_that_waited_for_it() {
    let run = scenario().run(|| {
        let profiler = profiler(Options::new());
        let origin = Instant::now();
        let ticks = || 77 + origin.elapsed().as_nanos() as u64 / 10;
        let pause = || std::thread::sleep(Duration::from_millis(2));
        for name in ["calibrated", "uncalibrated"] {
            let timeline = Timeline::builder(name)
                .period_ns(10.0)
                .build(&profiler)
                .unwrap();
            if name == "calibrated" {
                timeline.calibrate(77, origin);
            }
            for _ in 0..20 {
                profiler.region(name).zone().run(|| {
                    let ((), launch) = timeline.launch(profiler.kernel("k"), |_| ());
                    let (start, (), end) = (ticks(), pause(), ticks());
                    timeline.complete(launch.unwrap(), start, end);
                    timeline.flush();
                });
            }
        }
    });
    assert_eq!(run.capture.gpu_tracks.len(), 2);
    for track in &run.capture.gpu_tracks {
        assert_eq!(track.zones.len(), 20);
        for (zone, host) in track.zones.iter().zip(run.capture.zones_of(&track.name)) {
            assert!(
                zone.start >= host.start - 20_000 && zone.end <= host.end + 20_000,
                "{zone:?} in {host:?}"
            );
            assert!(zone.duration() >= 1_999_000);
        }
    }
}

#[test]
fn zero_reversed_and_impossible_times_are_counted_and_never_drawn() {
    let run = scenario().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let (good, bad) = (profiler.kernel("good"), profiler.kernel("bad"));
        let mut device = SimulatedDevice::named("wide", &profiler);
        device.advance(100 * SECOND);
        let now = SimulatedDevice::ticks(device.now);
        let cases = [
            (0, now, Loss::ZeroTime),
            (now, 0, Loss::ZeroTime),
            (now + 10, now + 5, Loss::ReversedTime),
            (now - 50 * SECOND, now - 49 * SECOND, Loss::ImpossibleTime),
            (now + 60 * SECOND, now + 61 * SECOND, Loss::ImpossibleTime),
            (now, now + 3600 * SECOND, Loss::ImpossibleTime),
        ];
        for (start, end, loss) in cases {
            let before = profiler.finish().lost_to(loss);
            device.timeline.complete(device.timeline.submit(bad).unwrap(), start, end);
            assert_eq!(profiler.finish().lost_to(loss), before + 1, "{start} to {end}");
        }
        device.run(good, 40);

        // On a narrow counter, an end below its start is a wrap, unless it is only just below.
        let narrow = Timeline::builder("narrow").valid_bits(32).build(&profiler).unwrap();
        narrow.complete(narrow.submit(good).unwrap(), u64::from(u32::MAX) - 9, 30);
        narrow.complete(narrow.submit(bad).unwrap(), 90, 80);
        narrow.abandon(narrow.submit(bad).unwrap(), Loss::DeviceError);
        let expected = "10 launches: 2 recorded, 8 lost (2 zero_time, 2 reversed_time, 3 impossible_time, 1 device_error)";
        assert_eq!(profiler.finish().to_string(), expected);
    });
    let drawn: Vec<_> = run
        .capture
        .gpu_zones()
        .map(|zone| (&*zone.name, zone.duration()))
        .collect();
    assert_eq!(
        drawn,
        [("good", 40)].repeat(2 * usize::from(cfg!(feature = "profile")))
    );
}

#[test]
fn without_readings_one_wild_timestamp_does_not_displace_the_rest() {
    for wild in 0..4 {
        let (seen, profiler) = Collector::with_profiler(Options::new().backlog(0));
        let timeline = Timeline::builder("q").build(&profiler).unwrap();
        for at in 0..6 {
            let start = if at == wild { 5 } else { 1 << 50 } + at * 100;
            timeline.complete(
                timeline.submit(profiler.kernel(&at.to_string())).unwrap(),
                start,
                start + 50,
            );
        }
        let report = profiler.finish();
        assert_eq!((report.recorded(), report.unaligned()), (6, 1));
        assert!(seen.take().iter().all(|zone| zone.duration == 50));
    }
}

#[test]
fn a_device_clock_that_is_reset_is_picked_up_at_the_next_reading() {
    let (seen, profiler) = Collector::with_profiler(Options::new().backlog(0));
    let timeline = Timeline::builder("q").build(&profiler).unwrap();
    let origin = Instant::now() + Duration::from_secs(1000);
    for (second, ticks) in [(0, 1 << 50), (1, 1_000), (2, 1 << 40)] {
        let now = origin + Duration::from_secs(second);
        timeline.set_host_clock(now);
        timeline.calibrate(ticks, now);
        timeline.complete(
            timeline.submit(profiler.kernel("k")).unwrap(),
            ticks + 100,
            ticks + 300,
        );
        timeline.flush();
    }
    let zones = seen.take();
    let found: Vec<_> = zones
        .iter()
        .map(|zone| {
            (
                (zone.start - zones[0].start) as u64,
                zone.duration,
                &*zone.track,
            )
        })
        .collect();
    assert_eq!(found, [0, 1, 2].map(|second| (second * SECOND, 200, "q")));
}

#[test]
fn a_reading_from_the_future_moves_nothing() {
    let (seen, profiler) = Collector::with_profiler(Options::new().backlog(0));
    let timeline = Timeline::builder("q").build(&profiler).unwrap();
    timeline.calibrate(1, Instant::now() + Duration::from_secs(1000));
    timeline.complete(timeline.submit(profiler.kernel("k")).unwrap(), 100, 300);
    timeline.flush();
    assert!(Duration::from_nanos(seen.take()[0].start as u64) <= profiler.now());
}

#[test]
fn a_counter_that_cannot_exist_is_refused() {
    let profiler = profiler(Options::new());
    for period in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_mentions(
            &Timeline::builder("q")
                .period_ns(period)
                .build(&profiler)
                .unwrap_err()
                .to_string(),
            &["period_ns", "0.001"],
        );
    }
    for bits in [0, 65] {
        assert_mentions(
            &Timeline::builder("q")
                .valid_bits(bits)
                .build(&profiler)
                .unwrap_err()
                .to_string(),
            &["valid_bits", "8 to 64"],
        );
    }
}
