//! Everything that a launch needs to know of its kernel, worked out once.

use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::sync::OnceCell;

use super::ledger::Count;
use super::listeners::{Listening, PLACES};
use super::recorder::Recorder;
use crate::event::{KernelInfo, Loss, Place, Region};
use crate::sink::tracy::{Location, Pass, Published};

/// What a host zone stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A kernel that runs on the host.
    Launch,
    /// The call that hands a kernel to a device. The launch is counted, and works, over there.
    Enqueue,
    Region,
    /// Any other call. It is drawn, and not counted.
    Call,
    /// A stretch in which a thread runs in a context. It is *foreign* if it interrupts a launch that the
    /// context was not taken in, and its time is then no part of that launch's own.
    Context {
        is_foreign: bool,
    },
}

impl Role {
    /// Its part in a kernel's id, which stored statistics hold, and so must never change.
    pub(crate) fn number(self) -> u64 {
        match self {
            Self::Launch => 0,
            Self::Enqueue => 1,
            Self::Region | Self::Context { .. } => 2,
            Self::Call => 3,
        }
    }

    #[inline]
    pub(crate) fn is_kernel(self) -> bool {
        matches!(self, Self::Launch | Self::Enqueue)
    }

    #[inline]
    pub(super) fn is_context(self) -> bool {
        matches!(self, Self::Context { .. })
    }
}

pub(crate) struct KernelData {
    pub(crate) recorder: &'static Recorder,
    pub(crate) role: Role,
    /// Whether the filter on names leaves it out. That can change when it is renamed.
    pub(crate) is_excluded: AtomicBool,
    /// Where its zones point in Tracy. Locations are scarce, so it gets one only if the filter lets it in.
    pub(crate) location: OnceCell<Location>,
    /// Whether the user has been told of a mistake in its use. That is checked at each launch.
    pub(crate) has_warned: AtomicBool,
    pub(crate) info: KernelInfo,
    pub(crate) origin: Origin,
}

/// Where a kernel came from.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// The identifier of the executable that first had it.
    pub(crate) identifier: Option<Arc<str>>,
    /// Tracy's copy of its file.
    pub(crate) source: Option<&'static Published>,
    /// The call that first named it, if it has no executable.
    pub(crate) caller: Option<&'static panic::Location<'static>>,
}

impl KernelData {
    /// Whether the filter lets in a launch at `place`. Pauses and frames are another matter.
    #[inline(always)]
    pub(crate) fn passes_filter(&self, listening: Listening, place: &Place) -> bool {
        if listening.any(PLACES) {
            std::hint::cold_path();
            if self.role.is_kernel() && !self.recorder.places.admits(*place) {
                return false;
            }
        }
        !self.is_excluded.load(Relaxed)
    }

    /// Whether Tracy is in use, and the filter on names lets this kernel reach it.
    pub(crate) fn is_for_tracy(&self) -> bool {
        self.recorder.tracy.is_some() && !self.is_excluded.load(Relaxed)
    }

    /// Whether a launch at `place` would be timed, if there were no pause.
    #[inline]
    pub(crate) fn wants(&self, place: &Place) -> bool {
        self.role == Role::Launch && self.passes_filter(self.recorder.listeners.get(), place)
    }

    /// Like [`wants`](Self::wants), and counts a launch that is not wanted.
    #[inline]
    pub(crate) fn admits(&self, place: &Place) -> bool {
        let is_wanted = self.wants(place);
        if !is_wanted && self.role == Role::Launch {
            self.recorder.ledger().count(Count::Filtered);
        }
        is_wanted
    }

    /// Asks whether Tracy takes a zone of this kernel now, and keeps its viewer informed of the gaps.
    #[inline(always)]
    pub(super) fn ask_tracy(&self) -> Result<(Pass, Location), Loss> {
        let (Some(tracy), Some(&location)) = (self.recorder.tracy, self.location.get()) else {
            return Err(Loss::NoViewer);
        };
        let pass = (tracy.admit()).inspect_err(|_| self.recorder.follow_gap(true))?;
        self.recorder.follow_gap(false);
        Ok((pass, location))
    }

    /// Whether it is a region, for a caller that needs one.
    pub(super) fn is_region_or_warn(&self) -> bool {
        if self.role != Role::Region {
            self.warn_once("is a kernel, but was given where a region is wanted; `profiler.region(name)` makes one");
        }
        self.role == Role::Region
    }

    /// Warns if the closure of a zone returns a future, since the zone then closes before the work begins.
    /// No trait bound can forbid that, so the type is known by its name, which the compiler folds away.
    #[inline(always)]
    pub(crate) fn warn_if_future<R>(&self) {
        let name = std::any::type_name::<R>();
        if name.ends_with("{{closure}}")
            || name.starts_with("core::pin::Pin<alloc::boxed::Box<dyn core::future::")
            || name.starts_with("kernelscope::profiler::context::InContext<")
        {
            self.warn_once(
                "closes around a future or a closure that has not run yet; keep a visit from \
                 `zone().start()`, and await `visit.context().wrap(future)`",
            );
        }
    }

    #[cold]
    pub(super) fn warn_once(&self, mistake: &str) {
        if !self.has_warned.swap(true, Relaxed) {
            (self.recorder.warnings).add(format_args!("`{}` {mistake}", self.info.name));
        }
    }

    /// The node of `recorder`'s tree for this region inside `outer`. `None` means that this is not one
    /// of its regions, or that the tree is at its limits.
    pub(crate) fn node_in(
        &'static self,
        recorder: &Recorder,
        outer: Option<&'static Region>,
    ) -> Option<&'static Region> {
        let is_its_region = self.is_region_or_warn() && std::ptr::eq(self.recorder, recorder);
        is_its_region.then(|| recorder.regions.child(outer, &self.info))?
    }
}
