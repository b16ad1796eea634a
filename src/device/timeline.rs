//! One queue's launches, from raw timestamps to finished intervals.

#![cfg_attr(not(feature = "measure"), allow(unused_variables, dead_code))]

use std::fmt;
use std::time::Instant;

#[cfg(feature = "measure")]
use super::collector::Collector;
#[cfg(feature = "measure")]
use super::placement::DeviceClock;
use crate::error::SetupError;
#[cfg(feature = "measure")]
use crate::event::Queue;
use crate::event::{DeviceApi, Loss};
use crate::live::{ENABLED, live, state, unwind_safe};
#[cfg(feature = "measure")]
use crate::profiler::engine::Late;
use crate::profiler::{Profiler, Submission, Zone};

/// Turns one queue's raw device timestamps into GPU zones. It serves any API that can write a
/// timestamp before and after a kernel.
///
/// It unwraps narrow counters, follows drift, orders intervals, and moves overlapping ones to a
/// further lane. Durations that cannot be true are counted as a [`Loss`], and never drawn. Clones
/// share everything, and no method waits for the device.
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
pub struct Timeline(state!(std::sync::Arc<Collector>));

/// A launch whose device times are not known yet. Give it to [`Timeline::complete`] or
/// [`Timeline::abandon`]. Until then it counts as [`Loss::Unfinished`].
#[must_use = "a launch that is never completed counts as lost"]
pub struct Launch(state!(Late));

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
    /// The period or the width is out of range. Without `measure` or `profile` nothing is checked.
    pub fn build(self, profiler: &Profiler) -> Result<Timeline, SetupError> {
        let (period_ns, valid_bits) = (self.period_ns, self.valid_bits);
        if ENABLED {
            check_counter(period_ns, valid_bits)?;
        }
        Ok(Timeline(live!({
            let (name, api) = (self.name.to_owned(), self.api);
            let place = (self.device_ordinal, self.queue);
            let clock = DeviceClock::new(period_ns, valid_bits);
            Collector::new(profiler, Queue { name, api }, place, clock)
        })))
    }
}

pub(super) fn check_counter(period_ns: f64, valid_bits: u32) -> Result<(), SetupError> {
    if !(1e-3..=1e3).contains(&period_ns) {
        let message = format!("{period_ns} is not from 0.001 to 1000");
        return Err(SetupError::new("period_ns", message));
    }
    if !(8..=64).contains(&valid_bits) {
        let message = format!("{valid_bits} is not from 8 to 64");
        return Err(SetupError::new("valid_bits", message));
    }
    Ok(())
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
    /// follows any drift. One from the future, or more than a day old, is ignored.
    ///
    /// Without readings, durations are as exact, and zones are placed by cause and effect: each lies
    /// between its launch and the flush that followed it, the first of them right at its launch. Wrong
    /// readings cost no duration either. A launch that they cannot place is drawn at its launch, and
    /// counted as [unaligned](crate::Report::unaligned).
    pub fn calibrate(&self, ticks: u64, at: Instant) {
        live!(self.0.calibrate(ticks, at))
    }

    /// For this project's tests: stops the host's clock at `now`, as this timeline sees it.
    #[doc(hidden)]
    pub fn set_host_clock(&self, now: Instant) {
        live!(self.0.host_clock.set(now))
    }

    /// Whether the launch passes the filter. Ask while recording a command buffer, to leave out the
    /// timestamps of one that does not. Pauses and `FRAMES` apply later, when it is submitted.
    #[inline]
    pub fn wants<'a>(&self, zone: impl Into<Zone<'a>>) -> bool {
        live!(self.0.wants(zone.into()))
    }

    /// Counts one execution. Call it just *before* the work is handed to the device, each time.
    /// `None` means that its times are not wanted: it is left out, or nothing would take them.
    ///
    /// The trace draws an arrow to it from the zone or region that is open on this thread.
    #[inline(always)]
    pub fn submit<'a>(&self, zone: impl Into<Zone<'a>>) -> Option<Launch> {
        live!(self.0.submit(zone.into(), None).map(Launch))
    }

    /// Like [`submit`](Self::submit), but the launch's time, regions and arrow are those of
    /// `submission`, and not of this thread now. One submission serves all of a command buffer's launches.
    #[inline(always)]
    pub fn submit_as<'a>(
        &self,
        zone: impl Into<Zone<'a>>,
        submission: Submission,
    ) -> Option<Launch> {
        live!(self.0.submit(zone.into(), Some(submission.0)).map(Launch))
    }

    /// [Submits](Self::submit) a launch, and runs `enqueue` in a host zone. `enqueue` is told whether
    /// to write timestamps. No lock is held while it runs.
    ///
    /// This suits an API whose launch starts the work. Where commands are recorded first, use
    /// [`wants`](Self::wants) then, and `submit` at the submission.
    #[inline]
    pub fn launch<'a, R>(
        &self,
        zone: impl Into<Zone<'a>>,
        enqueue: impl FnOnce(bool) -> R,
    ) -> (R, Option<Launch>) {
        let zone = zone.into();
        self.enqueue(zone, None, || {
            let launch = self.submit(zone);
            (enqueue(launch.is_some()), launch)
        })
    }

    /// Runs `enqueue` in the host zone of a launch, which is given if it has been submitted already.
    #[inline]
    pub(crate) fn enqueue<R>(
        &self,
        zone: Zone<'_>,
        launch: Option<&mut Launch>,
        enqueue: impl FnOnce() -> R,
    ) -> R {
        #[cfg(feature = "measure")]
        let _entered = self.0.enter(zone, launch.map(|launch| &mut launch.0));
        enqueue()
    }

    /// Gives a launch its raw timestamps, in any order of launches. They reach the outputs at the next
    /// [`flush`](Self::flush).
    #[inline(always)]
    pub fn complete(&self, launch: Launch, start_ticks: u64, end_ticks: u64) {
        live!(self.0.complete(launch.0, [start_ticks, end_ticks], None))
    }

    /// Like [`complete`](Self::complete), with the launch's count of
    /// [invocations](crate::Counter::Invocations) if it has one.
    #[cfg(feature = "vulkan")]
    #[inline(always)]
    pub(crate) fn complete_counted(&self, launch: Launch, ticks: [u64; 2], count: Option<u64>) {
        live!(self.0.complete(launch.0, ticks, count))
    }

    /// Counts a launch whose times will never be known.
    pub fn abandon(&self, launch: Launch, cause: Loss) {
        live!(launch.0.abandon(cause))
    }

    /// Sorts the completed launches, and hands them on. Call it after each batch of them. It also
    /// happens when 4,096 are waiting, when the last clone drops, and when the profiler finishes.
    #[inline]
    pub fn flush(&self) {
        live!(self.0.flush())
    }
}

unwind_safe!(Timeline, Launch);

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
