//! Reading the statistics: from many threads, while they launch, and a window at a time.

use kernelscope::sink::Statistics;
use kernelscope::{Clock, Profiler};
use proptest::prelude::*;
use serde_json::Value;

use crate::simulated::SimulatedDevice;
use crate::{few_cases, json, ns, profiler, row};

/// A launch's region, kernel, shape and duration.
type Launch = (u8, u8, usize, u64);

fn parts() -> impl Strategy<Value = Vec<Vec<Launch>>> {
    let launch = (0..2_u8, 0..3_u8, 0..3_usize, 1..100_000_u64);
    prop::collection::vec(prop::collection::vec(launch, 0..40), 1..5)
}

fn run(profiler: &Profiler, launches: &[Launch]) {
    let mut device = SimulatedDevice::named("q", profiler);
    for &(region, kernel, shape, ns) in launches {
        let _region = profiler.region(&format!("r{region}")).zone().enter();
        let zone = profiler.kernel(&format!("k{kernel}")).zone();
        device.run(zone.shape(&[7, 7][..shape]).flops(ns % 3 * 100), ns);
    }
}

/// All that does not depend on the host's clock, in an order that does not depend on the launches'.
fn device_figures(statistics: &Statistics) -> Value {
    let mut document = json(statistics);
    let sort = |list: &mut Value, key| {
        let list = list.as_array_mut().unwrap();
        list.sort_by_key(|item| item[key].to_string());
    };
    sort(&mut document["kernels"], "name");
    sort(&mut document["regions"], "path");
    let mut figures = vec![document["recorded"].take()];
    for kernel in document["kernels"].as_array_mut().unwrap() {
        sort(&mut kernel["shapes"], "shape");
        figures.push(kernel.take());
    }
    for region in document["regions"].as_array_mut().unwrap() {
        sort(&mut region["kernels"], "name");
        figures.extend(["path", "count", "device_ns", "kernels"].map(|key| region[key].take()));
    }
    figures.into()
}

fn alone(launches: &[Launch]) -> Value {
    let profiler = profiler();
    run(&profiler, launches);
    device_figures(&profiler.statistics())
}

proptest! {
    #![proptest_config(few_cases())]

    #[test]
    fn many_threads_give_what_one_would(parts in parts()) {
        let profiler = profiler();
        std::thread::scope(|scope| {
            for part in &parts {
                scope.spawn(|| run(&profiler, part));
            }
        });
        prop_assert_eq!(device_figures(&profiler.statistics()), alone(&parts.concat()));
    }

    #[test]
    fn each_window_is_a_run_of_its_own_and_the_whole_is_untouched(parts in parts()) {
        let profiler = profiler();
        for part in &parts {
            run(&profiler, part);
            prop_assert_eq!(device_figures(&profiler.take_statistics()), alone(part));
        }
        prop_assert_eq!(device_figures(&profiler.statistics()), alone(&parts.concat()));
    }
}

#[test]
fn a_window_has_its_own_frames_busy_time_and_peak() {
    let profiler = profiler();
    let (kernel, mut device) = (profiler.kernel("k"), SimulatedDevice::named("q", &profiler));
    for (frames, each_ns) in [(3, 100), (2, 10)] {
        for _ in 0..frames {
            device.run(kernel, each_ns);
            profiler.frame();
        }
        profiler.memory("m").allocated(each_ns);
        profiler.memory("m").freed(each_ns);
        let window = profiler.take_statistics();
        let queue = &window.queues()[0];
        let found = (window.frames(), ns(queue.busy()), ns(queue.span()));
        assert_eq!(found, (frames, frames * each_ns, frames * each_ns));
        assert_eq!(window.memory()[0].peak_bytes(), each_ns);
    }
    let whole = profiler.statistics();
    assert_eq!((whole.frames(), whole.memory()[0].peak_bytes()), (5, 100));
}

#[test]
fn reading_and_taking_while_threads_launch_loses_nothing() {
    let profiler = profiler();
    let kernel = profiler.kernel("k");
    let count = |statistics: Statistics| statistics.kernels().first().map_or(0, |row| row.count());
    let launch = || (0..100_000).for_each(|at| kernel.zone().shape(&[at % 50]).run(|| ()));
    let (mut whole, mut taken) = (0, 0);
    std::thread::scope(|scope| {
        let threads = [scope.spawn(launch), scope.spawn(launch)];
        while !threads.iter().all(|thread| thread.is_finished()) {
            taken += count(profiler.take_statistics());
            let now = count(profiler.statistics());
            assert!(now >= whole && now >= taken);
            whole = now;
        }
    });
    assert_eq!(taken + count(profiler.take_statistics()), 200_000);
    assert_eq!(
        row(&profiler.statistics(), "k", Clock::Host).count(),
        200_000
    );
}
