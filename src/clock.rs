//! The host's time axis: nanoseconds since the first profiler was set up.

use std::time::Instant;

use once_cell::sync::Lazy;

/// Ticks and times stay within this, so that no sum of a few of them overflows.
pub(crate) const LIMIT: i64 = 1 << 60;

/// Converts between two clocks' units, in fixed point: saturating casts from floats are slow.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ratio(i64);

impl Ratio {
    /// Fine enough for a part in 10^9 of the smallest ratio, 0.001, and wide enough for its inverse.
    const FRACTION_BITS: i32 = 40;

    /// The amounts that [`of_small`](Self::of_small) takes are below this.
    pub(crate) const SMALL: u64 = 1 << Self::FRACTION_BITS;

    pub(crate) fn new(ratio: f64) -> Self {
        Self((ratio * 2_f64.powi(Self::FRACTION_BITS)).round() as i64)
    }

    /// The nearest whole number to this ratio of `amount`, within [`LIMIT`].
    #[inline(always)]
    pub(crate) fn of(self, amount: i64) -> i64 {
        let half = 1 << (Self::FRACTION_BITS - 1);
        let scaled = i128::from(amount) * i128::from(self.0) + half;
        let high_limit = LIMIT >> (64 - Self::FRACTION_BITS);
        if !(-high_limit..high_limit).contains(&((scaled >> 64) as i64)) {
            std::hint::cold_path();
            return LIMIT * amount.signum();
        }
        (scaled >> Self::FRACTION_BITS) as i64
    }

    /// The same in a third of the instructions, for an amount below [`SMALL`](Self::SMALL).
    #[inline(always)]
    pub(crate) fn of_small(self, amount: u64) -> i64 {
        debug_assert!(amount < Self::SMALL);
        let scaled = u128::from(amount << (64 - Self::FRACTION_BITS)) * u128::from(self.0 as u64);
        (scaled >> 64) as i64 + (scaled as u64 >> 63) as i64
    }
}

static EPOCH: Lazy<Instant> = Lazy::new(Instant::now);

pub(crate) fn now_ns() -> i64 {
    let epoch = *EPOCH;
    epoch.elapsed().as_nanos() as i64
}

/// Where `instant` lies on the axis. Anything beyond 36 years either way is brought in to that.
pub(crate) fn ns_at(instant: Instant) -> i64 {
    let ns = |from, to: Instant| {
        to.saturating_duration_since(from)
            .as_nanos()
            .min(LIMIT as u128) as i64
    };
    ns(*EPOCH, instant) - ns(instant, *EPOCH)
}
