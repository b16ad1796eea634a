//! Command buffers that are submitted again, together, unsuccessfully, or not at all.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, CommandBufferUsageFlags as Usage};
use kernelscope::Loss;

use crate::rig::Rig;
use crate::{HAS_TRACY, quiet, spy, validated};

const THREE: [&str; 3] = ["first", "second", "third"];

#[test]
fn recorded_once_and_submitted_a_hundred_times_gives_every_zone_once() {
    for collects in ["yes", "no"] {
        let capture = quiet(validated().env("COLLECTS", collects).run(|| {
            let rig = Rig::new();
            let timer = rig.timer();
            let commands = rig.record(&timer, &THREE);
            for _ in 0..100 {
                rig.submit(&commands);
                rig.wait();
                if std::env::var("COLLECTS").unwrap() == "yes" {
                    rig.complete(&commands);
                    rig.complete(&commands);
                }
            }
            assert_eq!((rig.executed(), spy::WAITS.load(Relaxed)), (300, 0));
            rig.expect(&timer, 300, 0);
        }));
        let [track] = &capture.gpu_tracks[..] else {
            panic!("{:?}", capture.gpu_tracks)
        };
        assert!(
            track.name.starts_with("Vulkan 0 queue 0: llvmpipe"),
            "{}",
            track.name
        );
        assert!(!HAS_TRACY || track.api == "Vulkan");
        assert!(
            track
                .zones
                .iter()
                .map(|zone| &zone.function)
                .eq(THREE.repeat(100))
        );
        assert!(
            track
                .zones
                .is_sorted_by(|a, b| a.start < a.end && a.end <= b.start)
        );
        assert_eq!(capture.zones_of("vkQueueSubmit").len(), 100);
    }
}

#[test]
fn overlapping_submissions_are_a_counted_loss() {
    let capture = quiet(validated().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        let usage = Usage::SIMULTANEOUS_USE;
        let commands = rig.record_into(&timer, rig.allocate(), usage, |c| rig.steps(c, &THREE));
        rig.gated(|| (0..100).for_each(|_| rig.submit(&commands)));
        rig.complete(&commands);
        rig.submit(&commands);
        assert_eq!(rig.executed(), 303);
        assert_eq!(rig.expect(&timer, 6, 297).lost_to(Loss::Resubmitted), 297);
    }));
    assert_eq!(capture.gpu_zones().count(), 6);
}

#[test]
fn a_recording_that_is_never_submitted_gives_nothing() {
    let capture = quiet(validated().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        drop(rig.record(&timer, &THREE));
        let kept = rig.record(&timer, &THREE);
        rig.complete(&kept);
        assert_eq!(rig.expect(&timer, 0, 0).launched(), 0);
        // Dropping calls nothing in Vulkan, so it may follow the device.
        drop(rig);
        drop((kept, timer));
    }));
    assert!(capture.gpu_tracks.is_empty());
}

#[test]
fn a_program_that_never_collects_gets_every_zone() {
    let capture = quiet(validated().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        let kept = rig.record(&timer, &["kept"]);
        rig.submit(&kept);
        for _ in 0..5 {
            rig.submit(&rig.record(&timer, &THREE));
        }
        rig.wait();
        // SAFETY: the queue is this thread's.
        unsafe { timer.finish() };
        assert_eq!(rig.profiler.finish().recorded(), 16);
        rig.expect(&timer, 16, 0);
    }));
    assert_eq!(capture.gpu_zones().count(), 16);
    assert_eq!(capture.gpu_tracks.len(), 1);
}

#[test]
fn several_recordings_go_in_one_submission() {
    let capture = quiet(validated().run(|| {
        let rig = Rig::new();
        let timer = rig.build(rig.builder().name("compute"));
        let (a, b) = (rig.record(&timer, &["a"]), rig.record(&timer, &["b", "c"]));
        let submit = || rig.enqueue(&[a.buffer, b.buffer]).map(|()| 7);
        // SAFETY: neither is pending.
        let result = unsafe { timer.submit(&[&a.recording, &b.recording], submit) };
        assert_eq!(result, Ok(7));
        rig.complete(&a);
        rig.complete(&b);
        rig.expect(&timer, 3, 0);
    }));
    assert_eq!(capture.zones_of("vkQueueSubmit").len(), 1);
    assert_eq!(capture.gpu_tracks[0].name, "compute");
    assert!(
        capture.gpu_tracks[0]
            .zones
            .iter()
            .map(|zone| &zone.function)
            .eq(["a", "b", "c"])
    );
}

