//! Whatever becomes of an encoder, each launch that was submitted counts once, and no other does.

use kernelscope::{Loss, Options};
use testkit::Scenario;

use super::api::wgpu::Features;
use super::api::{CommandBuffer, CommandEncoder, ComputePass, Timer, wgpu};
use super::rig::{EVERY_FEATURE, Rig, assert_counts, capture, names};

/// The queries that a timer has.
const CAPACITY: usize = 131_072;
/// The features of Apple's GPUs, on which queries are resolved late.
const APPLE: Features = Features::TIMESTAMP_QUERY;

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
        // Each of these holds a block of 32, and together they leave a set and a block.
        let held = Vec::from_iter((0..(CAPACITY - 4128) / 32).map(|_| rig.record(&rig.count, 1)));
        // The pass's own end is of no use here, since its last launch has no start.
        rig.submit(&rig.count, 4146);
        rig.timer.finish();
        rig.submit(&rig.count, 4127);
        drop(held);
        rig.submit(&rig.count, 4146);
        assert_eq!(rig.counted(), 12_419);
        let report = rig.finish();
        assert_counts(&report, 12_399, 20);
        assert_eq!(report.lost_to(Loss::Capacity), 20);
    });
    assert_eq!(run.capture.gpu_zones().count(), 12_399);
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
    refuse_a_submission(EVERY_FEATURE);
}

#[test]
fn nor_does_one_that_is_resolved_late() {
    refuse_a_submission(APPLE);
}

#[track_caller]
fn refuse_a_submission(features: Features) {
    let capture = capture(|| {
        let rig = Rig::new(features, Options::new());
        rig.timer
            .submit([rig.record_passes(&rig.count, 2).finish()]);
        rig.timer.finish();
        let errors = rig.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let mut encoder = rig.record_passes(&rig.churn, 2);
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
        rig.submit(&rig.count, 4200);
        let report = rig.finish();
        assert_counts(&report, 2, 4208);
        assert_eq!(report.lost_to(Loss::DeviceError), 4208, "{report}");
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

#[test]
fn late_times_arrive_however_the_program_ends() {
    let capture = capture(|| {
        let waits_itself = Rig::new(APPLE, Options::new());
        (0..5).for_each(|_| waits_itself.submit(&waits_itself.count, 1));
        assert_eq!(waits_itself.counted(), 5);
        assert_counts(&waits_itself.profiler.finish(), 5, 0);

        let drops_all = Rig::new(APPLE, Options::new());
        let profiler = drops_all.profiler.clone();
        let passes = drops_all.record_passes(&drops_all.churn, 20);
        drops_all.timer.submit([passes.finish()]);
        drop(drops_all);
        assert_counts(&profiler.finish(), 20, 0);

        let loses_device = Rig::new(APPLE, Options::new());
        let commands = loses_device.record(&loses_device.count, 1).finish();
        loses_device.device.destroy();
        loses_device.timer.submit([commands]);
        assert_eq!(loses_device.finish().lost_to(Loss::DeviceError), 1);
    });
    assert_eq!(capture.gpu_zones().count(), 25);
}

#[test]
fn passes_of_any_length_share_out_blocks_that_are_not_neighbours() {
    let capture = capture(|| {
        let rig = Rig::plain();
        let mut encoders = [rig.encoder(), rig.encoder()];
        for turn in 0..120 {
            let mut pass = encoders[turn % 2].begin_compute_pass(&Default::default());
            (0..=turn % 3).for_each(|_| rig.count.dispatch(&mut pass));
        }
        rig.timer.submit(encoders.map(CommandEncoder::finish));
        assert_counts(&rig.finish(), 240, 0);
    });
    // A query that was read from the wrong place would overlap others, on a further track.
    assert_eq!(capture.gpu_tracks.len(), 1);
}
