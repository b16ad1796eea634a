//! Gives each interval a track on which it overlaps no other, since overlapping zones hide.

use super::device_clock::Placed;
use crate::profiler::DeviceLaunch;
use crate::record::{DeviceApi, Track};
use crate::tracy::{Client, GpuTrack};

/// An interval that overlaps on all of these lanes still reaches the sinks, but not Tracy.
const MAX_LANES: usize = 32;

/// A lane that has been pushed late makes up one part in this many of each duration.
const CATCH_UP: i64 = 5_000;

struct Lane {
    end_ticks: i64,
    end_ns: i64,
    track: Track,
    gpu_track: Option<GpuTrack>,
}

pub(super) struct Lanes {
    tracy: Client,
    name: String,
    api: DeviceApi,
    lanes: Vec<Lane>,
}

impl Lanes {
    pub(super) fn new(tracy: Client, name: String, api: DeviceApi) -> Self {
        Self {
            tracy,
            name,
            api,
            lanes: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn record(&mut self, launch: &DeviceLaunch, at: Placed, invocations: Option<u64>) {
        let true_end = at.start_ns + at.duration_ns;
        let free = self
            .lanes
            .iter()
            .position(|lane| lane.end_ticks <= at.start_ticks);
        let Some(index) = free.or_else(|| self.add_lane()) else {
            let track = &self.lanes[MAX_LANES - 1].track;
            return launch.record((at.start_ns, true_end), invocations, track, || None);
        };
        let Lane {
            end_ticks,
            end_ns,
            track,
            gpu_track,
        } = &mut self.lanes[index];

        // By the device's own clock this follows the lane's last interval. If a correction to the
        // map says otherwise, it is moved, and not cut, since its duration is what was measured.
        let start = at.start_ns.max(*end_ns);
        let end = true_end.max(start.saturating_add(at.duration_ns - at.duration_ns / CATCH_UP));
        (*end_ticks, *end_ns) = (at.end_ticks, end);
        launch.record((start, end), invocations, track, || {
            if gpu_track.is_none() {
                *gpu_track = self.tracy.gpu_track(&track.name, self.api, start);
            }
            gpu_track.as_mut()
        });
    }

    #[cold]
    fn add_lane(&mut self) -> Option<usize> {
        let index = self.lanes.len();
        let name = match index {
            0 => self.name.clone(),
            MAX_LANES => return None,
            _ => format!("{} (lane {})", self.name, index + 1),
        };
        let track = Track::new(|_| name);
        self.lanes.push(Lane {
            end_ticks: i64::MIN,
            end_ns: 0,
            track,
            gpu_track: None,
        });
        Some(index)
    }
}
