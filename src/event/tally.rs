//! The account of a profiler's launches.

use super::kinds::Loss;

/// What became of a profiler's launches.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) recorded: u64,
    pub(crate) filtered: u64,
    /// Recorded by a sink, but not sent to Tracy.
    pub(crate) not_in_tracy: u64,
    /// Recorded, but left out of the trace file while that was stalled.
    pub(crate) not_in_trace: u64,
    /// Recorded with its true duration, but drawn at its launch for want of a usable reading.
    pub(crate) unaligned: u64,
    /// Recorded without some of the counters that were asked for.
    pub(crate) uncounted: u64,
    pub(crate) lost: [u64; Loss::ALL.len()],
}

impl Tally {
    pub(crate) fn launched(&self) -> u64 {
        self.recorded + self.lost.iter().sum::<u64>()
    }

    /// The launches that Tracy would have got, had a viewer been there and kept up.
    pub(crate) fn missing_from_tracy(&self) -> u64 {
        self.not_in_tracy
            + self.lost[Loss::NoViewer as usize]
            + self.lost[Loss::SlowViewer as usize]
    }

    /// What has been added to the counts since they were `before`.
    pub(crate) fn since(&self, before: &Self) -> Self {
        Self {
            recorded: self.recorded - before.recorded,
            filtered: self.filtered - before.filtered,
            not_in_tracy: self.not_in_tracy - before.not_in_tracy,
            not_in_trace: self.not_in_trace - before.not_in_trace,
            unaligned: self.unaligned - before.unaligned,
            uncounted: self.uncounted - before.uncounted,
            // Unfinished launches may have become fewer.
            lost: std::array::from_fn(|at| self.lost[at].saturating_sub(before.lost[at])),
        }
    }

    /// The causes that lost anything.
    pub(crate) fn losses(&self) -> impl Iterator<Item = (Loss, u64)> {
        Loss::ALL
            .iter()
            .copied()
            .zip(self.lost)
            .filter(|&(_, count)| count > 0)
    }
}
