//! The host's time as a timeline sees it. Tests set it by hand, to live through an hour in a moment.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use once_cell::sync::OnceCell;

use crate::clock::{self, Anchor};

#[derive(Default)]
pub(super) struct HostClock {
    /// Once the clock has been set, its time, and the one anchor by which instants are converted.
    simulated: OnceCell<(AtomicU64, Anchor)>,
}

impl HostClock {
    #[inline]
    pub(super) fn now_ns(&self) -> u64 {
        (self.simulated.get()).map_or_else(clock::now_ns, |(now_ns, _)| now_ns.load(Relaxed))
    }

    pub(super) fn ns_at(&self, instant: Instant) -> i64 {
        let simulated = self.simulated.get().map(|&(_, anchor)| anchor);
        simulated.unwrap_or_else(Anchor::current).ns_at(instant)
    }

    /// Stops the clock at `now`.
    pub(super) fn set(&self, now: Instant) {
        let (now_ns, anchor) = (self.simulated).get_or_init(|| (0.into(), Anchor::current()));
        now_ns.store(anchor.ns_at(now).max(0).cast_unsigned(), Relaxed);
    }
}
