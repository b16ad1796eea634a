//! The launches on one stream, from their events to the [`Timeline`].
//!
//! CUDA gives only the time between two events, as `f32` milliseconds, which have steps of 250 µs
//! after an hour. So a launch's duration comes from its own pair of events, and its position from a
//! base event that is kept within a second of it.
//!
//! A *probe* ties those positions to the host's clock. It is an event on an idle stream, where it
//! happens as soon as it is recorded.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use cudarc::driver::DriverError;
use parking_lot::Mutex;

use super::driver::{Bound, CudaEvent, Target};
use super::probes::ProbeFilter;
use crate::device::{Launch, Timeline};
use crate::{Loss, Profiler, Zone};

/// Launches poll once in this many, or after this long.
const POLL_LAUNCHES: u32 = 16;
const POLL_PERIOD: Duration = Duration::from_millis(5);
/// The most entries that one launch collects, so that none pays for a long backlog.
const POLL_BATCH: usize = 64;
/// The time between probes. Clocks that differ by 100 ppm part by 10 µs in it.
const PROBE_PERIOD: Duration = Duration::from_millis(100);
/// A probe whose recording took longer than this says too little about when it happened.
const PROBE_WINDOW: Duration = Duration::from_micros(50);
/// The position of the first event. It leaves room for events that happened earlier.
const ORIGIN_NS: u64 = 1 << 50;
/// How far from the base an event may lie before it takes over. Steps here are 61 ns.
const REBASE_MS: f32 = 1000.0;
/// An overlap of up to this much between neighbours on a stream is rounding.
const ROUNDING_NS: u64 = 1000;

pub(super) struct Stream {
    name: String,
    target: Arc<Target>,
    timeline: Timeline,
    events: Mutex<Events>,
    profiler: Profiler,
    /// The last error that the user was warned of, or 0.
    warned: AtomicU32,
}

/// Every event of a stream, apart from those in the hands of a launch.
struct Events {
    free: Vec<CudaEvent>,
    /// What awaits its times, oldest first.
    in_flight: VecDeque<Entry>,
    /// How many entries have left `in_flight`.
    collected: usize,
    /// How many pairs are in flight or in the hands of a launch, and how many may be.
    pairs: u32,
    max_pairs: u32,
    ruler: Ruler<CudaEvent>,
    unpolled: u32,
    next_poll: Instant,
    next_probe: Instant,
    probes: ProbeFilter,
}

enum Entry {
    Launch(Pair, Launch),
    /// With the moment of its recording, if that is known well.
    Probe(CudaEvent, Option<Instant>),
}

/// The events on either side of a launch.
#[derive(Clone, Copy)]
struct Pair {
    start: CudaEvent,
    end: CudaEvent,
}

/// A pair in the hands of a launch. It returns to the pool if the launch fails or panics.
struct Borrowed<'a>(Pair, &'a Mutex<Events>);

impl Borrowed<'_> {
    fn keep(self) -> Pair {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        self.1.lock().give_back(self.0);
    }
}

impl Stream {
    pub fn new(
        name: String,
        target: Arc<Target>,
        timeline: Timeline,
        profiler: Profiler,
        max_pairs: u32,
    ) -> Self {
        let events = Events {
            free: Vec::new(),
            in_flight: VecDeque::new(),
            collected: 0,
            pairs: 0,
            max_pairs,
            ruler: Ruler::new(),
            unpolled: 0,
            next_poll: Instant::now(),
            next_probe: Instant::now(),
            probes: ProbeFilter::default(),
        };
        Self {
            name,
            target,
            timeline,
            events: Mutex::new(events),
            profiler,
            warned: AtomicU32::new(0),
        }
    }

