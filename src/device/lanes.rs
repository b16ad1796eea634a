//! Gives each interval a track on which it overlaps no other, since overlapping zones hide.

use super::batch::{Completed, Details};
use super::device_clock::Placed;
use super::series::Series;
use crate::event::{DeviceApi, Track};
use crate::profiler::DeviceLaunch;
use crate::tracy::{Client, GpuTrack};

/// An interval that overlaps on all of these lanes still reaches the sinks, but not Tracy.
const MAX_LANES: usize = 32;

/// A lane that has been pushed late makes up one part in this many of each duration.
const CATCH_UP: i64 = 5_000;

/// The start and end of an interval that, by the device's own clock, follows one that ends at
/// `after_ns`. If a correction to the map says otherwise, it is moved, and not cut, since its
/// duration is what was measured.
#[inline(always)]
fn follow(after_ns: i64, (start_ns, duration_ns): (i64, i64)) -> (i64, i64) {
    let true_end = start_ns + duration_ns;
    if start_ns >= after_ns {
        return (start_ns, true_end);
    }
    std::hint::cold_path();
    let shortened = duration_ns - duration_ns / CATCH_UP;
    (after_ns, true_end.max(after_ns.saturating_add(shortened)))
}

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

    /// Sends a series to Tracy, if the first lane is free for it and already shows there.
    #[inline(never)]
    pub(super) fn draw(&mut self, series: &Series, completed: &[Completed]) -> Option<()> {
        let first = self.lanes.first_mut();
        let lane = first.filter(|lane| lane.end_ticks <= series.start_ticks)?;
        let mut end_ns = lane.end_ns;
        lane.gpu_track
            .as_mut()?
            .emit_all(completed.iter().map(|done| {
                let start_ns;
                (start_ns, end_ns) = follow(end_ns, series.place(done));
                (done.launch.location(), start_ns, end_ns)
            }));
        (lane.end_ticks, lane.end_ns) = (series.end_ticks, end_ns);
        Some(())
    }

    #[inline(always)]
    pub(super) fn record(&mut self, launch: DeviceLaunch, at: Placed, details: Option<&Details>) {
        let facts = details.and_then(|details| details.facts.as_ref());
        let invocations = details.and_then(|details| details.invocations);
        let free = self
            .lanes
            .iter()
            .position(|lane| lane.end_ticks <= at.start_ticks);
        let Some(index) = free.or_else(|| self.add_lane()) else {
            let times = (at.start_ns, at.start_ns + at.duration_ns);
            let track = &self.lanes[MAX_LANES - 1].track;
            return launch.record(times, facts, invocations, track, || None);
        };
        let Lane {
            end_ticks,
            end_ns,
            track,
            gpu_track,
        } = &mut self.lanes[index];
        let (start, end) = follow(*end_ns, (at.start_ns, at.duration_ns));
        (*end_ticks, *end_ns) = (at.end_ticks, end);
        launch.record((start, end), facts, invocations, track, || {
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
        let track = Track::new(|_| name, None);
        self.lanes.push(Lane {
            end_ticks: i64::MIN,
            end_ns: 0,
            track,
            gpu_track: None,
        });
        Some(index)
    }
}
