//! Times kernel launches on a CUDA stream.
//!
//! [`CudaTimer::launch`] records a pooled event on each side of the caller's launch. Later launches
//! poll those events, and hand the finished ones to a [`Timeline`](super::Timeline). Only
//! [`CudaTimer::finish`] waits for the device.
//!
//! ```no_run
//! use kernelscope::device::cuda::CudaTimer;
//! use kernelscope::device::cuda::cudarc::driver::{CudaContext, DriverError};
//!
//! # fn launch_softmax() -> Result<(), DriverError> { Ok(()) }
//! let profiler = kernelscope::global();
//! let stream = CudaContext::new(0)?.default_stream();
//! let timer = CudaTimer::new(profiler, &stream);
//!
//! timer.launch(profiler.kernel("softmax_f32"), || launch_softmax())?;
//!
//! timer.finish();
//! profiler.finish();
//! # Ok::<(), DriverError>(())
//! ```

mod clock;
mod driver;
mod lane;
mod stream;

use std::sync::Arc;

/// The version of `cudarc` whose types this module takes.
pub use cudarc;
use cudarc::driver::{CudaStream, sys};

use self::driver::Target;
use self::stream::Stream;
use crate::live::Live;
use crate::{Profiler, Zone};

/// Gives each launch on one CUDA stream a host zone and a device zone.
///
/// Clones share their state, and any thread may use them. On the per-thread stream each thread gets
/// a track of its own. Without the `profile` feature the timer is zero-sized and calls no driver.
///
/// Dropping the last clone collects what has finished, and counts the rest as lost.
#[derive(Clone)]
pub struct CudaTimer(Live<Arc<Stream>>);

const _: () = assert!(crate::ENABLED || size_of::<CudaTimer>() == 0);

impl CudaTimer {
    /// A timer for `stream`, with the defaults of [`CudaTimerBuilder`].
    pub fn new(profiler: &Profiler, stream: &Arc<CudaStream>) -> Self {
        Self::builder().build(profiler, stream)
    }

    /// A timer for a raw stream, with the defaults of [`CudaTimerBuilder`].
    ///
    /// # Safety
    ///
    /// As for [`CudaTimerBuilder::build_raw`].
    pub unsafe fn from_raw(profiler: &Profiler, stream: sys::CUstream) -> Self {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::builder().build_raw(profiler, stream) }
    }

    /// Starts a timer whose track name, place or limit is not the default.
    pub fn builder() -> CudaTimerBuilder {
        CudaTimerBuilder::default()
    }

    /// Runs `launch`, times what it puts on the stream, and returns its result unchanged.
    ///
    /// The closure may launch one kernel, call a library, or launch a graph. No lock is held while
    /// it runs. A launch that fails, or that goes into a stream capture, is counted as lost.
    #[inline]
    pub fn launch<'a, T, E>(
        &self,
        zone: impl Into<Zone<'a>>,
        launch: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        match self.0.get() {
            Some(stream) => stream.launch(zone.into(), launch),
            None => launch(),
        }
    }

    /// Hands on every launch that has finished, without waiting.
    ///
    /// Launching does this too. Call it before a pause, so that the last kernels show at once.
    pub fn collect(&self) {
        if let Some(stream) = self.0.get() {
            stream.collect();
        }
    }

    /// Waits for the launches timed so far, and hands them on. The timer stays usable.
    pub fn finish(&self) {
        if let Some(stream) = self.0.get() {
            stream.finish();
        }
    }
}

impl std::fmt::Debug for CudaTimer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CudaTimer").finish_non_exhaustive()
    }
}

/// The settings of a [`CudaTimer`].
#[derive(Clone, Debug, Default)]
#[must_use = "a builder does nothing until it is built"]
pub struct CudaTimerBuilder {
    name: Option<String>,
    device_ordinal: Option<u32>,
    queue: Option<u32>,
    max_pending: Option<u32>,
}

impl CudaTimerBuilder {
    /// Names the track. The default is `CUDA <device ordinal> stream <queue>`.
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        self.name = crate::ENABLED.then(|| name.as_ref().to_owned());
        self
    }

    /// Sets the device ordinal that the capture filter sees. The default is CUDA's own.
    pub fn device_ordinal(mut self, ordinal: u32) -> Self {
        self.device_ordinal = Some(ordinal);
        self
    }

    /// Sets the queue number that the capture filter sees.
    ///
    /// The default is the lowest number that no other live timer has on this device.
    pub fn queue(mut self, queue: u32) -> Self {
        self.queue = Some(queue);
        self
    }

    /// Limits the launches that await their times on one track. The default is 16,384.
    ///
    /// Each holds two events. Launches past the limit run untimed, and are counted as lost.
    pub fn max_pending(mut self, launches: u32) -> Self {
        self.max_pending = Some(launches);
        self
    }

    /// Makes a timer for `stream`, and keeps the stream alive.
    ///
    /// This cannot fail: if the driver does, launches still run and are counted as lost.
    pub fn build(self, profiler: &Profiler, stream: &Arc<CudaStream>) -> CudaTimer {
        CudaTimer(Live::new(|| {
            Arc::new(Stream::new(self, profiler, Target::new(stream)))
        }))
    }

    /// Makes a timer for a raw stream.
    ///
    /// The null, legacy and per-thread handles mean those of the context that is current now.
    ///
    /// # Safety
    ///
    /// `stream` must be valid now and at each launch. Its context must outlive the timer and all of
    /// its clones.
    pub unsafe fn build_raw(self, profiler: &Profiler, stream: sys::CUstream) -> CudaTimer {
        CudaTimer(Live::new(|| {
            // SAFETY: the caller's promise is the same.
            let target = unsafe { Target::from_raw(stream) };
            Arc::new(Stream::new(self, profiler, target))
        }))
    }
}
