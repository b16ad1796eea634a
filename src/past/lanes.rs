//! Gives each interval a lane on which it overlaps no other, since overlapping zones hide each other.

use std::ops::Range;

use crate::event::{Lane, Queue};
use crate::profiler::engine::LateLane;

/// An interval that none of these lanes is free for still reaches the other outputs, but not Tracy.
const MAX_LANES: usize = 32;

/// Where an interval lies on the host's clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    /// Its start and end on the device's own clock, if its place was worked out from those.
    pub(crate) ticks: Option<(i64, i64)>,
    pub(crate) start_ns: i64,
    /// How far it may be moved, to make way for the one before it.
    pub(crate) latest_start_ns: i64,
    pub(crate) duration_ns: i64,
}

impl Position {
    /// Whether it comes after an interval with these ends, or may be moved far enough to do so.
    #[inline]
    pub(crate) fn can_follow(&self, end_ticks: i64, end_ns: i64) -> bool {
        end_ns <= self.latest_start_ns && self.ticks.is_none_or(|(start, _)| end_ticks <= start)
    }

    /// Its end on the device's clock. One that is not known holds nothing back.
    #[inline]
    pub(crate) fn end_ticks(&self) -> i64 {
        self.ticks.map_or(i64::MIN, |(_, end)| end)
    }

    /// A position that is known, and so is never moved.
    pub(super) fn exactly(times_ns: &Range<u64>) -> Self {
        Self {
            ticks: None,
            start_ns: times_ns.start.cast_signed(),
            latest_start_ns: times_ns.start.cast_signed(),
            duration_ns: (times_ns.end - times_ns.start).cast_signed(),
        }
    }
}

/// A lane, and where its latest interval ended.
struct Filled {
    end_ticks: i64,
    end_ns: i64,
    lane: LateLane,
}

pub(super) struct Lanes {
    name: String,
    queue: Option<Queue>,
    lanes: Vec<Filled>,
}

impl Lanes {
    pub(super) fn new(name: String, queue: Option<Queue>) -> Self {
        let lanes = Vec::new();
        Self { name, queue, lanes }
    }

    /// Gives an interval's lane, its times there, and whether it follows all else on that lane.
    ///
    /// By the device's clock it may follow one that a correction to the map has put later. It is then
    /// moved, and not cut, since its duration is what was measured.
    #[inline]
    pub(super) fn place(&mut self, at: &Position) -> (&mut LateLane, Range<u64>, bool) {
        let times = |start_ns: i64| start_ns as u64..(start_ns + at.duration_ns) as u64;
        let is_free = |filled: &Filled| at.can_follow(filled.end_ticks, filled.end_ns);
        let free = self.lanes.iter().position(is_free);
        let Some(index) = free.or_else(|| self.add_lane()) else {
            let last = &mut self.lanes[MAX_LANES - 1];
            return (&mut last.lane, times(at.start_ns), false);
        };
        let filled = &mut self.lanes[index];
        let start_ns = at.start_ns.max(filled.end_ns);
        filled.end_ns = start_ns + at.duration_ns;
        filled.end_ticks = at.end_ticks();
        (&mut filled.lane, times(start_ns), true)
    }

    /// The lane that has the track's own name.
    pub(super) fn first(&mut self) -> &LateLane {
        if self.lanes.is_empty() {
            self.add_lane();
        }
        &self.lanes[0].lane
    }

    #[cold]
    fn add_lane(&mut self) -> Option<usize> {
        let index = self.lanes.len();
        let name = match index {
            0 => self.name.clone(),
            MAX_LANES => return None,
            _ => format!("{} (lane {})", self.name, index + 1),
        };
        self.lanes.push(Filled {
            end_ticks: i64::MIN,
            end_ns: 0,
            lane: LateLane::new(Lane::new(|_| name, self.queue.clone())),
        });
        Some(index)
    }
}
