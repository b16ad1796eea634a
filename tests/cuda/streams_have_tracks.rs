//! Streams, threads and contexts.

use std::sync::Barrier;
use std::time::Duration;

use kernelscope::device::cuda::CudaTimer;
use kernelscope::device::cuda::cudarc::driver::{CudaContext, result, sys};

use crate::rig::{Rig, with_stand_in};

fn tracks(run: &testkit::Run) -> Vec<(&str, usize)> {
    let tracks = run.capture.gpu_tracks.iter();
    let mut tracks: Vec<_> = tracks.map(|t| (&*t.name, t.zones.len())).collect();
    tracks.sort();
    tracks
}

#[test]
fn each_stream_has_a_track_whether_safe_or_raw() {
    let run = with_stand_in().run(|| {
        let rig = Rig::new();
        let second = rig.context.new_stream().unwrap();
        let legacy = rig.context.default_stream();
        let timers = [
            rig.timer(),
            // SAFETY: the stream and its context outlive the timer.
            unsafe { CudaTimer::from_raw(&rig.profiler, second.cu_stream()) },
            CudaTimer::builder()
                .name("copies")
                .build(&rig.profiler, &legacy),
        ];
        for (times, (timer, stream)) in
            (1..).zip(timers.iter().zip([&rig.stream, &second, &legacy]))
        {
            rig.increment_on(timer, stream, "increment", times);
            timer.finish();
        }
        rig.expect(6, 0);
        let devices = r#"{"name": "kernelscope stand-in", "driver": "CUDA 13.0"}"#;
        let json = rig.profiler.statistics().to_json();
        assert_eq!(json.matches(devices).count(), 1, "{json}");
    });
    assert_eq!(
        tracks(&run),
        [
            ("CUDA 0 stream 0 (kernelscope stand-in)", 1),
            ("CUDA 0 stream 1 (kernelscope stand-in)", 2),
            ("copies", 3)
        ]
    );
}

#[test]
fn per_thread_streams_are_kept_apart_and_an_ended_threads_track_is_reused() {
    let run = with_stand_in().run(|| {
        let rig = Rig::new();
        let stream = rig.context.per_thread_stream();
        let timer = CudaTimer::new(&rig.profiler, &stream);
        let together = Barrier::new(3);
        let work = || {
            rig.increment_on(&timer.clone(), &stream, "increment", 50);
            together.wait();
            stream.synchronize().unwrap();
        };
        for _ in 0..10 {
            std::thread::scope(|scope| {
                [(); 3]
                    .map(|()| scope.spawn(work))
                    .map(|t| t.join().unwrap())
            });
        }
        timer.finish();
        rig.expect(1500, 0);
    });
    let names =
        [0, 1, 2].map(|thread| format!("CUDA 0 stream 0 (kernelscope stand-in) thread {thread}"));
    assert_eq!(tracks(&run), names.each_ref().map(|name| (&**name, 500)));
}

#[test]
fn threads_share_a_stream_and_hold_no_lock_while_they_launch() {
    let run = with_stand_in().run(|| {
        let rig = Rig::new();
        let (timer, kernel) = (rig.timer(), rig.profiler.kernel("increment"));
        let inside = Barrier::new(4);
        let work = || {
            let launch = || {
                inside.wait();
                timer.finish();
                rig.kernels.increment(&rig.stream)
            };
            (0..100).for_each(|_| timer.launch(kernel, launch).unwrap());
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        timer.finish();
        assert_eq!(rig.kernels.count().unwrap(), 400);
        rig.expect(400, 0);
    });
    assert_eq!(run.capture.gpu_zones().count(), 400);
}

#[test]
fn the_threads_current_context_is_left_as_it_was() {
    with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        let other = CudaContext::new(1).unwrap();
        let timer = rig.timer();
        let check = || result::ctx::get_current().map(|now| assert_eq!(now, Some(other.cu_ctx())));
        timer.launch(rig.profiler.kernel("nothing"), check).unwrap();
        timer.finish();
        drop(timer);
        check().unwrap();
        rig.expect(1, 0);
    });
}

#[test]
fn a_green_contexts_stream_is_timed_on_cuda_12_and_13() {
    for version in ["12080", "13000"] {
        let scenario = with_stand_in().without_server();
        scenario.env("STAND_IN_VERSION", version).run(|| {
            let rig = Rig::new();
            let mut stream = std::ptr::null_mut();
            // The stand-in has one green context, with this handle.
            let green = std::ptr::without_provenance_mut(0x200);
            // SAFETY: `stream` may be overwritten, and then lasts as long as the process.
            let timer = unsafe {
                let created = sys::cuGreenCtxStreamCreate(&mut stream, green, 1, 0);
                created.result().unwrap();
                CudaTimer::from_raw(&rig.profiler, stream)
            };
            let work = || {
                std::thread::sleep(Duration::from_micros(100));
                Ok::<_, ()>(())
            };
            timer.launch(rig.profiler.kernel("green"), work).unwrap();
            timer.finish();
            rig.expect(1, 0);
        });
    }
}

#[test]
fn a_launch_keeps_its_shape_and_its_region_though_it_is_collected_later() {
    let scenario = with_stand_in().without_server();
    let file = scenario.dir().join("stats.json");
    let _run = scenario.env("KERNELSCOPE_STATS", &file).run(|| {
        let rig = Rig::new();
        let (timer, kernel) = (rig.timer(), rig.profiler.kernel("spin"));
        let spin = || rig.kernels.spin(&rig.stream, Duration::from_millis(5));
        let launch = || timer.launch(kernel.zone().shape(&[2, 3]), spin).unwrap();
        rig.profiler.region("layer").zone().run(launch);
        rig.profiler.region("later").zone().run(|| timer.finish());
        rig.expect(1, 0);
    });
    let json: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let kernel = &json["kernels"][0];
    assert_eq!(kernel["shapes"][0]["shape"], "2x3");
    assert_eq!(json["queues"][0]["busy_ns"], kernel["total_ns"]);
    let regions = json["regions"].as_array().unwrap();
    let device_ns = |name| &regions.iter().find(|it| it["path"][0] == name).unwrap()["device_ns"];
    assert_eq!(device_ns("layer"), &kernel["total_ns"]);
    assert_eq!(device_ns("later"), 0);
}

#[test]
fn the_filter_sees_the_device_and_the_queue() {
    let scenario = with_stand_in().env("KERNELSCOPE_DEVICE_ORDINAL", "1");
    let run = scenario.env("KERNELSCOPE_QUEUE", "7").run(|| {
        let rig = Rig::new();
        let second = CudaContext::new(1).unwrap().default_stream();
        for (settings, stream) in [
            (CudaTimer::builder().queue(7), &rig.stream),
            (CudaTimer::builder(), &second),
            (CudaTimer::builder().queue(7), &second),
            (
                CudaTimer::builder().device_ordinal(1).queue(7).name("said"),
                &rig.stream,
            ),
        ] {
            let timer = settings.build(&rig.profiler, stream);
            timer
                .launch(rig.profiler.kernel("nothing"), || Ok::<_, ()>(()))
                .unwrap();
            timer.finish();
        }
        assert_eq!(rig.expect(2, 0).filtered(), 2);
    });
    assert_eq!(
        tracks(&run),
        [("CUDA 1 stream 7 (kernelscope stand-in)", 1), ("said", 1)]
    );
}
