//! One queue's launches, from raw timestamps to finished intervals.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::batch::{Batch, Completed, Details};
use super::device_clock::DeviceClock;
use super::lanes::Lanes;
use super::resolver::Resolver;
use crate::error::SetupError;
use crate::event::{DeviceApi, Loss};
use crate::live::Live;
use crate::profiler::{BriefLock, DeviceLaunch, Flush, Profiler, Zone};
use crate::{clock, tracy};

/// With up to this many launches in flight, their details allocate nothing once warm.
const MAX_SPARE: usize = 1 << 20;

/// A reading further than a day from the present would put zones past the end of Tracy's timeline.
const MAX_READING_DISTANCE_NS: u64 = 24 * 3600 * 1_000_000_000;

/// Turns one queue's raw device timestamps into GPU zones. It serves any API that can write a
/// timestamp before and after a kernel.
///
/// It unwraps narrow counters, follows drift, orders intervals, and moves overlapping ones to a
/// further track. Times that cannot be true are counted as a [`Loss`], and never drawn. Clones share
/// everything, and no method waits for the device.
///
/// ```
/// use kernelscope::device::{DeviceApi, Timeline};
/// # fn device_clock() -> u64 { 1000 }
/// # fn enqueue(_with_timestamps: bool) {}
/// # fn timestamps() -> (u64, u64) { (1100, 1200) }
///
/// let profiler = kernelscope::global();
/// let timeline = Timeline::builder("HIP stream 0").api(DeviceApi::Hip).period_ns(10.0).build(profiler)?;
/// timeline.calibrate(device_clock(), std::time::Instant::now());
///
/// let ((), launch) = timeline.launch(profiler.kernel("softmax"), |timed| enqueue(timed));
///
/// // Later, once the device has finished:
/// if let Some(launch) = launch {
///     let (start, end) = timestamps();
///     timeline.complete(launch, start, end);
/// }
/// timeline.flush();
/// # Ok::<(), kernelscope::SetupError>(())
/// ```
#[derive(Clone)]
pub struct Timeline(Live<Arc<Shared>>);

struct Shared {
    tracy: tracy::Client,
    device_ordinal: u32,
    queue: u32,
    /// The host time of the latest reading. The present is never taken to be earlier.
    latest_reading_ns: AtomicI64,
    /// Whether that time was still to come when the last reading was given, as in a simulation.
    is_ahead: AtomicBool,
    /// A flush takes the whole batch, so that `complete` does not wait for it.
    waiting: BriefLock<Batch>,
    resolver: Mutex<Resolver>,
    /// Boxes for the launches to come.
    #[expect(clippy::vec_box)]
    spare: BriefLock<Vec<Box<Details>>>,
    /// Dropped last, so that a profiler finishes only after its timelines have flushed.
    _profiler: Profiler,
}

/// A launch whose device times are not known yet. Give it to [`Timeline::complete`] or
/// [`Timeline::abandon`]. Until then it counts as [`Loss::Unfinished`].
#[must_use = "a launch that is never completed counts as lost"]
pub struct Launch(Live<Pending>);

struct Pending {
    launch: DeviceLaunch,
    launched: i64,
    /// Boxed, so that a launch without any is cheap to move.
    details: Option<Box<Details>>,
}

/// Describes a [`Timeline`]'s queue and its counter.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TimelineBuilder<'a> {
    name: &'a str,
    api: DeviceApi,
    period_ns: f64,
    valid_bits: u32,
    device_ordinal: u32,
    queue: u32,
}

