//! Intervals that are delivered late, from another thread and in no order, keep their true times.

use std::ops::Range;
use std::time::{Duration, Instant};

use kernelscope::device::DeviceApi;
use kernelscope::past::{Batch, Track};
use kernelscope::{Loss, Options, Profiler};
use serde_json::{Value, json};
use testkit::scratch_dir;

use crate::support::{Collector, perfetto, profiler, scenario};

fn ms(range: Range<u64>) -> Range<Duration> {
    Duration::from_millis(range.start)..Duration::from_millis(range.end)
}

fn quiet(options: Options) -> Profiler {
    Profiler::new(options.keep_statistics().tracy(false)).unwrap()
}

/// Each kernel's name, count and total in milliseconds, by name.
fn totals(profiler: &Profiler) -> Vec<(String, u64, u128)> {
    let statistics = profiler.statistics();
    let rows = statistics.kernels().iter();
    let mut rows =
        Vec::from_iter(rows.map(|it| (it.name().into(), it.count(), it.total().as_millis())));
    rows.sort();
    rows
}

#[test]
fn kernels_that_come_two_seconds_late_across_a_pause_reach_every_output() {
    let run = scenario().run(|| {
        let trace = scratch_dir().join("trace.json");
        let profiler = profiler(Options::new().keep_statistics().trace(trace));
        let zero = profiler.now();
        profiler.pause();
        let in_pause = profiler.time_of(Instant::now() + Duration::from_millis(1));
        std::thread::sleep(Duration::from_millis(3));
        profiler.resume();
        // This one is made where the work is handed over, and travels to the other thread.
        let live = profiler.region("live").zone().run(|| profiler.submission());
        std::thread::sleep(Duration::from_millis(2_500));
        // A pause at the time of the delivery leaves nothing out.
        profiler.pause();

        let deliver = || {
            let at = |range| {
                let Range { start, end } = ms(range);
                zero + start..zero + end
            };
            let thread = Track::thread(&profiler, "worker");
            let stream = Track::queue(&profiler, "stream", DeviceApi::Cuda);
            let token = profiler
                .submission_at(zero)
                .in_region(profiler.region("token"));
            let layer = token.in_region(profiler.region("layer"));
            let mut batch = Batch::new(&profiler);
            batch.launch(&stream, profiler.kernel("last"), at(250..300), live);
            let graph = batch.call(&thread, profiler.call("graph launch"), at(2..3), layer);
            for (name, times) in [("c", 110..160), ("a", 10..60), ("b", 60..110)] {
                batch.launch(&stream, profiler.kernel(name), at(times), graph);
            }
            batch.launch(
                &stream,
                profiler.kernel("paused"),
                at(160..210),
                layer.at(in_pause),
            );
            batch.visit(&thread, at(0..9), token);
            batch.visit(&thread, at(1..4), layer);
            batch.visit(&thread, at(5..7), layer);
        };
        std::thread::scope(|scope| drop(scope.spawn(deliver)));

        let expected = ["a", "b", "c", "last"].map(|name| (name.to_owned(), 1, 50));
        assert_eq!(totals(&profiler), expected);
        let statistics = profiler.statistics();
        let region = |path: &[&str]| {
            let row = statistics
                .regions()
                .iter()
                .find(|it| it.path() == path)
                .unwrap();
            (
                row.count(),
                row.device_time().as_millis(),
                row.total().as_millis(),
            )
        };
        assert_eq!(region(&["token"]), (1, 150, 9));
        assert_eq!(region(&["token", "layer"]), (2, 150, 5));
        assert_eq!(region(&["live"]).1, 50);
        let queue = &statistics.queues()[0];
        assert_eq!(
            (queue.busy().as_millis(), queue.span().as_millis()),
            (250, 290)
        );
        let report = profiler.finish();
        assert_eq!(
            report.to_string(),
            "4 launches: 4 recorded, 0 lost; 1 more filtered out"
        );
        assert_eq!(report.not_in_tracy(), 0);
    });

    let found = perfetto(
        &run.dir().join("trace.json"),
        "select json_object(
           'slices', json((select json_group_array(json_array(name, depth,
               (ts - (select ts from slice where name = 'token')) / 1e6, dur / 1e6))
             from (select * from slice where name != 'live' order by ts))),
           'arrows', json((select json_group_array(label) from (select a.name || ' > ' || b.name as label
              from flow join slice a on a.id = slice_out join slice b on b.id = slice_in order by b.ts))),
           'errors', (select sum(value) from stats where severity != 'info'))",
    );
    let slice = |name, depth, start: f64, length: f64| json!([name, depth, start, length]);
    let expected: Value = json!({
        "slices": [
            slice("token", 0, 0., 9.), slice("layer", 1, 1., 3.), slice("graph launch", 2, 2., 1.),
            slice("layer", 1, 5., 2.), slice("a", 0, 10., 50.), slice("b", 0, 60., 50.),
            slice("c", 0, 110., 50.), slice("last", 0, 250., 50.),
        ],
        "arrows": ["graph launch > a", "graph launch > b", "graph launch > c", "live > last"],
        "errors": 0,
    });
    assert_eq!(found, expected);

    if cfg!(feature = "profile") {
        let [track] = &run.capture.gpu_tracks[..] else {
            panic!("{:?}", run.capture.gpu_tracks)
        };
        let live = run.capture.zones_of("live")[0].start;
        let in_ms = |ns: i64| (ns as f64 / 1e6).round() as i64;
        let first = track.zones[0].start;
        let zones =
            (track.zones.iter()).map(|it| (&*it.name, in_ms(it.start - first), it.duration()));
        let expected = [("a", 0), ("b", 50), ("c", 100), ("last", 240)];
        assert_eq!(
            Vec::from_iter(zones),
            expected.map(|(name, at)| (name, at, 50_000_000))
        );
        // The first began 10 ms after the pause did, and `live` followed the pause of 3 ms or more.
        assert!(
            (-1_000..8).contains(&in_ms(first - live)),
            "{first} and {live}"
        );
    }
}

