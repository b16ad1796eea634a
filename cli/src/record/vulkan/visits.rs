//! Gives each opening of a label a visit, from the start of its first dispatch to the end of its last.

use std::ops::Range;
use std::time::Duration;

use kernelscope::Submission;
use kernelscope::past::{Batch, Track};

/// A label that encloses a dispatch.
#[derive(Clone, Copy)]
pub struct Enclosing {
    /// The probe's number for this opening of it.
    pub visit: u64,
    /// The dispatch's submission, in this label and those around it.
    pub inside: Submission,
}

/// The visits of one queue that may get more dispatches. A visit is known to have ended only when a
/// dispatch comes that lies outside it.
#[derive(Default)]
pub struct Visits {
    /// The outermost first, each with its start.
    open: Vec<(Enclosing, Duration)>,
    /// The end of the latest dispatch, which lies in all of them.
    end: Duration,
}

impl Visits {
    /// Takes in a dispatch that ran during `times`, inside `labels`.
    pub fn add(
        &mut self,
        labels: &[Enclosing],
        times: &Range<Duration>,
        track: &Track,
        batch: &mut Batch,
    ) {
        let pairs = self.open.iter().zip(labels);
        let kept = pairs
            .take_while(|((open, _), label)| open.visit == label.visit)
            .count();
        self.end_from(kept, track, batch);
        (self.open).extend(labels[kept..].iter().map(|&label| (label, times.start)));
        self.end = times.end;
    }

    /// Ends those from `depth` inwards.
    pub fn end_from(&mut self, depth: usize, track: &Track, batch: &mut Batch) {
        for (label, start) in self.open.drain(depth..).rev() {
            batch.visit(track, start..self.end, label.inside);
        }
    }
}
