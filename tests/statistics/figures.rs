//! Known durations give the right counts, totals, percentiles and rates.

use std::time::{Duration, Instant};

use kernelscope::Clock;
use kernelscope::executable::{Executable, Export};
use proptest::prelude::*;
use serde_json::json;

use crate::simulated::SimulatedDevice;
use crate::{assert_includes, few_cases, json, ns, profiler, row};

proptest! {
    #![proptest_config(few_cases())]

    #[test]
    fn totals_are_exact_and_percentiles_within_one_percent(
        mut durations in prop::collection::vec((0..31_u32).prop_flat_map(|bits| 1..2_u64 << bits), 1..200),
    ) {
        let profiler = profiler();
        let mut device = SimulatedDevice::named("q", &profiler);
        durations.iter().for_each(|&ns| device.run(profiler.kernel("k"), ns));
        let statistics = profiler.statistics();
        let k = row(&statistics, "k", Clock::Device);

        durations.sort_unstable();
        let (count, total) = (durations.len(), durations.iter().sum::<u64>());
        let exact = [total, total / count as u64, durations[0], durations[count - 1]];
        prop_assert_eq!([k.total(), k.mean(), k.min(), k.max()].map(ns), exact);
        for (percent, found) in [(50, k.p50()), (99, k.p99())] {
            let exact = durations[(count * percent).div_ceil(100) - 1];
            prop_assert!(ns(found).abs_diff(exact) <= exact / 100, "{found:?} for {exact}");
        }
        let written = &json(&statistics)["kernels"][0];
        assert_includes(written, json!({"count": count, "p50_ns": ns(k.p50()), "p99_ns": ns(k.p99())}));
    }
}

#[test]
fn the_json_has_all_that_is_known_of_a_kernel() {
    let profiler = profiler();
    let export = Export::new("node 7").at("model.onnx", 7).with_tag("MatMul");
    let kernels = profiler.load("m", &Executable::builder().export(export).build());
    let mut device = SimulatedDevice::named("q", &profiler);
    device.run(kernels.by_ordinal(0).zone().flops(500).bytes(30), 10);
    device.run(kernels.by_ordinal(0).zone().flops(700), 50);
    device.run(profiler.kernel("untagged"), 20);
    profiler.frame();

    let statistics = profiler.statistics();
    let node = row(&statistics, "node 7", Clock::Device);
    assert_eq!((node.tag(), node.share()), (Some("MatMul"), 0.75));
    let rates = [node.gflops_per_second(), node.gigabytes_per_second()];
    assert_eq!(rates, [Some(20.0), Some(3.0)], "over those that gave them");

    let document = json(&statistics);
    let overview = json!({
        "version": 1, "complete": false, "pid": std::process::id(), "frames": 1, "launched": 3,
    });
    assert_includes(&document, overview);
    let node = json!({
        "name": "node 7", "file": "model.onnx", "line": 7, "tag": "MatMul", "clock": "device",
        "count": 2, "total_ns": 60, "self_ns": 60, "share": 0.75, "mean_ns": 30, "stddev_ns": 20,
        "min_ns": 10, "p50_ns": 10, "p99_ns": 50, "max_ns": 50, "histogram": [[10, 1], [50, 1]],
        "flops": 1200, "flops_ns": 60, "bytes": 30, "bytes_ns": 10, "counters": {}, "shapes": [],
    });
    assert_includes(&document["kernels"][0], node);
    let untagged = json!({"tag": null, "gflops_per_second": null});
    assert_includes(&document["kernels"][1], untagged);
}

#[test]
fn a_device_launch_has_a_host_row_and_a_device_row_and_counts_once() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    let zone = profiler.kernel("k").zone().flops(500);
    let ((), launch) = device.timeline.launch(zone, |_| ());
    device.finish([(launch.unwrap(), 0, 500)]);
    assert_eq!(profiler.finish().launched(), 1);
    let statistics = profiler.statistics();
    let rows = [Clock::Device, Clock::Host].map(|clock| row(&statistics, "k", clock));
    assert_eq!(rows.map(|row| row.gflops_per_second()), [Some(1.0), None]);
    assert_eq!(rows.map(|row| row.share()), [1.0, 1.0]);
}

#[test]
fn host_time_lies_between_the_clock_readings_inside_and_outside_the_zone() {
    let (profiler, inside) = (profiler(), Duration::from_millis(20));
    let start = Instant::now();
    profiler
        .kernel("k")
        .zone()
        .run(|| std::thread::sleep(inside));
    let (outside, total) = (start.elapsed(), profiler.statistics().kernels()[0].total());
    let allowed = inside.mul_f64(0.999)..=outside.mul_f64(1.001);
    assert!(allowed.contains(&total), "{total:?} is not in {allowed:?}");
}

#[test]
fn self_time_leaves_out_nested_launches_even_through_a_region() {
    let profiler = profiler();
    let zone = |name| profiler.kernel(name).zone();
    let work = || std::thread::sleep(Duration::from_micros(100));
    zone("outer").run(|| {
        work();
        zone("middle").run(|| zone("inner").run(work));
        let region = profiler.region("step").zone();
        region.run(|| zone("middle").run(work));
    });
    let statistics = profiler.statistics();
    let [outer, middle, inner] =
        ["outer", "middle", "inner"].map(|name| row(&statistics, name, Clock::Host));
    assert_eq!(outer.self_time(), outer.total() - middle.total());
    assert_eq!(middle.self_time(), middle.total() - inner.total());
    assert_eq!(inner.self_time(), inner.total());
    assert!(statistics.to_string().contains(" self "), "{statistics}");
}

#[test]
fn a_memory_has_its_current_and_peak_bytes_across_threads() {
    let profiler = profiler();
    profiler.memory("device 0").allocated(1000);
    std::thread::scope(|scope| {
        scope.spawn(|| profiler.memory("device 0").allocated(500));
    });
    profiler.memory("device 0").freed(1200);
    profiler.memory("pinned").allocated(7);
    let expected = json!([
        {"name": "device 0", "bytes": 300, "peak_bytes": 1500},
        {"name": "pinned", "bytes": 7, "peak_bytes": 7},
    ]);
    assert_eq!(json(&profiler.statistics())["memory"], expected);
}
