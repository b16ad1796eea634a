//! Stands in for Tracy where it is not built. It never starts, so none of these types has a value.

use std::convert::Infallible;
use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use crate::event::{Counter, Facts, KernelInfo, Lane, Loss, Queue, Region, Shape, VisitMarks};

pub(crate) const IS_BUILT: bool = false;

/// Declares types without values, and methods on them that can never be called.
macro_rules! absent {
    ($($type:ident { $(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)* })*) => {$(
        #[derive(Clone, Copy)]
        pub(crate) struct $type(Infallible);

        impl $type {$(
            pub(crate) fn $name(self $(, _: $argument)*) $(-> $result)? {
                match self.0 {}
            }
        )*}
    )*};
}

type Warn<'a> = &'a dyn Fn(String);

absent! {
    Tracy {
        fn wait_for_viewer(Duration) -> bool;
        fn admit() -> Result<Pass, Loss>;
        fn would_admit() -> Result<(), Loss>;
        fn expect_exit();
        fn warn(&str);
        fn describe(&str);
        fn gpu_track(&Pass, &Lane, u64) -> Option<GpuTrack>;
        fn location(&KernelInfo, Option<&Published>, &str, u32) -> Location;
        fn begin_load(&str) -> Option<HostZone>;
        fn publish(Option<&Path>, &str, &[u8], Warn<'_>) -> Option<io::Result<&'static Published>>;
        fn announce(&'static Published, u32, Warn<'_>);
    }
    Pass {
        fn begin(Location, &'static KernelInfo, &Facts, Option<&dyn Display>) -> HostZone;
        fn show_counters(&str);
        fn end_frame();
        fn plot_memory(&'static MemoryPlot, &str, u64);
        fn plot_counter(Location, Counter, u64);
    }
    Location {}
    GpuTrack {
        fn send(Pass, Location, &Shape, Range<u64>);
    }
    Published {}
}

pub(crate) struct HostZone(Infallible);

impl Drop for HostZone {
    fn drop(&mut self) {
        match self.0 {}
    }
}

#[derive(Default)]
pub(crate) struct MemoryPlot(());

pub(crate) struct RegionRow(());

impl RegionRow {
    pub(crate) fn new(_: &Queue) -> Self {
        Self(())
    }

    pub(crate) fn add(
        &mut self,
        _: Tracy,
        _: (Option<&Region>, VisitMarks),
        _: Option<(u64, u32)>,
        _: Range<u64>,
    ) {
    }
    pub(crate) fn send(&mut self) {}
}

#[derive(Default)]
pub(crate) struct Gap(());

impl Gap {
    pub(crate) fn follow(&self, _: Tracy, _: bool, _: impl FnOnce() -> u64) {}
}

#[derive(Default)]
pub(crate) struct Census(());

impl Census {
    pub(crate) fn count_location(&self, _: Location) {}
    pub(crate) fn count_without_file(&self) {}
    pub(crate) fn count_without_text(&self, _: &str) {}

    pub(crate) fn overflowed(&self) -> u64 {
        0
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Tracy {
    pub(crate) fn start(_backlog: u64) -> Option<Self> {
        None
    }
}

pub(crate) fn set_access(_wants_tracy: bool, _guest: Option<crate::process::User>) {}

pub(crate) fn warn_through(_: impl Fn(&str)) {}
