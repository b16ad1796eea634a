//! Whether Tracy takes a zone now.
//!
//! Tracy queues without bound, so the gate bounds what waits for a viewer that is absent or behind.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::guard;
use super::state::{BACKLOG_BYTES, BACKLOG_THREADS, ON_DEMAND, SENDERS, State, is_connected};
use crate::event::Loss;

/// What one zone takes in Tracy's queue. A text of up to this size is counted as part of it.
const ZONE_BYTES: u64 = 64;

/// Tracy keeps about 60 KiB for each thread with a zone in the backlog, even one that has ended.
const MAX_BACKLOG_THREADS: u64 = 512;
const MAX_EXEMPT_THREADS: u64 = 128;

/// How many further zones a thread sends after Tracy has said that a viewer is connected, since asking
/// costs an eighth of a zone. If the viewer has just left they are lost, like those that Tracy had not sent.
/// With `ondemand` every zone asks, since a GPU zone that spans a new connection crashes the server.
const ZONES_PER_YES: u8 = if ON_DEMAND { 0 } else { 127 };

/// One profiler's handle on Tracy. Having one proves that Tracy has started.
#[derive(Clone, Copy)]
pub(crate) struct Tracy {
    max_backlog_bytes: u64,
}

/// The right to send one zone, or its like, from this thread.
pub(crate) struct Pass {
    is_first: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sender {
    New,
    Live,
    /// Tracy is about to give the thread's queue to another.
    Ended,
}

/// Notices the end of a thread that has called Tracy.
struct Farewell;

thread_local! {
    static CREDIT: Cell<u8> = const { Cell::new(0) };
    static SENDER: Cell<Sender> = const { Cell::new(Sender::New) };
    static FAREWELL: Farewell = const { Farewell };
}

impl Tracy {
    /// `backlog` is in zones.
    pub(crate) fn start(backlog: u64) -> Option<Self> {
        if State::get().is_final() {
            return None;
        }
        guard::start_tracy();
        Some(Self {
            max_backlog_bytes: backlog.saturating_mul(ZONE_BYTES),
        })
    }

    /// Whether a viewer is connected, or connects within `limit`.
    pub(crate) fn wait_for_viewer(self, limit: Duration) -> bool {
        let start = Instant::now();
        while !is_connected() && start.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(2));
        }
        matches!(current_state(), State::Flowing | State::Behind)
    }

    /// Whether a viewer is keeping up.
    #[inline]
    pub(super) fn is_flowing(self) -> bool {
        State::Flowing.is_current()
    }

    #[inline(always)]
    pub(crate) fn admit(self) -> Result<Pass, Loss> {
        match CREDIT.get().checked_sub(1) {
            Some(left) if self.is_flowing() => {
                CREDIT.set(left);
                Ok(Pass { is_first: false })
            }
            _ => self.room().and_then(Self::take_place),
        }
    }

    /// Whether [`admit`](Self::admit) would. This takes no place in the backlog.
    #[inline]
    pub(crate) fn would_admit(self) -> Result<(), Loss> {
        match self.is_flowing() && CREDIT.get() > 0 {
            true => Ok(()),
            false => self.room().map(drop),
        }
    }

    /// `Ok(None)` if the viewer takes the zone at once, and `Ok(Some(_))` if it must wait in the backlog.
    /// The loss says what to count it as if there is no room for it there.
    #[inline]
    fn room(self) -> Result<Option<Loss>, Loss> {
        let loss = match current_state() {
            State::Flowing => return Ok(None),
            State::Waiting if !ON_DEMAND => Loss::NoViewer,
            State::Behind => Loss::SlowViewer,
            _ => return Err(Loss::NoViewer),
        };
        match BACKLOG_BYTES.load(Relaxed) < self.max_backlog_bytes {
            true => Ok(Some(loss)),
            false => Err(loss),
        }
    }

    #[inline(never)]
    fn take_place(room: Option<Loss>) -> Result<Pass, Loss> {
        let Some(loss) = room else {
            let pass = Pass::new(|| true).ok_or(Loss::NoViewer)?;
            CREDIT.set(ZONES_PER_YES);
            return Ok(pass);
        };
        let pass = Pass::new(|| count_below(&BACKLOG_THREADS, MAX_BACKLOG_THREADS)).ok_or(loss)?;
        BACKLOG_BYTES.fetch_add(ZONE_BYTES, Relaxed);
        Ok(pass)
    }

    /// A pass that ignores the backlog, for something that has a limit of its own.
    pub(super) fn exempt(self) -> Option<Pass> {
        static THREADS: AtomicU64 = AtomicU64::new(0);
        if !guard::is_tracy_running() {
            State::Closed.enter();
        }
        match current_state() {
            State::Closed | State::Forked => None,
            State::Flowing => Pass::new(|| true),
            _ => Pass::new(|| count_below(&THREADS, MAX_EXEMPT_THREADS)),
        }
    }

    /// To be called before anything is sent from an `atexit` handler.
    pub(crate) fn expect_exit(self) {
        if guard::has_manual_lifetime() {
            State::Closed.enter();
        }
    }
}

/// The state, after taking in a viewer that has come or gone.
#[inline]
fn current_state() -> State {
    let state = State::get();
    let had_viewer = matches!(state, State::Flowing | State::Behind);
    if state.is_final() || had_viewer == is_connected() {
        return state;
    }
    follow_connection(state, had_viewer)
}

#[cold]
#[inline(never)]
fn follow_connection(state: State, had_viewer: bool) -> State {
    if had_viewer {
        state.advance(State::Left);
    } else if state.advance(State::Flowing) {
        guard::greet_viewer();
    }
    State::get()
}

/// Adds one to `count` if it is below `limit`.
pub(super) fn count_below(count: &AtomicU64, limit: u64) -> bool {
    let next = |count| (count < limit).then(|| count + 1);
    count.fetch_update(Relaxed, Relaxed, next).is_ok()
}

impl Pass {
    /// `has_room` is asked whether Tracy may make a queue for one more thread.
    fn new(has_room: impl FnOnce() -> bool) -> Option<Self> {
        match SENDER.get() {
            Sender::Live => Some(Self { is_first: false }),
            Sender::New if has_room() => {
                // Either the end of the program sees this thread, or this thread sees the end.
                SENDERS.fetch_add(1, SeqCst);
                SENDER.set(Sender::Live);
                let pass = Self { is_first: true };
                (!State::get().is_final()).then_some(pass)
            }
            Sender::New | Sender::Ended => None,
        }
    }

    /// Counts something larger than a zone, of `bytes` in all, towards the backlog.
    #[inline]
    pub(super) fn charge(&self, bytes: usize) {
        if bytes as u64 > ZONE_BYTES && !State::Flowing.is_current() {
            BACKLOG_BYTES.fetch_add(bytes as u64, Relaxed);
        }
    }
}

/// Thread-locals are destroyed in the reverse of the order of their first use. A pass drops after its
/// call to Tracy, so the farewell comes while Tracy's own are still there.
impl Drop for Pass {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn arrange_farewell() {
            let _ = FAREWELL.try_with(|_| ());
        }
        if self.is_first {
            arrange_farewell();
        }
    }
}

impl Drop for Farewell {
    fn drop(&mut self) {
        CREDIT.set(0);
        SENDER.set(Sender::Ended);
        SENDERS.fetch_sub(1, SeqCst);
        guard::release_thread();
    }
}
