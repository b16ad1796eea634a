//! Maps a device's raw timestamps onto the host's clock, and rejects those that cannot be true.
//!
//! Raw values are first unwrapped into ticks, which count on from the first reading without ever
//! wrapping. Between two readings the map is linear. Beyond them it follows the measured rate. A
//! duration needs no map, so an interval that the map cannot place is kept, and put at its launch.

use std::collections::VecDeque;

use crate::clock::LIMIT;
use crate::event::Loss;
use crate::past::Position;

/// How many readings are kept, and how far apart, besides the newest.
const MAX_READINGS: usize = 64;
const READING_SPACING_NS: i64 = 100_000_000;

/// The rate is measured once readings span this long, and is believed up to this far from nominal.
const RATE_BASELINE_NS: i64 = 250_000_000;
const MAX_DRIFT: f64 = 0.001;

/// A reading that misses the map by more than this, and more than drift explains, starts a new map.
const MAX_READING_MISS_NS: i64 = 1_000_000;

/// How far a time may miss and still be believed: this, and a hundredth of the time since a reading.
const TOLERANCE_NS: i64 = 5_000_000;

/// Readings are noisy, so the measured rate corrects only a duration that it changes by more than this.
const MIN_CORRECTION_NS: f64 = 10_000.0;

/// Without readings, this many good intervals in a row outweigh as many bad ones.
const MAX_TRUST: u8 = 8;

/// What the device's counter showed at one moment.
#[derive(Clone, Copy, Default)]
struct Reading {
    ticks: i64,
    host_ns: i64,
}

/// What a timer gathered about one launch.
#[derive(Clone, Copy)]
pub(crate) struct Raw {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) launched_ns: i64,
}

/// The state of a map that rests on no reading, only on when kernels were launched and collected.
#[derive(Clone, Copy)]
struct Guess {
    /// How far off the map may be, once there is one.
    slack_ns: Option<i64>,
    trust: u8,
}

pub(crate) struct DeviceClock {
    mask: u64,
    period_ns: f64,
    /// Host nanoseconds per tick, as measured, and the inverse.
    rate: f64,
    ticks_per_ns: f64,
    quarter_round_ns: i64,
    /// The raw value at tick 0.
    origin: u64,
    older: VecDeque<Reading>,
    newest: Reading,
    /// `None` once there is a real reading.
    guess: Option<Guess>,
}

#[inline]
fn scale(amount: i64, factor: f64) -> i64 {
    let scaled = amount as f64 * factor;
    ((scaled + 0.5_f64.copysign(scaled)) as i64).clamp(-LIMIT, LIMIT)
}

impl DeviceClock {
    pub(crate) fn new(period_ns: f64, valid_bits: u32) -> Self {
        let mask = u64::MAX >> (64 - valid_bits);
        Self {
            mask,
            period_ns,
            rate: period_ns,
            ticks_per_ns: period_ns.recip(),
            quarter_round_ns: scale((mask / 4) as i64, period_ns),
            origin: 0,
            older: VecDeque::with_capacity(MAX_READINGS),
            newest: Reading::default(),
            guess: Some(Guess {
                slack_ns: None,
                trust: 0,
            }),
        }
    }

    #[inline]
    fn ticks_at(&self, host_ns: i64) -> i64 {
        let since = scale(host_ns - self.newest.host_ns, self.ticks_per_ns);
        (self.newest.ticks + since).clamp(-LIMIT, LIMIT)
    }

    /// How far `raw` lies after tick `from`, going round the counter if need be.
    #[inline]
    fn ahead_of(&self, from: i64, raw: u64) -> u64 {
        raw.wrapping_sub(self.origin).wrapping_sub(from as u64) & self.mask
    }

    /// Starts the map afresh. Ticks run on, so that earlier intervals still come before later ones.
    fn restart(&mut self, raw: u64, host_ns: i64) {
        self.newest = Reading {
            ticks: self.ticks_at(host_ns),
            host_ns,
        };
        self.origin = raw.wrapping_sub(self.newest.ticks as u64);
        self.older.clear();
    }

    /// Takes in that the device's counter read `raw` at `host_ns`.
    pub(crate) fn calibrate(&mut self, raw: u64, host_ns: i64) {
        let elapsed = host_ns - self.newest.host_ns;
        let expected = self.ticks_at(host_ns);
        let unused_bits = self.mask.leading_zeros();
        let miss = (self.ahead_of(expected, raw) << unused_bits).cast_signed() >> unused_bits;
        let allowed_ns = MAX_READING_MISS_NS + scale(elapsed.abs(), MAX_DRIFT);
        if self.guess.take().is_some() || scale(miss, self.rate).abs() > allowed_ns {
            // The counter was reset, or stood still, or this reading or the last one is wrong.
            return self.restart(raw, host_ns);
        }
        let ticks = expected.saturating_add(miss).clamp(-LIMIT, LIMIT);
        if elapsed <= 0 || ticks <= self.newest.ticks {
            return;
        }
        let previous = std::mem::replace(&mut self.newest, Reading { ticks, host_ns });
        let is_apart = |kept: &Reading| previous.host_ns - kept.host_ns >= READING_SPACING_NS;
        if self.older.back().is_none_or(is_apart) {
            if self.older.len() == MAX_READINGS {
                self.older.pop_front();
            }
            self.older.push_back(previous);
        }
        let oldest = self.older[0];
        if host_ns - oldest.host_ns >= RATE_BASELINE_NS {
            let measured = slope(oldest, self.newest);
            let is_drift = (measured / self.period_ns - 1.0).abs() <= MAX_DRIFT;
            self.rate = if is_drift { measured } else { self.period_ns };
            self.ticks_per_ns = self.rate.recip();
        }
    }

