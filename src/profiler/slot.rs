//! What one thread records for one profiler, kept where no other launching thread writes.
//!
//! A slot outlives its thread and passes to a later one, so that counts are never lost and memory
//! follows the number of threads alive at once.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::admission::Admission;
use super::brief_lock::BriefLock;
use super::detailed::Scratch;
use super::engine::Engine;
use crate::event::{Loss, Tally};
use crate::sink::{Accumulator, Outlet};

/// A count that one thread writes, so that adding needs no locked instruction.
#[derive(Default)]
pub(super) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(super) fn set(&self, count: u64) {
        self.0.store(count, Relaxed);
    }

    #[inline]
    pub(super) fn add(&self, amount: i64) {
        self.set(self.get().wrapping_add_signed(amount));
    }
}

#[derive(Default)]
#[repr(align(128))]
pub(super) struct Slot {
    pub(super) recorded: Count,
    pub(super) admission: Admission,
    pub(super) filtered: Count,
    pub(super) not_in_tracy: Count,
    /// Launches for which a set of counters could not be read.
    pub(super) uncounted: Count,
    /// A device launch is `Unfinished` from the start, until whichever thread collects it takes that
    /// back. So only the sum over all slots means anything.
    lost: [Count; Loss::ALL.len()],
    /// Other threads take these two locks only to read the statistics, or to finish.
    pub(super) statistics: BriefLock<Accumulator>,
    pub(super) outlets: Mutex<Vec<Arc<Outlet>>>,
    pub(super) scratch: Mutex<Scratch>,
}

impl Slot {
    #[inline]
    pub(super) fn lost(&self, loss: Loss) -> &Count {
        &self.lost[loss as usize]
    }

    /// Counts a finished launch by who took it. `otherwise` is the loss if nobody did.
    #[inline]
    pub(super) fn settle(&self, in_tracy: bool, in_sink: bool, otherwise: Loss) {
        if !in_tracy && !in_sink {
            return self.lost(otherwise).add(1);
        }
        self.recorded.add(1);
        if !in_tracy {
            self.not_in_tracy.add(1);
        }
    }
}

#[derive(Default)]
pub(super) struct Slots {
    all: Mutex<Vec<&'static Slot>>,
    free: Mutex<Vec<&'static Slot>>,
}

impl Slots {
    pub(super) fn all(&self) -> Vec<&'static Slot> {
        self.all.lock().clone()
    }

    pub(super) fn sum(&self, count: impl Fn(&Slot) -> &Count) -> u64 {
        let all = self.all.lock();
        let sum = all
            .iter()
            .map(|slot| count(slot).get())
            .fold(0, u64::wrapping_add);
        // While threads run, a collection may be seen before its launch.
        sum.cast_signed().max(0).cast_unsigned()
    }

    pub(super) fn tally(&self) -> Tally {
        Tally {
            recorded: self.sum(|slot| &slot.recorded),
            filtered: self.sum(|slot| &slot.filtered),
            not_in_tracy: self.sum(|slot| &slot.not_in_tracy),
            lost: std::array::from_fn(|at| self.sum(|slot| &slot.lost[at])),
            ..Tally::default()
        }
    }
}

type Lease = (&'static Engine, &'static Slot);

/// Gives a thread's slots back when it ends.
struct Leases(RefCell<Vec<Lease>>);

impl Drop for Leases {
    fn drop(&mut self) {
        LATEST.set(None);
        for (engine, slot) in self.0.take() {
            *slot.scratch.lock() = Scratch::default();
            slot.admission.forget();
            engine.slots.free.lock().push(slot);
        }
    }
}

thread_local! {
    /// It has no destructor, so reading it is a plain load.
    static LATEST: Cell<Option<Lease>> = const { Cell::new(None) };
    static LEASES: Leases = const { Leases(RefCell::new(Vec::new())) };
}

impl Engine {
    /// The calling thread's slot.
    #[inline(always)]
    pub(super) fn slot(&'static self) -> &'static Slot {
        match LATEST.get() {
            Some((engine, slot)) if std::ptr::eq(engine, self) => slot,
            _ => self.find_slot(),
        }
    }

    #[cold]
    fn find_slot(&'static self) -> &'static Slot {
        let leased = LEASES.try_with(|leases| {
            let mut leases = leases.0.borrow_mut();
            let known = leases
                .iter()
                .find(|(engine, _)| std::ptr::eq(*engine, self));
            known.map(|&(_, slot)| slot).unwrap_or_else(|| {
                let slot = self.take_slot();
                leases.push((self, slot));
                slot
            })
        });
        // A thread that launches while it is being torn down never gives its slot back.
        let slot = leased.unwrap_or_else(|_| self.take_slot());
        LATEST.set(Some((self, slot)));
        slot
    }

    fn take_slot(&self) -> &'static Slot {
        if let Some(slot) = self.slots.free.lock().pop() {
            return slot;
        }
        // Listed under the lock, so that `take_sinks` cannot miss this copy of the outlets.
        let mut all = self.slots.all.lock();
        let outlets = Mutex::new(self.outlets.lock().clone());
        let slot = Box::leak(Box::new(Slot {
            outlets,
            ..Slot::default()
        }));
        all.push(slot);
        slot
    }
}
