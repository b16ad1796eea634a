//! Gathers intervals, so that they can be put in order before the outputs get them.

#![cfg_attr(not(feature = "measure"), allow(unused_variables))]

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use super::track::Track;
#[cfg(feature = "measure")]
use super::{gathered::Gathered, layout::Extras};
use crate::event::Loss;
use crate::live::{live, state, unwind_safe};
use crate::profiler::{Memory, Profiler, Submission, Zone};

/// Intervals that have already happened, in any order. [`deliver`](Self::deliver) hands them on, and so
/// does dropping the batch. See [the module](super) for an example.
///
/// Times are on the [profiler's clock](Profiler::now), and are kept to the nanosecond. Tracy needs each
/// lane's launches in order, so one that is older than an earlier batch's moves to a further lane. If
/// all 32 are ahead of it, it reaches the other outputs, and counts as
/// [not in Tracy](crate::Report::not_in_tracy).
pub struct Batch(state!(Gathered));

impl Batch {
    /// An empty batch.
    pub fn new(profiler: &Profiler) -> Self {
        Self(live!(Gathered::new(profiler)))
    }

    /// Adds one launch of a kernel, which ran on `track` during `times`.
    ///
    /// One that the filter leaves out still counts towards its queue's busy time. One that ends before
    /// it starts is counted as lost.
    #[inline]
    pub fn launch<'a>(
        &mut self,
        track: &Track,
        zone: impl Into<Zone<'a>>,
        times: Range<Duration>,
        submission: Submission,
    ) {
        live!(self.0.launch(
            &track.0,
            zone.into(),
            times,
            submission.0,
            Extras::default()
        ))
    }

    /// For `kernelscope record`: like [`launch`](Self::launch), for times that came from raw ticks.
    #[doc(hidden)]
    #[cfg(feature = "measure")]
    pub fn launch_placed(
        &mut self,
        track: &Track,
        zone: Zone<'_>,
        (times, is_aligned): (Range<Duration>, bool),
        submission: Submission,
        invocations: Option<u64>,
    ) {
        let extras = Extras {
            is_unaligned: !is_aligned,
            invocations,
        };
        self.0.launch(&track.0, zone, times, submission.0, extras);
    }

    /// Counts one launch whose times will never be known. If the filter or a pause leaves it out, it
    /// counts as filtered instead.
    #[inline]
    pub fn lose<'a>(
        &mut self,
        track: &Track,
        zone: impl Into<Zone<'a>>,
        submission: Submission,
        cause: Loss,
    ) {
        live!(
            track
                .0
                .late(zone.into(), submission.0)
                .lose_if_wanted(cause)
        )
    }

    /// Adds a [call](Profiler::call) that a thread made during `times`, such as a launch call or a wait.
    /// The trace draws an arrow from it to each launch that is given the submission which this returns.
    #[inline]
    pub fn call<'a>(
        &mut self,
        thread: &Track,
        zone: impl Into<Zone<'a>>,
        times: Range<Duration>,
        submission: Submission,
    ) -> Submission {
        Submission(live!(self.0.call(
            &thread.0,
            zone.into(),
            times,
            submission.0
        )))
    }

    /// Adds one visit to the innermost region of `submission`, which lasted for `times`. On a queue, the
    /// trace shows it on a row of its own for each depth.
    #[inline]
    pub fn visit(&mut self, track: &Track, times: Range<Duration>, submission: Submission) {
        self.visit_with_shape(track, &[], times, submission)
    }

    /// Like [`visit`](Self::visit), for one that has a [shape](Zone::shape).
    #[inline]
    pub fn visit_with_shape(
        &mut self,
        track: &Track,
        shape: &[usize],
        times: Range<Duration>,
        submission: Submission,
    ) {
        live!(self.0.visit(&track.0, shape, times, submission.0))
    }

    /// Says that `bytes` of `memory` were in use from `time` on. The latest value that is delivered
    /// becomes the current one.
    #[inline]
    pub fn memory(&mut self, memory: Memory, time: Duration, bytes: u64) {
        live!(self.0.memory(memory, time, bytes))
    }

    /// Sorts the intervals, and hands them to the outputs. The batch is then empty, and can be used again.
    #[inline]
    pub fn deliver(&mut self) {
        live!(self.0.deliver())
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").finish_non_exhaustive()
    }
}

unwind_safe!(Batch);
