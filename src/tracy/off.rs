//! The same interface without Tracy, so that its callers are type-checked either way. No profiler
//! is set up without the `profile` feature, so none of this runs.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::{Answer, Site};
use crate::event::{Counter, DeviceApi};

#[derive(Clone, Copy)]
pub(crate) struct Client;
#[derive(Clone, Copy)]
pub(crate) struct Location;
pub(crate) struct HostZone;
pub(crate) struct LoadZone;
pub(crate) struct GpuTrack;
pub(crate) struct Published;

impl Client {
    pub(crate) fn start() -> Self {
        Self
    }
    pub(crate) fn wait_for_viewer(self, _: Duration) -> bool {
        false
    }
    pub(crate) fn would_admit(self, _: u64) -> bool {
        false
    }
    pub(crate) fn admit(self, _: u64) -> Answer {
        Answer::No(0)
    }
    pub(crate) fn admits_many(self) -> bool {
        false
    }
    pub(crate) fn ticks(self) -> i64 {
        0
    }
    pub(crate) fn ns_per_tick(self) -> f64 {
        1.0
    }
    pub(crate) fn frame(self) {}
    pub(crate) fn location(self, _: Site<'_>) -> Location {
        Location
    }
    pub(crate) fn begin_load(self, _: &str) -> LoadZone {
        LoadZone
    }
    pub(crate) fn gpu_track(self, _: &str, _: DeviceApi, _: i64) -> Option<GpuTrack> {
        None
    }
}

impl Location {
    pub(crate) fn is_overflow(self) -> bool {
        false
    }
    pub(crate) fn begin(self) -> HostZone {
        HostZone
    }
    pub(crate) fn plot(self, _: Counter, _: u64) {}
}

impl HostZone {
    pub(crate) fn add_text(&self, _: &str) {}
    pub(crate) fn rename(&self, _: &str) {}
}

impl Drop for HostZone {
    fn drop(&mut self) {}
}

impl LoadZone {
    pub(crate) fn publish(
        &self,
        _: Option<&Path>,
        _: &str,
        _: &[u8],
        _: &dyn Fn(String),
    ) -> io::Result<&'static Published> {
        Ok(&Published)
    }
}

impl GpuTrack {
    pub(crate) fn emit_all(&mut self, _: impl Iterator<Item = (Location, i64, i64)>) {}
    pub(crate) fn emit(&mut self, _: Location, _: i64, _: i64) {}
}
