//! The host's time axis: nanoseconds since the first profiler was set up.

use std::time::Instant;

use once_cell::sync::Lazy;

static EPOCH: Lazy<Instant> = Lazy::new(Instant::now);

pub(crate) fn now_ns() -> i64 {
    let epoch = *EPOCH;
    epoch.elapsed().as_nanos() as i64
}

/// Where `instant` lies on the axis. Anything beyond 70 years either way is brought in to that.
pub(crate) fn ns_at(instant: Instant) -> i64 {
    let ns = |from, to: Instant| to.saturating_duration_since(from).as_nanos().min(1 << 61) as i64;
    ns(*EPOCH, instant) - ns(instant, *EPOCH)
}
