//! Who is listening: the one word that every launch reads, and the pauses and frames that change it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::clock;
use crate::process::Inherited;

pub(crate) const STATISTICS: u32 = 1 << 0;
pub(crate) const TRACE: u32 = 1 << 1;
pub(crate) const SINKS: u32 = 1 << 2;
pub(crate) const COUNTERS: u32 = 1 << 3;
/// The outputs that need a launch's times from us. Tracy reads its own clock.
pub(crate) const TIMES: u32 = STATISTICS | TRACE | SINKS;

const PAUSED: u32 = 1 << 4;
const OUTSIDE_FRAMES: u32 = 1 << 5;
/// Launches are left out for now.
pub(crate) const CLOSED: u32 = PAUSED | OUTSIDE_FRAMES;
/// The filter has a device, a queue or a command to match, so each launch's place must be checked.
pub(crate) const PLACES: u32 = 1 << 6;

/// The beginnings and ends of this many pauses are remembered, for work that is reported late.
const MAX_PAUSES: usize = 65_536;

/// A copy of the word, so that one launch makes all its decisions by the same bits.
#[derive(Clone, Copy)]
pub(crate) struct Listening(u32);

impl Listening {
    #[inline]
    pub(crate) fn any(self, bits: u32) -> bool {
        self.0 & bits != 0
    }
}

pub(crate) struct Listeners {
    word: AtomicU32,
    /// The frames whose launches are recorded.
    pub(crate) window: Range<u64>,
    frame: Inherited<Frame>,
    /// The stretches in which launches were left out, oldest first. One that goes on ends at `u64::MAX`.
    pauses: Inherited<VecDeque<Range<u64>>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub(crate) number: u64,
    pub(crate) start_ns: u64,
    /// Whether a pause ended during it.
    has_resumed: bool,
}

impl Listeners {
    pub(crate) fn new(bits: u32, window: Range<u64>) -> Self {
        let outside = if window.contains(&0) {
            0
        } else {
            OUTSIDE_FRAMES
        };
        Self {
            word: AtomicU32::new(bits | outside),
            pauses: Inherited::new((outside != 0).then_some(0..u64::MAX).into_iter().collect()),
            window,
            frame: Inherited::new(Frame {
                number: 0,
                start_ns: clock::now_ns(),
                has_resumed: false,
            }),
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Listening {
        Listening(self.word.load(Relaxed))
    }

    /// Sets or clears `bits`, and gives the word as it was before.
    pub(crate) fn set(&self, bits: u32, on: bool) -> Listening {
        Listening(match on {
            true => self.word.fetch_or(bits, Relaxed),
            false => self.word.fetch_and(!bits, Relaxed),
        })
    }

    /// Like [`set`](Self::set), for one of the two reasons to leave launches out.
    fn set_closed(&self, reason: u32, on: bool) -> Listening {
        self.pauses.write(|pauses| {
            let before = self.set(reason, on);
            match (
                before.any(CLOSED),
                self.get().any(CLOSED),
                pauses.back_mut(),
            ) {
                (true, false, Some(pause)) => pause.end = clock::now_ns(),
                (false, true, _) => pauses.push_back(clock::now_ns()..u64::MAX),
                _ => {}
            }
            if pauses.len() > MAX_PAUSES {
                pauses.pop_front();
            }
            before
        })
    }

    /// Whether a pause or `FRAMES` left launches out at that time.
    pub(super) fn was_paused(&self, at_ns: u64) -> bool {
        self.pauses.read(|pauses| {
            let first_later = pauses.partition_point(|pause| pause.end <= at_ns);
            (pauses.get(first_later)).is_some_and(|pause| pause.contains(&at_ns))
        })
    }

    pub(crate) fn pause(&self) {
        self.set_closed(PAUSED, true);
    }

    /// Gives the times of the pause that has ended, if launches are now recorded again.
    pub(super) fn resume(&self) -> Option<Range<u64>> {
        self.frame.write(|frame| {
            let was_paused = self.set_closed(PAUSED, false).any(PAUSED);
            frame.has_resumed |= was_paused;
            let latest = self.pauses.read(|pauses| pauses.back().cloned());
            latest.filter(|pause| was_paused && pause.end != u64::MAX)
        })
    }

    pub(crate) fn frame_number(&self) -> u64 {
        self.frame.read(|frame| frame.number)
    }

    /// Begins the next frame. Gives the one that ended and its end, unless it was left out.
    pub(crate) fn end_frame(&self) -> Option<(Frame, u64)> {
        self.frame.write(|frame| {
            let next = Frame {
                number: frame.number + 1,
                start_ns: clock::now_ns(),
                has_resumed: false,
            };
            let ended = std::mem::replace(frame, next);
            let before = self.set_closed(OUTSIDE_FRAMES, !self.window.contains(&next.number));
            let was_paused = before.any(PAUSED) && !ended.has_resumed;
            (!was_paused && !before.any(OUTSIDE_FRAMES)).then_some((ended, next.start_ns))
        })
    }
}
