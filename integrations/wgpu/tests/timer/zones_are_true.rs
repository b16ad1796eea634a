//! Zones have their kernels' names, source and times, on each kind of device.

use std::time::Duration;

use kernelscope::{Loss, Options};
use serde_json::Value;

use super::api::wgpu::{self, BufferUsages, Features};
use super::rig::{Rig, WGSL, assert_counts, buffer, capture, names};

#[test]
fn each_dispatch_has_its_name_line_and_own_time_after_its_submission() {
    let capture = capture(|| {
        let rig = Rig::plain();
        for _ in 0..20 {
            let mut encoder = rig.encoder();
            let mut pass = encoder.begin_compute_pass(&Default::default());
            rig.count.dispatch(&mut pass);
            rig.churn.dispatch(&mut pass);
            drop(pass);
            let commands = encoder.finish();
            // A zone that was placed from its recording would lie in this pause.
            std::thread::sleep(Duration::from_millis(10));
            let submit = rig.profiler.region("submit").zone();
            submit.run(|| rig.timer.submit([commands]));
        }
        // The program's own wait delivers the last times.
        assert_eq!(rig.counted(), 20);
        assert_counts(&rig.profiler.finish(), 40, 0);
        let json: Value = serde_json::from_str(&rig.profiler.statistics().to_json()).unwrap();
        assert_eq!(json["devices"][0]["name"], rig.device.adapter_info().name);
    });
    assert_eq!(names(&capture), ["count", "churn"].repeat(20));
    assert_eq!(capture.gpu_tracks[0].name, "wgpu queue");
    let [quick, slow] =
        [("count", "fn count() {"), ("churn", "fn main() {")].map(|(name, line)| {
            let mut zones = capture.gpu_zones_of(name);
            zones.sort_by_key(|zone| zone.start);
            for (zone, submit) in zones.iter().zip(capture.zones_of("submit")) {
                assert_eq!(capture.source_line(zone), Some(line));
                assert!(zone.start >= submit.start, "{zone:?} {submit:?}");
            }
            zones.iter().map(|zone| zone.duration()).min().unwrap()
        });
    assert!(0 < quick && quick < slow, "{quick} {slow}");
}

#[test]
fn without_timestamps_inside_passes_each_pass_is_timed() {
    let capture = capture(|| {
        let rig = Rig::new(Features::TIMESTAMP_QUERY, Options::new());
        let mut encoder = rig.record(&rig.churn, 1);
        for label in [Some("layer"), None] {
            let descriptor = wgpu::ComputePassDescriptor {
                label,
                timestamp_writes: None,
            };
            let mut pass = encoder.begin_compute_pass(&descriptor).forget_lifetime();
            rig.count.dispatch(&mut pass);
            rig.count.dispatch(&mut pass);
        }
        rig.timer.submit([encoder.finish()]);
        assert_eq!(rig.counted(), 4);
        assert_counts(&rig.finish(), 3, 0);
    });
    assert_eq!(names(&capture), ["churn", "layer (pass)", "compute (pass)"]);
}

#[test]
fn without_timestamps_work_runs_and_is_counted_as_lost() {
    let capture = capture(|| {
        let rig = Rig::new(Features::empty(), Options::new());
        let mut encoder = rig.record(&rig.count, 5);
        let mut pass = encoder.begin_timed_pass(rig.count.0.kernel(), &Default::default());
        rig.count.dispatch(&mut pass);
        drop(pass);
        rig.timer.submit([encoder.finish()]);
        assert_eq!(rig.counted(), 6);
        let report = rig.finish();
        assert_counts(&report, 0, 6);
        assert_eq!(report.lost_to(Loss::NoTimestamps), 6);
    });
    assert_eq!(capture.gpu_zones().count(), 0);
}

#[test]
fn a_timed_pass_is_one_launch_and_an_indirect_dispatch_is_another() {
    let capture = capture(|| {
        let rig = Rig::plain();
        let workgroups = buffer(
            &rig.device,
            12,
            BufferUsages::INDIRECT | BufferUsages::COPY_DST,
        );
        rig.queue
            .write_buffer(&workgroups, 0, bytemuck::bytes_of(&[1_u32; 3]));
        let mut encoder = rig.encoder();
        let mut pass = encoder.begin_timed_pass(rig.profiler.kernel("both"), &Default::default());
        rig.count.dispatch(&mut pass);
        pass.dispatch_workgroups(1, 1, 1);
        drop(pass);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        rig.count.bind(&mut pass);
        pass.dispatch_indirect(rig.kernels.by_name("count"), &workgroups, 0);
        drop(pass);
        let plain = rig.device.create_command_encoder(&Default::default());
        rig.timer.submit([plain.finish().into(), encoder.finish()]);
        assert_eq!(rig.counted(), 3);
        assert_counts(&rig.finish(), 2, 0);
    });
    assert_eq!(names(&capture), ["both", "count"]);
}

#[test]
fn a_pass_keeps_the_programs_own_timestamps() {
    capture(|| {
        let rig = Rig::new(Features::TIMESTAMP_QUERY, Options::new());
        let own = rig.device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 1,
        });
        let mut encoder = rig.encoder();
        rig.count.dispatch(
            &mut encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: None,
                timestamp_writes: Some(wgpu::ComputePassTimestampWrites {
                    query_set: &own,
                    beginning_of_pass_write_index: Some(0),
                    end_of_pass_write_index: None,
                }),
            }),
        );
        rig.timer.submit([encoder.finish()]);
        assert_eq!(rig.counted(), 1);
        assert_eq!(rig.finish().lost_to(Loss::NoTimestamps), 1);
    });
}

#[test]
fn a_launch_belongs_to_the_regions_of_its_recording_or_else_its_submission() {
    capture(|| {
        let rig = Rig::plain();
        let inside = |name| rig.profiler.region(name).zone();
        let early = inside("recorded").run(|| rig.record(&rig.count, 2).finish());
        let late = rig.record(&rig.count, 3).finish();
        inside("submitted").run(|| rig.timer.submit([early, late]));
        rig.timer.finish();
        let json: Value = serde_json::from_str(&rig.profiler.statistics().to_json()).unwrap();
        let launches = |path| {
            let mut regions = json["regions"].as_array().unwrap().iter();
            let region = regions.find(|region| region["path"][0] == path).unwrap();
            region["kernels"][0]["count"].as_u64()
        };
        assert_eq!(["recorded", "submitted"].map(launches), [Some(2), Some(3)]);
    });
}

#[test]
fn each_set_of_overrides_has_its_own_name() {
    let capture = capture(|| {
        let rig = Rig::plain();
        let mut encoder = rig.encoder();
        let mut pass = encoder.begin_compute_pass(&Default::default());
        rig.count.bind(&mut pass);
        for step in [2.0, 8.0] {
            let constants = [("STEP", step)];
            let kernels =
                kernelscope_wgpu::load_with_overrides(&rig.profiler, "k", WGSL, &constants);
            pass.dispatch(kernels.by_name("count"), [1, 1, 1]);
        }
        drop(pass);
        rig.timer.submit([encoder.finish()]);
        rig.finish();
    });
    assert_eq!(names(&capture), ["count(STEP=2)", "count(STEP=8)"]);
    for zone in capture.gpu_zones() {
        assert_eq!(capture.source_line(zone), Some("fn count() {"));
    }
}
