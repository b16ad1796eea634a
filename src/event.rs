//! The one record: every measurement, from the host and from every device, is an [`Event`].
//!
//! The outputs read nothing else. This module is plain data, and imports nothing from the crate.

// Without `measure` nothing makes an event, and without `profile` nothing reads some of its parts.
#![cfg_attr(not(feature = "profile"), allow(dead_code, unused_imports))]

mod facts;
mod kinds;
mod subjects;
mod tally;

use std::num::NonZeroU64;
use std::ops::Range;
use std::time::Duration;

pub use kinds::{Clock, Counter, DeviceApi, Loss};

#[cfg(feature = "measure")]
pub use subjects::NOT_RECORDED;

pub(crate) use facts::{Details, Extents, Facts, MAX_TEXT, Place, Shape, Work};
pub(crate) use kinds::CounterValues;
pub(crate) use subjects::{KernelInfo, Lane, Queue, Region, VisitMarks};
pub(crate) use tally::Tally;

/// One finished stretch of time: a launch on one clock, or one visit to a region.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a> {
    pub(crate) kernel: &'static KernelInfo,
    pub(crate) form: Form,
    /// The innermost region that was open at the launch. For a region's own event, that region.
    pub(crate) region: Option<&'static Region>,
    pub(crate) facts: &'a Facts,
    pub(crate) lane: &'a Lane,
    pub(crate) clock: Clock,
    pub(crate) start_ns: u64,
    pub(crate) duration_ns: u64,
    /// The part of the duration that no other event accounts for. On the host this is the self
    /// time, without the launches nested in it. On a device it is the part that overlaps no earlier
    /// interval of the queue, so that its sum is the queue's busy time.
    pub(crate) own_ns: u64,
    /// The number that ties a host call to the device's launches that came from it, or else 0.
    pub(crate) call: u64,
    /// When that call returned, if the launch was delivered late and that is known.
    pub(crate) called_ns: Option<NonZeroU64>,
    pub(crate) text: &'a str,
    pub(crate) counters: Option<&'a CounterValues>,
}

impl<'a> Event<'a> {
    /// One that nests on a thread's lane, lies in no region, and has nothing inside it.
    #[inline]
    pub(crate) fn on_host(
        kernel: &'static KernelInfo,
        facts: &'a Facts,
        lane: &'a Lane,
        times_ns: Range<u64>,
    ) -> Self {
        let duration_ns = times_ns.end.saturating_sub(times_ns.start);
        Self {
            kernel,
            form: Form::Nested,
            region: None,
            facts,
            lane,
            clock: Clock::Host,
            start_ns: times_ns.start,
            duration_ns,
            own_ns: duration_ns,
            call: 0,
            called_ns: None,
            text: "",
            counters: None,
        }
    }
}

/// How an event lies on its lane, which decides how the trace draws it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// It began and ended there, and nests with the lane's other events.
    Nested,
    /// A stretch in which a thread ran in a context. It is no visit, and only the trace gets it.
    Stretch,
    /// A visit that ended there, and may have begun anywhere.
    WholeVisit,
}

/// One finished launch or region, as a [`Sink`](crate::sink::Sink) receives it.
#[derive(Clone, Copy, Debug)]
pub struct Interval<'a>(pub(crate) Event<'a>);

impl<'a> Interval<'a> {
    /// The kernel's full name.
    pub fn name(&self) -> &'a str {
        self.0.kernel.label()
    }

    /// The kernel's file as its executable records it, or else the executable's identifier.
    pub fn file(&self) -> &'a str {
        &self.0.kernel.file
    }

    /// The kernel's line, or else its ordinal.
    pub fn line(&self) -> u32 {
        self.0.kernel.line
    }

    /// The kernel's tag, if its export has one.
    pub fn tag(&self) -> Option<&'a str> {
        Some(&*self.0.kernel.tag).filter(|tag| !tag.is_empty())
    }

    /// The names of the regions that it lies in, from the outermost. A region's own name comes last.
    pub fn regions(&self) -> Vec<&'a str> {
        self.0.region.map(Region::path).unwrap_or_default()
    }

    /// Whose clock measured it.
    pub fn clock(&self) -> Clock {
        self.0.clock
    }

    /// The name of the thread or queue.
    pub fn track(&self) -> &'a str {
        &self.0.lane.name
    }

    /// Tells tracks of the same name apart. It is unique in the process.
    pub fn track_id(&self) -> u64 {
        self.0.lane.id
    }

    /// When it began, on the host's clock, counted from the set-up of the process's first profiler.
    pub fn start(&self) -> Duration {
        Duration::from_nanos(self.0.start_ns)
    }

    /// How long it took.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.0.duration_ns)
    }

    /// The shape that the launch gave, which is empty if it gave none.
    pub fn shape(&self) -> &'a [usize] {
        self.0.facts.shape.extents()
    }

    /// The workgroup count, if the launch gave it.
    pub fn workgroups(&self) -> Option<[u32; 3]> {
        self.0.facts.workgroups
    }

    /// The floating-point operations, if the launch gave them.
    pub fn flops(&self) -> Option<u64> {
        Some(self.0.facts.work.flops).filter(|&flops| flops > 0)
    }

    /// The bytes read and written, if the launch gave them.
    pub fn bytes(&self) -> Option<u64> {
        Some(self.0.facts.work.bytes).filter(|&bytes| bytes > 0)
    }

    /// The command buffer's id and the command's index, for a launch in a command buffer.
    pub fn command(&self) -> Option<(u64, u32)> {
        self.0.facts.place.command()
    }

    /// For the command: the kernel's id, as in the statistics.
    #[doc(hidden)]
    pub fn id(&self) -> u64 {
        self.0.kernel.id
    }

    /// For the command: whether it is a call on the host, and no launch.
    #[doc(hidden)]
    pub fn is_call(&self) -> bool {
        self.0.kernel.is_call
    }

    /// For the command: when the call that it came from returned, if that is known.
    #[doc(hidden)]
    pub fn called(&self) -> Option<Duration> {
        (self.0.called_ns).map(|ns| Duration::from_nanos(ns.get()))
    }

    /// For the command: the name of the innermost region that it lies in.
    #[doc(hidden)]
    pub fn region(&self) -> Option<&'static str> {
        self.0.region.map(|region| region.name)
    }

    /// The counters that were read during the launch.
    pub fn counters(&self) -> impl Iterator<Item = (Counter, u64)> + use<'a> {
        self.0.counters.into_iter().flat_map(CounterValues::iter)
    }
}
