//! Pauses and `FRAMES` leave launches out of every output alike.

use kernelscope::{Options, Profiler};
use testkit::scratch_dir;

use crate::support::{Collector, SimulatedDevice, assert_mentions, perfetto, scenario};

#[test]
fn a_launch_is_recorded_only_inside_the_frames_and_outside_a_pause() {
    let run = scenario().env("KERNELSCOPE_FRAMES", "2..6").run(|| {
        let options = Options::new().trace(scratch_dir().join("trace.json"));
        let (seen, profiler) = Collector::with_profiler(options.keep_statistics());
        let mut device = SimulatedDevice::named("q", &profiler);
        for frame in 0..8 {
            let kernel = profiler.kernel(&frame.to_string());
            match frame {
                3 | 6 => profiler.pause(),
                4 | 7 => profiler.resume(),
                _ => {}
            }
            assert!(device.timeline.wants(kernel));
            kernel.zone().run(|| ());
            device.run(kernel, 10);
            profiler.frame();
        }
        let names: String = seen.take().into_iter().map(|seen| seen.name).collect();
        assert_eq!((&*names, profiler.statistics().frames()), ("224455", 3));
        let report = profiler.finish();
        assert_eq!((report.recorded(), report.filtered()), (6, 10));
    });
    let sql = "select json_group_array(label) from
               (select name || coalesce(extract_arg(arg_set_id, 'args.number'), '') as label
                from slice order by label)";
    let expected = "(not recorded),2,2,4,4,5,5,frame2,frame4,frame5";
    assert_eq!(
        perfetto(&run.dir().join("trace.json"), sql),
        serde_json::Value::from_iter(expected.split(','))
    );
    #[cfg(feature = "profile")]
    {
        let zones = run.capture.zones.iter().chain(run.capture.gpu_zones());
        assert_eq!(zones.map(|zone| &*zone.name).collect::<String>(), "245245");
    }
}

#[test]
fn device_work_is_judged_at_its_submission() {
    let (seen, profiler) = Collector::with_profiler(Options::new().backlog(0));
    let device = SimulatedDevice::named("q", &profiler);
    let before = device.timeline.submit(profiler.kernel("before")).unwrap();
    profiler.pause();
    assert!(device.timeline.submit(profiler.kernel("during")).is_none());
    device
        .timeline
        .complete(before, SimulatedDevice::ticks(0), SimulatedDevice::ticks(5));
    device.timeline.flush();
    assert_eq!(seen.take()[0].name, "before");
}

#[test]
fn a_region_that_was_opened_during_the_warm_up_holds_what_follows() {
    let profiler = Profiler::new(Options::new().keep_statistics().frames(1..)).unwrap();
    profiler.region("run").zone().run(|| {
        for _ in 0..3 {
            profiler
                .region("step")
                .zone()
                .run(|| profiler.kernel("k").zone().run(|| ()));
            profiler.frame();
        }
    });
    let statistics = profiler.statistics();
    let [run, step] = statistics.regions() else {
        panic!("{statistics}")
    };
    assert_eq!(
        (run.count(), step.count(), statistics.kernels()[0].count()),
        (1, 2, 2)
    );
    assert!(run.total() >= step.total());
}

#[test]
fn frames_that_never_came_are_reported() {
    let profiler = Profiler::new(Options::new().frames(5..=7)).unwrap();
    profiler.kernel("k").zone().run(|| ());
    assert_mentions(
        &profiler.finish().warnings().concat(),
        &["frame 5 was never reached"],
    );
}
