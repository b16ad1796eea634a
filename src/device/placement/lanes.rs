//! Gives each interval a track on which it overlaps no other, since overlapping zones hide.

use std::ops::Range;

use super::device_clock::Placed;
use crate::event::{Queue, Track};
use crate::profiler::engine::DeviceTrack;

/// An interval that overlaps on all of these lanes still reaches the other outputs, but not Tracy.
const MAX_LANES: usize = 32;

struct Lane {
    end_ticks: i64,
    end_ns: i64,
    track: DeviceTrack,
}

pub(super) struct Lanes {
    queue: Queue,
    lanes: Vec<Lane>,
}

impl Lanes {
    pub(super) fn new(queue: Queue) -> Self {
        let lanes = Vec::new();
        Self { queue, lanes }
    }

    /// An interval's track and its times there, and whether it overlaps nothing on it.
    ///
    /// By the device's clock it may follow one that a correction to the map has put later. It is then
    /// moved, and not cut, since its duration is what was measured.
    #[inline]
    pub(super) fn place(&mut self, at: &Placed) -> (&mut DeviceTrack, Range<u64>, bool) {
        let times = |start_ns: i64| start_ns as u64..(start_ns + at.duration_ns) as u64;
        let is_free = |lane: &Lane| {
            lane.end_ns <= at.latest_start_ns
                && (at.ticks).is_none_or(|(start, _)| lane.end_ticks <= start)
        };
        let Some(index) = self
            .lanes
            .iter()
            .position(is_free)
            .or_else(|| self.add_lane())
        else {
            return (
                &mut self.lanes[MAX_LANES - 1].track,
                times(at.start_ns),
                false,
            );
        };
        let lane = &mut self.lanes[index];
        let start_ns = at.start_ns.max(lane.end_ns);
        lane.end_ns = start_ns + at.duration_ns;
        lane.end_ticks = at.ticks.map_or(i64::MIN, |(_, end)| end);
        (&mut lane.track, times(start_ns), true)
    }

    #[cold]
    fn add_lane(&mut self) -> Option<usize> {
        let index = self.lanes.len();
        let name = match index {
            0 => self.queue.name.clone(),
            MAX_LANES => return None,
            _ => format!("{} (lane {})", self.queue.name, index + 1),
        };
        self.lanes.push(Lane {
            end_ticks: i64::MIN,
            end_ns: 0,
            track: DeviceTrack::new(Track::new(|_| name, Some(self.queue.clone()))),
        });
        Some(index)
    }
}
