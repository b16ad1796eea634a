//! Maps a device's raw timestamps onto the host's axis, and rejects those that cannot be true.
//!
//! Raw values are first unwrapped into ticks, which count on from the first reading without ever
//! wrapping. Between two readings the map is linear. Beyond them it follows the measured rate.

use std::collections::VecDeque;

use crate::clock::{LIMIT, Ratio};
use crate::event::Loss;

/// How many readings are kept, and how far apart, besides the newest.
const MAX_READINGS: usize = 64;
const READING_SPACING_NS: i64 = 100_000_000;

/// The rate is measured once readings span this long, and is believed up to this far from nominal.
const RATE_BASELINE_NS: i64 = 250_000_000;
const MAX_DRIFT: f64 = 0.001;

/// How far a time may miss and still be believed: this, and a hundredth of the time since a reading.
const TOLERANCE_NS: i64 = 5_000_000;

/// Without readings, this many good intervals in a row outweigh as many bad ones.
const MAX_TRUST: u8 = 8;

#[derive(Clone, Copy, Default)]
struct Reading {
    ticks: i64,
    host_ns: i64,
}

/// The map between two readings, or beyond them.
struct Piece {
    through: Reading,
    /// Host nanoseconds per tick.
    slope: Ratio,
    end_ticks: i64,
}

/// A straight part of the map, in which the counter does not wrap and no time lies in the future.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    /// Its beginning.
    pub(super) ticks: i64,
    pub(super) host_ns: i64,
    /// In ticks, and at most [`Ratio::SMALL`].
    pub(super) length: u64,
    /// Host nanoseconds per tick, for starts and for durations.
    pub(super) slope: Ratio,
    pub(super) rate: Ratio,
}

/// What a back end gathered about one launch.
#[derive(Clone, Copy)]
pub(super) struct Raw {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) launched_ns: i64,
}

/// An interval that can be true.
#[derive(Clone, Copy, Debug)]
pub(super) struct Placed {
    pub(super) start_ticks: i64,
    pub(super) end_ticks: i64,
    pub(super) start_ns: i64,
    pub(super) duration_ns: i64,
}

/// The state of a map that rests on no reading, only on when kernels were launched and collected.
#[derive(Clone, Copy)]
struct Guess {
    /// How far off the map may be.
    slack_ns: i64,
    trust: u8,
}

pub(super) struct DeviceClock {
    mask: u64,
    period_ns: f64,
    /// Host nanoseconds per tick, and the inverse.
    rate: Ratio,
    ticks_per_ns: Ratio,
    quarter_round_ns: i64,
    /// The raw value at tick 0.
    origin: u64,
    older: VecDeque<Reading>,
    newest: Reading,
    /// `None` once there is a real reading.
    guess: Option<Guess>,
}

impl DeviceClock {
    pub(super) fn new(period_ns: f64, valid_bits: u32) -> Self {
        let mask = u64::MAX >> (64 - valid_bits);
        Self {
            mask,
            period_ns,
            rate: Ratio::new(period_ns),
            ticks_per_ns: Ratio::new(period_ns.recip()),
            quarter_round_ns: Ratio::new(period_ns).of((mask / 4) as i64),
            origin: 0,
            older: VecDeque::with_capacity(MAX_READINGS),
            newest: Reading::default(),
            guess: Some(Guess {
                slack_ns: -1,
                trust: 0,
            }),
        }
    }

    #[inline(always)]
    fn ns(&self, ticks: i64) -> i64 {
        self.rate.of(ticks)
    }

    #[inline(always)]
    fn ticks_at(&self, host_ns: i64) -> i64 {
        (self.newest.ticks + self.ticks_per_ns.of(host_ns - self.newest.host_ns))
            .clamp(-LIMIT, LIMIT)
    }

    /// How far `raw` lies after tick `from`, going round the counter if need be.
    #[inline(always)]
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
    pub(super) fn calibrate(&mut self, raw: u64, host_ns: i64) {
        if self.guess.take().is_some() {
            return self.restart(raw, host_ns);
        }
        let elapsed = host_ns - self.newest.host_ns;
        if elapsed <= 0 {
            return;
        }
        let expected = self.ticks_at(host_ns);
        let unused_bits = self.mask.leading_zeros();
        let miss = (self.ahead_of(expected, raw) << unused_bits).cast_signed() >> unused_bits;
        if self.ns(miss).abs() > TOLERANCE_NS + elapsed / 100 {
            // The device's clock was reset, or stood still during a suspend.
            return self.restart(raw, host_ns);
        }
        let ticks = expected.saturating_add(miss).clamp(-LIMIT, LIMIT);
        if ticks <= self.newest.ticks {
            return;
        }
        let previous = std::mem::replace(&mut self.newest, Reading { ticks, host_ns });
        if self
            .older
            .back()
            .is_none_or(|kept| previous.host_ns - kept.host_ns >= READING_SPACING_NS)
        {
            if self.older.len() == MAX_READINGS {
                self.older.pop_front();
            }
            self.older.push_back(previous);
        }
        let oldest = self.older[0];
        if host_ns - oldest.host_ns >= RATE_BASELINE_NS {
            let measured = (host_ns - oldest.host_ns) as f64 / (ticks - oldest.ticks) as f64;
            let rate = measured.clamp(
                self.period_ns * (1.0 - MAX_DRIFT),
                self.period_ns * (1.0 + MAX_DRIFT),
            );
            (self.rate, self.ticks_per_ns) = (Ratio::new(rate), Ratio::new(rate.recip()));
        }
    }

