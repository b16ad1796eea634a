//! The time in which a queue ran anything, with overlaps counted once.

use std::collections::VecDeque;
use std::ops::Range;

/// An interval that is collected after this many later ones is taken to overlap nothing.
const MAX_SPANS: usize = 4096;

/// The latest stretches in which the queue was busy, in order, none of which overlap.
pub(super) struct Busy(VecDeque<Range<u64>>);

impl Busy {
    pub(super) fn new() -> Self {
        Self(VecDeque::with_capacity(MAX_SPANS))
    }

    /// Adds an interval, and says how much of it is new.
    #[inline]
    pub(super) fn add(&mut self, times: Range<u64>) -> u64 {
        let spans = &mut self.0;
        if spans.len() == MAX_SPANS {
            spans.pop_front();
        }
        let mut new_ns = times.end - times.start;
        if spans.back().is_none_or(|last| last.end <= times.start) {
            spans.push_back(times);
            return new_ns;
        }
        let first = spans.partition_point(|span| span.end <= times.start);
        let after = spans
            .partition_point(|span| span.start < times.end)
            .max(first);
        let mut merged = times.clone();
        for span in spans.drain(first..after) {
            new_ns -= span.end.min(times.end) - span.start.max(times.start);
            merged = merged.start.min(span.start)..merged.end.max(span.end);
        }
        spans.insert(first, merged);
        new_ns
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn new_parts_add_up_to_the_union(intervals in prop::collection::vec((0..200_u64, 0..30_u64), 0..40)) {
            let mut busy = super::Busy::new();
            let ranges = || intervals.iter().map(|&(start, length)| start..start + length);
            let union: std::collections::HashSet<_> = ranges().flatten().collect();
            prop_assert_eq!(ranges().map(|times| busy.add(times)).sum::<u64>(), union.len() as u64);
        }
    }
}
