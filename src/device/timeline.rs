//! One queue's launches, from raw timestamps to finished intervals.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::device_clock::{DeviceClock, Placed, Raw};
use super::lanes::Lanes;
use crate::error::SetupError;
use crate::live::Live;
use crate::profiler::{DeviceLaunch, Flush, Profiler, Zone};
use crate::record::{DeviceApi, Loss};
use crate::{clock, tracy};

/// This many completed launches are flushed without being asked.
const MAX_QUEUED: usize = 4096;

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
    ns_per_tick: clock::Ratio,
    device_ordinal: u32,
    queue: u32,
    /// The host time of the latest reading. The present is never taken to be earlier.
    latest_reading_ns: AtomicI64,
    state: Mutex<State>,
    /// Dropped last, so that a profiler finishes only after its timelines have flushed.
    _profiler: Profiler,
}

struct State {
    clock: DeviceClock,
    lanes: Lanes,
    completed: Vec<Completed>,
    /// Where each of `completed` lies, with its index. Empty between flushes.
    placed: Vec<(Placed, usize)>,
}

struct Completed {
    launch: Pending,
    start: u64,
    end: u64,
    invocations: Option<u64>,
}

/// A launch whose device times are not known yet. Give it to [`Timeline::complete`] or
/// [`Timeline::abandon`]. Until then it counts as [`Loss::Unfinished`].
#[must_use = "a launch that is never completed counts as lost"]
pub struct Launch(Live<Pending>);

struct Pending {
    launch: DeviceLaunch,
    /// Tracy's clock at the launch, which is cheaper to read than the host's.
    ticks: i64,
    latest_reading_ns: i64,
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
                ns_per_tick: clock::Ratio::new(tracy.ns_per_tick()),
                device_ordinal,
                queue,
                latest_reading_ns: AtomicI64::new(0),
                state: Mutex::new(State {
                    clock: DeviceClock::new(period_ns, valid_bits),
                    lanes: Lanes::new(tracy, name.to_owned(), api),
                    completed: Vec::with_capacity(MAX_QUEUED),
                    placed: Vec::with_capacity(MAX_QUEUED),
                }),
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
            let host_ns = clock::ns_at(at);
            if host_ns.abs_diff(clock::now_ns()) > MAX_READING_DISTANCE_NS {
                return;
            }
            shared.state.lock().clock.calibrate(ticks, host_ns);
            shared.latest_reading_ns.fetch_max(host_ns, Relaxed);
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
        let launch = self.on_queue(zone).submit()?;
        let latest_reading_ns = shared.latest_reading_ns.load(Relaxed);
        Some(Launch(Live::new(|| Pending {
            launch,
            ticks: shared.tracy.ticks(),
            latest_reading_ns,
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

    /// Gives a launch its raw timestamps, in any order of launches. They reach Tracy and the sinks at
    /// the next [`flush`](Self::flush).
    #[inline(always)]
    pub fn complete(&self, launch: Launch, start_ticks: u64, end_ticks: u64) {
        self.queue(launch, start_ticks, end_ticks, None);
    }

    #[cfg(feature = "vulkan")]
    pub(crate) fn complete_with_invocations(
        &self,
        launch: Launch,
        start: u64,
        end: u64,
        invocations: u64,
    ) {
        self.queue(launch, start, end, Some(invocations));
    }

    #[inline(always)]
    fn queue(&self, launch: Launch, start: u64, end: u64, invocations: Option<u64>) {
        if let (Some(shared), Some(launch)) = (self.0.get(), launch.0.into_inner()) {
            let mut state = shared.state.lock();
            state.completed.push(Completed {
                launch,
                start,
                end,
                invocations,
            });
            if state.completed.len() >= MAX_QUEUED {
                shared.flush_locked(&mut state);
            }
        }
    }

    /// Counts a launch whose times will never be known.
    pub fn abandon(&self, launch: Launch, cause: Loss) {
        if let Some(pending) = launch.0.into_inner() {
            pending.launch.lose(cause);
        }
    }

    /// Sorts the completed launches, and hands them on. Call it after each batch of them. It also
    /// happens every 4,096 launches, when the last clone drops, and when the profiler finishes.
    #[inline]
    pub fn flush(&self) {
        if let Some(shared) = self.0.get() {
            shared.flush();
        }
    }
}

impl Shared {
    fn flush_locked(&self, state: &mut State) {
        let State {
            clock,
            lanes,
            completed,
            placed,
        } = state;
        if completed.is_empty() {
            return;
        }
        // Read in this order, an interruption in between makes launches seem earlier, and not later.
        let (real_ns, ticks) = (clock::now_ns(), self.tracy.ticks());
        let now_ns = real_ns.max(self.latest_reading_ns.load(Relaxed));
        let raw = |done: &Completed| {
            let age_ns = self.ns_per_tick.of(ticks - done.launch.ticks);
            let launched_ns = (real_ns - age_ns)
                .max(done.launch.latest_reading_ns)
                .min(now_ns);
            Raw {
                start: done.start,
                end: done.end,
                launched_ns,
            }
        };
        if clock.is_guessing() {
            completed
                .iter()
                .for_each(|done| clock.learn(raw(done), now_ns));
        }
        for (index, done) in completed.iter().enumerate() {
            match clock.place(raw(done), now_ns) {
                Ok(at) => placed.push((at, index)),
                Err(loss) => done.launch.launch.lose(loss),
            }
        }
        placed.sort_unstable_by_key(|(at, _)| (at.start_ticks, at.end_ticks));
        for (at, index) in placed.drain(..) {
            let done = &completed[index];
            lanes.record(&done.launch.launch, at, done.invocations);
        }
        completed.clear();
    }
}

impl Flush for Shared {
    fn flush(&self) {
        self.flush_locked(&mut self.state.lock());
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
