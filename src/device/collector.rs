//! What a timeline does when it measures: it dates launches, gathers them, and has them placed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;

use super::host_clock::HostClock;
use super::placement::{Completed, DeviceClock, Resolver};
use crate::event::Queue;
use crate::profiler::engine::{Entered, Finish, Late, SubmissionData, host};
use crate::profiler::{Profiler, Zone};

/// A launch that finds this many waiting flushes them.
const MAX_WAITING: usize = 4096;

/// A reading is believed if its age lies in this range: up to a day, and from the future only by what
/// converting its instant can explain.
const READING_AGES_NS: std::ops::Range<i64> = -1_000_000..24 * 3600 * 1_000_000_000;

/// An interval is drawn after the start of its host zone, but is moved by no more than this to get there.
/// CUDA's first event precedes the host zone, by a long time if the thread was preempted in between.
const MAX_DELAY_NS: u64 = 1_000_000;

pub(super) struct Collector {
    name: String,
    /// The device's ordinal and the queue's number.
    place: (u32, u32),
    pub(super) host_clock: HostClock,
    /// A flush swaps this for an empty list, so that `complete` does not wait for the outputs.
    waiting: Mutex<Vec<Completed>>,
    resolver: Mutex<Resolver>,
    has_warned: AtomicBool,
    /// Dropped last, so that a profiler finishes only after its timelines have flushed.
    profiler: Profiler,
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
            host_clock: HostClock::default(),
            waiting: Mutex::new(Vec::with_capacity(MAX_WAITING)),
            resolver: Mutex::new(Resolver::new(queue, clock, MAX_WAITING)),
            has_warned: AtomicBool::new(false),
            profiler: profiler.clone(),
        });
        (profiler.recorder()).finish_with_run(Arc::<Self>::downgrade(&collector));
        collector
    }

    pub(super) fn calibrate(&self, ticks: u64, at: Instant) {
        let host_ns = self.host_clock.ns_at(at);
        if READING_AGES_NS.contains(&(self.host_clock.now_ns().cast_signed() - host_ns)) {
            self.resolver.lock().clock.calibrate(ticks, host_ns);
        }
    }

    #[inline]
    fn on_queue<'a>(&self, zone: Zone<'a>) -> Zone<'a> {
        zone.on(self.place.0, self.place.1)
    }

    #[inline]
    pub(super) fn wants(&self, zone: Zone<'_>) -> bool {
        let zone = self.on_queue(zone);
        let (kernel, details) = zone.parts();
        kernel.wants(&details.facts.place)
    }

    /// Counts a launch of the `given` submission, or else of one that this thread makes now.
    #[inline(always)]
    pub(super) fn submit(&self, zone: Zone<'_>, given: Option<SubmissionData>) -> Option<Late> {
        let zone = self.on_queue(zone);
        let (kernel, details) = zone.parts();
        if !kernel.admits(&details.facts.place) {
            return None;
        }
        let here = || SubmissionData::here(kernel.recorder, self.host_clock.now_ns());
        Late::expected(kernel, details, given.unwrap_or_else(here))
    }

    /// Opens the host zone around the call that enqueues a launch, which may have been submitted already.
    #[inline]
    pub(super) fn enter(&self, zone: Zone<'_>, submitted: Option<&mut Late>) -> Entered {
        let zone = self.on_queue(zone);
        let (kernel, details) = zone.parts();
        let entered = host::enter_enqueue(kernel, details);
        if let Some(Late { submission, .. }) = submitted
            && let Some(start_ns) = submission.tie_to_open_zone()
        {
            submission.at_ns = start_ns.clamp(submission.at_ns, submission.at_ns + MAX_DELAY_NS);
        }
        entered
    }

    #[inline(always)]
    pub(super) fn complete(&self, launch: Late, ticks: [u64; 2], invocations: Option<u64>) {
        let mut waiting = self.waiting.lock();
        while waiting.len() == MAX_WAITING {
            parking_lot::MutexGuard::unlocked(&mut waiting, || self.flush());
        }
        // Unlike `push`, this writes the large launch straight into its place.
        waiting.extend(std::iter::once_with(|| Completed {
            launch,
            ticks,
            invocations,
        }));
    }

    pub(super) fn flush(&self) {
        let mut resolver = self.resolver.lock();
        std::mem::swap(&mut resolver.completed, &mut self.waiting.lock());
        if resolver.completed.is_empty() {
            return;
        }
        let are_aligned = resolver.resolve(self.host_clock.now_ns().cast_signed());
        if !are_aligned && !self.has_warned.swap(true, Relaxed) {
            self.profiler.warn(format_args!(
                "{}: the readings of the device's clock cannot place some launches, so those are \
                 drawn at their launch and counted as unaligned; their durations are as measured",
                self.name
            ));
        }
    }
}

impl Finish for Collector {
    fn finish(&self) {
        self.flush();
        self.resolver.lock().layout.finish();
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.finish();
    }
}