    #[inline]
    fn host_at(&self, ticks: i64) -> i64 {
        let (mut through, mut rate) = (self.newest, self.rate);
        if ticks < self.newest.ticks {
            let next = self.older.partition_point(|reading| reading.ticks <= ticks);
            through = *self.older.get(next).unwrap_or(&self.newest);
            if let Some(before) = next.checked_sub(1) {
                rate = slope(self.older[before], through);
            }
        }
        through.host_ns + scale(ticks - through.ticks, rate)
    }

    /// The interval's length in ticks and in nanoseconds, if it can have run by `now_ns`.
    #[inline]
    fn length(&self, raw: Raw, now_ns: i64) -> Result<(i64, i64), Loss> {
        if raw.start == 0 || raw.end == 0 {
            return Err(Loss::ZeroTime);
        }
        let ticks = raw.end.wrapping_sub(raw.start) & self.mask;
        let ns = |rate| scale(ticks.min(LIMIT as u64) as i64, rate);
        let nominal = ns(self.period_ns);
        let open_ns = now_ns - raw.launched_ns;
        let too_long = nominal > open_ns + open_ns / 100 + TOLERANCE_NS || ticks > LIMIT as u64;
        // A narrow counter makes an end just before the start look like nearly a whole round.
        if ticks > self.mask - self.mask / 16 || (too_long && ticks > self.mask / 2) {
            Err(Loss::ReversedTime)
        } else if too_long {
            Err(Loss::ImpossibleTime)
        } else if ticks as f64 * (self.rate - self.period_ns).abs() > MIN_CORRECTION_NS {
            Ok((ticks as i64, ns(self.rate)))
        } else {
            Ok((ticks as i64, nominal))
        }
    }

    /// Finds an interval's start on the map, within tolerance of the time between its launch and now.
    #[inline(always)]
    fn find(&self, raw: Raw, duration_ns: i64, now_ns: i64) -> Option<Reading> {
        let unread_ns = now_ns - raw.launched_ns.min(self.newest.host_ns);
        let slack_ns = self.guess.map_or(Some(0), |guess| guess.slack_ns)?;
        let tolerance = (TOLERANCE_NS + unread_ns / 100 + slack_ns).min(self.quarter_round_ns);

        // A narrow counter shows this value once each round. The first after the launch is taken.
        let earliest = self.ticks_at(raw.launched_ns - tolerance);
        let wait = self.ahead_of(earliest, raw.start);
        let ticks = earliest.saturating_add_unsigned(wait).min(LIMIT);
        let host_ns = self.host_at(ticks);
        let fits = wait <= LIMIT as u64 && host_ns + duration_ns <= now_ns + tolerance;
        fits.then_some(Reading { ticks, host_ns })
    }

    /// Places an interval. It never starts before its launch.
    #[inline(always)]
    pub(crate) fn place(&self, raw: Raw, now_ns: i64) -> Result<Position, Loss> {
        let (ticks, duration_ns) = self.length(raw, now_ns)?;
        let found = self.find(raw, duration_ns, now_ns);
        let start_ns = found.map_or(0, |start| start.host_ns).max(raw.launched_ns);
        let latest_start_ns = match found {
            Some(_) => start_ns,
            None => start_ns.max(now_ns - duration_ns),
        };
        Ok(Position {
            ticks: found.map(|start| (start.ticks, start.ticks + ticks)),
            start_ns,
            latest_start_ns: latest_start_ns + 2 * TOLERANCE_NS,
            duration_ns,
        })
    }

    pub(super) fn is_guessing(&self) -> bool {
        self.guess.is_some()
    }

    /// Moves a guessed map just enough that the interval lies between its launch and now.
    pub(crate) fn learn(&mut self, raw: Raw, now_ns: i64) {
        let (Some(guess), Ok((_, duration_ns))) = (self.guess, self.length(raw, now_ns)) else {
            return;
        };
        let launched_ns = raw.launched_ns;
        let room_ns = (now_ns - launched_ns - duration_ns).max(0);
        self.guess = Some(match self.find(raw, duration_ns, now_ns) {
            Some(Reading { ticks, host_ns }) => {
                let host_ns = host_ns.clamp(launched_ns, launched_ns + room_ns);
                self.newest = Reading { ticks, host_ns };
                Guess {
                    slack_ns: guess.slack_ns.min(Some(room_ns)),
                    trust: MAX_TRUST.min(guess.trust + 1),
                }
            }
            None if guess.trust > 0 => Guess {
                trust: guess.trust - 1,
                ..guess
            },
            None => {
                self.restart(raw.start, launched_ns);
                Guess {
                    slack_ns: Some(room_ns),
                    trust: 0,
                }
            }
        });
    }
}

/// Host nanoseconds per tick.
fn slope(before: Reading, after: Reading) -> f64 {
    (after.host_ns - before.host_ns) as f64 / (after.ticks - before.ticks) as f64
}
