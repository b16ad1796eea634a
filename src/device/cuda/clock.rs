//! Builds a nanosecond clock from CUDA's `f32` milliseconds between two events.
//!
//! An `f32` has steps of 250 µs after an hour. So a duration always comes from the launch's own pair
//! of events, and a position from a base event that is kept within a second of it.

use std::time::Instant;

/// The clock's value at the first event. It leaves room for events that happened earlier.
const ORIGIN: u64 = 1 << 50;
/// How far from the base an event may lie before it takes over. Steps here are 61 ns.
const REBASE_MS: f32 = 1000.0;
/// An overlap of up to this much between neighbours on a stream is rounding.
const ROUNDING_NS: u64 = 1000;
/// How much later than expected a reading may be, beyond what drift explains.
const JITTER_NS: f64 = 20_000.0;
/// The most that the device's clock is taken to gain on the host's, which NTP may be slewing.
const MAX_DRIFT: f64 = 0.001;

/// The device clock of one track. `E` is an event.
pub(super) struct Clock<E> {
    base: Option<E>,
    base_ticks: u64,
    last_end: u64,
    last_reading: Option<(u64, Instant)>,
}

impl<E> Clock<E> {
    pub fn new() -> Self {
        Self {
            base: None,
            base_ticks: ORIGIN,
            last_end: 0,
            last_reading: None,
        }
    }

    /// The event to measure from. The first event is measured from itself.
    pub fn base(&self) -> Option<&E> {
        self.base.as_ref()
    }

    pub fn take_base(&mut self) -> Option<E> {
        self.base.take()
    }

    /// Gives the time of `event`, which happened `ms` after the base, and an event that is now free.
    pub fn place(&mut self, event: E, ms: f32) -> (u64, Option<E>) {
        let ticks = self.base_ticks.saturating_add_signed(nanoseconds(ms));
        if self.base.is_some() && ms.abs() < REBASE_MS {
            return (ticks, Some(event));
        }
        self.base_ticks = ticks;
        (ticks, self.base.replace(event))
    }

    /// The start and end of a launch that began at `start` and took `ms`.
    pub fn interval(&mut self, mut start: u64, ms: f32) -> (u64, u64) {
        if self.last_end.saturating_sub(start) <= ROUNDING_NS {
            start = start.max(self.last_end);
        }
        self.last_end = start.saturating_add_signed(nanoseconds(ms));
        (start, self.last_end)
    }

    /// Whether an event on the idle stream can be taken to have happened as it was `recorded`.
    ///
    /// Streams share hardware queues, so a kernel can hold it up, which makes it seem late.
    /// One that seems later than it was `seen` shows a jump in the clock, as after a suspend.
    pub fn accept_reading(&mut self, ticks: u64, recorded: Instant, seen: Instant) -> bool {
        let is_later_than = |at: Instant| {
            self.last_reading.is_some_and(|(last_ticks, last_at)| {
                let host = at.saturating_duration_since(last_at).as_nanos() as f64;
                let device = ticks.wrapping_sub(last_ticks).cast_signed() as f64;
                device - host > JITTER_NS + host * MAX_DRIFT
            })
        };
        let accepted = !is_later_than(recorded) || is_later_than(seen);
        if accepted {
            self.last_reading = Some((ticks, recorded));
        }
        accepted
    }
}

fn nanoseconds(ms: f32) -> i64 {
    (f64::from(ms) * 1e6).round() as i64
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Places an event, given as its true time in nanoseconds, through the driver's rounding.
    fn place(clock: &mut Clock<i64>, event: i64) -> u64 {
        let base = *clock.base().unwrap_or(&event);
        clock.place(event, ((event - base) as f64 / 1e6) as f32).0
    }

    #[test]
    fn launches_keep_their_spacing_to_a_microsecond_for_a_day() {
        let mut clock = Clock::new();
        let mut last = (0, place(&mut clock, 0));
        for launch in 1..900_000_i64 {
            let time = launch * 100_000_007 + launch * launch % 9973;
            let ticks = place(&mut clock, time);
            let error = (ticks - last.1).cast_signed() - (time - last.0);
            assert!(error.abs() < 200, "{error} ns at {time}");
            last = (time, ticks);
        }
    }

    #[test]
    fn a_launch_after_idle_hours_is_exact_beside_its_reading() {
        let mut clock = Clock::new();
        place(&mut clock, 0);
        let later = 5 * 3_600_000_000_000 + 123_456;
        let reading = place(&mut clock, later);
        let start = place(&mut clock, later + 7_250);
        assert_eq!(
            clock.interval(start, 0.0035),
            (reading + 7_250, reading + 10_750)
        );
    }

    #[test]
    fn rounding_makes_no_overlap_and_a_true_overlap_stays() {
        let mut clock = Clock::<()>::new();
        assert_eq!(clock.interval(10_000, 0.01), (10_000, 20_000));
        assert_eq!(clock.interval(19_950, 0.01), (20_000, 30_000));
        assert_eq!(clock.interval(25_000, 0.01), (25_000, 35_000));
    }

    #[test]
    fn a_reading_that_was_held_up_is_refused_but_drift_and_jumps_are_followed() {
        let mut clock = Clock::<()>::new();
        let zero = Instant::now();
        let ms = |n| zero + Duration::from_millis(n);
        let mut read =
            |device_us: u64, at| clock.accept_reading(device_us * 1000, ms(at), ms(at + 10));
        assert!(read(0, 0));
        assert!(read(1_000_100, 1000));
        assert!(!read(2_005_200, 2000));
        assert!(read(3_000_300, 3000));
        assert!(read(64_000_000, 4000));
        assert!(read(65_000_000, 5000));
    }
}
