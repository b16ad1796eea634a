//! The events of one track: their pool, and the queue of those that await their times.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use cudarc::driver::DriverError;
use parking_lot::{Mutex, MutexGuard};

use super::clock::Clock;
use super::driver::{Bound, Event};
use crate::Loss;
use crate::device::{Launch, Timeline};

/// Launches poll once in this many, or after this long.
const POLL_LAUNCHES: u32 = 16;
const POLL_PERIOD: Duration = Duration::from_millis(5);
/// The time between clock readings. Clocks that differ by 100 ppm part by 10 µs in it.
const READING_PERIOD: Duration = Duration::from_millis(100);
/// A reading whose recording took longer than this says too little about when it happened.
const READING_WINDOW: Duration = Duration::from_micros(50);

/// The events on either side of a launch.
pub(super) struct Pair {
    pub start: Event,
    pub end: Event,
}

enum Pending {
    Launch(Pair, Launch),
    /// An event on the idle stream, and when it was recorded, if that is known well.
    Reading(Event, Option<Instant>),
}

pub(super) struct Lane {
    free: Vec<Event>,
    pending: VecDeque<Pending>,
    /// Pairs that are pending, or in the hands of a launch.
    pairs_out: u32,
    max_pairs: u32,
    clock: Clock<Event>,
    unpolled: u32,
    next_poll: Instant,
    next_reading: Instant,
    /// The driver's failure, until it is reported.
    pub error: Option<DriverError>,
}

impl Lane {
    pub fn new(max_pairs: u32) -> Self {
        let now = Instant::now();
        Self {
            free: Vec::new(),
            pending: VecDeque::new(),
            pairs_out: 0,
            max_pairs,
            clock: Clock::new(),
            unpolled: 0,
            next_poll: now,
            next_reading: now,
            error: None,
        }
    }

    /// Takes events for a launch, or `None` at the limit. Reads the clock first, if that is due.
    pub fn take(&mut self, driver: &Bound) -> Result<Option<Pair>, DriverError> {
        if self.pairs_out >= self.max_pairs {
            return Ok(None);
        }
        self.read_clock(driver)?;
        while self.free.len() < 2 {
            self.free.push(driver.create()?);
        }
        self.pairs_out += 1;
        let pair = self.free.pop().zip(self.free.pop());
        Ok(pair.map(|(start, end)| Pair { start, end }))
    }

    fn read_clock(&mut self, driver: &Bound) -> Result<(), DriverError> {
        // Launches that all fail must not fill the queue with readings.
        if Instant::now() < self.next_reading || self.pending.len() > 2 * self.max_pairs as usize {
            return Ok(());
        }
        let event = self.free.pop().map_or_else(|| driver.create(), Ok)?;
        // The first call after a pause can be slow, so it gets another try.
        let mut at = None;
        for _ in 0..2 {
            let before = Instant::now();
            self.next_reading = before + READING_PERIOD;
            if !driver.record_now(&event) {
                self.free.push(event);
                return Ok(());
            }
            if before.elapsed() <= READING_WINDOW {
                at = Some(before);
                break;
            }
        }
        self.pending.push_back(Pending::Reading(event, at));
        Ok(())
    }

    pub fn give_back(&mut self, pair: Pair) {
        self.pairs_out -= 1;
        self.free.extend([pair.start, pair.end]);
    }

    pub fn push(&mut self, pair: Pair, launch: Launch) {
        self.pending.push_back(Pending::Launch(pair, launch));
    }

    /// Counts a launch, and says whether it is its turn to poll.
    pub fn poll_is_due(&mut self) -> bool {
        self.unpolled += 1;
        let now = Instant::now();
        let due = self.unpolled >= POLL_LAUNCHES || now >= self.next_poll;
        if due {
            self.unpolled = 0;
            self.next_poll = now + POLL_PERIOD;
        }
        due
    }

    /// Hands on up to `most` finished entries, oldest first. Says whether there were any.
    pub fn poll(&mut self, driver: &Bound, timeline: &Timeline, most: usize) -> bool {
        let mut done = 0;
        while done < most
            && let Some(entry) = self.pending.pop_front()
        {
            let Some(times) = self.read(driver, &entry).transpose() else {
                self.pending.push_front(entry);
                break;
            };
            self.settle(entry, times, timeline);
            done += 1;
        }
        done > 0
    }

    /// Milliseconds from the clock's base to an entry, and the entry's length, once both are known.
    fn read(&self, driver: &Bound, entry: &Pending) -> Result<Option<(f32, f32)>, DriverError> {
        let (start, length) = match entry {
            Pending::Launch(pair, _) => (&pair.start, driver.elapsed(&pair.start, &pair.end)?),
            Pending::Reading(event, _) => (event, Some(0.0)),
        };
        if length.is_none() {
            return Ok(None);
        }
        let base = self.clock.base().unwrap_or(start);
        Ok(driver.elapsed(base, start)?.zip(length))
    }

    fn settle(
        &mut self,
        entry: Pending,
        times: Result<(f32, f32), DriverError>,
        timeline: &Timeline,
    ) {
        match (entry, times) {
            (Pending::Launch(pair, launch), Ok((offset, length))) => {
                let (start, spare) = self.clock.place(pair.start, offset);
                let (start, end) = self.clock.interval(start, length);
                self.pairs_out -= 1;
                self.free.push(pair.end);
                self.free.extend(spare);
                timeline.complete(launch, start, end);
            }
            (Pending::Reading(event, at), Ok((offset, _))) => {
                let (ticks, spare) = self.clock.place(event, offset);
                self.free.extend(spare);
                if let Some(at) =
                    at.filter(|&at| self.clock.accept_reading(ticks, at, Instant::now()))
                {
                    timeline.calibrate(ticks, at);
                }
            }
            (Pending::Launch(pair, launch), Err(error)) => {
                self.give_back(pair);
                self.error = Some(error);
                timeline.abandon(launch, Loss::DeviceError);
            }
            (Pending::Reading(event, _), Err(_)) => self.free.push(event),
        }
    }

    /// Waits for everything that is pending, and hands it on.
    ///
    /// The lock is not held during the wait, so other threads go on launching.
    pub fn wait(lane: &Mutex<Self>, driver: &Bound, timeline: &Timeline) {
        let mut locked = lane.lock();
        let mut taken = std::mem::take(&mut locked.pending);
        MutexGuard::unlocked(&mut locked, || {
            // The newest goes first, so that the others have mostly happened.
            for entry in taken.iter().rev() {
                match entry {
                    Pending::Launch(pair, _) => driver.wait(&pair.end),
                    Pending::Reading(event, _) => driver.wait(event),
                }
            }
        });
        taken.append(&mut locked.pending);
        locked.pending = taken;
        locked.poll(driver, timeline, usize::MAX);
    }

    /// Destroys every event. Launches that are still pending count as unfinished.
    pub fn destroy(&mut self, driver: &Bound) {
        while let Some(entry) = self.pending.pop_front() {
            match entry {
                Pending::Launch(pair, _) => self.give_back(pair),
                Pending::Reading(event, _) => self.free.push(event),
            }
        }
        for event in self.free.drain(..).chain(self.clock.take_base()) {
            driver.destroy(event);
        }
    }
}
