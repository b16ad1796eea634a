//! Whatever becomes of an encoder, each launch that was submitted counts once, and no other does.

use kernelscope::{Loss, Options};
use testkit::Scenario;

use super::api::{CommandBuffer, CommandEncoder, ComputePass, Timer, wgpu};
use super::rig::{EVERY_FEATURE, Rig, assert_counts, capture, names};

/// The launches that a timer has room for.
const CAPACITY: usize = 65_536;

#[test]
fn encoders_may_be_dropped_or_submitted_in_any_order() {
    let capture = capture(|| {
        let rig = Rig::plain();
        let first = rig.record(&rig.count, 20);
        let dropped = rig.record(&rig.count, 40);
        let second = rig.record(&rig.churn, 1).finish();
        drop((dropped, rig.record(&rig.churn, 3).finish()));
        // This one's queries lie on both sides of the second's.
        let third = rig.record(&rig.count, 100);
        rig.timer.submit([third.finish(), second]);
        rig.timer.submit([first.finish()]);
        assert_eq!(rig.counted(), 120);
        assert_counts(&rig.finish(), 121, 0);
    });
    assert_eq!(
        names(&capture),
        [&["count"; 100][..], &["churn"], &["count"; 20]].concat()
    );
}

#[test]
fn several_threads_may_record_submit_and_poll() {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Timer, CommandEncoder, CommandBuffer, ComputePass<'_>)>();
    let capture = capture(|| {
        let rig = Rig::plain();
        let work = || {
            for times in 1..=20 {
                rig.submit(&rig.count, times);
                rig.device.poll(wgpu::PollType::Poll).unwrap();
            }
        };
        std::thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(work))));
        assert_eq!(rig.counted(), 840);
        assert_counts(&rig.finish(), 840, 0);
    });
    assert_eq!(capture.gpu_zones_of("count").len(), 840);
}

#[test]
fn past_the_bound_work_runs_untimed_until_queries_come_back() {
    let run = Scenario::new().run(|| {
        let rig = Rig::plain();
        // Each of these holds a block of 16, and together they leave room for 2,080 launches.
        let held = Vec::from_iter((0..(CAPACITY - 2080) / 16).map(|_| rig.record(&rig.count, 1)));
        rig.submit(&rig.count, 2100);
        rig.timer.finish();
        rig.submit(&rig.count, 2080);
        drop(held);
        rig.submit(&rig.count, 2100);
        assert_eq!(rig.counted(), 6280);
        let report = rig.finish();
        assert_counts(&report, 6260, 20);
        assert_eq!(report.lost_to(Loss::Capacity), 20);
    });
    assert_eq!(run.capture.gpu_zones().count(), 6260);
}

#[test]
fn a_filtered_dispatch_runs_and_counts_as_filtered() {
    let capture = capture(|| {
        let rig = Rig::new(EVERY_FEATURE, Options::new().filter("churn"));
        rig.submit(&rig.count, 3);
        rig.submit(&rig.churn, 1);
        assert_eq!(rig.counted(), 3);
        assert_eq!(rig.finish().filtered(), 3);
    });
    assert_eq!(names(&capture), ["churn"]);
}

#[test]
fn a_refused_submission_does_not_repeat_the_times_of_an_earlier_one() {
    let capture = capture(|| {
        let rig = Rig::plain();
        rig.submit(&rig.count, 2);
        rig.timer.finish();
        let errors = rig.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let mut encoder = rig.record(&rig.churn, 2);
        encoder.pop_debug_group();
        rig.timer.submit([encoder.finish()]);
        assert!(pollster::block_on(errors.pop()).is_some());
        let report = rig.finish();
        assert_counts(&report, 2, 2);
        assert_eq!(report.lost_to(Loss::LaunchFailed), 2);
    });
    assert_eq!(names(&capture), ["count"; 2]);
}

#[test]
fn a_lost_device_costs_its_launches_and_raises_no_error() {
    let capture = capture(|| {
        let rig = Rig::plain();
        rig.submit(&rig.count, 2);
        rig.timer.finish();
        let recorded_before = rig.record(&rig.count, 3).finish();
        rig.device.destroy();
        rig.timer.submit([recorded_before]);
        rig.device.poll(wgpu::PollType::Poll).unwrap();
        // The second of these needs a new query set and a new buffer.
        rig.submit(&rig.count, 5);
        rig.submit(&rig.count, 2100);
        let report = rig.finish();
        assert_counts(&report, 2, 2108);
        assert_eq!(report.lost_to(Loss::DeviceError), 2108, "{report}");
    });
    assert_eq!(capture.gpu_zones().count(), 2);
}

#[test]
fn everything_may_be_dropped_while_work_is_in_flight() {
    let capture = capture(|| {
        let rig = Rig::plain();
        let profiler = rig.profiler.clone();
        rig.submit(&rig.churn, 50);
        drop(rig);
        assert_counts(&profiler.finish(), 50, 0);
    });
    assert_eq!(capture.gpu_zones().count(), 50);
}
