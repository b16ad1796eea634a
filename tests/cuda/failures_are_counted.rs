//! The application's errors stay its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use kernelscope::Loss;
use kernelscope::device::cuda::CudaTimer;
use kernelscope::device::cuda::cudarc::driver::sys::CUresult;
use kernelscope::device::cuda::cudarc::driver::{DriverError, result};

use crate::rig::{Rig, fault, pause, with_stand_in};

#[test]
fn an_error_comes_back_unchanged_and_a_panic_passes_through() {
    let run = with_stand_in().run(|| {
        let rig = Rig::new();
        // With room for one launch, events that were not given back would show.
        let timer = CudaTimer::builder()
            .max_pending(1)
            .build(&rig.profiler, &rig.stream);
        let kernel = rig.profiler.kernel("broken");
        assert_eq!(timer.launch(kernel, || Err::<(), _>("mine")), Err("mine"));
        let panics = || timer.launch(kernel, || -> Result<(), ()> { panic!("expected") });
        assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
        rig.increment(&timer, 1);
        timer.finish();
        let report = rig.expect(1, 2);
        assert_eq!(report.lost_to(Loss::LaunchFailed), 1);
        assert_eq!(report.lost_to(Loss::Unfinished), 1);
    });
    assert_eq!(run.capture.gpu_zones().count(), 1);
}

#[test]
fn a_deferred_error_is_left_for_the_application() {
    with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        let deferred = Err::<(), _>(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY));
        rig.context.record_err(deferred);
        let timer = rig.timer();
        timer
            .launch(rig.profiler.kernel("nothing"), || Ok::<_, ()>(()))
            .unwrap();
        timer.finish();
        drop(timer);
        assert_eq!(rig.context.check_err(), deferred);
        rig.expect(1, 0);
    });
}

#[test]
fn a_fault_on_the_device_loses_pending_launches_and_warns_once() {
    let run = with_stand_in().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        rig.increment(&timer, 2);
        timer.finish();
        pause(true);
        rig.increment(&timer, 3);
        pause(false);
        // SAFETY: the stand-in checks each address, so the next kernel faults and harms nothing.
        unsafe { result::free_sync(rig.kernels.counter) }.unwrap();
        rig.increment(&timer, 1);

        let fault = Err(DriverError(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS));
        let kernel = rig.profiler.kernel("increment");
        assert_eq!(
            timer.launch(kernel, || rig.kernels.increment(&rig.stream)),
            fault
        );
        timer.finish();
        assert_eq!(rig.stream.synchronize(), fault);
        let report = rig.expect(2, 5);
        assert_eq!(report.lost_to(Loss::DeviceError), 4);
        assert_eq!(report.lost_to(Loss::LaunchFailed), 1);
    });
    assert_eq!(run.stderr.matches("CUDA_ERROR_ILLEGAL_ADDRESS").count(), 1);
    assert_eq!(run.capture.gpu_zones().count(), 2);
}

/// Launches three long kernels, lets `end` meet their fault, and expects that it is named.
#[track_caller]
fn assert_fault_is_reported(only_next_wait: bool, end: fn(CudaTimer)) {
    let run = with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        let timer = rig.timer();
        let spin = || rig.kernels.spin(&rig.stream, Duration::from_secs(3600));
        for _ in 0..3 {
            timer.launch(rig.profiler.kernel("spin"), spin).unwrap();
        }
        fault(only_next_wait);
        end(timer);
        assert_eq!(rig.expect(0, 3).lost_to(Loss::DeviceError), 3);
        // Its buffers would wait for the kernels.
        std::mem::forget(rig);
    });
    assert_eq!(run.stderr.matches("CUDA_ERROR_ILLEGAL_ADDRESS").count(), 1);
}

#[test]
fn a_fault_after_the_last_launch_is_found_by_polling() {
    assert_fault_is_reported(false, |timer| timer.collect());
}

#[test]
fn a_fault_after_the_last_launch_is_found_as_the_timer_drops() {
    assert_fault_is_reported(false, drop);
}

#[test]
fn an_error_that_only_the_wait_returns_is_reported() {
    assert_fault_is_reported(true, |timer| timer.finish());
}

#[test]
fn a_raw_timer_made_without_a_context_still_runs_launches() {
    let run = with_stand_in().without_server().run(|| {
        let rig = Rig::new();
        // SAFETY: the null stream is always valid.
        let make = || unsafe { CudaTimer::from_raw(&rig.profiler, std::ptr::null_mut()) };
        let timer = std::thread::scope(|scope| scope.spawn(make).join().unwrap());
        rig.increment(&timer, 2);
        assert_eq!(rig.kernels.count().unwrap(), 2);
        assert_eq!(rig.expect(0, 2).lost_to(Loss::DeviceError), 2);
    });
    assert!(
        run.stderr.contains("CUDA_ERROR_INVALID_CONTEXT"),
        "{}",
        run.stderr
    );
}
