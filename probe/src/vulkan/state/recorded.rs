//! What matters of a command buffer once it has ended.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use ash::vk;
use kernelscope_vulkan_queries::{Mirror, Queries};
use parking_lot::Mutex;

use super::streak::Streak;
use crate::vulkan::record::{Lost, Subject};

#[derive(Default)]
pub struct Recorded {
    pub commands: Vec<Command>,
    /// Whether the first of `results` is for its own launches.
    pub has_queries: bool,
    /// Its own, and then those of each secondary that it executes, in order.
    pub results: Vec<Arc<Results>>,
    /// Those of its secondaries are included.
    pub launches: u64,
    /// Whether it may be submitted again while it runs.
    pub may_overlap: bool,
}

pub enum Command {
    Launch {
        subject: Subject,
        may_overlap: bool,
        /// Why it has no queries, if that is so.
        lost: Option<Lost>,
    },
    OpenLabel(Arc<str>),
    CloseLabel,
    Execute(Arc<Recorded>),
}

/// Where an execution leaves the times of one command buffer's own launches.
pub struct Results {
    origin: Arc<Origin>,
    place: Place,
    /// How many times they have been prepared for an execution.
    turns: AtomicU64,
    is_awaited: AtomicBool,
}

/// What all copies of some results have in common.
struct Origin {
    queries: Queries,
    streak: Mutex<Weak<Streak>>,
}

enum Place {
    /// In the queries themselves, or in their mirror.
    Original,
    /// In a copy, which is made before the command buffer can run again.
    Saved(Mirror),
    Nowhere(Lost),
}

impl Results {
    /// `readable` says whether the layer has a way to poll the queries.
    pub fn new(queries: Queries, readable: Result<(), Lost>) -> Arc<Self> {
        let place = readable.map_or_else(Place::Nowhere, |()| Place::Original);
        let streak = Mutex::default();
        Self::at(Arc::new(Origin { queries, streak }), place)
    }

    fn at(origin: Arc<Origin>, place: Place) -> Arc<Self> {
        Arc::new(Self {
            origin,
            place,
            turns: AtomicU64::new(0),
            is_awaited: AtomicBool::new(false),
        })
    }

    pub fn queries(&self) -> &Queries {
        &self.origin.queries
    }

    /// For a copy, whose original may be in use elsewhere: joins the executions on `queue`.
    pub fn streak(&self, queue: vk::Queue) -> Option<Arc<Streak>> {
        matches!(self.place, Place::Saved(_))
            .then(|| Streak::join(&mut self.origin.streak.lock(), queue))
    }

    /// The same launches, with no times.
    pub fn lost(&self, cause: Lost) -> Arc<Self> {
        Self::at(self.origin.clone(), Place::Nowhere(cause))
    }

    pub fn is_lost(&self) -> bool {
        matches!(self.place, Place::Nowhere(_))
    }

    /// Has `commands` copy these results to a place of their own.
    ///
    /// # Safety
    ///
    /// `commands` is recording, outside a render pass, and runs right after the command buffer that
    /// writes them.
    pub unsafe fn save(&self, commands: vk::CommandBuffer) -> Arc<Self> {
        let source = match &self.place {
            Place::Original => self.queries().mirror().ok_or(Lost::Resubmitted),
            Place::Saved(mirror) => Ok(mirror),
            Place::Nowhere(cause) => Err(*cause),
        };
        // SAFETY: the command buffer is recording, and comes after the writing of the mirror.
        let saved = source.and_then(|mirror| Ok(unsafe { mirror.save(commands) }?));
        Self::at(
            self.origin.clone(),
            saved.map_or_else(Place::Nowhere, Place::Saved),
        )
    }

    /// Whether those of an earlier execution have yet to be read.
    pub fn is_awaited(&self) -> bool {
        self.is_awaited.load(SeqCst)
    }

    /// Makes way for the next execution.
    ///
    /// # Safety
    ///
    /// No command buffer that writes them is pending.
    pub unsafe fn prepare(&self) {
        self.turns.fetch_add(1, SeqCst);
        self.is_awaited.store(true, SeqCst);
        // SAFETY: nothing on the device writes the mirror, nor the queries if they are the place.
        unsafe {
            match &self.place {
                Place::Original => self.queries().prepare(),
                Place::Saved(mirror) => mirror.clear(),
                Place::Nowhere(_) => self.queries().reset_on_host(),
            }
        }
    }

    /// Stands for the latest execution.
    pub fn turn(&self) -> u64 {
        self.turns.load(SeqCst)
    }

    /// Notes that the execution `turn` has been read.
    pub fn release(&self, turn: u64) {
        self.is_awaited.fetch_and(turn != self.turn(), SeqCst);
    }

    /// Reads the values of the execution `turn`, and says whether the device has written them all.
    ///
    /// # Safety
    ///
    /// The device is alive. They were made or prepared for that execution, before it was submitted.
    pub unsafe fn read(&self, turn: u64, into: &mut Vec<u64>) -> Result<bool, Lost> {
        // SAFETY: `new` was told that the queries can be polled, and one execution writes each place.
        unsafe {
            match &self.place {
                _ if turn != self.turn() => Err(Lost::Resubmitted),
                Place::Original => self.queries().read(into).map_err(|_| Lost::DeviceError),
                Place::Saved(mirror) => Ok(mirror.read(into)),
                Place::Nowhere(cause) => Err(*cause),
            }
        }
    }
}
