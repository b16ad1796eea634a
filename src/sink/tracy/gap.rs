//! Shows the viewer where launches are missing, and how many.
//!
//! A gap begins with the first launch that Tracy refuses, and ends when a viewer keeps up again.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use tracy_client::sys;

use super::gate::Tracy;
use super::state::ON_DEMAND;
use crate::process::Inherited;

/// Gaps are drawn as a set of frames with this name.
const FRAMES: &CStr = c"launches missing";

/// How many profilers are in a gap. Frames cannot nest, so their gaps are drawn as one.
static IN_GAP: Mutex<usize> = Mutex::new(0);

/// One profiler's gaps.
#[derive(Default)]
pub(crate) struct Gap {
    is_open: AtomicBool,
    told: Inherited<Told>,
}

/// What the viewer has been told.
#[derive(Default)]
struct Told {
    has_frame_begun: bool,
    missing: u64,
}

impl Gap {
    /// Takes in whether Tracy refused the latest launch. `missing` counts all that it has refused.
    #[inline]
    pub(crate) fn follow(&self, tracy: Tracy, is_refused: bool, missing: impl FnOnce() -> u64) {
        if is_refused != self.is_open.load(Relaxed) && (is_refused || tracy.is_flowing()) {
            self.change(tracy, is_refused, missing);
        }
    }

    #[cold]
    #[inline(never)]
    fn change(&self, tracy: Tracy, opens: bool, missing: impl FnOnce() -> u64) {
        self.told.write(|told| {
            if self.is_open.swap(opens, Relaxed) == opens {
                return;
            }
            if opens {
                told.has_frame_begun = begin_frame(tracy);
                return;
            }
            if told.has_frame_begun {
                end_frame(tracy);
            }
            let missing = missing();
            let new = missing.saturating_sub(std::mem::replace(&mut told.missing, missing));
            if new > 0 {
                tracy.warn(&format!(
                    "{new} launches are missing before this point, because the viewer was absent or behind"
                ));
            }
        });
    }
}

/// Says whether the frame began. With `ondemand` it does not, since a viewer sees nothing of the time
/// before it came.
fn begin_frame(tracy: Tracy) -> bool {
    let Some(_pass) = tracy.exempt().filter(|_| !ON_DEMAND) else {
        return false;
    };
    let mut in_gap = IN_GAP.lock();
    if *in_gap == 0 {
        // SAFETY: the pass shows that Tracy runs, and the name lives for ever.
        unsafe { sys::___tracy_emit_frame_mark_start(FRAMES.as_ptr()) };
    }
    *in_gap += 1;
    true
}

fn end_frame(tracy: Tracy) {
    let Some(_pass) = tracy.exempt() else { return };
    let mut in_gap = IN_GAP.lock();
    *in_gap -= 1;
    if *in_gap == 0 {
        // SAFETY: the pass shows that Tracy runs, and the frame of this name has begun.
        unsafe { sys::___tracy_emit_frame_mark_end(FRAMES.as_ptr()) };
    }
}
