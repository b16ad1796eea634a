//! The tree of regions, and the device time that follows each launch into it.

use std::collections::BTreeMap;

use kernelscope::{Clock, Profiler};
use proptest::prelude::*;
use serde_json::json;

use crate::simulated::SimulatedDevice;
use crate::{assert_includes, few_cases, json, ns, profiler, row};

#[test]
fn device_time_goes_to_the_regions_of_the_launch_and_not_of_its_collection() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    let region = |name| profiler.region(name).zone();
    let submit = |name| device.timeline.submit(profiler.kernel(name)).unwrap();
    let launches = region("inference").shape(&[128]).run(|| {
        vec![
            (submit("embed"), 0, 10),
            (region("layer 0").run(|| submit("matmul")), 10, 110),
            (region("layer 0").run(|| submit("matmul")), 110, 410),
        ]
    });
    std::thread::scope(|scope| {
        scope.spawn(|| region("collect").run(|| device.finish(launches)));
    });
    device.run(profiler.kernel("outside"), 5);

    let document = json(&profiler.statistics());
    assert_eq!(document["launched"], 4, "a region is no launch");
    let [inference, layer, collect] = &document["regions"].as_array().unwrap()[..] else {
        panic!("{document}")
    };
    assert_includes(inference, json!({"count": 1, "device_ns": 410}));
    assert_includes(&inference["shapes"][0], json!({"shape": "128", "count": 1}));
    assert_includes(&inference["kernels"][0], json!({"name": "embed"}));
    let path = ["inference", "layer 0"];
    assert_includes(layer, json!({"path": path, "count": 2, "device_ns": 400}));
    let matmul = json!({"name": "matmul", "clock": "device", "count": 2, "total_ns": 400});
    assert_includes(&layer["kernels"][0], matmul);
    assert_includes(collect, json!({"device_ns": 0, "kernels": []}));
}

#[test]
fn a_region_that_is_still_open_has_its_device_time_and_no_visit() {
    let profiler = profiler();
    let _open = profiler.region("serve").zone().enter();
    let request = profiler.region("request").zone();
    request.run(|| SimulatedDevice::named("q", &profiler).run(profiler.kernel("k"), 70));
    let statistics = profiler.statistics();
    let regions = statistics.regions().iter();
    let found = Vec::from_iter(regions.map(|row| (row.count(), ns(row.device_time()))));
    assert_eq!(found, [(0, 70), (1, 70)]);
    let table = statistics.to_string();
    let request = table.lines().find(|line| line.starts_with("  request"));
    assert!(request.unwrap().contains(" 100.0% "), "{table}");
}

#[derive(Clone, Debug)]
enum Work {
    Host,
    Device(u64),
    Region(&'static str, Vec<Work>),
}

fn work() -> impl Strategy<Value = Vec<Work>> {
    let launch = prop_oneof![Just(Work::Host), (1..1_000_000_u64).prop_map(Work::Device)];
    let nested = launch.prop_recursive(5, 60, 4, |inner| {
        let name = prop::sample::select(&["a", "b", "c"]);
        (name, prop::collection::vec(inner, 0..4))
            .prop_map(|(name, inside)| Work::Region(name, inside))
    });
    prop::collection::vec(nested, 0..6)
}

/// Does some work, and keeps its own account of each region's visits and device time.
struct Program<'a> {
    profiler: &'a Profiler,
    device: SimulatedDevice,
    expected: BTreeMap<Vec<&'static str>, (u64, u64)>,
}

impl Program<'_> {
    /// Returns the device time that `work` took.
    fn run(&mut self, work: &Work, path: &[&'static str]) -> u64 {
        let kernel = self.profiler.kernel("k");
        match work {
            Work::Host => kernel.zone().run(|| 0),
            &Work::Device(ns) => {
                self.device.run(kernel, ns);
                ns
            }
            Work::Region(name, inside) => {
                let _region = self.profiler.region(name).zone().enter();
                let path = [path, &[name]].concat();
                let ns = inside.iter().map(|work| self.run(work, &path)).sum();
                let sum = self.expected.entry(path).or_default();
                *sum = (sum.0 + 1, sum.1 + ns);
                ns
            }
        }
    }
}

proptest! {
    #![proptest_config(few_cases())]

    #[test]
    fn children_add_up_to_their_region(mut work in work()) {
        let profiler = &profiler();
        let device = SimulatedDevice::named("q", profiler);
        let mut program = Program { profiler, device, expected: BTreeMap::new() };
        work.push(Work::Device(1));
        let device_ns = program.run(&Work::Region("all", work), &[]);

        let statistics = profiler.statistics();
        let regions = statistics.regions();
        prop_assert_eq!(ns(row(&statistics, "k", Clock::Device).total()), device_ns);
        let found = regions.iter().map(|row| (row.path(), (row.count(), ns(row.device_time()))));
        prop_assert_eq!(BTreeMap::from_iter(found), program.expected);

        let document = json(&statistics);
        for (region, written) in regions.iter().zip(document["regions"].as_array().unwrap()) {
            let children = regions.iter().filter(|row| row.path().split_last().unwrap().1 == region.path());
            let direct = |clock: &str| -> u64 {
                let kernels = written["kernels"].as_array().unwrap().iter();
                let on_clock = kernels.filter(|row| row["clock"] == clock);
                on_clock.map(|row| row["total_ns"].as_u64().unwrap()).sum()
            };
            let below: u64 = children.clone().map(|row| ns(row.device_time())).sum();
            prop_assert_eq!(direct("device") + below, written["device_ns"].as_u64().unwrap());
            let below: u64 = children.map(|row| ns(row.total())).sum();
            prop_assert!(direct("host") + below <= written["host_ns"].as_u64().unwrap());
        }
    }
}