impl TimelineBuilder<'_> {
    /// The API that Tracy labels the track with.
    pub fn api(self, api: DeviceApi) -> Self {
        Self { api, ..self }
    }

    /// The nanoseconds in one tick of the device's counter, from 0.001 to 1000. The default is 1.
    pub fn period_ns(self, period_ns: f64) -> Self {
        Self { period_ns, ..self }
    }

    /// The width of the counter, from 8 to the default of 64. With a narrow one, a kernel must start
    /// within three quarters of a round of its launch, and take less than 15/16 of a round.
    pub fn valid_bits(self, valid_bits: u32) -> Self {
        Self { valid_bits, ..self }
    }

    /// The device's number, for the capture filter. The default is 0.
    pub fn device_ordinal(self, device_ordinal: u32) -> Self {
        Self {
            device_ordinal,
            ..self
        }
    }

    /// The queue's number, for the capture filter. The default is 0.
    pub fn queue(self, queue: u32) -> Self {
        Self { queue, ..self }
    }

    /// Makes the timeline. Tracy gets its track with its first zone.
    ///
    /// # Errors
    ///
    /// The period or the width is out of range. Without the `profile` feature nothing is checked.
    pub fn build(self, profiler: &Profiler) -> Result<Timeline, SetupError> {
        Live::try_new(|| {
            let Self {
                name,
                api,
                period_ns,
                valid_bits,
                device_ordinal,
                queue,
            } = self;
            if !(1e-3..=1e3).contains(&period_ns) {
                return Err(SetupError::new(
                    "period_ns",
                    format!("{period_ns} is not from 0.001 to 1000"),
                ));
            }
            if !(8..=64).contains(&valid_bits) {
                return Err(SetupError::new(
                    "valid_bits",
                    format!("{valid_bits} is not from 8 to 64"),
                ));
            }
            let tracy = profiler
                .tracy()
                .expect("a profiler has a client where a timeline has state");
            let shared = Arc::new(Shared {
                tracy,
                device_ordinal,
                queue,
                latest_reading_ns: AtomicI64::new(0),
                is_ahead: AtomicBool::new(false),
                waiting: BriefLock::new(Batch::new()),
                spare: BriefLock::default(),
                resolver: Mutex::new(Resolver::new(
                    tracy,
                    DeviceClock::new(period_ns, valid_bits),
                    Lanes::new(tracy, name.to_owned(), api),
                )),
                _profiler: profiler.clone(),
            });
            profiler.flush_at_finish(Arc::<Shared>::downgrade(&shared));
            Ok(shared)
        })
        .map(Timeline)
    }
}

impl Timeline {
    /// Describes a timeline whose track is called `name`.
    pub fn builder(name: &str) -> TimelineBuilder<'_> {
        TimelineBuilder {
            name,
            api: DeviceApi::Other,
            period_ns: 1.0,
            valid_bits: 64,
            device_ordinal: 0,
            queue: 0,
        }
    }

    /// Says that the device's counter read `ticks` at the instant `at`. About one reading a second
    /// follows any drift. One that is more than a day from now is ignored.
    ///
    /// Without readings, durations are as exact, and zones are placed by cause and effect: each lies
    /// between its launch and the flush that followed it, the first of them right at its launch.
    pub fn calibrate(&self, ticks: u64, at: Instant) {
        if let Some(shared) = self.0.get() {
            let (host_ns, now_ns) = (clock::ns_at(at), clock::now_ns());
            if host_ns.abs_diff(now_ns) > MAX_READING_DISTANCE_NS {
                return;
            }
            let mut resolver = shared.resolver.lock();
            resolver.clock.calibrate(ticks, host_ns);
            let latest_ns = shared
                .latest_reading_ns
                .fetch_max(host_ns, Relaxed)
                .max(host_ns);
            shared.is_ahead.store(latest_ns > now_ns, Relaxed);
        }
    }

    #[inline(always)]
    fn on_queue<'a>(&self, zone: impl Into<Zone<'a>>) -> Zone<'a> {
        let zone = zone.into();
        self.0
            .get()
            .map_or(zone, |shared| zone.on(shared.device_ordinal, shared.queue))
    }

    /// Whether the launch passes the filter. Ask while recording a command buffer, to leave out the
    /// timestamps of one that does not.
    #[inline]
    pub fn wants<'a>(&self, zone: impl Into<Zone<'a>>) -> bool {
        self.on_queue(zone).passes_filter()
    }

    /// Counts one execution. Call it just *before* the work is handed to the device, each time.
    /// `None` means that its times are not wanted: it is filtered out, or nothing would take them.
    #[inline(always)]
    pub fn submit<'a>(&self, zone: impl Into<Zone<'a>>) -> Option<Launch> {
        let shared = self.0.get()?;
        let zone = zone.into();
        let (launch, details) = if !shared.is_ahead.load(Relaxed)
            && let Some(launch) = zone.submit_plain()
        {
            (launch, None)
        } else {
            std::hint::cold_path();
            shared.submit(self.on_queue(zone).without_text())?
        };
        let launched = shared.tracy.ticks();
        Some(Launch(Live::new(|| Pending {
            launch,
            launched,
            details,
        })))
    }

    /// [Submits](Self::submit) a launch, and runs `enqueue` in a host zone. `enqueue` is told whether
    /// to write timestamps. No lock is held while it runs.
    #[inline]
    pub fn launch<'a, R>(
        &self,
        zone: impl Into<Zone<'a>>,
        enqueue: impl FnOnce(bool) -> R,
    ) -> (R, Option<Launch>) {
        let zone = self.on_queue(zone);
        let _host_zone = zone.passes_filter().then(|| zone.enter_enqueue());
        let launch = self.submit(zone);
        (enqueue(launch.is_some()), launch)
    }

    /// Runs `enqueue` in the host zone of a launch that has been [submitted](Self::submit).
    #[cfg(feature = "cuda")]
    pub(crate) fn enqueue<R>(
        &self,
        zone: Zone<'_>,
        _launch: Option<&Launch>,
        enqueue: impl FnOnce() -> R,
    ) -> R {
        let zone = self.on_queue(zone);
        let _host_zone = zone.passes_filter().then(|| zone.enter_enqueue());
        enqueue()
    }

    /// Gives a launch its raw timestamps, in any order of launches. They reach Tracy and the sinks at
    /// the next [`flush`](Self::flush).
    #[inline(always)]
    pub fn complete(&self, launch: Launch, start_ticks: u64, end_ticks: u64) {
        let (Some(shared), Some(pending)) = (self.0.get(), launch.0.into_inner()) else {
            return;
        };
        let completed = pending.completed(start_ticks, end_ticks);
        if pending.details.is_none()
            && let Some(mut waiting) = shared.waiting.try_lock()
            && waiting.try_push(completed)
        {
            return;
        }
        std::hint::cold_path();
        shared.queue(pending, start_ticks, end_ticks, None);
    }

    #[cfg(feature = "vulkan")]
    pub(crate) fn complete_with_invocations(
        &self,
        launch: Launch,
        start: u64,
        end: u64,
        invocations: u64,
    ) {
        if let (Some(shared), Some(pending)) = (self.0.get(), launch.0.into_inner()) {
            shared.queue(pending, start, end, Some(invocations));
        }
    }

    /// Counts a launch whose times will never be known.
    pub fn abandon(&self, launch: Launch, cause: Loss) {
        if let (Some(shared), Some(pending)) = (self.0.get(), launch.0.into_inner()) {
            shared.unbox(pending.details);
            pending.launch.lose(cause);
        }
    }

    /// Sorts the completed launches, and hands them on. Call it after each batch of them. It also
    /// happens when 4,096 are waiting, when the last clone drops, and when the profiler finishes.
    #[inline]
    pub fn flush(&self) {
        if let Some(shared) = self.0.get() {
            shared.flush();
        }
    }
}

