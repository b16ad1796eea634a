//! Every call that the timer makes to the CUDA driver.
//!
//! They go through cudarc's `result` layer, since its safe calls consume the application's deferred
//! errors. None needs a particular CUDA version or linking mode.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};

use cudarc::driver::sys::{self, CUresult, CUstreamCaptureMode, CUstreamCaptureStatus};
use cudarc::driver::{CudaStream, DriverError, result};

/// The address that stands for the calling thread's own stream.
const PER_THREAD: usize = 2;

/// A timing event. It is alive until [`Bound::destroy`].
#[derive(Clone, Copy)]
pub(super) struct CudaEvent(sys::CUevent);

// SAFETY: the driver accepts its handles from any thread.
unsafe impl Send for CudaEvent {}

/// The caller's stream, its context, and an idle stream of ours for reading the clock.
pub(super) struct Target {
    stream: sys::CUstream,
    context: Result<sys::CUcontext, DriverError>,
    idle: Result<sys::CUstream, DriverError>,
    _owner: Option<Arc<CudaStream>>,
}

// SAFETY: the driver accepts its handles from any thread.
unsafe impl Send for Target {}
// SAFETY: the driver's calls are thread-safe, and the fields never change.
unsafe impl Sync for Target {}

impl Target {
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        let context = Ok(stream.context().cu_ctx());
        Self::open(stream.cu_stream(), context, Some(stream.clone()))
    }

    /// # Safety
    ///
    /// `stream` is valid now and at each launch, and its context outlives the target.
    pub unsafe fn from_raw(stream: sys::CUstream) -> Self {
        let mut context = null_mut();
        // SAFETY: the caller vouches for the stream.
        let found = unsafe { sys::cuStreamGetCtx(stream, &mut context) }.result();
        // SAFETY: as above.
        let green = |error| unsafe { green_context(stream) }.ok_or(error);
        Self::open(stream, found.map(|()| context).or_else(green), None)
    }

    fn open(
        stream: sys::CUstream,
        context: Result<sys::CUcontext, DriverError>,
        owner: Option<Arc<CudaStream>>,
    ) -> Self {
        let mut target = Self {
            stream,
            context,
            idle: Err(DriverError(CUresult::CUDA_ERROR_NOT_INITIALIZED)),
            _owner: owner,
        };
        // A non-blocking stream has no implicit tie to the legacy stream, or to any capture.
        target.idle = target
            .bind()
            .and_then(|_bound| result::stream::create(result::stream::StreamKind::NonBlocking));
        target
    }

    pub fn is_per_thread(&self) -> bool {
        self.stream.addr() == PER_THREAD
    }

    /// Makes the context current and relaxes the thread's capture mode, until the guard drops.
    ///
    /// In the default mode, polling any event invalidates every capture that is under way in the
    /// process. The relaxed mode forbids only events that were recorded into a capture, and ours
    /// never are.
    pub fn bind(&self) -> Result<Bound<'_>, DriverError> {
        let context = self.context?;
        let pushed = result::ctx::get_current()? != Some(context);
        if pushed {
            // SAFETY: the context outlives the target.
            unsafe { sys::cuCtxPushCurrent_v2(context) }.result()?;
        }
        let mut bound = Bound {
            target: self,
            pushed,
            mode: None,
            _this_thread: PhantomData,
        };
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: `mode` is a valid mode, and may be overwritten.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result()?;
        bound.mode = Some(mode);
        Ok(bound)
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if let (Ok(idle), Ok(_bound)) = (self.idle, self.bind()) {
            // SAFETY: the stream is ours, and this is its last use.
            let _ = unsafe { result::stream::destroy(idle) };
        }
    }
}

/// Proof that this thread may call the driver for a [`Target`].
pub(super) struct Bound<'a> {
    target: &'a Target,
    pushed: bool,
    mode: Option<CUstreamCaptureMode>,
    _this_thread: PhantomData<*const ()>,
}

