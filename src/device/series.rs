//! The usual batch: kernels that ran one after another, between two readings of the clock.
//!
//! What the map works out for every interval is worked out here once for all of them. A batch with
//! anything unusual in it is no series, and is left to the map.

use super::batch::{Batch, Completed, Present};
use super::device_clock::{DeviceClock, Stretch};

pub(super) struct Series {
    /// It begins with the first interval, at this raw value.
    stretch: Stretch,
    first_raw: u64,
    pub(super) start_ticks: i64,
    pub(super) end_ticks: i64,
}

impl Series {
    /// `Some` if the map would believe every interval, and need neither sort nor move any.
    pub(super) fn of(batch: &Batch, clock: &DeviceClock, now: &Present) -> Option<Self> {
        let completed = batch.completed();
        let (first, last) = (completed.first()?, completed.last()?);
        if !batch.is_in_order() {
            return None;
        }
        let stretch = clock.stretch_from(now.raw(first, None), now.now_ns)?;
        let length = Some(last.end - first.start).filter(|&length| length < stretch.length)?;
        let series = Self {
            stretch,
            first_raw: first.start,
            start_ticks: stretch.ticks,
            end_ticks: stretch.ticks + length as i64,
        };
        let follows_launch =
            |done: &Completed| now.raw(done, None).launched_ns <= series.place(done).0;
        // Launches that were submitted together, or to a busy queue, all precede the first start.
        let were_queued = now.raw(last, None).launched_ns <= stretch.host_ns;
        (were_queued || completed.iter().all(follows_launch)).then_some(series)
    }

    /// The start and duration of one of its intervals. The map's differ by a nanosecond at most.
    #[inline(always)]
    pub(super) fn place(&self, done: &Completed) -> (i64, i64) {
        let Stretch {
            host_ns,
            slope,
            rate,
            ..
        } = self.stretch;
        (
            host_ns + slope.of_small(done.start - self.first_raw),
            rate.of_small(done.end - done.start),
        )
    }
}

#[cfg(all(test, feature = "profile"))]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::*;
    use crate::clock::Ratio;
    use crate::{Options, Profiler};

    #[test]
    fn a_series_lies_where_the_map_puts_each_of_its_intervals() {
        const MS: i64 = 1_000_000;
        let profiler = Profiler::new(Options::new().keep_statistics()).unwrap();
        let (launch, _) = profiler.kernel("k").zone().submit().unwrap();

        // Mostly short steps forward, with some that go back, or far ahead.
        let step =
            || prop_oneof![2 => Just(0), 40 => 0..MS / 10, 1 => -8 * MS..8 * MS, 1 => 0..400 * MS];
        let counters = vec![
            (1.0, 64),
            (0.001, 64),
            (52.083, 36),
            (1.0, 32),
            (1.0, 26),
            (1e3, 12),
        ];
        let inputs = (
            prop::sample::select(counters),
            prop_oneof![any::<u64>(), (0..1_000 * MS).prop_map(|ns| -ns as u64)],
            prop::collection::vec((1..600 * MS, -3_000..3_000_i64), 1..4),
            (0..1_200 * MS, step(), prop_oneof![step(), -8 * MS..0]),
            prop::collection::vec((prop_oneof![Just(0), step()], step(), step()), 1..6),
        );
        let accepted = Cell::new(0);
        let config = Config {
            cases: 30_000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&inputs, |case| {
            let ((period, bits), origin, readings, (mut launched, wait, idle), steps) = case;
            let raw = |ns: i64| {
                origin.wrapping_add_signed((ns as f64 * 1.0001 / period) as i64)
                    & (u64::MAX >> (64 - bits))
            };
            let (mut clock, mut read_ns) = (DeviceClock::new(period, bits), 0);
            for (after, error) in readings {
                read_ns += after;
                clock.calibrate(raw(read_ns + error), read_ns);
            }
            let (mut batch, mut end) = (Batch::new(), launched + wait);
            for (later, gap, length) in steps {
                let start = end + gap;
                (launched, end) = (launched + later, start + length);
                batch.try_push(Completed {
                    launch,
                    launched,
                    start: raw(start),
                    end: raw(end),
                });
            }
            let real_ns = (end + idle).max(launched).max(0);
            let now = Present {
                ticks: real_ns,
                ns_per_tick: Ratio::new(1.0),
                real_ns,
                now_ns: real_ns.max(read_ns),
            };

            let Some(series) = Series::of(&batch, &clock, &now) else {
                return Ok(());
            };
            accepted.set(accepted.get() + 1);
            let mut end_ticks = series.start_ticks;
            for done in batch.completed() {
                let placed = clock.place(now.raw(done, None), now.now_ns).unwrap();
                let (start_ns, duration_ns) = series.place(done);
                prop_assert!(
                    start_ns.abs_diff(placed.start_ns) <= 1,
                    "{start_ns}: {placed:?}"
                );
                prop_assert_eq!(duration_ns, placed.duration_ns);
                prop_assert!(end_ticks <= placed.start_ticks);
                end_ticks = placed.end_ticks;
            }
            prop_assert_eq!(end_ticks, series.end_ticks);
            Ok(())
        });
        outcome.unwrap();
        assert!((5_000..25_000).contains(&accepted.get()), "{accepted:?}");
    }
}
