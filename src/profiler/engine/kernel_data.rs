//! Everything that a launch needs to know of its kernel, worked out once.

use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::sync::OnceCell;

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
}

impl Role {
    #[inline]
    pub(super) fn is_kernel(self) -> bool {
        matches!(self, Self::Launch | Self::Enqueue)
    }
}

pub(crate) struct KernelData {
    pub(crate) recorder: &'static Recorder,
    pub(crate) role: Role,
    /// Whether the filter on names leaves it out. That can change when it is renamed.
    pub(super) is_excluded: AtomicBool,
    /// Tracy's locations are scarce, so a kernel gets one only once the filter has let it in.
    pub(super) location: OnceCell<Location>,
    pub(crate) info: KernelInfo,
    pub(super) origin: Origin,
}

/// Where a kernel came from.
#[derive(Clone, Default)]
pub(super) struct Origin {
    /// That of the executable that first had it.
    pub(super) identifier: Option<Arc<str>>,
    /// Tracy's copy of its file.
    pub(super) source: Option<&'static Published>,
    /// The call that first named it, if it has no executable.
    pub(super) caller: Option<&'static panic::Location<'static>>,
}

impl KernelData {
    /// Whether the filter lets in a launch at `place`. Pauses and frames are another matter.
    #[inline(always)]
    pub(super) fn passes_filter(&self, listening: Listening, place: &Place) -> bool {
        if listening.any(PLACES) {
            std::hint::cold_path();
            if self.role.is_kernel() && !self.recorder.places.admits(*place) {
                return false;
            }
        }
        !self.is_excluded.load(Relaxed)
    }

    /// Asks whether Tracy takes a zone of this kernel now, and keeps its viewer informed of the gaps.
    #[inline(always)]
    pub(super) fn ask_tracy(&self, listening: Listening) -> Result<(Pass, Location), Loss> {
        let (Some(tracy), Some(&location)) = (self.recorder.tracy, self.location.get()) else {
            return Err(Loss::NoViewer);
        };
        let pass = (tracy.admit()).inspect_err(|_| self.recorder.follow_gap(listening, true))?;
        self.recorder.follow_gap(listening, false);
        Ok((pass, location))
    }

    /// The innermost region of a launch of this kernel that lies in `region`, inside `outer`.
    pub(crate) fn nest(
        &self,
        outer: Option<&'static Region>,
        region: &'static Self,
    ) -> Option<&'static Region> {
        let is_ours = region.role == Role::Region && std::ptr::eq(self.recorder, region.recorder);
        let inner = is_ours.then(|| self.recorder.regions.child(outer, &region.info));
        inner.flatten().or(outer)
    }
}
