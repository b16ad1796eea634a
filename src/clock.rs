//! The one clock: nanoseconds since the process's first profiler was set up.

use std::time::Instant;

use once_cell::sync::Lazy;

use crate::process::Inherited;

/// Times and ticks stay within this, which is 36 years, so that no sum of a few of them overflows.
pub(crate) const LIMIT: i64 = 1 << 60;

/// The first use measures the rate of the processor's counter, so set-up makes that use.
static CLOCK: Lazy<(quanta::Clock, u64)> = Lazy::new(|| {
    let clock = quanta::Clock::new();
    let zero = clock.raw();
    (clock, zero)
});

#[inline]
pub(crate) fn now_ns() -> u64 {
    let (clock, zero) = &*CLOCK;
    clock.delta_as_nanos(*zero, clock.raw())
}

/// One moment on both our clock and that of [`Instant`], by which a caller's instants are converted.
#[derive(Clone, Copy)]
pub(crate) struct Anchor {
    instant: Instant,
    ns: i64,
}

impl Anchor {
    /// The two clocks drift apart, so the anchor is renewed once it is off by this much. Until then
    /// every conversion uses the same one, and keeps the distances between instants exact.
    const MAX_ERROR_NS: u64 = 2_000;

    pub(crate) fn current() -> Self {
        static CURRENT: Inherited<Option<Anchor>> = Inherited::new(None);
        // The quickest of a few tries is one that was not interrupted.
        let tries = [(); 3].map(|()| (now_ns(), Instant::now(), now_ns()));
        let quickest = (tries.into_iter()).min_by_key(|(before, _, after)| after.abs_diff(*before));
        let (before, instant, after) = quickest.expect("there are three");
        let ns = before.midpoint(after).cast_signed();
        let allowed_ns = Self::MAX_ERROR_NS + after.abs_diff(before);
        CURRENT.write(|current| {
            current.take_if(|old| old.ns_at(instant).abs_diff(ns) > allowed_ns);
            *current.get_or_insert(Self { instant, ns })
        })
    }

    /// Where `instant` lies on our clock, judged by its age. The anchor stays as it is for one that is
    /// still to come, as in a simulation.
    pub(crate) fn convert(&mut self, instant: Instant) -> i64 {
        if instant <= Instant::now() {
            *self = Self::current();
        }
        self.ns_at(instant)
    }

    fn ns_at(self, instant: Instant) -> i64 {
        let between = |from, to: Instant| {
            let ns = to.saturating_duration_since(from).as_nanos();
            ns.min(LIMIT as u128) as i64
        };
        self.ns + between(self.instant, instant) - between(instant, self.instant)
    }
}
