//! A device's counter as `kernelscope record` follows it, from another process and after the fact.

use std::ops::Range;
use std::time::Duration;

use super::placement::{DeviceClock, Raw};
use super::timeline::check_counter;
use crate::clock::ns_of;
use crate::error::SetupError;
use crate::event::Loss;

/// Places one queue's raw timestamps on the profiler's clock, by the rules of a
/// [`Timeline`](super::Timeline), for a caller that gives the result to a [`Batch`](crate::past::Batch).
pub struct Ticks {
    clock: DeviceClock,
    /// Where the latest interval ended, on the device's clock and on the host's.
    last_end: (i64, i64),
}

/// Where [`Ticks`] put an interval.
#[derive(Clone, Debug)]
pub struct Placed {
    /// Its start and its end.
    pub times: Range<Duration>,
    /// Whether the readings gave its position. If not, it lies at its launch.
    pub is_aligned: bool,
}

impl Ticks {
    /// For a counter of `valid_bits` bits, whose ticks are `period_ns` long.
    ///
    /// # Errors
    ///
    /// The period or the width is out of range.
    pub fn new(period_ns: f64, valid_bits: u32) -> Result<Self, SetupError> {
        check_counter(period_ns, valid_bits)?;
        Ok(Self {
            clock: DeviceClock::new(period_ns, valid_bits),
            last_end: (i64::MIN, 0),
        })
    }

    /// Says that the counter read `ticks` at the time `at`.
    pub fn calibrate(&mut self, ticks: u64, at: Duration) {
        self.clock.calibrate(ticks, ns_of(at).cast_signed());
    }

    /// Places a launch that was submitted at `launched`, and whose timestamps were read at `collected`.
    /// Give the launches in the order in which they ran.
    ///
    /// # Errors
    ///
    /// The timestamps cannot be true.
    pub fn place(
        &mut self,
        [start, end]: [u64; 2],
        launched: Duration,
        collected: Duration,
    ) -> Result<Placed, Loss> {
        let [launched_ns, now_ns] = [launched, collected].map(|time| ns_of(time).cast_signed());
        let raw = Raw {
            start,
            end,
            launched_ns,
        };
        self.clock.learn(raw, now_ns);
        let at = self.clock.place(raw, now_ns)?;
        let start_ns = match at.can_follow(self.last_end.0, self.last_end.1) {
            true => at.start_ns.max(self.last_end.1),
            false => at.start_ns,
        };
        let end_ns = start_ns + at.duration_ns;
        if end_ns >= self.last_end.1 {
            self.last_end = (at.end_ticks(), end_ns);
        }
        let time = |ns: i64| Duration::from_nanos(ns.cast_unsigned());
        Ok(Placed {
            times: time(start_ns)..time(end_ns),
            is_aligned: at.ticks.is_some(),
        })
    }
}

impl std::fmt::Debug for Ticks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ticks").finish_non_exhaustive()
    }
}
