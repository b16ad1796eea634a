//! Times kernel launches on a CUDA stream.
//!
//! [`CudaTimer::launch`] records a pooled event on each side of the caller's launch. Later launches
//! poll those events, and hand the finished ones to a [`Timeline`]. Only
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

mod driver;
mod probes;
mod stream;

use std::sync::{Arc, Weak};

/// The version of `cudarc` whose types this module takes.
pub use cudarc;
use cudarc::driver::{CudaStream, sys};
use parking_lot::{Mutex, RwLock};

use self::driver::Target;
use self::stream::Stream;
use crate::device::{DeviceApi, Timeline};
use crate::live::Live;
use crate::{Counter, Profiler, Zone};

const DEFAULT_MAX_PENDING: u32 = 16_384;

/// The device ordinal and queue number of every live timer.
static PLACES: Mutex<Vec<(u32, u32)>> = Mutex::new(Vec::new());

thread_local! {
    /// Identifies a thread, and shows when it has ended.
    static THREAD: Arc<()> = Arc::new(());
}

/// Gives each launch on one CUDA stream a host zone and a device zone.
///
/// Clones share their state, and any thread may use them. On the per-thread stream each thread gets
/// a track of its own. With profiling off the timer is zero-sized and calls no driver.
///
/// Dropping the last clone collects what has finished, and counts the rest as lost.
#[derive(Clone)]
pub struct CudaTimer(Live<Arc<Timer>>);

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
        // SAFETY: the caller keeps the stream valid at each launch, and its context alive.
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
            Some(timer) => timer.stream().launch(zone.into(), launch),
            None => launch(),
        }
    }

    /// Hands on every launch that has finished, without waiting.
    ///
    /// Launching does this too, and so does [`Profiler::finish`]. Call it before a pause, so that the last kernels show at once.
    pub fn collect(&self) {
        if let Some(timer) = self.0.get() {
            timer.collect();
        }
    }

    /// Waits for the launches timed so far, and hands them on. The timer stays usable.
    pub fn finish(&self) {
        if let Some(timer) = self.0.get() {
            timer.streams().for_each(|stream| stream.finish());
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
    /// Names the track. The default is `CUDA <device ordinal> stream <queue> (<device name>)`.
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
            Timer::new(self, profiler, Target::new(stream))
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
            // SAFETY: the caller says that the stream is valid, and that its context outlives the timer.
            let target = unsafe { Target::from_raw(stream) };
            Timer::new(self, profiler, target)
        }))
    }
}

/// What the clones of a [`CudaTimer`] share.
struct Timer {
    profiler: Profiler,
    target: Arc<Target>,
    name: String,
    place: (u32, u32),
    max_pending: u32,
    /// One stream. The per-thread handle stands for a stream per thread, which is kept beside it.
    streams: RwLock<Vec<(Weak<()>, Arc<Stream>)>>,
}

impl Timer {
    fn new(settings: CudaTimerBuilder, profiler: &Profiler, target: Target) -> Arc<Self> {
        if profiler.counters().contains(&Counter::Invocations) {
            profiler.warn("CUDA launches have no `invocations` counter: only Vulkan offers it");
        }
        let (ordinal, model) = target
            .bind()
            .ok()
            .and_then(|driver| driver.device())
            .unzip();
        if let Some(Some(model)) = &model {
            let version =
                driver::version().map(|it| format!("CUDA {}.{}", it / 1000, it % 1000 / 10));
            profiler.describe_device(model, &version.unwrap_or_default());
        }
        let device = settings.device_ordinal.or(ordinal).unwrap_or(0);
        let mut places = PLACES.lock();
        let unused = || (0..u32::MAX).find(|&queue| !places.contains(&(device, queue)));
        let queue = settings.queue.or_else(unused).unwrap_or(0);
        places.push((device, queue));
        let name = settings.name.unwrap_or_else(|| match model.flatten() {
            Some(model) => format!("CUDA {device} stream {queue} ({model})"),
            None => format!("CUDA {device} stream {queue}"),
        });
        let timer = Arc::new(Self {
            profiler: profiler.clone(),
            target: Arc::new(target),
            name,
            place: (device, queue),
            max_pending: settings.max_pending.unwrap_or(DEFAULT_MAX_PENDING),
            streams: RwLock::default(),
        });
        profiler.before_finish(&timer, Self::collect);
        timer
    }

    fn collect(&self) {
        self.streams().for_each(|stream| stream.poll(usize::MAX));
    }

    /// Visits the streams without holding the list's lock.
    fn streams(&self) -> impl Iterator<Item = Arc<Stream>> {
        (0..).map_while(|index| Some(self.streams.read().get(index)?.1.clone()))
    }

    /// The stream that the calling thread launches on.
    fn stream(&self) -> Arc<Stream> {
        let thread = match self.target.is_per_thread() {
            true => THREAD.try_with(Arc::downgrade).unwrap_or_default(),
            false => Weak::new(),
        };
        let known = self
            .streams
            .read()
            .iter()
            .find_map(|(owner, stream)| owner.ptr_eq(&thread).then(|| stream.clone()));
        known.unwrap_or_else(|| self.adopt(thread))
    }

    /// Gives `thread` a stream that no live thread owns, or else a new one.
    #[cold]
    fn adopt(&self, thread: Weak<()>) -> Arc<Stream> {
        let mut streams = self.streams.write();
        if let Some((owner, stream)) = streams.iter_mut().find(|(t, _)| t.strong_count() == 0) {
            *owner = thread;
            return stream.clone();
        }
        let name = match self.target.is_per_thread() {
            true => format!("{} thread {}", self.name, streams.len()),
            false => self.name.clone(),
        };
        let timeline = Timeline::builder(&name)
            .api(DeviceApi::Cuda)
            .device_ordinal(self.place.0)
            .queue(self.place.1)
            .build(&self.profiler)
            .expect("the default period and width are valid");
        let (target, profiler) = (self.target.clone(), self.profiler.clone());
        let stream = Stream::new(name, target, timeline, profiler, self.max_pending);
        let stream = Arc::new(stream);
        streams.push((thread, stream.clone()));
        stream
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let mut places = PLACES.lock();
        if let Some(index) = places.iter().position(|&place| place == self.place) {
            places.swap_remove(index);
        }
    }
}