    /// Runs `enqueue` between two events. The host zone covers `enqueue` alone.
    pub fn launch<T, E>(&self, zone: Zone, enqueue: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let Some(mut launch) = self.timeline.submit(zone) else {
            return self.timeline.enqueue(zone, None, enqueue);
        };
        let started = self.record_start();
        let result = self.timeline.enqueue(zone, Some(&mut launch), enqueue);
        let ended = match (&result, started) {
            (Ok(_), Ok(pair)) => self.record_end(pair),
            (Ok(_), Err(loss)) => Err(loss),
            (Err(_), _) => Err(Loss::LaunchFailed),
        };
        match ended {
            Ok(pair) => (self.events.lock().in_flight).push_back(Entry::Launch(pair, launch)),
            Err(loss) => self.timeline.abandon(launch, loss),
        }
        if self.events.lock().poll_is_due() {
            self.poll(POLL_BATCH);
        }
        result
    }

    fn record_start(&self) -> Result<Borrowed<'_>, Loss> {
        let driver = self.bind_outside_capture()?;
        let pair = self.events.lock().take_pair(&driver);
        let pair = pair.map_err(|error| self.failed(error))?;
        let pair = Borrowed(pair.ok_or(Loss::Capacity)?, &self.events);
        let recorded = driver.record(pair.0.start);
        recorded.map(|()| pair).map_err(|error| self.failed(error))
    }

    fn record_end(&self, pair: Borrowed) -> Result<Pair, Loss> {
        // The caller's closure may have begun a capture.
        let recorded = self.bind_outside_capture()?.record(pair.0.end);
        recorded.map_err(|error| self.failed(error))?;
        Ok(pair.keep())
    }

    fn bind_outside_capture(&self) -> Result<Bound<'_>, Loss> {
        let driver = self.target.bind().map_err(|error| self.failed(error))?;
        match driver.is_capturing().map_err(|error| self.failed(error))? {
            true => Err(Loss::GraphCapture),
            false => Ok(driver),
        }
    }

    /// Hands on up to `most` finished entries, oldest first, without waiting.
    pub fn poll(&self, most: usize) {
        let driver = match self.target.bind() {
            Ok(driver) => driver,
            Err(error) => return self.lose_before(usize::MAX, error),
        };
        let mut events = self.events.lock();
        let mut count = 0;
        while count < most
            && let Some(entry) = events.in_flight.front()
            && let Some(times) = events.times(&driver, entry).transpose()
            && let Some(entry) = events.in_flight.pop_front()
        {
            let times = times.map_err(|error| self.failed(error));
            events.settle(entry, times, &self.timeline);
            count += 1;
        }
        events.collected += count;
        drop(events);
        if count > 0 {
            self.timeline.flush();
        }
    }

    /// Waits until all that is in flight now has been handed on, by this thread or another.
    ///
    /// No lock is held during a wait, so other threads go on launching and collecting.
    pub fn finish(&self) {
        let events = self.events.lock();
        let goal = events.collected + events.in_flight.len();
        drop(events);
        while let Some(event) = self.oldest_before(goal) {
            let waited = self.target.bind().and_then(|driver| driver.wait(event));
            self.poll(usize::MAX);
            if let Err(error) = waited {
                self.lose_before(goal, error);
            }
        }
        self.timeline.flush();
    }

    /// Gives up the oldest entries because of `error`, until `goal` have been collected.
    #[cold]
    fn lose_before(&self, goal: usize, error: DriverError) {
        let loss = self.failed(error);
        let mut events = self.events.lock();
        while events.collected < goal
            && let Some(entry) = events.in_flight.pop_front()
        {
            events.settle(entry, Err(loss), &self.timeline);
            events.collected += 1;
        }
    }

    /// The last event of the oldest entry, until `goal` entries have been collected.
    fn oldest_before(&self, goal: usize) -> Option<CudaEvent> {
        let events = self.events.lock();
        let oldest = events.in_flight.front();
        match oldest.filter(|_| events.collected < goal)? {
            Entry::Launch(pair, _) => Some(pair.end),
            Entry::Probe(event, _) => Some(*event),
        }
    }

    #[cold]
    fn failed(&self, DriverError(code): DriverError) -> Loss {
        if self.warned.swap(code as u32, Ordering::Relaxed) != code as u32 {
            let name = &self.name;
            let message = format!("launches on {name} lose their times: the driver said {code:?}");
            self.profiler.warn(message);
        }
        Loss::DeviceError
    }
}

