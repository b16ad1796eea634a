//! Every call that the timer makes to the CUDA driver.
//!
//! They go through cudarc's `result` layer, since its safe calls consume the application's deferred
//! errors. None needs a particular CUDA version or linking mode.

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{self, CUresult, CUstreamCaptureMode, CUstreamCaptureStatus};
use cudarc::driver::{CudaStream, DriverError, result};

/// The address that stands for the calling thread's own stream.
const PER_THREAD: usize = 2;

/// A timing event. It is not `Clone`, so it is alive until [`Bound::destroy`] takes it.
pub(super) struct Event(sys::CUevent);

// SAFETY: the driver accepts its handles from any thread.
unsafe impl Send for Event {}

/// The caller's stream, its context, and an idle stream of ours for reading the clock.
pub(super) struct Target {
    stream: sys::CUstream,
    context: Result<sys::CUcontext, DriverError>,
    idle: Option<sys::CUstream>,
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
        Self::open(stream, found.map(|()| context), None)
    }

    fn open(
        stream: sys::CUstream,
        context: Result<sys::CUcontext, DriverError>,
        owner: Option<Arc<CudaStream>>,
    ) -> Self {
        let mut target = Self {
            stream,
            context,
            idle: None,
            _owner: owner,
        };
        // A non-blocking stream has no implicit tie to the legacy stream, or to any capture.
        target.idle = target
            .bind()
            .and_then(|_bound| result::stream::create(result::stream::StreamKind::NonBlocking))
            .ok();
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
        if let (Some(idle), Ok(_bound)) = (self.idle, self.bind()) {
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
    pub fn device_ordinal(&self) -> Option<u32> {
        let mut device = 0;
        // SAFETY: `device` may be overwritten.
        unsafe { sys::cuCtxGetDevice(&mut device) }.result().ok()?;
        (0..result::device::get_count().ok()?)
            .find(|&ordinal| result::device::get(ordinal) == Ok(device))
            .map(i32::cast_unsigned)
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

    pub fn create(&self) -> Result<Event, DriverError> {
        result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT).map(Event)
    }

    pub fn destroy(&self, event: Event) {
        // SAFETY: the event is alive. If it is pending, the driver frees it later, without waiting.
        let _ = unsafe { result::event::destroy(event.0) };
    }

    /// Records `event` on the caller's stream.
    pub fn record(&self, event: &Event) -> Result<(), DriverError> {
        // SAFETY: the event is alive, and the stream is valid during a launch.
        unsafe { result::event::record(event.0, self.target.stream) }
    }

    /// Records `event` on the idle stream, where it happens at once. Says whether that worked.
    pub fn record_now(&self, event: &Event) -> bool {
        // SAFETY: the event is alive, and the idle stream lives as long as the target.
        let record = |idle| unsafe { result::event::record(event.0, idle) }.is_ok();
        self.target.idle.is_some_and(record)
    }

    /// Waits until `event` has happened. A failure shows when the event is read.
    pub fn wait(&self, event: &Event) {
        // SAFETY: the event is alive.
        let _ = unsafe { result::event::synchronize(event.0) };
    }

    /// Milliseconds from one event to another, or `None` until both have happened. Never waits.
    pub fn elapsed(&self, from: &Event, to: &Event) -> Result<Option<f32>, DriverError> {
        let mut ms = 0.0;
        // SAFETY: both events are alive, and `ms` may be overwritten.
        let elapsed = unsafe {
            match old_elapsed_time() {
                Some(call) => call(&mut ms, from.0, to.0).result().map(|()| ms),
                None => result::event::elapsed(from.0, to.0),
            }
        };
        match elapsed {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) => Ok(None),
            other => other.map(Some),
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

type ElapsedTime = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> CUresult;

/// `cuEventElapsedTime`, on a driver older than 12.8.
///
/// Built for CUDA 13, as it is when no toolkit is installed, cudarc calls `cuEventElapsedTime_v2`
/// and panics on those drivers, which lack it.
fn old_elapsed_time() -> Option<ElapsedTime> {
    const LIBRARY: &str = if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    };
    static FOUND: OnceLock<Option<(ElapsedTime, libloading::Library)>> = OnceLock::new();
    // SAFETY: the library is the driver, which is loaded already. The symbol has this signature in
    // every version, and the library is kept beside it.
    let found = FOUND.get_or_init(|| unsafe {
        let mut version = 0;
        sys::cuDriverGetVersion(&mut version).result().ok()?;
        if version >= 12080 {
            return None;
        }
        let library = libloading::Library::new(LIBRARY).ok()?;
        Some((*library.get(b"cuEventElapsedTime\0").ok()?, library))
    });
    found.as_ref().map(|(call, _)| *call)
}
