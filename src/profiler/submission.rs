//! The moment at which work was handed over, as a value that can be kept.

#![cfg_attr(not(feature = "measure"), allow(unused_variables))]

use std::fmt;
use std::time::Duration;

#[cfg(feature = "measure")]
use super::engine::SubmissionData;
use super::kernel::Kernel;
#[cfg(feature = "measure")]
use crate::clock;
use crate::live::{live, state, unwind_safe};

/// When work was handed to a device, in which regions, and from which host call.
///
/// A launch's times come later, and often on another thread. The submission carries its context
/// there, and a pause leaves the launch out only if it was in force at the submission.
/// [`Profiler::submission`](crate::Profiler::submission) makes one, and a
/// [`Timeline`](crate::device::Timeline) or a [`Batch`](crate::past::Batch) takes it.
#[derive(Clone, Copy)]
pub struct Submission(pub(crate) state!(SubmissionData));

impl Submission {
    /// The same regions and call, at another time on the [profiler's clock](crate::Profiler::now).
    /// Pauses are judged anew.
    #[inline]
    #[must_use]
    pub fn at(self, time: Duration) -> Self {
        Self(live!(self.0.moved_to(clock::ns_of(time))))
    }

    /// The same submission inside a new visit to a [region](crate::Profiler::region), which need not be
    /// open. Keep the result for all the work of that visit.
    #[inline]
    #[must_use]
    pub fn in_region(self, region: Kernel) -> Self {
        Self(live!(self.0.in_region(region.0, None)))
    }

    /// For `kernelscope record`, where one visit spans many submissions: the same, for the visit that
    /// the caller knows by `number`.
    #[doc(hidden)]
    #[must_use]
    pub fn in_visit(self, region: Kernel, number: u64) -> Self {
        Self(live!(self.0.in_region(region.0, Some(number))))
    }

    /// For the command's readers of traces, which deliver a call apart from its launches: says that the
    /// work came from a call that returned at `time`.
    #[doc(hidden)]
    #[must_use]
    pub fn after_call(self, time: Duration) -> Self {
        Self(live!(self.0.after_call(clock::ns_of(time))))
    }

    /// Leaves its work out as a pause would, for a pause that the profiler was not told of.
    #[inline]
    #[must_use]
    pub fn paused(self) -> Self {
        Self(live!(self.0.paused()))
    }
}

impl fmt::Debug for Submission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission").finish_non_exhaustive()
    }
}

unwind_safe!(Submission);