    /// The straight piece of the map that holds `ticks`.
    #[inline(always)]
    fn piece_at(&self, ticks: i64) -> Piece {
        let beyond = |through, end_ticks| Piece {
            through,
            slope: self.rate,
            end_ticks,
        };
        if ticks >= self.newest.ticks || self.older.is_empty() {
            return beyond(self.newest, LIMIT);
        }
        let next = self.older.partition_point(|reading| reading.ticks <= ticks);
        let after = *self.older.get(next).unwrap_or(&self.newest);
        let Some(before) = next.checked_sub(1).map(|at| self.older[at]) else {
            return beyond(after, after.ticks);
        };
        let slope = (after.host_ns - before.host_ns) as f64 / (after.ticks - before.ticks) as f64;
        Piece {
            through: after,
            slope: Ratio::new(slope),
            end_ticks: after.ticks,
        }
    }

    #[inline(always)]
    fn host_at(&self, ticks: i64) -> i64 {
        let Piece { through, slope, .. } = self.piece_at(ticks);
        through.host_ns + slope.of(ticks - through.ticks)
    }

    /// The interval's length in ticks and in nanoseconds, if it has run by `now_ns`.
    #[inline(always)]
    fn length(&self, raw: Raw, now_ns: i64) -> Result<(i64, i64), Loss> {
        if raw.start == 0 || raw.end == 0 {
            return Err(Loss::ZeroTime);
        }
        let ticks = raw.end.wrapping_sub(raw.start) & self.mask;
        let ns = self.ns(ticks.min(LIMIT as u64) as i64);
        let open_ns = now_ns - raw.launched_ns;
        let too_long = ns > open_ns + open_ns / 100 + TOLERANCE_NS || ticks > LIMIT as u64;
        // A narrow counter makes an end just before the start look like nearly a whole round.
        if ticks > self.mask - self.mask / 16 || (too_long && ticks > self.mask / 2) {
            Err(Loss::ReversedTime)
        } else if too_long {
            Err(Loss::ImpossibleTime)
        } else {
            Ok((ticks as i64, ns))
        }
    }

    /// Finds the interval on the map, within tolerance of the time between its launch and now.
    #[inline(always)]
    fn find(&self, raw: Raw, now_ns: i64) -> Result<Placed, Loss> {
        let (ticks, duration_ns) = self.length(raw, now_ns)?;
        let unread_ns = now_ns - raw.launched_ns.min(self.newest.host_ns);
        let slack_ns = self.guess.map_or(0, |guess| guess.slack_ns);

        let tolerance = (TOLERANCE_NS + unread_ns / 100 + slack_ns).min(self.quarter_round_ns);

        // A narrow counter shows this value once each round. The first after the launch is taken.
        let earliest = self.ticks_at(raw.launched_ns - tolerance);
        let wait = self.ahead_of(earliest, raw.start);
        let start_ticks = earliest.saturating_add_unsigned(wait).min(LIMIT);
        let start_ns = self.host_at(start_ticks);
        if wait > LIMIT as u64 || start_ns + duration_ns > now_ns + tolerance {
            return Err(Loss::ImpossibleTime);
        }
        Ok(Placed {
            start_ticks,
            end_ticks: start_ticks + ticks,
            start_ns,
            duration_ns,
        })
    }

    /// Places an interval. It never starts before its launch.
    #[inline(always)]
    pub(super) fn place(&self, raw: Raw, now_ns: i64) -> Result<Placed, Loss> {
        let found = self.find(raw, now_ns)?;
        Ok(Placed {
            start_ns: found.start_ns.max(raw.launched_ns),
            ..found
        })
    }

    /// The stretch that begins with `first`, if that interval can be true, and was launched so lately
    /// that no later launch can be in another round of the counter.
    pub(super) fn stretch_from(&self, first: Raw, now_ns: i64) -> Option<Stretch> {
        let found = self.find(first, now_ns).ok()?;
        if now_ns - first.launched_ns > 2 * self.quarter_round_ns {
            return None;
        }
        let piece = self.piece_at(found.start_ticks);
        let last_ns = now_ns + TOLERANCE_NS.min(self.quarter_round_ns) / 2;
        let end_ticks = piece.end_ticks.min(self.ticks_at(last_ns));
        let length = u64::try_from(end_ticks - found.start_ticks).ok()?;
        let until_wrap = !first.start & self.mask;
        Some(Stretch {
            ticks: found.start_ticks,
            host_ns: found.start_ns,
            length: length.min(until_wrap).min(Ratio::SMALL),
            slope: piece.slope,
            rate: self.rate,
        })
    }

    pub(super) fn is_guessing(&self) -> bool {
        self.guess.is_some()
    }

    /// Moves a guessed map just enough that the interval lies between its launch and `now_ns`.
    pub(super) fn learn(&mut self, raw: Raw, now_ns: i64) {
        let (Some(guess), Ok((_, duration_ns))) = (self.guess, self.length(raw, now_ns)) else {
            return;
        };
        let room_ns = (now_ns - raw.launched_ns - duration_ns).max(0);
        let found = self.find(raw, now_ns).ok().filter(|_| guess.slack_ns >= 0);
        self.guess = Some(match found {
            Some(found) => {
                let host_ns = found
                    .start_ns
                    .clamp(raw.launched_ns, raw.launched_ns + room_ns);
                self.newest = Reading {
                    ticks: found.start_ticks,
                    host_ns,
                };
                Guess {
                    slack_ns: guess.slack_ns.min(room_ns),
                    trust: MAX_TRUST.min(guess.trust + 1),
                }
            }
            None if guess.trust > 0 => Guess {
                trust: guess.trust - 1,
                ..guess
            },
            None => {
                self.restart(raw.start, raw.launched_ns);
                Guess {
                    slack_ns: room_ns,
                    trust: 0,
                }
            }
        });
    }
}
