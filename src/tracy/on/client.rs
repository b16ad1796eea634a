//! The process's Tracy client: its connection, its backlog and its clock.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use tracy_client::sys;

use crate::clock;
use crate::tracy::Answer;

/// Any crate can turn on Tracy's `ondemand`, which shows only in the size of this type.
const ON_DEMAND: bool = size_of::<sys::___tracy_c_zone_context>() > 8;

/// How many zones were queued for a viewer that had not come yet, or `CLOSED`.
static BACKLOG: AtomicU64 = AtomicU64::new(0);

/// Tracy keeps a backlog for its first viewer only.
const CLOSED: u64 = u64::MAX;

/// Tracy keeps about 60 KiB for each thread with a zone in the backlog, even one that has ended.
const MAX_BACKLOG_THREADS: u64 = 512;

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

/// Asking Tracy about its connection costs an eighth of a zone, so a yes holds for this many more.
/// They are lost if the viewer has just left, as are the zones that Tracy had not sent yet.
/// With `ondemand` each must ask, since a GPU zone that spans a new connection crashes the server.
const ZONES_PER_YES: u64 = if ON_DEMAND { 0 } else { 127 };

/// A no holds for this many more, but only on a thread that launches so quickly that asking would be
/// a real part of its time, and that a few zones are a few microseconds of its work.
const ZONES_PER_NO: u64 = 15;
/// That is a thread which was told no this many times...
const PACE_ASKS: u32 = 64;
/// ...within this many ticks, which is a millisecond at most.
const PACE_TICKS: i64 = 1 << 20;

struct Pace {
    asks: Cell<u32>,
    since: Cell<i64>,
    is_quick: Cell<bool>,
}

thread_local! {
    static PACE: Pace = const { Pace { asks: Cell::new(0), since: Cell::new(0), is_quick: Cell::new(false) } };
}

/// Proof that Tracy has started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Client {
    /// Whether Tracy's clock is the processor's time stamp counter, which can be read without a call.
    #[cfg(target_arch = "x86_64")]
    uses_tsc: bool,
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn tsc() -> i64 {
    // SAFETY: every x86-64 processor has this instruction, and it only reads a counter.
    unsafe { std::arch::x86_64::_rdtsc() }.cast_signed()
}

#[inline]
fn tracy_ticks() -> i64 {
    // SAFETY: this only reads a clock.
    unsafe { sys::___tracy_get_time() }
}

impl Client {
    pub(crate) fn start() -> Self {
        tracy_client::Client::start();
        // The axis must begin after Tracy's, which cannot show an earlier time.
        clock::now_ns();
        Self {
            #[cfg(target_arch = "x86_64")]
            uses_tsc: tracy_ticks().abs_diff(tsc()) < 1 << 24,
        }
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

    /// Whether [`admit`](Self::admit) would take a zone. This takes no place in the backlog.
    #[inline]
    pub(crate) fn would_admit(self, backlog: u64) -> bool {
        (!ON_DEMAND && BACKLOG.load(Relaxed) < backlog) || self.is_connected()
    }

    /// Whether to emit one zone now: a viewer is connected, or fewer than `backlog` wait for one.
    pub(crate) fn admit(self, backlog: u64) -> Answer {
        if self.has_viewer() {
            Answer::Yes(ZONES_PER_YES)
        } else if !ON_DEMAND && BACKLOG.load(Relaxed) < backlog && take_place(backlog) {
            Answer::Yes(0)
        } else {
            Answer::No(if self.is_quick() { ZONES_PER_NO } else { 0 })
        }
    }

    /// Whether to emit any number of zones now, without asking for each.
    pub(crate) fn admits_many(self) -> bool {
        !ON_DEMAND && self.has_viewer()
    }

    /// Whether a viewer is connected. The first one closes the backlog.
    fn has_viewer(self) -> bool {
        let is_connected = self.is_connected();
        if is_connected && BACKLOG.load(Relaxed) != CLOSED {
            BACKLOG.store(CLOSED, Relaxed);
        }
        is_connected
    }

    /// Counts a no, and says whether this thread gets them in quick succession.
    fn is_quick(self) -> bool {
        PACE.with(|pace| {
            pace.asks.set((pace.asks.get() + 1) % PACE_ASKS);
            if pace.asks.get() == 0 {
                let now = self.ticks();
                pace.is_quick
                    .set(now - pace.since.replace(now) < PACE_TICKS);
            }
            pace.is_quick.get()
        })
    }

    /// Reads Tracy's clock, which costs a fraction of `Instant::now`.
    #[inline(always)]
    pub(crate) fn ticks(self) -> i64 {
        #[cfg(target_arch = "x86_64")]
        if self.uses_tsc {
            return tsc();
        }
        tracy_ticks()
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
