//! The process's Tracy client: its connection, its backlog and its clock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use tracy_client::sys;

use crate::clock;

/// Any crate can turn on Tracy's `ondemand`, which shows only in the size of this type.
const ON_DEMAND: bool = size_of::<sys::___tracy_c_zone_context>() > 8;

/// How many zones were queued for a viewer that had not come yet, or `CLOSED`.
static BACKLOG: AtomicU64 = AtomicU64::new(0);

/// Tracy keeps a backlog for its first viewer only.
const CLOSED: u64 = u64::MAX;

/// Tracy keeps about 60 KiB for each thread with a zone in the backlog, even one that has ended.
const MAX_BACKLOG_THREADS: u64 = 512;

#[inline(never)]
fn take_place(backlog: u64) -> bool {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local! {
        static HAS_QUEUE: bool = count_below(&THREADS, MAX_BACKLOG_THREADS);
    }
    HAS_QUEUE.with(|&has_queue| has_queue) && count_below(&BACKLOG, backlog)
}

/// Adds one to `count` if it is below `limit`.
fn count_below(count: &AtomicU64, limit: u64) -> bool {
    count
        .fetch_update(Relaxed, Relaxed, |count| (count < limit).then(|| count + 1))
        .is_ok()
}

/// Proof that Tracy has started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Client(());

impl Client {
    pub(crate) fn start() -> Self {
        tracy_client::Client::start();
        // The axis must begin after Tracy's, which cannot show an earlier time.
        clock::now_ns();
        Self(())
    }

    #[inline]
    pub(super) fn is_connected(self) -> bool {
        // SAFETY: Tracy has started, and this only reads a flag.
        unsafe { sys::___tracy_connected() != 0 }
    }

    /// Whether a viewer is connected, or connects within `limit`.
    pub(crate) fn wait_for_viewer(self, limit: Duration) -> bool {
        let start = Instant::now();
        while !self.is_connected() && start.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.is_connected()
    }

    /// What [`admit`](Self::admit) would say, without taking a place in the backlog.
    #[inline]
    pub(crate) fn would_admit(self, backlog: u64) -> bool {
        self.is_connected() || (!ON_DEMAND && BACKLOG.load(Relaxed) < backlog)
    }

    /// Whether to emit one zone now: a viewer is connected, or fewer than `backlog` wait for one.
    #[inline]
    pub(crate) fn admit(self, backlog: u64) -> bool {
        let queued = BACKLOG.load(Relaxed);
        if self.is_connected() {
            if queued != CLOSED {
                BACKLOG.store(CLOSED, Relaxed);
            }
            return true;
        }
        !ON_DEMAND && queued < backlog && take_place(backlog)
    }

    /// Reads Tracy's clock, which costs a fraction of `Instant::now`.
    #[inline]
    pub(crate) fn ticks(self) -> i64 {
        // SAFETY: Tracy has started, and this only reads a clock.
        unsafe { sys::___tracy_get_time() }
    }

    /// The length of a tick. Tracy keeps its own figure private, so the first call measures it, for
    /// 10 ms, which is good to a few parts per million.
    pub(crate) fn ns_per_tick(self) -> f64 {
        static MEASURED: OnceCell<f64> = OnceCell::new();
        *MEASURED.get_or_init(|| {
            // Of several tries, the quickest is the one that was not interrupted.
            let read_both = || {
                let tries = (0..16).map(|_| (self.ticks(), clock::now_ns(), self.ticks()));
                let best = tries.min_by_key(|&(before, _, after)| after.abs_diff(before));
                best.map_or((0, 0), |(before, ns, after)| (before.midpoint(after), ns))
            };
            let (first_ticks, first_ns) = read_both();
            std::thread::sleep(Duration::from_millis(10));
            let (ticks, ns) = read_both();
            (ns - first_ns) as f64 / (ticks - first_ticks).max(1) as f64
        })
    }

    pub(crate) fn frame(self) {
        // SAFETY: Tracy has started, and a null name means the default set of frames.
        unsafe { sys::___tracy_emit_frame_mark(std::ptr::null()) }
    }
}
