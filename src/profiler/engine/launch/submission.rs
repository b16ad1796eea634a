//! When work was handed over, and from where. Its times may come much later, on another thread.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::kernel_data::KernelData;
use super::listeners::{CLOSED, TRACE};
use super::recorder::Recorder;
use super::stack::{self, OpenZone};
use crate::event::{Region, VisitMarks};

/// The state behind a [`Submission`](crate::Submission).
#[derive(Clone, Copy)]
pub(crate) struct SubmissionData {
    pub(super) recorder: &'static Recorder,
    pub(crate) at_ns: u64,
    /// The innermost region that the work lies in.
    pub(super) region: Option<&'static Region>,
    pub(super) visits: VisitMarks,
    /// Whether the tree had no room for the last region that was given, so `region` is one further out.
    lacks_innermost: bool,
    /// The number of the host call that the trace draws an arrow from, or 0.
    pub(super) call: u64,
    /// Whether `at_ns` is the time at which that call returned.
    pub(super) is_after_call: bool,
    /// Whether a pause or `FRAMES` leaves the work out.
    pub(crate) is_paused: bool,
}

impl SubmissionData {
    /// For work that this thread hands over now, inside the zones that are open on it.
    #[inline]
    pub(crate) fn here(recorder: &'static Recorder, now_ns: u64) -> Self {
        let listening = recorder.listeners.get();
        let (is_paused, has_trace) = (listening.any(CLOSED), listening.any(TRACE));
        let (mut region, mut visits, mut call) = Default::default();
        if (has_trace || recorder.regions.is_used()) && !is_paused {
            stack::with(|stack, _| {
                let zone = stack.around_launch(recorder)?;
                (region, visits) = (zone.inside, zone.visits);
                call = if has_trace { call_number(zone) } else { 0 };
                Some(())
            });
        }
        Self {
            recorder,
            at_ns: now_ns,
            region,
            visits,
            lacks_innermost: false,
            call,
            is_after_call: false,
            is_paused,
        }
    }

    /// For work that was handed over at `at_ns`, outside all regions.
    pub(crate) fn at(recorder: &'static Recorder, at_ns: u64) -> Self {
        Self {
            recorder,
            at_ns,
            region: None,
            visits: VisitMarks::default(),
            lacks_innermost: false,
            call: 0,
            is_after_call: false,
            is_paused: recorder.listeners.was_paused(at_ns),
        }
    }

    /// The same regions and call, at another time.
    pub(crate) fn moved_to(self, at_ns: u64) -> Self {
        Self {
            at_ns,
            is_after_call: false,
            is_paused: self.recorder.listeners.was_paused(at_ns),
            ..self
        }
    }

    pub(crate) fn paused(self) -> Self {
        let is_paused = true;
        Self { is_paused, ..self }
    }

    /// Inside a visit to `region`. Without a `number`, it is a new one.
    pub(crate) fn in_region(self, region: &'static KernelData, number: Option<u64>) -> Self {
        let number = number.unwrap_or_else(next_number);
        let inner = region.node_in(self.recorder, self.region);
        Self {
            region: inner.or(self.region),
            visits: inner.map_or(self.visits, |inner| self.visits.with(inner, number)),
            lacks_innermost: inner.is_none(),
            ..self
        }
    }

    /// The region that a visit with this submission is to, if the tree has it.
    pub(crate) fn visited(&self) -> Option<&'static Region> {
        self.region.filter(|_| !self.lacks_innermost)
    }

    /// For the work of a host call that returned at `end_ns`. The call gets a number of its own.
    pub(crate) fn after_call(self, end_ns: u64) -> Self {
        Self {
            at_ns: end_ns,
            call: next_number(),
            is_after_call: true,
            ..self
        }
    }

    /// Makes the thread's innermost open zone the call that the work came from, if there is a trace to
    /// draw the arrow in. Gives the time at which that zone began.
    #[inline]
    pub(crate) fn tie_to_open_zone(&mut self) -> Option<u64> {
        if !self.recorder.listeners.get().any(TRACE) {
            return None;
        }
        stack::with(|stack, _| {
            let zone = stack.innermost(self.recorder)?;
            self.call = call_number(zone);
            zone.start_ns
        })?
    }

    /// Regions and pauses belong to one profiler, so another's kernel shares only the time.
    #[inline]
    pub(crate) fn for_kernel(self, kernel: &KernelData) -> Self {
        match std::ptr::eq(self.recorder, kernel.recorder) {
            true => self,
            false => Self::at(kernel.recorder, self.at_ns),
        }
    }
}

/// The number by which the trace ties work to `zone`, which gets it now if it has none.
fn call_number(zone: &mut OpenZone) -> u64 {
    if zone.call == 0 {
        zone.call = next_number();
    }
    zone.call
}

/// A number for a call or a visit, which is unique in the process and never 0.
fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}
