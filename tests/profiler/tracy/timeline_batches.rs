//! Whole batches, in real time. One odd launch never spoils its batch.

use std::time::{Duration, Instant};

use kernelscope::device::Timeline;
use kernelscope::{Options, Profiler};
use testkit::{Capture, Scenario, allocations_in};

use crate::support::{Collector, profiler};

const MS: u64 = 1_000_000;

/// Each kernel's start and end, in nanoseconds after the last launch.
type Times = [(u64, u64); 5];
const ORDINARY: Times = [
    (MS, MS + 7),
    (MS + 7, 2 * MS),
    (3 * MS, 3 * MS),
    (4 * MS, 4 * MS + 9),
    (5 * MS, 6 * MS),
];

/// The work of kernel 3. The others state none.
const FLOPS: u64 = 18;

/// A queue whose counter counts real nanoseconds.
struct Queue {
    timeline: Timeline,
    origin: Instant,
    name: &'static str,
}

impl Queue {
    /// Its first kernel, `<name> first`, gives it a track.
    fn new(name: &'static str, profiler: &Profiler) -> Self {
        let timeline = Timeline::builder(name).build(profiler).unwrap();
        let queue = Self {
            timeline,
            origin: Instant::now(),
            name,
        };
        queue
            .timeline
            .calibrate(queue.ticks_at(queue.origin), queue.origin);
        let launch = queue
            .timeline
            .submit(profiler.kernel(&format!("{name} first")));
        let now = queue.ticks_at(Instant::now());
        queue.timeline.complete(launch.unwrap(), now, now + 1);
        queue.timeline.flush();
        queue
    }

    fn ticks_at(&self, at: Instant) -> u64 {
        1_000 * MS + (at - self.origin).as_nanos() as u64
    }

    /// Runs five kernels, `<name> 0` and so on, of these profilers. `spoil` may change their ticks.
    fn run(&self, profilers: [&Profiler; 5], spoil: impl FnOnce(&mut Times)) {
        let submit = |(at, profiler): (usize, &Profiler)| {
            let zone = profiler.kernel(&format!("{} {at}", self.name)).zone();
            self.timeline
                .submit(zone.flops(if at == 3 { FLOPS } else { 0 }))
                .unwrap()
        };
        let launches: Vec<_> = profilers.into_iter().enumerate().map(submit).collect();
        let now = self.ticks_at(Instant::now());
        let mut times = ORDINARY.map(|(start, end)| (now + start, now + end));
        spoil(&mut times);
        std::thread::sleep(Duration::from_millis(7));
        for (launch, (start, end)) in launches.into_iter().zip(times) {
            self.timeline.complete(launch, start, end);
        }
        self.timeline.flush();
    }
}

/// The kernels on a track after its first, as their numbers.
fn drawn(capture: &Capture, track: &str) -> String {
    let track = capture.gpu_tracks.iter().find(|found| found.name == track);
    let zones = track.iter().flat_map(|track| &track.zones);
    zones
        .filter_map(|zone| zone.name.chars().last().filter(char::is_ascii_digit))
        .collect()
}

#[test]
fn an_ordinary_batch_keeps_its_durations_and_its_gaps() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let queue = Queue::new("q", &profiler);
        (0..3).for_each(|_| queue.run([&profiler; 5], |_| ()));
        assert_eq!(
            profiler.finish().to_string(),
            "16 launches: 16 recorded, 0 lost"
        );
    });
    assert_eq!(drawn(&run.capture, "q"), "01234".repeat(3));
    for batch in run.capture.gpu_tracks[0].zones[1..].chunks(5) {
        let since_launch = |ns: i64| (ns - batch[0].start) as u64 + MS;
        let found = batch
            .iter()
            .map(|zone| (since_launch(zone.start), since_launch(zone.end)));
        assert_eq!(found.collect::<Vec<_>>(), ORDINARY);
    }
}

#[test]
fn one_odd_interval_is_sorted_moved_or_lost_and_the_rest_are_drawn() {
    type Case = (&'static str, fn(&mut Times), &'static str, &'static str);
    const CASES: [Case; 8] = [
        ("swapped", |times| times.swap(2, 3), "01324", ""),
        (
            "overlapping",
            |times| times[3].0 = times[1].1 - 1,
            "0124",
            "3",
        ),
        ("zero", |times| times[2] = (0, 0), "0134", ""),
        ("reversed", |times| times[3].1 -= 10, "0124", ""),
        (
            "reversed last",
            |times| times[4].1 = times[4].0 - 1,
            "0123",
            "",
        ),
        ("stale", |times| times[0] = (5, 6), "01234", ""),
        ("future", |times| times[4] = (1 << 38, 1 << 38), "40123", ""),
        ("endless", |times| times[4].1 = u64::MAX / 4, "0123", ""),
    ];
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        for (name, spoil, ..) in CASES {
            Queue::new(name, &profiler).run([&profiler; 5], spoil);
        }
        assert_eq!(
            profiler.finish().to_string(),
            "48 launches: 44 recorded, 4 lost (1 zero_time, 2 reversed_time, 1 impossible_time)"
        );
    });
    for (name, _, first_lane, second_lane) in CASES {
        let lanes = [name, &format!("{name} (lane 2)")].map(|track| drawn(&run.capture, track));
        assert_eq!(lanes, [first_lane, second_lane], "{name}");
    }
}

