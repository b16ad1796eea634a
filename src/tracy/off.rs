//! The same interface without Tracy. None of these types has a value, so none of this can run.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::Site;
use crate::record::{Counter, DeviceApi};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Client {}
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Location {}
pub(crate) enum HostZone {}
pub(crate) enum LoadZone {}
pub(crate) enum GpuTrack {}
pub(crate) enum Published {}

impl Client {
    pub(crate) fn start() -> Self {
        unreachable!("no profiler is set up without the `profile` feature")
    }

    pub(crate) fn wait_for_viewer(self, _: Duration) -> bool {
        match self {}
    }

    pub(crate) fn would_admit(self, _: u64) -> bool {
        match self {}
    }

    pub(crate) fn admit(self, _: u64) -> bool {
        match self {}
    }

    pub(crate) fn ticks(self) -> i64 {
        match self {}
    }

    pub(crate) fn ns_per_tick(self) -> f64 {
        match self {}
    }

    pub(crate) fn frame(self) {}

    pub(crate) fn location(self, _: Site<'_>) -> Location {
        match self {}
    }

    pub(crate) fn begin_load(self, _: &str) -> LoadZone {
        match self {}
    }

    pub(crate) fn gpu_track(self, _: &str, _: DeviceApi, _: i64) -> Option<GpuTrack> {
        match self {}
    }
}

impl Location {
    pub(crate) fn is_overflow(self) -> bool {
        match self {}
    }

    pub(crate) fn begin(self) -> HostZone {
        match self {}
    }

    pub(crate) fn plot(self, _: Counter, _: u64) {}
}

impl HostZone {
    pub(crate) fn add_text(&self, _: &str) {}

    pub(crate) fn rename(&self, _: &str) {}
}

impl LoadZone {
    pub(crate) fn publish(
        &self,
        _: Option<&Path>,
        _: &str,
        _: &[u8],
        _: &dyn Fn(String),
    ) -> io::Result<&'static Published> {
        match *self {}
    }
}

impl GpuTrack {
    pub(crate) fn emit(&mut self, _: Location, _: i64, _: i64) {}
}
