//! The times between a process's `cudaProfilerStart` and `cudaProfilerStop`.

/// The times of a start, a stop, a start and so on, in rising order.
#[derive(Default)]
pub(super) struct Windows(Vec<u64>);

impl Windows {
    /// A start after a start changes nothing, and so for a stop.
    pub(super) fn set(&mut self, ns: u64, is_open: bool) {
        if is_open == self.0.len().is_multiple_of(2) {
            self.0.push(ns.max(self.0.last().copied().unwrap_or(0)));
        }
    }

    pub(super) fn contains(&self, ns: u64) -> bool {
        self.0.partition_point(|&edge| edge <= ns) % 2 == 1
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
