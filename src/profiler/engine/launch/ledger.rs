//! What one thread records for one profiler, kept where no other launching thread writes.
//!
//! A ledger outlives its thread and passes to a later one, so that counts are never lost and memory
//! follows the number of threads alive at once.

use std::cell::{Cell, RefCell};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::counters::Sampler;
use crate::event::{Loss, Tally};
use crate::process;
use crate::sink::statistics::Accumulator;
use crate::sink::trace::{Buffer, Chunk, Trace};

/// What a ledger counts, besides losses.
#[derive(Clone, Copy)]
pub(super) enum Count {
    Recorded,
    Filtered,
    NotInTracy,
    Unaligned,
    Uncounted,
    Frames,
}

const COUNTS: usize = Count::Frames as usize + 1;

#[repr(align(128))]
pub(super) struct Ledger {
    /// Whether several threads write it, which is so only for the ledger of threads that are ending.
    pub(super) is_shared: bool,
    counts: [AtomicU64; COUNTS],
    /// A device launch is `Unfinished` from the start, until whichever thread collects it takes that
    /// back. So only the sum over all ledgers means anything.
    lost: [AtomicU64; Loss::ALL.len()],
    /// Another thread takes this lock only to read a piece of the statistics.
    pub(super) statistics: Mutex<Accumulator>,
    trace: &'static Trace,
    buffer: OnceCell<&'static Buffer>,
    /// The CPU's counters, once its thread has tried to open them.
    pub(super) sampler: Mutex<Option<Sampler>>,
}

impl Ledger {
    fn leaked(trace: &'static Trace, is_shared: bool) -> &'static Self {
        Box::leak(Box::new(Self {
            is_shared,
            counts: Default::default(),
            lost: Default::default(),
            statistics: Mutex::default(),
            trace,
            buffer: OnceCell::new(),
            sampler: Mutex::default(),
        }))
    }

    #[inline]
    pub(super) fn count(&self, count: Count) {
        self.add(&self.counts[count as usize], 1);
    }

    #[inline]
    pub(super) fn lose(&self, loss: Loss) {
        self.lose_many(loss, 1);
    }

    #[inline]
    pub(super) fn lose_many(&self, loss: Loss, launches: u64) {
        self.add(&self.lost[loss as usize], launches);
    }

    #[inline]
    pub(super) fn take_back(&self, loss: Loss) {
        self.add(&self.lost[loss as usize], u64::MAX);
    }

    /// Adds to a count. Unless the ledger is shared it has one writer, and needs no locked instruction.
    #[inline]
    fn add(&self, count: &AtomicU64, amount: u64) {
        if self.is_shared {
            count.fetch_add(amount, Relaxed);
        } else {
            count.store(count.load(Relaxed).wrapping_add(amount), Relaxed);
        }
    }

    /// Lets `add` add one entry to the trace.
    #[inline]
    pub(super) fn add_to_trace(&self, add: impl FnOnce(&mut Chunk)) {
        (self.buffer.get_or_init(|| self.trace.new_buffer())).push(add);
    }
}

/// All the ledgers of one profiler in one process.
pub(super) struct Ledgers {
    all: Mutex<Vec<&'static Ledger>>,
    free: Mutex<Vec<&'static Ledger>>,
    /// The one ledger for all threads that launch while they are being torn down.
    stragglers: &'static Ledger,
}

/// Gives a thread's ledgers back when it ends.
struct Leases(RefCell<Vec<(&'static Ledgers, &'static Ledger)>>);

thread_local! {
    /// The ledger that the thread used last, and its owner's address. It has no destructor, so reading
    /// it is a plain load.
    static LATEST: Cell<Option<(usize, &'static Ledger)>> = const { Cell::new(None) };
    static LEASES: Leases = const { Leases(RefCell::new(Vec::new())) };
}

/// The calling thread's ledger, if it last [leased](Ledgers::lease) one for `owner`.
#[inline]
pub(super) fn latest(owner: usize) -> Option<&'static Ledger> {
    let (latest_owner, ledger) = LATEST.get()?;
    (latest_owner == owner).then_some(ledger)
}

impl Ledgers {
    pub(super) fn new(trace: &'static Trace) -> Self {
        /// A child has ledgers of its own, and must not give the parent's back.
        extern "C" fn in_child() {
            if LATEST.take().is_some() {
                let _ =
                    LEASES.try_with(|leases| leases.0.try_borrow_mut().map(|mut it| it.clear()));
            }
        }
        static WATCH_FORKS: Once = Once::new();
        WATCH_FORKS.call_once(|| process::on_fork(None, None, Some(in_child)));
        let stragglers = Ledger::leaked(trace, true);
        Self {
            all: Mutex::new(vec![stragglers]),
            free: Mutex::default(),
            stragglers,
        }
    }

    /// The calling thread's ledger.
    pub(super) fn lease(&'static self, owner: usize) -> &'static Ledger {
        let leased = LEASES.try_with(|leases| {
            let mut leases = leases.0.borrow_mut();
            let known = leases.iter().find(|(from, _)| std::ptr::eq(*from, self));
            known.map(|&(_, ledger)| ledger).unwrap_or_else(|| {
                let ledger = self.unused();
                leases.push((self, ledger));
                ledger
            })
        });
        let ledger = leased.unwrap_or(self.stragglers);
        LATEST.set(Some((owner, ledger)));
        ledger
    }

    fn unused(&self) -> &'static Ledger {
        let free = self.free.lock().pop();
        free.unwrap_or_else(|| {
            let ledger = Ledger::leaked(self.stragglers.trace, false);
            self.all.lock().push(ledger);
            ledger
        })
    }

    pub(super) fn all(&self) -> Vec<&'static Ledger> {
        self.all.lock().clone()
    }

    fn sum(&self, count: impl Fn(&Ledger) -> &AtomicU64) -> u64 {
        let all = self.all.lock();
        let counts = all.iter().map(|ledger| count(ledger).load(Relaxed));
        // While threads run, a collection may be seen before its launch.
        let sum = counts.fold(0, u64::wrapping_add);
        sum.cast_signed().max(0).cast_unsigned()
    }

    pub(super) fn total(&self, count: Count) -> u64 {
        self.sum(|ledger| &ledger.counts[count as usize])
    }

    pub(super) fn tally(&self) -> Tally {
        Tally {
            recorded: self.total(Count::Recorded),
            filtered: self.total(Count::Filtered),
            not_in_tracy: self.total(Count::NotInTracy),
            not_in_trace: self.stragglers.trace.dropped(),
            unaligned: self.total(Count::Unaligned),
            uncounted: self.total(Count::Uncounted),
            lost: std::array::from_fn(|at| self.sum(|ledger| &ledger.lost[at])),
        }
    }
}

impl Drop for Leases {
    fn drop(&mut self) {
        LATEST.set(None);
        for (ledgers, ledger) in self.0.take() {
            *ledger.sampler.lock() = None;
            ledgers.free.lock().push(ledger);
        }
    }
}
