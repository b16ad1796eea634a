//! The times between a process's `cudaProfilerStart` and `cudaProfilerStop`.

use std::ops::Range;

/// The times of a start, a stop, a start and so on, in rising order.
#[derive(Default)]
pub(super) struct Windows(Vec<u64>);

impl Windows {
    /// A start after a start changes nothing, and so for a stop. A start after a stop gives the time
    /// between the two.
    pub(super) fn set(&mut self, ns: u64, is_open: bool) -> Option<Range<u64>> {
        if is_open != self.0.len().is_multiple_of(2) {
            return None;
        }
        let before = self.0.last().copied();
        self.0.push(ns.max(before.unwrap_or(0)));
        before.filter(|_| is_open).map(|stop_ns| stop_ns..ns)
    }

    pub(super) fn contains(&self, ns: u64) -> bool {
        self.0.partition_point(|&edge| edge <= ns) % 2 == 1
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
