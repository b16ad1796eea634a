//! Work that goes around `dispatch` is neither dropped nor charged to a kernel.

use std::iter::empty;

use kernelscope::{Loss, Options};

use super::api::wgpu::{self, BufferUsages, Features};
use super::rig::{Rig, Step, assert_counts, buffer, capture, names};

/// A helper that knows nothing of the timer.
fn dispatch_in(pass: &mut wgpu::ComputePass<'_>, step: &Step) {
    pass.set_pipeline(&step.0);
    pass.set_bind_group(0, &step.1, &[]);
    pass.dispatch_workgroups(1, 1, 1);
}

fn add_pass_to(encoder: &mut wgpu::CommandEncoder, step: &Step) {
    dispatch_in(&mut encoder.begin_compute_pass(&Default::default()), step);
}

#[test]
fn a_helpers_dispatches_are_timed_apart_from_their_neighbours() {
    let capture = capture(|| {
        let rig = Rig::plain();
        for _ in 0..10 {
            let mut encoder = rig.encoder();
            let mut pass = encoder.begin_compute_pass(&Default::default());
            rig.count.dispatch(&mut pass);
            dispatch_in(&mut pass, &rig.churn);
            dispatch_in(&mut pass, &rig.churn);
            rig.count.dispatch(&mut pass);
            pass.transition_resources(empty(), empty());
            rig.churn.bind(&mut pass);
            pass.dispatch_workgroups(1, 1, 1);
            drop(pass);
            rig.timer.submit([encoder.finish()]);
        }
        assert_eq!(rig.counted(), 20);
        assert_counts(&rig.finish(), 40, 0);
    });
    let pair = ["count", "compute (unnamed work)"];
    assert_eq!(names(&capture), pair.repeat(20));
    let least = |name| {
        capture
            .gpu_zones_of(name)
            .iter()
            .map(|it| it.duration())
            .min()
    };
    assert!(least(pair[0]) < least(pair[1]));
}

#[test]
fn a_pass_that_is_timed_whole_is_no_kernels_if_a_helper_had_it() {
    let capture = capture(|| {
        let rig = Rig::new(Features::TIMESTAMP_QUERY, Options::new());
        let mut encoder = rig.encoder();
        let mut pass = encoder.begin_compute_pass(&Default::default());
        rig.count.dispatch(&mut pass);
        dispatch_in(&mut pass, &rig.churn);
        drop(pass);
        dispatch_in(
            &mut encoder.begin_compute_pass(&Default::default()),
            &rig.churn,
        );
        drop(encoder.begin_compute_pass(&Default::default()));
        // This device cannot time what is recorded outside the timer's passes.
        add_pass_to(&mut encoder, &rig.count);
        rig.timer.submit([encoder.finish()]);
        assert_eq!(rig.counted(), 2);
        let report = rig.finish();
        assert_counts(&report, 2, 1);
        assert_eq!(report.lost_to(Loss::NoTimestamps), 1);
    });
    assert_eq!(
        names(&capture),
        ["compute (pass)", "compute (unnamed work)"]
    );
}

#[test]
fn a_helpers_own_passes_are_timed_and_the_programs_copies_are_not() {
    let capture = capture(|| {
        let rig = Rig::plain();
        let scratch = buffer(&rig.device, 4, BufferUsages::COPY_DST);
        let mut alone = rig.encoder();
        add_pass_to(&mut alone, &rig.count);
        let mut mixed = rig.encoder();
        add_pass_to(&mut mixed, &rig.count);
        rig.churn
            .dispatch(&mut mixed.begin_compute_pass(&Default::default()));
        mixed.clear_buffer(&scratch, 0, None);
        mixed.transition_resources(empty(), empty());
        rig.churn
            .dispatch(&mut mixed.begin_compute_pass(&Default::default()));
        add_pass_to(&mut mixed, &rig.count);
        rig.timer.submit([alone.finish(), mixed.finish()]);
        assert_eq!(rig.counted(), 3);
        assert_counts(&rig.finish(), 5, 0);
    });
    let unnamed = "encoder (unnamed work)";
    assert_eq!(
        names(&capture),
        [unnamed, unnamed, "churn", "churn", unnamed]
    );
}

#[test]
fn lending_an_encoder_breaks_no_rule_of_wgpus() {
    capture(|| {
        let rig = Rig::plain();
        let mut raw = rig.encoder();
        // SAFETY: nothing is done with the driver's encoder.
        unsafe { raw.as_hal_mut::<wgpu::hal::api::Vulkan, _, _>(|_| ()) };
        let mut locked = rig.encoder();
        let mut pass = locked
            .begin_compute_pass(&Default::default())
            .forget_lifetime();
        let _: &mut wgpu::CommandEncoder = &mut locked;
        rig.count.dispatch(&mut pass);
        drop(pass);
        rig.timer.submit([raw.finish(), locked.finish()]);
        assert_eq!(rig.counted(), 1);
    });
}