/// Collects what has finished. The other launches count as unfinished.
impl Drop for Stream {
    fn drop(&mut self) {
        self.poll(usize::MAX);
        let events = self.events.get_mut();
        for entry in events.in_flight.drain(..) {
            match entry {
                Entry::Launch(pair, _) => events.free.extend([pair.start, pair.end]),
                Entry::Probe(event, _) => events.free.push(event),
            }
        }
        if let Ok(driver) = self.target.bind() {
            for event in events.free.drain(..).chain(events.ruler.base) {
                // SAFETY: the stream has no other user, and its events go with it.
                unsafe { driver.destroy(event) };
            }
        }
    }
}

impl Events {
    /// Takes events for a launch, or `None` at the limit. A probe goes first, if one is due.
    fn take_pair(&mut self, driver: &Bound) -> Result<Option<Pair>, DriverError> {
        if self.pairs >= self.max_pairs {
            return Ok(None);
        }
        // Launches that all fail must not fill the list with probes.
        if Instant::now() >= self.next_probe && self.in_flight.len() <= 2 * self.max_pairs as usize
        {
            self.probe(driver)?;
        }
        while self.free.len() < 2 {
            self.free.push(driver.create()?);
        }
        self.pairs += 1;
        let pair = self.free.pop().zip(self.free.pop());
        Ok(pair.map(|(start, end)| Pair { start, end }))
    }

    fn give_back(&mut self, pair: Pair) {
        self.pairs -= 1;
        self.free.extend([pair.start, pair.end]);
    }

    fn probe(&mut self, driver: &Bound) -> Result<(), DriverError> {
        self.next_probe = Instant::now() + PROBE_PERIOD;
        let event = self.free.pop().map_or_else(|| driver.create(), Ok)?;
        let record = || {
            let before = Instant::now();
            driver.record_on_idle_stream(event)?;
            Ok::<_, DriverError>((before.elapsed() <= PROBE_WINDOW).then_some(before))
        };
        // The first call after a pause can be slow, so it gets another try.
        match record().and_then(|at| at.map_or_else(record, |at| Ok(Some(at)))) {
            Ok(at) => self.in_flight.push_back(Entry::Probe(event, at)),
            Err(_) => self.free.push(event),
        }
        Ok(())
    }

    /// Counts a launch, and says whether it is its turn to poll.
    fn poll_is_due(&mut self) -> bool {
        self.unpolled += 1;
        let now = Instant::now();
        let due = self.unpolled >= POLL_LAUNCHES || now >= self.next_poll;
        if due {
            self.unpolled = 0;
            self.next_poll = now + POLL_PERIOD;
        }
        due
    }

    /// Milliseconds from the base event to an entry, and the entry's length, once both are known.
    fn times(&self, driver: &Bound, entry: &Entry) -> Result<Option<(f32, f32)>, DriverError> {
        let (start, length) = match entry {
            Entry::Launch(pair, _) => (pair.start, driver.elapsed(pair.start, pair.end)?),
            Entry::Probe(event, _) => (*event, Some(0.0)),
        };
        if length.is_none() {
            return Ok(None);
        }
        let base = self.ruler.base.unwrap_or(start);
        Ok(driver.elapsed(base, start)?.zip(length))
    }

