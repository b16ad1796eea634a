//! Stream capture and graphs.

use std::ptr::null_mut;

use kernelscope::Loss;
use kernelscope::device::cuda::CudaTimer;
use kernelscope::device::cuda::cudarc::driver::{DriverError, result, sys};

use crate::kernels::capture;
use crate::rig::{Rig, with_stand_in};

#[test]
fn three_captured_kernels_replayed_ten_times_give_ten_zones() {
    let run = with_stand_in().run(|| {
        let rig = Rig::new();
        for stream in [rig.stream.clone(), rig.context.per_thread_stream()] {
            let timer = CudaTimer::new(&rig.profiler, &stream);
            // This one is still uncollected when the capture begins.
            rig.increment_on(&timer, &stream, "before", 1);
            let graph = capture(&stream, || {
                rig.increment_on(&timer, &stream, "captured", 3);
                timer.collect();
                timer.finish();
                Ok(())
            });
            let graph = graph.unwrap();
            for _ in 0..10 {
                timer
                    .launch(rig.profiler.kernel("graph"), || graph.launch())
                    .unwrap();
            }
            timer.finish();
        }
        assert_eq!(rig.kernels.count().unwrap(), 2 * 31);
        assert_eq!(rig.expect(2 * 11, 2 * 3).lost_to(Loss::GraphCapture), 6);
    });
    assert_eq!(run.capture.gpu_zones_of("graph").len(), 20);
    assert!(run.capture.gpu_zones_of("captured").is_empty());
}

#[test]
fn timing_another_stream_leaves_a_capture_valid() {
    with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        let captured = rig.context.new_stream().unwrap();
        let busy = || {
            let timer = rig.timer();
            rig.increment(&timer, 100);
            timer.finish();
        };
        let graph = capture(&captured, || {
            busy();
            std::thread::scope(|scope| scope.spawn(busy).join().unwrap());
            rig.kernels.increment(&captured)
        });
        graph.unwrap().launch().unwrap();
        assert_eq!(rig.kernels.count().unwrap(), 201);
        rig.expect(200, 0);

        // The thread's own mode is back, in which the same polling does break a capture.
        let event = rig.stream.record_event(None).unwrap();
        let broken = capture(&captured, || {
            assert!(event.try_is_complete().is_err());
            Ok(())
        });
        let invalidated = DriverError(sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        assert_eq!(broken.err(), Some(invalidated));
    });
}

#[test]
fn the_legacy_stream_is_left_alone_while_a_blocking_stream_is_captured() {
    with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        // SAFETY: the null stream is always valid, and the rig holds its context.
        let timer = unsafe { CudaTimer::from_raw(&rig.profiler, null_mut()) };
        let blocking = rig.context.per_thread_stream();
        let graph = capture(&blocking, || {
            rig.increment_on(&timer, &blocking, "increment", 1);
            Ok(())
        });
        graph.unwrap().launch().unwrap();
        assert_eq!(rig.kernels.count().unwrap(), 1);
        assert_eq!(rig.expect(0, 1).lost_to(Loss::GraphCapture), 1);
    });
}

#[test]
fn a_capture_that_begins_inside_a_launch_gets_no_event() {
    with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
        timer
            .launch(rig.profiler.kernel("begin"), || {
                rig.stream.begin_capture(mode)
            })
            .unwrap();
        timer.finish();
        // SAFETY: the stream is being captured.
        unsafe { result::stream::end_capture(rig.stream.cu_stream()) }.unwrap();
        assert_eq!(rig.expect(0, 1).lost_to(Loss::GraphCapture), 1);
    });
}
