//! A kernel's launches by shape.

use std::collections::BTreeMap;

use kernelscope::Clock;
use proptest::prelude::*;
use serde_json::json;

use crate::simulated::SimulatedDevice;
use crate::{assert_includes, few_cases, json, ns, profiler, row};

#[test]
fn a_launch_goes_under_its_shape_or_else_its_workgroups_or_else_none() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    let zone = profiler.kernel("k").zone();
    device.run(zone.shape(&[8, 384]).workgroups([1, 1, 1]).flops(80), 40);
    device.run(zone.shape(&[8, 384, 0]), 30);
    device.run(zone.workgroups([4, 2, 1]), 20);
    device.run(zone, 10);
    let document = json(&profiler.statistics());
    let shapes = document["kernels"][0]["shapes"].as_array().unwrap();
    let names = Vec::from_iter(shapes.iter().map(|shape| &shape["shape"]));
    assert_eq!(names, ["8x384", "8x384x0", "4x2x1", "none"]);
    let first = json!({"count": 1, "total_ns": 40, "p50_ns": 40, "gflops_per_second": 2.0});
    assert_includes(&shapes[0], first);
}

proptest! {
    #![proptest_config(few_cases())]

    #[test]
    fn shapes_add_up_to_their_kernel(
        mut launches in prop::collection::vec((prop::collection::vec(0..3_usize, 0..3), 1..1_000_000_u64), 0..100),
    ) {
        let profiler = profiler();
        let (mut device, zone) = (SimulatedDevice::named("q", &profiler), profiler.kernel("k").zone());
        let mut expected = BTreeMap::<_, (u64, u64)>::new();
        launches.push((vec![9; 8], 1));
        for (shape, ns) in &launches {
            device.run(zone.shape(shape), *ns);
            let sum = expected.entry(&shape[..]).or_default();
            *sum = (sum.0 + 1, sum.1 + ns);
        }
        let statistics = profiler.statistics();
        let k = row(&statistics, "k", Clock::Device);
        let found = k.shapes().iter().map(|row| (row.shape().unwrap(), (row.count(), ns(row.total()))));
        prop_assert_eq!(&BTreeMap::from_iter(found), &expected);
        prop_assert_eq!(k.count(), expected.values().map(|sum| sum.0).sum::<u64>());
        prop_assert_eq!(ns(k.total()), expected.values().map(|sum| sum.1).sum::<u64>());
        prop_assert!(k.shapes().is_sorted_by(|a, b| a.total() >= b.total()));
    }
}
