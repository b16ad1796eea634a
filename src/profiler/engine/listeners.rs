//! Who is listening: the one word that every launch reads, and the pauses and frames that change it.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::clock;
use crate::process::Inherited;

pub(super) const STATISTICS: u32 = 1 << 0;
pub(super) const TRACE: u32 = 1 << 1;
pub(super) const SINKS: u32 = 1 << 2;
pub(super) const COUNTERS: u32 = 1 << 3;
/// The outputs that need a launch's times from us. Tracy reads its own clock.
pub(super) const TIMES: u32 = STATISTICS | TRACE | SINKS;

const PAUSED: u32 = 1 << 4;
const OUTSIDE_FRAMES: u32 = 1 << 5;
/// Launches are left out for now.
pub(super) const CLOSED: u32 = PAUSED | OUTSIDE_FRAMES;
/// The filter looks at each launch's place.
pub(super) const PLACES: u32 = 1 << 6;
/// Tracy has refused a launch, and its viewer has not been told how many yet.
pub(super) const GAP: u32 = 1 << 7;

/// The word, as it was at one moment.
#[derive(Clone, Copy)]
pub(super) struct Listening(u32);

impl Listening {
    #[inline]
    pub(super) fn any(self, bits: u32) -> bool {
        self.0 & bits != 0
    }
}

pub(crate) struct Listeners {
    word: AtomicU32,
    /// The frames whose launches are recorded.
    pub(super) window: Range<u64>,
    frame: Inherited<Frame>,
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) number: u64,
    pub(super) start_ns: u64,
    /// Whether a pause ended during it.
    has_resumed: bool,
}

impl Listeners {
    pub(super) fn new(bits: u32, window: Range<u64>) -> Self {
        let outside = if window.contains(&0) {
            0
        } else {
            OUTSIDE_FRAMES
        };
        Self {
            word: AtomicU32::new(bits | outside),
            window,
            frame: Inherited::new(Frame {
                number: 0,
                start_ns: clock::now_ns(),
                has_resumed: false,
            }),
        }
    }

    #[inline]
    pub(super) fn get(&self) -> Listening {
        Listening(self.word.load(Relaxed))
    }

    /// Gives the word as it was before.
    pub(super) fn set(&self, bits: u32, on: bool) -> Listening {
        Listening(match on {
            true => self.word.fetch_or(bits, Relaxed),
            false => self.word.fetch_and(!bits, Relaxed),
        })
    }

    pub(crate) fn pause(&self) {
        self.set(PAUSED, true);
    }

    pub(crate) fn resume(&self) {
        let resume = |frame: &mut Frame| frame.has_resumed |= self.set(PAUSED, false).any(PAUSED);
        self.frame.write(resume);
    }

    pub(super) fn frame_number(&self) -> u64 {
        self.frame.read(|frame| frame.number)
    }

    /// Begins the next frame. Gives the one that ended and its end, unless it was left out.
    pub(super) fn end_frame(&self) -> Option<(Frame, u64)> {
        self.frame.write(|frame| {
            let next = Frame {
                number: frame.number + 1,
                start_ns: clock::now_ns(),
                has_resumed: false,
            };
            let ended = std::mem::replace(frame, next);
            let before = self.set(OUTSIDE_FRAMES, !self.window.contains(&next.number));
            let was_paused = before.any(PAUSED) && !ended.has_resumed;
            (!was_paused && !before.any(OUTSIDE_FRAMES)).then_some((ended, next.start_ns))
        })
    }
}