#[test]
fn a_batch_that_overlaps_the_one_before_moves_to_a_further_lane() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let queue = Queue::new("q", &profiler);
        let early = [(); 5].map(|()| queue.timeline.submit(profiler.kernel("9")).unwrap());
        let mut busy_from = 0;
        queue.run([&profiler; 5], |times| busy_from = times[4].0);
        for (launch, start) in early.into_iter().zip(busy_from..) {
            queue.timeline.complete(launch, start, start + 1);
        }
    });
    let lanes = ["q", "q (lane 2)"].map(|track| drawn(&run.capture, track));
    assert_eq!(lanes, ["01234", "99999"]);
}

#[test]
fn launches_of_several_profilers_in_one_batch_each_reach_their_own() {
    let run = Scenario::new().run(|| {
        let [one, other] = [(); 2].map(|()| profiler(Options::new()));
        let counting = profiler(Options::new().keep_statistics());
        let queue = Queue::new("q", &one);
        queue.run([&one, &one, &one, &one, &other], |_| ());
        queue.run([&one, &counting, &one, &one, &one], |_| ());
        let reports = [&one, &other, &counting].map(Profiler::finish);
        assert_eq!(
            reports.map(|report| (report.recorded(), report.lost())),
            [(9, 0), (1, 0), (1, 0)]
        );
        let total = counting.statistics().kernels()[0].total();
        assert_eq!(total, Duration::from_nanos(MS - 7));
    });
    assert_eq!(drawn(&run.capture, "q"), "01234".repeat(2));
}

#[test]
fn an_ordinary_batch_reaches_the_statistics_with_its_work() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        Queue::new("q", &profiler).run([&profiler; 5], |_| ());
        let statistics = profiler.statistics();
        for (at, (start, end)) in ORDINARY.into_iter().enumerate() {
            let mut rows = statistics.kernels().iter();
            let row = rows.find(|row| row.name() == format!("q {at}")).unwrap();
            assert_eq!(
                (row.count(), row.total()),
                (1, Duration::from_nanos(end - start))
            );
            assert_eq!(
                row.gflops_per_second(),
                (at == 3).then_some(FLOPS as f64 / 9.0)
            );
        }
    });
    assert_eq!(drawn(&run.capture, "q"), "01234");
}

#[test]
fn an_ordinary_batch_reaches_a_sink() {
    let run = Scenario::new().run(|| {
        let (seen, profiler) = Collector::with_profiler(Options::new());
        Queue::new("q", &profiler).run([&profiler; 5], |_| ());
        let durations: Vec<_> = seen
            .take()
            .iter()
            .map(|zone| zone.duration as u64)
            .collect();
        assert_eq!(durations[1..], ORDINARY.map(|(start, end)| end - start));
    });
    assert_eq!(drawn(&run.capture, "q"), "01234");
}

#[test]
fn a_warm_batch_allocates_nothing() {
    Scenario::new().run(|| {
        for options in [Options::new(), Options::new().keep_statistics()] {
            let profiler = profiler(options);
            let (queue, kernel) = (Queue::new("q", &profiler), profiler.kernel("k"));
            let batch = || {
                let launches = [0, 1, 0, 2, 3]
                    .map(|flops| queue.timeline.submit(kernel.zone().flops(flops)).unwrap());
                for (launch, start) in launches.into_iter().zip(queue.ticks_at(Instant::now())..) {
                    queue.timeline.complete(launch, start, start + 1);
                }
                queue.timeline.flush();
            };
            batch();
            assert_eq!(allocations_in(|| (0..1_000).for_each(|_| batch())), 0);
            assert_eq!(profiler.finish().recorded(), 5_006);
        }
    });
}

#[test]
fn launches_that_nobody_flushes_all_arrive_in_order() {
    const LAUNCHES: usize = 10_000;
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let (queue, kernel) = (Queue::new("q", &profiler), profiler.kernel("1"));
        for _ in 0..LAUNCHES {
            let launch = queue.timeline.submit(kernel).unwrap();
            let now = queue.ticks_at(Instant::now());
            queue.timeline.complete(launch, now, now + 1);
        }
        drop(queue);
        assert_eq!(profiler.finish().lost(), 0);
    });
    assert_eq!(drawn(&run.capture, "q").len(), LAUNCHES);
}