#[cfg(feature = "profile")]
#[test]
fn what_is_too_late_for_tracys_lanes_still_reaches_the_statistics() {
    let run = scenario().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let stream = Track::queue(&profiler, "stream", DeviceApi::Cuda);
        let submission = profiler.submission();
        for start in (0..40).rev() {
            Batch::new(&profiler).launch(
                &stream,
                profiler.kernel("k"),
                ms(start..start + 1),
                submission,
            );
        }
        assert_eq!(totals(&profiler), [("k".into(), 40, 40)]);
        assert_eq!(profiler.finish().not_in_tracy(), 8);
    });
    assert_eq!(run.capture.gpu_zones().count(), 32);
}

#[test]
fn a_filter_chooses_rows_and_leaves_the_busy_time() {
    let profiler = quiet(Options::new().filter("kept"));
    let stream = Track::queue(&profiler, "stream", DeviceApi::Cuda);
    let (mut batch, submission) = (Batch::new(&profiler), profiler.submission());
    for (name, times) in [("other", 0..40), ("kept", 30..50), ("other", 60..100)] {
        batch.launch(&stream, profiler.kernel(name), ms(times), submission);
    }
    batch.launch(
        &stream,
        profiler.kernel("kept"),
        ms(100..900),
        submission.paused(),
    );
    batch.deliver();
    assert_eq!(totals(&profiler), [("kept".into(), 1, 20)]);
    let statistics = profiler.statistics();
    let queue = &statistics.queues()[0];
    assert_eq!(
        (queue.busy().as_millis(), queue.span().as_millis()),
        (90, 100)
    );
    assert_eq!(profiler.finish().filtered(), 3);
}

