//! Once warm, a launch allocates nothing in Rust.

use kernelscope::Options;
use testkit::{CountingAllocator, allocations_in, scratch_dir};

use crate::support::{SimulatedDevice, one_kernel, profiler, scenario};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn a_warm_launch_allocates_nothing_under_any_options() {
    scenario().run(|| {
        let everything = Options::new()
            .keep_statistics()
            .trace(scratch_dir().join("trace.json"))
            .counters("task-clock,page-faults")
            .queue(0);
        for options in [
            Options::new(),
            Options::new().keep_statistics(),
            Options::new().filter("!*"),
            everything,
        ] {
            let profiler = profiler(options.clone());
            let kernels = profiler.load("m", &one_kernel("k", "k.rs", 1, ""));
            let mut device = SimulatedDevice::named("q", &profiler);
            let mut launch = |step: u64| {
                kernels
                    .by_ordinal(0)
                    .zone()
                    .flops(step)
                    .run(|| kernels.by_name("unknown").zone().run(|| ()));
                kernels
                    .by_name("k")
                    .zone()
                    .text(&format_args!("step {step}"))
                    .run(|| profiler.frame());
                profiler.kernel("named").zone().run(|| ());
                let visit = profiler.region("request").zone().start();
                visit.context().run(|| {
                    profiler
                        .context()
                        .run(|| kernels.by_ordinal(0).zone().run(|| ()))
                });
                // Durations that the histogram has not seen yet.
                device.run(kernels.by_ordinal(9), 1 << (step % 30));
            };
            launch(0);
            assert_eq!(
                allocations_in(|| (1..5_000).for_each(&mut launch)),
                0,
                "{options:?}"
            );
        }
    });
}
