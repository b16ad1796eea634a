//! Known durations give the right figures, as a value, as a table and as JSON.

use std::time::Duration;

use kernelscope::device::Timeline;
use kernelscope::{Clock, Options};
use serde_json::{Value, json};

use crate::support::{SimulatedDevice, assert_mentions, one_kernel, profiler};

#[test]
fn known_durations_from_two_threads_give_exact_totals_and_close_percentiles() {
    let profiler = profiler(Options::new().keep_statistics());
    let (gemm, add) = (profiler.kernel("gemm"), profiler.kernel("add"));
    SimulatedDevice::named("a", &profiler).run(add.zone().bytes(3_000), 1_000);
    SimulatedDevice::named("a", &profiler).run(add, 499_000);
    std::thread::scope(|scope| {
        for first in [1, 2] {
            let mut device = SimulatedDevice::named("q", &profiler);
            scope.spawn(move || {
                (first..=1000)
                    .step_by(2)
                    .for_each(|us| device.run(gemm.zone().flops(us * 2_000), us * 1_000))
            });
        }
    });
    let statistics = profiler.statistics();
    let [gemm, add] = statistics.kernels() else {
        panic!("{statistics}")
    };
    let us = Duration::from_micros;
    assert_eq!(
        (gemm.name(), gemm.clock(), gemm.count(), gemm.total()),
        ("gemm", Clock::Device, 1000, us(500_500))
    );
    assert_eq!(
        (gemm.min(), gemm.max(), gemm.mean()),
        (us(1), us(1000), Duration::from_nanos(500_500))
    );
    assert!(gemm.p50().abs_diff(us(500)) <= us(5) && gemm.p99().abs_diff(us(990)) <= us(9));
    assert_eq!(
        (gemm.gflops_per_second(), gemm.gigabytes_per_second()),
        (Some(2.0), None)
    );
    assert_eq!(
        add.gigabytes_per_second(),
        Some(3.0),
        "only launches that gave their bytes count"
    );
    assert_eq!(add.share(), 500.0 / 501_000.0);

    let document: Value = serde_json::from_str(&statistics.to_json()).unwrap();
    assert_eq!(
        (
            &document["version"],
            &document["launched"],
            &document["lost"]["unfinished"]
        ),
        (&json!(1), &json!(1002), &json!(0))
    );
    let expected = json!({"name": "add", "clock": "device", "count": 2, "total_ns": 500_000, "min_ns": 1_000, "max_ns": 499_000, "counters": {}});
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&document["kernels"][1][key], value, "{key}");
    }
    assert_eq!(
        document["kernels"][0]["p99_ns"],
        gemm.p99().as_nanos() as u64
    );
    assert_eq!(
        document["kernels"][0]["p50_ns"],
        gemm.p50().as_nanos() as u64
    );
}

#[test]
fn reading_statistics_while_threads_launch_loses_nothing() {
    let profiler = profiler(Options::new().keep_statistics().backlog(0));
    let kernel = profiler.kernel("k");
    let count = || {
        profiler
            .statistics()
            .kernels()
            .first()
            .map_or(0, |row| row.count())
    };
    std::thread::scope(|scope| {
        let threads =
            [(); 2].map(|()| scope.spawn(|| (0..200_000).for_each(|_| kernel.zone().run(|| ()))));
        let mut last = 0;
        while !threads.iter().all(|thread| thread.is_finished()) {
            let now = count();
            assert!(now >= last);
            last = now;
        }
    });
    assert_eq!(count(), 400_000);
}

#[test]
fn a_device_launch_has_a_host_row_and_a_device_row_and_counts_once() {
    let profiler = profiler(Options::new().keep_statistics());
    let timeline = Timeline::builder("q").build(&profiler).unwrap();
    let ((), launch) = timeline.launch(profiler.kernel("k").zone().flops(500), |_| ());
    timeline.complete(launch.unwrap(), 1_000, 1_500);
    assert_eq!(profiler.finish().launched(), 1);
    let statistics = profiler.statistics();
    let row = |clock| {
        statistics
            .kernels()
            .iter()
            .find(|row| row.clock() == clock)
            .unwrap()
    };
    assert_eq!(
        (
            row(Clock::Device).gflops_per_second(),
            row(Clock::Host).gflops_per_second()
        ),
        (Some(1.0), None)
    );
    assert_eq!(
        (row(Clock::Device).share(), row(Clock::Host).share()),
        (1.0, 1.0)
    );
}

#[test]
fn host_time_lies_between_the_clock_readings_inside_and_outside_the_zone() {
    let profiler = profiler(Options::new().keep_statistics());
    let start = std::time::Instant::now();
    profiler
        .kernel("k")
        .zone()
        .run(|| std::thread::sleep(Duration::from_millis(20)));
    let (outside, total) = (start.elapsed(), profiler.statistics().kernels()[0].total());
    assert!(
        total.mul_f64(1.001) >= Duration::from_millis(20) && total <= outside.mul_f64(1.001),
        "{total:?}"
    );
}

#[test]
fn the_table_is_sorted_aligned_and_fits_120_columns_whatever_the_names() {
    testkit::Scenario::new().without_server().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let mut device = SimulatedDevice::named("q", &profiler);
        device.run(
            profiler
                .load("m", &one_kernel("quick", "src/k.rs", 12, ""))
                .by_name("quick")
                .zone()
                .flops(5_000)
                .bytes(1),
            250,
        );
        device.run(profiler.kernel("slow"), 1_500_000_000);
        let expected = "\
kernel (device time)  count  total   share   mean    min    p50    p99    max  GFLOP/s  GB/s
slow                      1  1.50s  100.0%  1.50s  1.50s  1.50s  1.50s  1.50s        -     -
quick                     1  250ns    0.0%  250ns  250ns  250ns  250ns  250ns     20.0  0.00

kernel  source
quick   src/k.rs:12
";
        assert_eq!(profiler.statistics().to_string(), expected);

        let (long, hostile) = ("x".repeat(100_000), "a\"b\n\x1b[2J\u{202e}");
        device.run(
            profiler
                .load("m", &one_kernel(&long, &long, 1, ""))
                .by_ordinal(0)
                .zone()
                .flops(u64::MAX)
                .bytes(u64::MAX),
            999_999,
        );
        device.run(profiler.kernel(hostile), 1);
        let table = profiler.statistics().to_string();
        assert!(
            table
                .lines()
                .all(|line| line.chars().count() <= 120 && !line.contains(char::is_control)),
            "{table}"
        );
        assert_mentions(&table, &[r#"a"b\n\u{1b}[2J\u{202e}"#, "1.00ms"]);
    });
}
