//! Past each limit the rest is `other`, totals stay exact, and memory stops growing.

use kernelscope::{Clock, Options, Profiler};
use testkit::{Scenario, resident_memory};

use crate::simulated::SimulatedDevice;
use crate::{json, ns, profiler, row, sum};

const MIB: u64 = 1 << 20;

#[test]
fn a_kernel_lists_1024_shapes_though_each_thread_has_others() {
    let profiler = profiler();
    let run = |sizes: std::ops::Range<usize>| {
        let mut device = SimulatedDevice::named("q", &profiler);
        let zone = profiler.kernel("k").zone();
        sizes.for_each(|size| device.run(zone.shape(&[size]), 10));
    };
    run(0..1500);
    std::thread::scope(|scope| scope.spawn(|| run(1500..3000)).join().unwrap());
    let statistics = profiler.statistics();
    let k = row(&statistics, "k", Clock::Device);
    assert_eq!((k.count(), ns(k.total())), (3000, 30_000));
    let other = &k.shapes()[0];
    assert_eq!((other.shape(), other.count()), (None, 3000 - 1024));
    assert_eq!(k.shapes().len(), 1025);
    let shapes = &json(&statistics)["kernels"][0]["shapes"];
    assert_eq!(shapes[0]["shape"], "other");
    assert_eq!(sum(shapes, "total_ns"), 30_000);
}

#[test]
fn launches_with_no_shape_stay_apart_from_other_whichever_comes_first() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    let [first, last] = ["first", "last"].map(|name| profiler.kernel(name).zone());
    device.run(first, 7);
    for size in 0..1030 {
        device.run(first.shape(&[size]), 1);
        device.run(last.shape(&[size]), 1);
    }
    device.run(last, 7);
    let statistics = profiler.statistics();
    for name in ["first", "last"] {
        let shapes = row(&statistics, name, Clock::Device).shapes();
        let found = [&shapes[0], &shapes[1]].map(|row| (row.shape(), row.count()));
        assert_eq!(found, [(Some(&[][..]), 1), (None, 6)], "{name}");
        assert_eq!(shapes.len(), 1026);
    }
}

#[test]
fn ever_new_shapes_take_bounded_memory() {
    Scenario::new().without_server().run(|| {
        let profiler = Profiler::new(Options::new().keep_statistics().backlog(0)).unwrap();
        let kernels = Vec::from_iter((0..100).map(|at| profiler.kernel(&format!("k{at}"))));
        let before = resident_memory();
        for size in 0..5_000 {
            for kernel in &kernels {
                kernel.zone().shape(&[size]).run(|| ());
            }
        }
        assert!(resident_memory() < before + 16 * MIB);
        let statistics = profiler.statistics();
        let mut listed = 0;
        for row in statistics.kernels() {
            let shapes = row.shapes().iter();
            assert_eq!(shapes.clone().map(|row| row.count()).sum::<u64>(), 5_000);
            listed += shapes.filter_map(|row| row.shape()).count();
        }
        assert!((32_768 - 100..=32_768).contains(&listed), "{listed}");
    });
}

#[test]
fn regions_list_65536_kernels_in_all() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    let kernels = Vec::from_iter((0..700).map(|at| profiler.kernel(&format!("k{at}"))));
    for at in 0..100 {
        let _region = profiler.region(&format!("r{at}")).zone().enter();
        kernels.iter().for_each(|&kernel| device.run(kernel, 3));
    }
    let document = json(&profiler.statistics());
    let regions = document["regions"].as_array().unwrap();
    for region in regions {
        assert_eq!(region["device_ns"], 2100);
        assert_eq!(sum(&region["kernels"], "total_ns"), 2100);
    }
    let rows = regions
        .iter()
        .flat_map(|row| row["kernels"].as_array().unwrap());
    assert_eq!(rows.filter(|row| row["name"] != "other").count(), 65_536);
}

#[test]
fn launches_deeper_than_32_regions_belong_to_the_32nd() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    let mut open = Vec::new();
    for _ in 0..100 {
        open.push(profiler.region("deeper").zone().enter());
        device.run(profiler.kernel("k"), 1);
    }
    while open.pop().is_some() {}
    let statistics = profiler.statistics();
    let regions = statistics.regions().iter();
    let found = regions.map(|row| (row.path().len(), row.count(), ns(row.device_time())));
    let expected = (1..=32).map(|depth| (depth, 1, 101 - depth as u64));
    assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
}

#[test]
fn a_region_for_each_request_ends_in_other() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    profiler.region("serve").zone().run(|| {
        for request in 0..20_000 {
            let region = profiler.region(&format!("request {request}")).zone();
            region.run(|| device.run(profiler.kernel("k"), 5));
        }
    });
    let statistics = profiler.statistics();
    let [serve, listed @ .., other] = statistics.regions() else {
        panic!("{statistics}")
    };
    assert_eq!(
        (listed.len(), other.path()),
        (16_383, vec!["serve", "other"])
    );
    assert_eq!(other.count(), 20_000 - 16_383);
    assert_eq!(ns(other.device_time()), 5 * other.count());
    assert_eq!(ns(serve.device_time()), 100_000);
}

#[test]
fn queues_and_memories_list_1024_names() {
    let profiler = profiler();
    for name in (0..1100).map(|at| format!("number {at}")) {
        SimulatedDevice::named(&name, &profiler).run(profiler.kernel("k"), 2);
        profiler.memory(&name).allocated(2);
    }
    let document = json(&profiler.statistics());
    for (list, key) in [("queues", "busy_ns"), ("memory", "bytes")] {
        assert_eq!(document[list].as_array().unwrap().len(), 1025);
        assert_eq!(document[list][1024]["name"], "other");
        assert_eq!(sum(&document[list], key), 2200);
    }
}
