//! The time in which a track ran anything, with overlaps counted once.

use std::collections::VecDeque;
use std::ops::Range;

pub(super) struct Busy {
    /// The latest stretches in which the track was busy, in order, none of which overlap.
    spans: VecDeque<Range<u64>>,
    max_spans: usize,
}

impl Busy {
    /// It remembers `max_spans` stretches, and has room for `capacity` of them from the start.
    pub(super) fn new(capacity: usize, max_spans: usize) -> Self {
        let spans = VecDeque::with_capacity(capacity);
        Self { spans, max_spans }
    }

    /// How much of `times` no interval covers.
    pub(super) fn idle_in(&self, times: &Range<u64>) -> u64 {
        let first = self.spans.partition_point(|span| span.end <= times.start);
        let inside = (self.spans.range(first..)).take_while(|span| span.start < times.end);
        let covered = inside.map(|span| span.end.min(times.end) - span.start.max(times.start));
        times.end - times.start - covered.sum::<u64>()
    }

    /// Adds an interval, and says how much of it is new.
    #[inline]
    pub(super) fn add(&mut self, times: Range<u64>) -> u64 {
        let spans = &mut self.spans;
        if spans.len() == self.max_spans {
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
            let mut busy = super::Busy::new(0, 100);
            let ranges = || intervals.iter().map(|&(start, length)| start..start + length);
            let union: std::collections::HashSet<_> = ranges().flatten().collect();
            prop_assert_eq!(ranges().map(|times| busy.add(times)).sum::<u64>(), union.len() as u64);
            prop_assert_eq!(busy.idle_in(&(50..150)), (50..150).filter(|at| !union.contains(at)).count() as u64);
        }
    }
}