impl Pending {
    #[inline(always)]
    fn completed(&self, start: u64, end: u64) -> Completed {
        Completed {
            launch: self.launch,
            launched: self.launched,
            start,
            end,
        }
    }
}

impl Shared {
    fn submit(&self, zone: Zone<'_>) -> Option<(DeviceLaunch, Option<Box<Details>>)> {
        let (launch, facts) = zone.submit()?;
        let is_ahead = self.is_ahead.load(Relaxed);
        let details = Details {
            facts,
            invocations: None,
            not_before_ns: is_ahead.then(|| self.latest_reading_ns.load(Relaxed)),
        };
        let boxed = (!details.is_empty()).then(|| {
            let mut boxed = self.spare.lock().pop().unwrap_or_default();
            *boxed = details;
            boxed
        });
        Some((launch, boxed))
    }

    /// Takes a launch's details, and keeps their box for another.
    fn unbox(&self, boxed: Option<Box<Details>>) -> Details {
        boxed.map_or_else(Details::default, |boxed| {
            let (details, mut spare) = (*boxed, self.spare.lock());
            if spare.len() < MAX_SPARE {
                spare.push(boxed);
            }
            details
        })
    }

    fn queue(&self, pending: Pending, start: u64, end: u64, invocations: Option<u64>) {
        let completed = pending.completed(start, end);
        let details = Details {
            invocations,
            ..self.unbox(pending.details)
        };
        while !self.waiting.lock().try_push_with(completed, details) {
            self.flush();
        }
    }
}

impl Flush for Shared {
    fn flush(&self) {
        let mut resolver = self.resolver.lock();
        std::mem::swap(&mut resolver.batch, &mut self.waiting.lock());
        resolver.resolve(self.latest_reading_ns.load(Relaxed));
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.flush();
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline").finish_non_exhaustive()
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").finish_non_exhaustive()
    }
}
