//! What a timeline does when it measures: it dates launches, gathers them, and has them placed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::placement::{Completed, DeviceClock, Present, Raw, Resolver};
use crate::clock;
use crate::event::Queue;
use crate::profiler::engine::{DeviceLaunch, Entered, Flush, Submission};
use crate::profiler::{Profiler, Zone};

/// A launch that finds this many waiting flushes them.
const MAX_WAITING: usize = 4096;

/// A reading further than a day from the present would put zones past the end of Tracy's timeline.
const MAX_READING_DISTANCE_NS: u64 = 24 * 3600 * 1_000_000_000;

/// An interval is drawn after the start of its host zone, but is moved by no more than this to get there.
/// CUDA's first event precedes the host zone, by a long time if the thread was preempted in between.
const MAX_DELAY_NS: i64 = 1_000_000;

pub(super) struct Collector {
    name: String,
    /// The device's ordinal and the queue's number.
    place: (u32, u32),
    /// The host time of the last reading. No launch is taken to be earlier.
    last_reading_ns: AtomicI64,
    /// A flush swaps this for an empty batch, so that `complete` does not wait for the outputs.
    waiting: Mutex<Vec<Completed>>,
    resolver: Mutex<Resolver>,
    has_warned: AtomicBool,
    /// Dropped last, so that a profiler finishes only after its timelines have flushed.
    profiler: Profiler,
}

/// A launch that has been submitted.
pub(super) struct Submitted {
    pub(super) launch: DeviceLaunch,
    at: Present,
}

/// A submission, and its time.
#[derive(Clone, Copy)]
pub(super) struct Dated {
    submission: Submission,
    at: Present,
}

impl Collector {
    pub(super) fn new(
        profiler: &Profiler,
        queue: Queue,
        place: (u32, u32),
        clock: DeviceClock,
    ) -> Arc<Self> {
        let collector = Arc::new(Self {
            name: queue.name.clone(),
            place,
            last_reading_ns: AtomicI64::new(0),
            waiting: Mutex::new(Vec::with_capacity(MAX_WAITING)),
            resolver: Mutex::new(Resolver::new(queue, clock, MAX_WAITING)),
            has_warned: AtomicBool::new(false),
            profiler: profiler.clone(),
        });
        (profiler.recorder()).flush_at_finish(Arc::<Self>::downgrade(&collector));
        collector
    }

    pub(super) fn calibrate(&self, ticks: u64, at: Instant) {
        let device_clock = &mut self.resolver.lock().clock;
        let host_ns = device_clock.anchor.convert(at);
        if host_ns.abs_diff(clock::now_ns().cast_signed()) <= MAX_READING_DISTANCE_NS {
            device_clock.calibrate(ticks, host_ns);
            self.last_reading_ns.store(host_ns, Relaxed);
        }
    }

    #[inline]
    pub(super) fn on_queue<'a>(&self, zone: Zone<'a>) -> Zone<'a> {
        zone.on(self.place.0, self.place.1)
    }

    #[inline]
    pub(super) fn wants(&self, zone: Zone<'_>) -> bool {
        let zone = self.on_queue(zone);
        let (kernel, details) = zone.parts();
        kernel.wants(details)
    }

    #[inline(always)]
    pub(super) fn submit(&self, zone: Zone<'_>) -> Option<Submitted> {
        let zone = self.on_queue(zone);
        let (kernel, details) = zone.parts();
        if !kernel.admits(details) {
            return None;
        }
        let Dated { submission, at } = self.submit_many(zone, 1)?;
        let launch = submission.launch(kernel, details);
        Some(Submitted { launch, at })
    }

    /// Submits `first` and the launches of its profiler that follow, before anything else is known of them.
    #[inline(always)]
    pub(super) fn submit_many(&self, first: Zone<'_>, launches: u64) -> Option<Dated> {
        let submission = Submission::begin(first.parts().0.recorder, launches)?;
        let real_ns = clock::now_ns().cast_signed();
        let ns = real_ns.max(self.last_reading_ns.load(Relaxed));
        let at = Present { real_ns, ns };
        Some(Dated { submission, at })
    }

    /// One of the launches that [`submit_many`](Self::submit_many) counted, unless it is filtered out.
    #[cfg(feature = "vulkan")]
    #[inline(always)]
    pub(super) fn take_one(
        &self,
        Dated { submission, at }: Dated,
        zone: Zone<'_>,
    ) -> Option<Submitted> {
        let zone = self.on_queue(zone);
        let (kernel, details) = zone.parts();
        if !kernel.admits(details) {
            kernel.withdraw_launch();
            return None;
        }
        let launch = submission.launch(kernel, details);
        Some(Submitted { launch, at })
    }

    /// Opens the host zone around the call that enqueues a launch, which may have been submitted already.
    #[inline]
    pub(super) fn enter(&self, zone: Zone<'_>, submitted: Option<&mut Submitted>) -> Entered {
        let zone = self.on_queue(zone);
        let (kernel, details) = zone.parts();
        let entered = kernel.enter_enqueue(details);
        if let Some(Submitted { launch, at }) = submitted
            && let Some(start_ns) = launch.tie_to_open_zone()
        {
            at.ns = (start_ns.cast_signed()).clamp(at.ns, at.ns + MAX_DELAY_NS);
        }
        entered
    }

    #[inline(always)]
    pub(super) fn complete(&self, submitted: Submitted, ticks: [u64; 2], invocations: Option<u64>) {
        let mut waiting = self.waiting.lock();
        while waiting.len() == MAX_WAITING {
            parking_lot::MutexGuard::unlocked(&mut waiting, || self.flush());
        }
        // Unlike `push`, this writes the large launch straight into its place.
        let ([start, end], launched) = (ticks, submitted.at);
        waiting.extend(std::iter::once_with(|| Completed {
            launch: submitted.launch,
            raw: Raw {
                start,
                end,
                launched,
            },
            invocations,
        }));
    }
}

impl Flush for Collector {
    fn flush(&self) {
        let mut resolver = self.resolver.lock();
        std::mem::swap(&mut resolver.batch, &mut self.waiting.lock());
        if !resolver.batch.is_empty() && !resolver.resolve() && !self.has_warned.swap(true, Relaxed)
        {
            self.profiler.recorder().warnings.add(format_args!(
                "{}: the readings of the device's clock cannot place some launches, so those are \
                 drawn at their launch and counted as unaligned; their durations are as measured",
                self.name
            ));
        }
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.flush();
    }
}
