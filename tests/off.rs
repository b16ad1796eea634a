//! Without `measure` or `profile`, the same code compiles, and does nothing.
#![cfg(not(feature = "measure"))]

use kernelscope::device::{Launch, Timeline};
use kernelscope::executable::Executable;
use kernelscope::past::{Batch, Track};
use kernelscope::{
    Context, ContextGuard, FinishGuard, Kernel, Kernels, Memory, Options, Profiler, Submission,
    Visit, Zone, ZoneGuard,
};
use testkit::{CountingAllocator, allocations_in};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn handles_are_zero_sized() {
    let sizes = [
        size_of::<Profiler>(),
        size_of::<Options>(),
        size_of::<FinishGuard>(),
        size_of::<Kernels>(),
        size_of::<Kernel>(),
        size_of::<Zone<'_>>(),
        size_of::<ZoneGuard>(),
        size_of::<Timeline>(),
        size_of::<Launch>(),
        size_of::<Memory>(),
        size_of::<(Submission, Batch, Track, Context, ContextGuard, Visit)>(),
    ];
    assert_eq!(sizes, [0; 11]);
}

#[test]
fn launches_run_and_nothing_is_parsed_formatted_allocated_or_written() {
    let dir = tempfile::tempdir().unwrap();
    let trace = dir.path().join("trace.json");
    let allocations = allocations_in(|| {
        let profiler =
            Profiler::new(Options::new().trace(&trace).stats("-").queue(1).with_env()).unwrap();
        let _finish = kernelscope::global().finish_on_drop();
        let kernels =
            profiler.load_with("m", || -> Result<Executable, String> { panic!("parsed") });
        let text = std::fmt::from_fn(|_| panic!("formatted"));
        assert_eq!(
            kernels.by_ordinal(3).zone().flops(1).text(&text).run(|| 7),
            7
        );
        let timeline = Timeline::builder("q").build(&profiler).unwrap();
        let (timed, launch) = timeline.launch(kernels.by_name("k"), |timed| timed);
        assert!(!timed && launch.is_none());
        assert_eq!(
            (
                profiler.finish().launched(),
                profiler.statistics().kernels().len()
            ),
            (0, 0)
        );
    });
    assert_eq!((allocations, trace.exists()), (0, false));
}
