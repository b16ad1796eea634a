//! The one clock: nanoseconds since the process's first profiler was set up.

use std::time::{Duration, Instant};

use once_cell::sync::Lazy;

use crate::process::Inherited;

/// Times and ticks stay within this, which is 36 years, so that no sum of a few of them overflows.
pub(crate) const LIMIT: i64 = 1 << 60;

/// The processor's counter, with its value at time 0 and the length of a tick.
struct Counter {
    source: quanta::Clock,
    zero: u64,
    /// In units of 2^-32 ns.
    tick: u64,
}

/// The first use measures the counter's rate, so set-up makes that use. A device with few readings is
/// placed by this rate, and `quanta`'s own figure is too rough for that on a busy machine.
static COUNTER: Lazy<Counter> = Lazy::new(|| {
    let source = quanta::Clock::new();
    let (zero, start, _) = beside_instant(|| source.raw());
    std::thread::sleep(Duration::from_millis(10));
    let (ticks, end, _) = beside_instant(|| source.raw());
    let tick = ((end - start).as_nanos() << 32) / u128::from(ticks.saturating_sub(zero).max(1));
    let tick = tick as u64;
    Counter { source, zero, tick }
});

#[inline]
pub(crate) fn now_ns() -> u64 {
    let Counter { source, zero, tick } = &*COUNTER;
    ((u128::from(source.raw().saturating_sub(*zero)) * u128::from(*tick)) >> 32) as u64
}

/// A caller's time on our clock, in nanoseconds, and at most [`LIMIT`].
pub(crate) fn ns_of(time: Duration) -> u64 {
    time.as_nanos().min(LIMIT as u128) as u64
}

/// Reads a clock and [`Instant`] at one moment. Gives both, and how far apart they may have been read.
fn beside_instant(read: impl Fn() -> u64) -> (u64, Instant, u64) {
    // The quickest of a few tries is one that was not interrupted.
    let tries = [(); 8].map(|()| (read(), Instant::now(), read()));
    let quickest = (tries.into_iter()).min_by_key(|(before, _, after)| after.abs_diff(*before));
    let (before, instant, after) = quickest.expect("there are some");
    (before.midpoint(after), instant, after.abs_diff(before))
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
        let (ns, instant, doubt_ns) = beside_instant(now_ns);
        let (ns, allowed_ns) = (ns.cast_signed(), Self::MAX_ERROR_NS + doubt_ns);
        CURRENT.write(|current| {
            current.take_if(|old| old.ns_at(instant).abs_diff(ns) > allowed_ns);
            *current.get_or_insert(Self { instant, ns })
        })
    }

    /// Where `instant` lies on our clock.
    pub(crate) fn ns_at(self, instant: Instant) -> i64 {
        let between = |from, to: Instant| {
            let ns = to.saturating_duration_since(from).as_nanos();
            ns.min(LIMIT as u128) as i64
        };
        self.ns + between(self.instant, instant) - between(instant, self.instant)
    }
}