    /// Gives an entry's times to the timeline, and its events to the pool.
    fn settle(&mut self, entry: Entry, times: Result<(f32, f32), Loss>, timeline: &Timeline) {
        match (entry, times) {
            (Entry::Launch(pair, launch), Ok((offset, length))) => {
                let (start, spare) = self.ruler.place(pair.start, offset);
                let (start, end) = self.ruler.interval(start, length);
                self.pairs -= 1;
                self.free.push(pair.end);
                self.free.extend(spare);
                timeline.complete(launch, start, end);
            }
            (Entry::Launch(pair, launch), Err(loss)) => {
                self.give_back(pair);
                timeline.abandon(launch, loss);
            }
            (Entry::Probe(event, at), Ok((offset, _))) => {
                let (position, spare) = self.ruler.place(event, offset);
                self.free.extend(spare);
                if let Some(at) = at.filter(|&at| self.probes.accept(position, at)) {
                    timeline.calibrate(position, at);
                }
            }
            (Entry::Probe(event, _), Err(_)) => self.free.push(event),
        }
    }
}

/// Turns milliseconds from a base event into positions, in nanoseconds. `E` is an event.
struct Ruler<E> {
    /// There is none until the first event, which is measured from itself.
    base: Option<E>,
    base_position: u64,
    last_end: u64,
}

impl<E> Ruler<E> {
    fn new() -> Self {
        Self {
            base: None,
            base_position: ORIGIN_NS,
            last_end: 0,
        }
    }

    /// The position of `event`, which happened `ms` after the base, and an event that is now free.
    fn place(&mut self, event: E, ms: f32) -> (u64, Option<E>) {
        let position = self.base_position.saturating_add_signed(nanoseconds(ms));
        if self.base.is_some() && ms.abs() < REBASE_MS {
            return (position, Some(event));
        }
        self.base_position = position;
        (position, self.base.replace(event))
    }

    /// The start and end of a launch that began at `start` and took `ms`.
    fn interval(&mut self, mut start: u64, ms: f32) -> (u64, u64) {
        if self.last_end.saturating_sub(start) <= ROUNDING_NS {
            start = start.max(self.last_end);
        }
        self.last_end = start.saturating_add_signed(nanoseconds(ms));
        (start, self.last_end)
    }
}

fn nanoseconds(ms: f32) -> i64 {
    (f64::from(ms) * 1e6).round() as i64
}

#[cfg(test)]
mod tests {
    use super::Ruler;

    /// Places an event, given as its true time in nanoseconds, through the driver's rounding.
    fn place(ruler: &mut Ruler<i64>, event: i64) -> u64 {
        let base = ruler.base.unwrap_or(event);
        ruler.place(event, ((event - base) as f64 / 1e6) as f32).0
    }

    #[test]
    fn launches_keep_their_spacing_to_a_microsecond_for_a_day() {
        let mut ruler = Ruler::new();
        let mut last = (0, place(&mut ruler, 0));
        for launch in 1..900_000_i64 {
            let time = launch * 100_000_007 + launch * launch % 9973;
            let position = place(&mut ruler, time);
            let error = (position - last.1).cast_signed() - (time - last.0);
            assert!(error.abs() < 200, "{error} ns at {time}");
            last = (time, position);
        }
    }

    #[test]
    fn a_launch_after_idle_hours_is_exact_beside_its_probe() {
        let mut ruler = Ruler::new();
        place(&mut ruler, 0);
        let later = 5 * 3_600_000_000_000 + 123_456;
        let probe = place(&mut ruler, later);
        let start = place(&mut ruler, later + 7_250);
        let interval = ruler.interval(start, 0.0035);
        assert_eq!(interval, (probe + 7_250, probe + 10_750));
    }

    #[test]
    fn rounding_makes_no_overlap_and_a_true_overlap_stays() {
        let mut ruler = Ruler::<()>::new();
        assert_eq!(ruler.interval(10_000, 0.01), (10_000, 20_000));
        assert_eq!(ruler.interval(19_950, 0.01), (20_000, 30_000));
        assert_eq!(ruler.interval(25_000, 0.01), (25_000, 35_000));
    }
}
