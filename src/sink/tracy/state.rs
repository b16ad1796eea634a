//! How things stand between this process and Tracy. The gate obeys it, and the guard updates it.

use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::SeqCst};

/// Any crate can turn on Tracy's `ondemand`, which shows only in the size of this type.
pub(super) const ON_DEMAND: bool = size_of::<tracy_client::sys::___tracy_c_zone_context>() > 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// No viewer has come yet. Zones wait for one in the backlog.
    Waiting,
    /// A viewer takes zones as fast as they come.
    Flowing,
    /// The viewer is stopped or slow. Zones wait for it in the backlog.
    Behind,
    /// The viewer has gone. Tracy keeps a backlog for its first viewer only.
    Left,
    /// The program is ending. Zones may end, but none begins.
    Closed,
    /// This is a forked child, which has Tracy's memory but none of its threads.
    Forked,
}

static STATE: AtomicU8 = AtomicU8::new(State::Waiting as u8);

/// The bytes that were queued since the state became `Waiting` or `Behind`.
pub(super) static BACKLOG_BYTES: AtomicU64 = AtomicU64::new(0);
/// The threads that first queued anything in that time.
pub(super) static BACKLOG_THREADS: AtomicU64 = AtomicU64::new(0);

/// The live threads that have called Tracy.
pub(super) static SENDERS: AtomicUsize = AtomicUsize::new(0);

impl State {
    #[inline]
    pub(super) fn get() -> Self {
        match STATE.load(SeqCst) {
            0 => Self::Waiting,
            1 => Self::Flowing,
            2 => Self::Behind,
            3 => Self::Left,
            4 => Self::Closed,
            _ => Self::Forked,
        }
    }

    #[inline]
    pub(super) fn is_current(self) -> bool {
        STATE.load(SeqCst) == self as u8
    }

    /// Whether nothing new may be sent, now or later.
    #[inline]
    pub(super) fn is_final(self) -> bool {
        matches!(self, Self::Closed | Self::Forked)
    }

    /// Moves on to `next`, if this is still the state, and says whether it was.
    pub(super) fn advance(self, next: Self) -> bool {
        let changed = STATE.compare_exchange(self as u8, next as u8, SeqCst, SeqCst);
        if changed.is_ok() && next == Self::Flowing {
            BACKLOG_BYTES.store(0, SeqCst);
            BACKLOG_THREADS.store(0, SeqCst);
        }
        changed.is_ok()
    }

    /// Enters one of the final states.
    pub(super) fn enter(self) {
        STATE.fetch_max(self as u8, SeqCst);
    }
}

/// Only for where Tracy has started.
#[inline]
pub(super) fn is_connected() -> bool {
    // SAFETY: Tracy has started, and this only reads a flag.
    unsafe { tracy_client::sys::___tracy_connected() != 0 }
}