#[test]
fn launches_that_nest_on_a_thread_have_their_self_time() {
    let profiler = quiet(Options::new());
    let thread = Track::thread(&profiler, "worker");
    let (mut batch, submission) = (Batch::new(&profiler), profiler.submission());
    for (name, times) in [("outer", 0..10), ("inner", 0..3), ("inner", 6..10)] {
        batch.launch(&thread, profiler.kernel(name), ms(times), submission);
    }
    drop(batch);
    let statistics = profiler.statistics();
    let outer = statistics
        .kernels()
        .iter()
        .find(|it| it.name() == "outer")
        .unwrap();
    assert_eq!(
        (outer.total().as_millis(), outer.self_time().as_millis()),
        (10, 3)
    );
}

#[test]
fn losses_and_warnings_from_outside_are_in_the_report() {
    let profiler = quiet(Options::new().queue(1));
    let stream = Track::queue(&profiler, "stream", DeviceApi::Cuda).on(0, 1);
    let (kernel, submission) = (profiler.kernel("k"), profiler.submission());
    let mut batch = Batch::new(&profiler);
    let Range { start, end } = ms(4..5);
    batch.launch(&stream, kernel, end..start, submission);
    batch.launch(&stream, kernel, start..Duration::MAX, submission);
    batch.lose(&stream, kernel, submission, Loss::DeviceError);
    batch.lose(
        &stream.clone().on(0, 2),
        kernel,
        submission,
        Loss::DeviceError,
    );
    profiler.lose(Loss::Unfinished, 3);
    profiler.warn("the driver dropped records");
    let report = profiler.finish();
    assert_eq!(
        report.to_string(),
        "6 launches: 0 recorded, 6 lost (3 unfinished, 1 reversed_time, 1 impossible_time, 1 device_error); \
         1 more filtered out"
    );
    assert_eq!(report.warnings()[0], "the driver dropped records");
}

#[test]
fn a_symbol_is_demangled_and_its_overloads_and_variants_keep_their_rows() {
    let profiler = quiet(Options::new());
    let kernels = [
        ("_Z4gemmPf", 1),
        ("_Z4gemmPf", 1),
        ("_Z4gemmPf", 2),
        ("_Z4gemmPd", 1),
        ("relu", 1),
    ];
    for (symbol, code_hash) in kernels {
        profiler
            .kernel_from_symbol(symbol, code_hash)
            .zone()
            .run(|| ());
    }
    let mut rows = Vec::from_iter(
        totals(&profiler)
            .into_iter()
            .map(|(name, count, _)| (name.split_inclusive('#').next().unwrap().to_owned(), count)),
    );
    rows.sort();
    let expected = [("gemm (#", 1), ("gemm (#", 1), ("gemm (#", 2), ("relu", 1)];
    assert_eq!(rows, expected.map(|(name, count)| (name.to_owned(), count)));
}

#[test]
fn names_that_are_fixed_at_the_first_launch_are_the_same_in_every_output() {
    let (seen, profiler) = Collector::with_profiler(Options::new().keep_statistics().tracy(false));
    profiler.fix_names_at_first_launch();
    let stream = Track::queue(&profiler, "stream", DeviceApi::Cuda);
    let launch =
        |kernel| Batch::new(&profiler).launch(&stream, kernel, ms(0..1), profiler.submission());
    let together = [1, 2].map(|hash| profiler.kernel_from_symbol("together", hash));
    together.into_iter().for_each(launch);
    (1..3).for_each(|hash| launch(profiler.kernel_from_symbol("in turn", hash)));

    let mut in_sink = Vec::from_iter(seen.take().into_iter().map(|it| it.name));
    let suffixed = Vec::from_iter(in_sink.iter().map(|name| name.contains('#')));
    assert_eq!(suffixed, [true, true, false, true]);
    in_sink.sort();
    assert_eq!(
        in_sink,
        Vec::from_iter(totals(&profiler).into_iter().map(|it| it.0))
    );
}
