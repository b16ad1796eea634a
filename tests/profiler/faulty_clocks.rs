//! The faults of real devices' clocks cost no launch and no nanosecond.

use std::time::{Duration, Instant};

use kernelscope::device::Timeline;
use kernelscope::{Options, Profiler};

use crate::support::{Collector, assert_mentions};

const MS: u64 = 1_000_000;
const LAUNCHES: u64 = 2_000;

/// What the queries, and then a reading, give at a true time. The reading comes with the host time that
/// is claimed for it.
type Fault = (fn(u64) -> u64, fn(u64) -> (u64, u64));

const EPOCH: u64 = 1 << 40;

/// Runs a kernel every 10 ms of simulated time, with a reading before each. Gives the unaligned count.
fn simulate((query, reading): Fault) -> u64 {
    let (seen, profiler) = Collector::with_profiler(Options::new().keep_statistics().tracy(false));
    let timeline = Timeline::builder("q").build(&profiler).unwrap();
    let origin = Instant::now() + Duration::from_secs(1000);
    let read = |ns| {
        let (ticks, at) = reading(ns);
        timeline.set_host_clock(origin + Duration::from_nanos(ns));
        timeline.calibrate(ticks, origin + Duration::from_nanos(at));
    };
    let duration = |at: u64| 3 * MS + at;
    read(0);
    for at in 0..LAUNCHES {
        let launch = timeline.submit(profiler.kernel("k")).unwrap();
        let start = query(at * 10 * MS + MS);
        read((at + 1) * 10 * MS);
        timeline.complete(launch, start, start + duration(at));
        timeline.flush();
    }
    let report = profiler.finish();
    assert_eq!(
        (report.recorded(), report.lost()),
        (LAUNCHES, 0),
        "{report}"
    );
    let durations = seen.take().into_iter().map(|seen| seen.duration as u64);
    assert!(durations.eq((0..LAUNCHES).map(duration)));
    let total = profiler.statistics().kernels()[0].total();
    assert_eq!(
        total.as_nanos() as u64,
        (0..LAUNCHES).map(duration).sum::<u64>()
    );
    let warnings = report
        .warnings()
        .iter()
        .filter(|it| it.contains("unaligned"));
    assert_eq!(warnings.count(), usize::from(report.unaligned() > 0));
    report.unaligned()
}

#[test]
fn a_sound_clock_places_everything() {
    assert_eq!(simulate((|ns| EPOCH + ns, |ns| (EPOCH + ns, ns))), 0);
}

#[test]
fn readings_of_another_epoch_place_nothing() {
    assert_eq!(
        simulate((|ns| EPOCH + ns, |ns| (EPOCH + 11_850 * MS + ns, ns))),
        LAUNCHES
    );
    assert_eq!(
        simulate((|ns| EPOCH + ns, |ns| (EPOCH - 11_850 * MS + ns, ns))),
        LAUNCHES
    );
}

#[test]
fn a_counter_that_resets_costs_only_the_place_of_the_launch_before_each_reset() {
    fn ticks(ns: u64) -> u64 {
        1 + ns % (100 * MS)
    }
    assert_eq!(simulate((ticks, |ns| (ticks(ns), ns))), LAUNCHES / 10);
}

#[test]
fn one_stale_or_late_reading_costs_only_the_place_of_its_neighbours() {
    const BAD: u64 = 5_000 * MS;
    let faults: [fn(u64) -> (u64, u64); 4] = [
        |ns| (EPOCH + if ns == BAD { ns - 1_000 * MS } else { ns }, ns),
        |ns| (EPOCH + ns, if ns == BAD { ns + 50 * MS } else { ns }),
        |ns| (EPOCH + if ns == 0 { 50 * MS } else { ns }, ns),
        |ns| (EPOCH + ns, if ns == 0 { 50 * MS } else { ns }),
    ];
    for reading in faults {
        assert!(simulate((|ns| EPOCH + ns, reading)) <= 2);
    }
}

#[test]
fn an_unaligned_batch_is_drawn_from_its_launch_on_one_lane() {
    let (seen, profiler): (_, Profiler) = Collector::with_profiler(Options::new().tracy(false));
    let timeline = Timeline::builder("q").build(&profiler).unwrap();
    timeline.calibrate(1, Instant::now());
    let (launches, kernel) = (0..50, profiler.kernel("k"));
    let launches: Vec<_> = kernel
        .zone()
        .run(|| launches.map(|_| timeline.submit(kernel)).collect());
    for (launch, start) in launches.into_iter().zip((EPOCH..).step_by(10_000)) {
        timeline.complete(launch.unwrap(), start, start + 10_000);
    }
    assert_mentions(&profiler.finish().warnings().concat(), &["q: the readings"]);
    let seen = seen.take();
    let [host, device @ ..] = &seen[..] else {
        unreachable!()
    };
    assert!((host.start..host.start + host.duration).contains(&device[0].start));
    assert!(
        device
            .windows(2)
            .all(|it| it[0].start + 10_000 <= it[1].start && it[1].track == "q")
    );
}