#[test]
fn a_failed_submission_and_a_lost_device_are_counted() {
    let capture = quiet(validated().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        let commands = rig.record(&timer, &THREE);
        let failure = Err::<(), _>(vk::Result::ERROR_OUT_OF_HOST_MEMORY);
        // SAFETY: it is not pending.
        assert_eq!(unsafe { commands.recording.submit(|| failure) }, failure);
        rig.complete(&commands);
        rig.submit(&commands);
        rig.complete(&commands);
        rig.submit(&commands);
        spy::LOST.store(true, Relaxed);
        rig.complete(&commands);

        let report = rig.expect(&timer, 3, 6);
        assert_eq!(report.lost_to(Loss::LaunchFailed), 3);
        assert_eq!(report.lost_to(Loss::DeviceError), 3);
        assert!(
            report
                .warnings()
                .iter()
                .any(|text| text.contains("ERROR_DEVICE_LOST"))
        );
    }));
    assert_eq!(capture.gpu_zones().count(), 3);
}

#[test]
fn a_secondary_command_buffer_is_timed_through_its_own_recording() {
    let capture = quiet(validated().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        let inner = rig.allocate_at(vk::CommandBufferLevel::SECONDARY);
        let inner = rig.record_into(&timer, inner, Usage::empty(), |c| rig.steps(c, &["inner"]));
        let outer = rig.record_into(&timer, rig.allocate(), Usage::empty(), |commands| {
            let commands = rig.steps(commands, &["outer"]);
            // SAFETY: the primary is recording, and the secondary is ended.
            unsafe {
                rig.device
                    .cmd_execute_commands(commands.buffer, &[inner.buffer])
            };
            commands
        });
        for _ in 0..3 {
            let both = [&outer.recording, &inner.recording];
            // SAFETY: neither is pending.
            unsafe { timer.submit(&both, || rig.enqueue(&[outer.buffer])) }.unwrap();
            rig.wait();
        }
        assert_eq!(rig.executed(), 6);
        rig.expect(&timer, 6, 0);
    }));
    let names = capture.gpu_tracks[0]
        .zones
        .iter()
        .map(|zone| &zone.function);
    assert!(names.eq(["outer", "inner"].repeat(3)));
}

#[test]
fn each_queues_timer_has_its_own_track() {
    let capture = quiet(validated().run(|| {
        // Lavapipe has one queue, so both timers are given that one.
        let rig = Rig::new();
        let timers = [0, 1].map(|queue| rig.build(rig.builder().queue(queue)));
        rig.submit(&rig.record(&timers[0], &["a"]));
        rig.submit(&rig.record(&timers[1], &["b", "c"]));
        // SAFETY: the queue is this thread's.
        unsafe { timers[0].destroy() };
        rig.expect(&timers[1], 3, 0);
    }));
    let tracks = capture.gpu_tracks.iter();
    let tracks = tracks.map(|t| (t.name.split_once(": ").unwrap().0, t.zones.len()));
    assert!(tracks.eq([("Vulkan 0 queue 0", 1), ("Vulkan 0 queue 1", 2)]));
}

#[test]
fn timers_that_were_built_together_share_recordings_and_complete_by_mark() {
    let capture = quiet(validated().run(|| {
        let rig = Rig::new();
        // SAFETY: the handles are the rig's. Lavapipe has one queue, so it plays both.
        let timers = unsafe { rig.builder().build_with(&rig.profiler, &[rig.queue]) }.unwrap();
        let mut commands = rig.record(&timers[0], &["a"]);
        commands
            .recording
            .untimed(rig.profiler.kernel("b"), Loss::NoTimestamps);
        let enqueue = || rig.enqueue(&[commands.buffer]);
        let recorded = || {
            rig.profiler
                .statistics()
                .kernels()
                .first()
                .map(|row| row.count())
        };
        // SAFETY: each submission has finished before the next, or before its mark is given back.
        unsafe {
            timers[1].submit(&[&commands.recording], enqueue).unwrap();
            let first = timers[1].mark();
            rig.wait();
            rig.gated(|| {
                timers[1].submit(&[&commands.recording], enqueue).unwrap();
                timers[1].completed(first);
                assert_eq!(recorded(), Some(1));
            });
            rig.wait();
            timers[1].completed(timers[1].mark());
            assert_eq!(recorded(), Some(2));
        }
        assert_eq!(rig.expect(&timers[0], 2, 2).lost_to(Loss::NoTimestamps), 2);
    }));
    assert_eq!(capture.gpu_tracks.len(), 1);
    assert!(capture.gpu_tracks[0].name.starts_with("Vulkan 0 queue 1"));
}

/// On an internally synchronised queue, another thread may submit between a submission and its mark.
#[test]
fn a_mark_does_not_cover_what_another_thread_has_submitted_since() {
    quiet(validated().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        let [own, other] = ["own", "other"].map(|name| rig.record(&timer, &[name]));
        rig.submit(&own);
        // The driver is slow to start it: it is enqueued only below.
        // SAFETY: the command buffer is not pending.
        let submit = || unsafe { other.recording.submit(|| Ok::<_, ()>(())) };
        std::thread::scope(|scope| scope.spawn(submit).join().unwrap().unwrap());
        let mark = timer.mark();
        rig.wait();
        // SAFETY: this thread's submission has finished.
        unsafe { timer.completed(mark) };
        rig.enqueue(&[other.buffer]).unwrap();
        rig.complete(&other);
        rig.expect(&timer, 2, 0);
    }));
}
