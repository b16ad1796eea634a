//! An application with one stream, and the stand-in's controls.

use std::ffi::{CStr, c_char};
use std::sync::{Arc, LazyLock};

use kernelscope::device::cuda::CudaTimer;
use kernelscope::device::cuda::cudarc::driver::{CudaContext, CudaStream};
use kernelscope::{Options, Profiler, Report};
use testkit::Scenario;

use crate::kernels::Kernels;

/// Whether this build has Tracy. If not, a run's capture is read from its trace file.
pub const HAS_TRACY: bool = cfg!(feature = "profile");

pub fn with_stand_in() -> Scenario {
    crate::install::with_stand_in().captured(HAS_TRACY)
}

pub struct Rig {
    pub profiler: Profiler,
    pub context: Arc<CudaContext>,
    pub stream: Arc<CudaStream>,
    pub kernels: Kernels,
}

impl Rig {
    pub fn new() -> Self {
        let context = CudaContext::new(0).unwrap();
        Self {
            profiler: Profiler::new(Options::new().keep_statistics().with_env()).unwrap(),
            stream: context.new_stream().unwrap(),
            kernels: Kernels::load(&context).unwrap(),
            context,
        }
    }

    pub fn timer(&self) -> CudaTimer {
        CudaTimer::new(&self.profiler, &self.stream)
    }

    /// Launches `increment` that many times on `stream`, under the zone `name`.
    pub fn increment_on(&self, timer: &CudaTimer, stream: &CudaStream, name: &str, times: u32) {
        let kernel = self.profiler.kernel(name);
        for _ in 0..times {
            timer
                .launch(kernel, || self.kernels.increment(stream))
                .unwrap();
        }
    }

    pub fn increment(&self, timer: &CudaTimer, times: u32) {
        self.increment_on(timer, &self.stream, "increment", times);
    }

    /// Finishes, and checks how many launches were recorded and lost.
    #[track_caller]
    pub fn expect(&self, recorded: u64, lost: u64) -> Report {
        let report = self.profiler.finish();
        assert_eq!(
            (report.recorded(), report.lost()),
            (recorded, lost),
            "{report:?}"
        );
        report
    }
}

static STAND_IN: LazyLock<libloading::Library> =
    // SAFETY: this is the stand-in, which runs nothing when it is loaded.
    LazyLock::new(|| unsafe { libloading::Library::new("libcuda.so") }.unwrap());

/// How often a driver function was called. `waits` counts all that may wait, and `all` every one.
pub fn calls(name: &CStr) -> u64 {
    type Calls = unsafe extern "C" fn(*const c_char) -> u64;
    // SAFETY: this is the function's signature.
    unsafe { STAND_IN.get::<Calls>(b"standInCalls").unwrap()(name.as_ptr()) }
}

/// While the device is paused nothing on it finishes, and a call that waits aborts the process.
pub fn pause(paused: bool) {
    // SAFETY: this is the function's signature.
    unsafe {
        STAND_IN
            .get::<extern "C" fn(bool)>(b"standInPause")
            .unwrap()(paused)
    }
}

/// Makes a kernel that was launched earlier fault now. With `only_next_wait`, no other call sees it.
pub fn fault(only_next_wait: bool) {
    // SAFETY: this is the function's signature.
    let fault = unsafe { STAND_IN.get::<extern "C" fn(bool)>(b"standInFault") };
    fault.unwrap()(only_next_wait);
}
