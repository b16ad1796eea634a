//! How busy each queue was.

use std::collections::BTreeSet;

use kernelscope::Clock;
use proptest::prelude::*;
use serde_json::json;

use crate::simulated::SimulatedDevice;
use crate::{few_cases, json, ns, profiler, row};

#[test]
fn each_queue_has_one_row_however_its_launches_overlap() {
    let profiler = profiler();
    let kernel = profiler.kernel("k");
    let mut compute = SimulatedDevice::named("compute", &profiler);
    let times = [(100, 400), (200, 300), (350, 500), (900, 1100)];
    let launches = times.map(|(start, end)| (compute.timeline.submit(kernel).unwrap(), start, end));
    compute.finish(launches);
    SimulatedDevice::named("copy", &profiler).run(kernel, 50);
    kernel.zone().run(|| ());
    let expected = json!([
        {"name": "compute", "busy_ns": 600, "span_ns": 1000},
        {"name": "copy", "busy_ns": 50, "span_ns": 50},
    ]);
    assert_eq!(json(&profiler.statistics())["queues"], expected);
}

proptest! {
    #![proptest_config(few_cases())]

    #[test]
    fn busy_time_is_the_union_of_the_launches(
        batches in prop::collection::vec(prop::collection::vec((0..500_u64, 1..100_u64), 1..20), 1..4),
    ) {
        let profiler = profiler();
        let (kernel, mut device) = (profiler.kernel("k"), SimulatedDevice::named("q", &profiler));
        let (mut busy, mut now) = (BTreeSet::new(), 0);
        for batch in &batches {
            let launch = |&(start, ns)| (device.timeline.submit(kernel).unwrap(), start, start + ns);
            device.finish(Vec::from_iter(batch.iter().map(launch)));
            busy.extend(batch.iter().flat_map(|&(start, ns)| now + start..now + start + ns));
            now = busy.last().unwrap() + 1;
        }
        let statistics = profiler.statistics();
        let queue = &statistics.queues()[0];
        let expected = (busy.len() as u64, now - busy.first().unwrap());
        prop_assert_eq!((ns(queue.busy()), ns(queue.span())), expected);
        let total: u64 = batches.iter().flatten().map(|launch| launch.1).sum();
        prop_assert_eq!(ns(row(&statistics, "k", Clock::Device).total()), total);
    }
}