impl Bound<'_> {
    /// The device's ordinal, and its name if the driver gives one.
    pub fn device(&self) -> Option<(u32, Option<String>)> {
        let mut device = 0;
        // SAFETY: `device` may be overwritten.
        unsafe { sys::cuCtxGetDevice(&mut device) }.result().ok()?;
        let mut ordinals = 0..result::device::get_count().ok()?;
        let ordinal = ordinals.find(|&ordinal| result::device::get(ordinal) == Ok(device))?;
        Some((ordinal.cast_unsigned(), device_name(device)))
    }

    /// Whether an event recorded now would join a capture, or break one.
    pub fn is_capturing(&self) -> Result<bool, DriverError> {
        // SAFETY: the stream is valid during a launch.
        match unsafe { result::stream::is_capturing(self.target.stream) } {
            Ok(status) => Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE),
            // The legacy stream says this while a blocking stream is captured.
            Err(DriverError(CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)) => Ok(true),
            Err(error) => Err(error),
        }
    }

    pub fn create(&self) -> Result<CudaEvent, DriverError> {
        result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).map(CudaEvent)
    }

    /// # Safety
    ///
    /// No copy of `event` is used afterwards.
    pub unsafe fn destroy(&self, event: CudaEvent) {
        // SAFETY: the event is alive. If it is pending, the driver frees it later, without waiting.
        let _ = unsafe { result::event::destroy(event.0) };
    }

    /// Records `event` on the caller's stream.
    pub fn record(&self, event: CudaEvent) -> Result<(), DriverError> {
        // SAFETY: the event is alive, and the stream is valid during a launch.
        unsafe { result::event::record(event.0, self.target.stream) }
    }

    /// Records `event` on the idle stream, where it happens at once.
    pub fn record_on_idle_stream(&self, event: CudaEvent) -> Result<(), DriverError> {
        // SAFETY: the event is alive, and the idle stream lives as long as the target.
        unsafe { result::event::record(event.0, self.target.idle?) }
    }

    /// Waits until `event` has happened.
    pub fn wait(&self, event: CudaEvent) -> Result<(), DriverError> {
        // SAFETY: the event is alive.
        unsafe { result::event::synchronize(event.0) }
    }

    /// Milliseconds from one event to another, or `None` until both have happened. Never waits.
    pub fn elapsed(&self, from: CudaEvent, to: CudaEvent) -> Result<Option<f32>, DriverError> {
        let mut ms = 0.0;
        // SAFETY: both events are alive, and `ms` may be overwritten.
        let elapsed = unsafe {
            match *OLD_ELAPSED_TIME {
                Some(call) => call(&mut ms, from.0, to.0).result().map(|()| ms),
                None => result::event::elapsed(from.0, to.0),
            }
        };
        match elapsed {
            // That call need not report a kernel's fault, after which the event never happens.
            Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) => self.check(to).map(|()| None),
            other => other.map(Some),
        }
    }

    /// Gives the error, if any, of the work before `event`. Never waits.
    fn check(&self, event: CudaEvent) -> Result<(), DriverError> {
        // SAFETY: the event is alive.
        match unsafe { sys::cuEventQuery(event.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(()),
            other => other.result(),
        }
    }
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        // SAFETY: these undo what `bind` did on this thread, and write only to locals.
        unsafe {
            if let Some(mut mode) = self.mode {
                let _ = sys::cuThreadExchangeStreamCaptureMode(&mut mode);
            }
            if self.pushed {
                let _ = sys::cuCtxPopCurrent_v2(&mut null_mut());
            }
        }
    }
}

/// Looks a function up in the driver itself. cudarc declares only those of the CUDA version that it
/// was built for, and panics if the installed driver lacks one.
///
/// # Safety
///
/// `F` is the function's type.
unsafe fn function<F: Copy>(name: &str) -> Option<F> {
    static DRIVER: LazyLock<Option<libloading::Library>> = LazyLock::new(|| {
        let file = if cfg!(windows) {
            "nvcuda.dll"
        } else {
            "libcuda.so.1"
        };
        // SAFETY: the driver is loaded already, so nothing runs.
        unsafe { libloading::Library::new(file) }.ok()
    });
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    Some(*unsafe { DRIVER.as_ref()?.get(name.as_bytes()) }.ok()?)
}

type ElapsedTime = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> CUresult;

/// `cuEventElapsedTime`, on a driver older than 12.8. Built for CUDA 13, as it is when no toolkit is
/// installed, cudarc calls `cuEventElapsedTime_v2`, which those drivers lack.
static OLD_ELAPSED_TIME: LazyLock<Option<ElapsedTime>> = LazyLock::new(|| {
    version().filter(|&version| version < 12080)?;
    // SAFETY: the function has this type in every version.
    unsafe { function("cuEventElapsedTime") }
});

/// The latest version of CUDA that the driver supports, such as 12080 for 12.8.
pub(super) fn version() -> Option<c_int> {
    let mut version = 0;
    // SAFETY: `version` may be overwritten.
    let found = unsafe { sys::cuDriverGetVersion(&mut version) };
    found.result().ok().map(|()| version)
}

fn device_name(device: sys::CUdevice) -> Option<String> {
    type GetName = unsafe extern "C" fn(*mut u8, c_int, sys::CUdevice) -> CUresult;
    let mut name = [0; 256];
    // SAFETY: this is the function's type, and `name` has the room that it is told of.
    let found = unsafe { function::<GetName>("cuDeviceGetName")?(name.as_mut_ptr(), 255, device) };
    found.result().ok()?;
    let name = CStr::from_bytes_until_nul(&name).ok()?;
    Some(name.to_string_lossy().into_owned())
}

/// The context of a stream that belongs to a green context, which is a share of a device's
/// multiprocessors. On CUDA 12, `cuStreamGetCtx` refuses such a stream.
///
/// # Safety
///
/// `stream` is valid.
unsafe fn green_context(stream: sys::CUstream) -> Option<sys::CUcontext> {
    type Green = *mut std::ffi::c_void;
    type GetBoth = unsafe extern "C" fn(sys::CUstream, *mut sys::CUcontext, *mut Green) -> CUresult;
    type Convert = unsafe extern "C" fn(*mut sys::CUcontext, Green) -> CUresult;
    let (mut context, mut green) = (null_mut(), null_mut());
    // SAFETY: these are the functions' types, and they write only to the locals.
    unsafe {
        let get_both: GetBoth = function("cuStreamGetCtx_v2")?;
        let convert: Convert = function("cuCtxFromGreenCtx")?;
        get_both(stream, &mut context, &mut green).result().ok()?;
        if !green.is_null() {
            convert(&mut context, green).result().ok()?;
        }
    }
    Some(context)
}
