//! Query pools grow, are reused, and stop at their limit.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::CommandBufferUsageFlags as Usage;
use kernelscope::Loss;

use crate::rig::{Commands, Rig};
use crate::{quiet, spy, validated};

/// Adds steps that record no command of their own, which a software device gets through quickly.
fn empty_steps(rig: &Rig, mut commands: Commands, count: usize) -> Commands {
    let kernel = rig.profiler.kernel("empty");
    for _ in 0..count {
        // SAFETY: the command buffer is recording.
        unsafe { commands.recording.dispatch(kernel, || ()) };
    }
    commands
}

#[test]
fn a_small_pool_is_reused_many_times() {
    let capture = quiet(
        validated()
            .env("KERNELSCOPE_COUNTERS", "invocations")
            .run(|| {
                let rig = Rig::new();
                let timer = rig.build(rig.builder().pipeline_statistics(true).max_pending(48));
                let buffer = rig.allocate();
                for round in 0..192 {
                    let names = vec!["step"; 1 + round % 48];
                    let commands = rig.record_into(&timer, buffer, Usage::ONE_TIME_SUBMIT, |c| {
                        rig.steps(c, &names)
                    });
                    rig.submit(&commands);
                    rig.complete(&commands);
                }
                assert_eq!((rig.executed(), spy::POOLS.load(Relaxed)), (4704, 2));
                rig.expect(&timer, 4704, 0);
            }),
    );
    assert_eq!(capture.gpu_zones().count(), 4704);
}

#[test]
fn no_reset_lies_between_the_dispatches_of_a_command_buffer() {
    quiet(validated().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        for dispatches in [300, 10, 300] {
            let before = spy::TIMESTAMPS.load(Relaxed);
            let commands = rig.record(&timer, &vec!["step"; dispatches]);
            assert_eq!(*spy::LAST_RESET.lock().unwrap(), Some(before));
            rig.submit(&commands);
            rig.complete(&commands);
        }
        rig.expect(&timer, 610, 0);
    }));
}

#[test]
fn where_the_host_may_reset_queries_the_device_never_does() {
    quiet(validated().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.build(rig.builder().host_query_reset(true));
        let commands = rig.record(&timer, &["step"; 40]);
        for _ in 0..3 {
            rig.submit(&commands);
            rig.complete(&commands);
        }
        assert_eq!(*spy::LAST_RESET.lock().unwrap(), None);
        rig.expect(&timer, 120, 0);
    }));
}

#[test]
fn recordings_dropped_in_flight_are_collected_with_a_later_one() {
    quiet(validated().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.build(rig.builder().max_pending(32));
        for _ in 0..20 {
            rig.submit(&rig.record(&timer, &["dropped"]));
            let last = rig.record(&timer, &["kept"]);
            rig.submit(&last);
            rig.complete(&last);
        }
        rig.expect(&timer, 40, 0);
    }));
}

#[test]
fn a_hundred_thousand_uncollected_dispatches_are_recorded_or_counted() {
    let capture = quiet(validated().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        for _ in 0..100 {
            let body = |commands| empty_steps(&rig, rig.steps(commands, &["step"; 8]), 1000 - 8);
            rig.submit(&rig.record_into(&timer, rig.allocate(), Usage::empty(), body));
        }
        // The limit takes 64 pools, and the queries that were reset ahead of need two more.
        assert_eq!((rig.executed(), spy::POOLS.load(Relaxed)), (800, 66));
        // Each takes 63 blocks of 16 from the 4,096, which leaves one block for the 66th.
        let report = rig.expect(&timer, 65_016, 100_000 - 65_016);
        assert_eq!(report.lost_to(Loss::Capacity), report.lost());
    }));
    assert_eq!(capture.gpu_zones().count(), 65_016);
}

#[test]
fn a_million_launches_that_are_never_collected_leave_the_result_right() {
    quiet(validated().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.build(rig.builder().max_pending(64));
        let body = |commands| empty_steps(&rig, rig.steps(commands, &["step"; 10]), 9990);
        let commands = rig.record_into(&timer, rig.allocate(), Usage::SIMULTANEOUS_USE, body);
        (0..100).for_each(|_| rig.submit(&commands));
        assert_eq!(rig.executed(), 1000);
        let report = rig.profiler.finish();
        assert_eq!((report.launched(), report.lost()), (1_000_000, 1_000_000));
        let causes = [Loss::Unfinished, Loss::Resubmitted, Loss::Capacity];
        assert_eq!(
            causes.map(|cause| report.lost_to(cause)),
            [64, 99 * 64, 100 * 9936]
        );
        // SAFETY: the queue is this thread's.
        unsafe { timer.destroy() };
    }));
}

#[test]
fn a_dispatch_allocates_nothing_in_steady_state() {
    quiet(
        validated()
            .env("KERNELSCOPE_COUNTERS", "invocations")
            .run(|| {
                let rig = Rig::new();
                let timer = rig.timer();
                let buffer = rig.allocate();
                let kernel = rig.profiler.kernel("step");
                let round = || {
                    let commands =
                        rig.record_into(&timer, buffer, Usage::empty(), |mut commands| {
                            (0..40).for_each(|_| rig.dispatch(&mut commands, kernel, Some(64)));
                            commands
                        });
                    for _ in 0..2 {
                        rig.submit(&commands);
                        rig.complete(&commands);
                    }
                };
                round();
                assert_eq!(testkit::allocations_in(|| (0..20).for_each(|_| round())), 0);
                rig.expect(&timer, 21 * 80, 0);
            }),
    );
}
