//! The thread or queue on which something ran.

#![cfg_attr(not(feature = "measure"), allow(unused_variables, unused_mut))]

use std::fmt;
#[cfg(feature = "measure")]
use std::sync::Arc;

#[cfg(feature = "measure")]
use parking_lot::Mutex;

#[cfg(feature = "measure")]
use super::layout::{Layout, QueueLayout, ThreadLayout};
use crate::event::DeviceApi;
#[cfg(feature = "measure")]
use crate::event::Queue;
use crate::live::{live, state, unwind_safe};
use crate::profiler::Profiler;
#[cfg(feature = "measure")]
use crate::profiler::{
    Zone,
    engine::{Late, SubmissionData},
};

/// A device's queue or a host's thread, on which a [`Batch`](super::Batch) places intervals. Make one
/// for each, and keep it. Clones are the same track.
#[derive(Clone)]
pub struct Track(pub(super) state!(TrackData));

#[cfg(feature = "measure")]
#[derive(Clone)]
pub(super) struct TrackData {
    pub(super) layout: Arc<Mutex<Layout>>,
    /// The device's ordinal and the queue's number, if they were given.
    pub(super) place: Option<(u32, u32)>,
    /// Keeps the profiler from finishing while intervals may still come.
    _profiler: Profiler,
}

#[cfg(feature = "measure")]
impl TrackData {
    /// A launch on this track.
    #[inline]
    pub(super) fn late(&self, zone: Zone<'_>, submission: SubmissionData) -> Late {
        let zone = (self.place).map_or(zone, |(device, queue)| zone.on(device, queue));
        let (kernel, details) = zone.parts();
        Late::new(kernel, details, submission)
    }
}

impl Track {
    #[cfg(feature = "measure")]
    fn data(profiler: &Profiler, layout: Layout) -> TrackData {
        let layout = Arc::new(Mutex::new(layout));
        (profiler.recorder()).finish_with_run(Arc::<Mutex<_>>::downgrade(&layout));
        TrackData {
            layout,
            place: None,
            _profiler: profiler.clone(),
        }
    }

    /// A queue or stream. Its launches have device times, and the statistics give its busy time.
    /// Those that overlap keep their times, and move to a further lane, `<name> (lane 2)`.
    pub fn queue(profiler: &Profiler, name: &str, api: DeviceApi) -> Self {
        Self(live!({
            let name = name.to_owned();
            let layout = QueueLayout::new(Queue { name, api });
            Self::data(profiler, Layout::Queue(layout))
        }))
    }

    /// A thread. Its intervals have host times, and should nest as those of a real thread do. Tracy
    /// cannot be given a time for a host zone, so it gets none of them.
    pub fn thread(profiler: &Profiler, name: &str) -> Self {
        Self(live!(Self::data(
            profiler,
            Layout::Thread(ThreadLayout::new(name))
        )))
    }

    /// Sets the device's ordinal and the queue's number that the filter sees for this track's launches.
    #[must_use]
    pub fn on(mut self, device_ordinal: u32, queue: u32) -> Self {
        #[cfg(feature = "measure")]
        self.0.place.replace((device_ordinal, queue));
        self
    }
}

impl fmt::Debug for Track {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Track").finish_non_exhaustive()
    }
}

unwind_safe!(Track);
