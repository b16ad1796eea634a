//! Keeps a run's latest launches in order, with what the host was doing meanwhile.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use kernelscope::Clock;
use kernelscope::internal::NOT_RECORDED;
use kernelscope::sink::{Interval, Sink};
use parking_lot::Mutex;

use super::owner::{device_of, process_of};

/// The latest this many launches are kept, and as many calls and visits.
pub const MAX_LAUNCHES: usize = 1_000_000;
/// Once there are this many pairs of a kernel and a shape, a new shape is kept as if there were none.
const MAX_VARIANTS: usize = 65_536;

/// The region that PyTorch opens for each step, once its running number is taken off.
const PYTORCH_STEP: &str = "ProfilerStep";

/// A sink that remembers the order of launches, for [`analyse`](super::analyse).
#[derive(Default)]
pub struct History(Mutex<Past>);

/// All that a [`History`] has kept. The numbers in launches and spans are indexes into its tables.
#[derive(Default)]
pub struct Past {
    pub launches: VecDeque<Launch>,
    /// How many launches were dropped to make room.
    pub forgotten: u64,
    pub spans: VecDeque<Span>,
    pub kernels: IndexMap<u64, KernelFacts, RandomState>,
    /// Each pair of a kernel and a shape that was launched.
    pub variants: IndexSet<(u32, Extents), RandomState>,
    /// The names of regions and calls.
    pub names: IndexSet<Box<str>, RandomState>,
    owners: IndexSet<Owner, RandomState>,
    devices: IndexSet<String, RandomState>,
    owner_by_track: HashMap<u64, u32>,
}

/// The first three extents of a shape, or the workgroup count, with 0 where there is none.
pub type Extents = [usize; 3];

pub struct KernelFacts {
    pub name: String,
    pub is_copy: bool,
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub start_ns: u64,
    pub end_ns: u64,
    /// When its launch call returned, or 0 if that is not known.
    pub called_ns: u64,
    pub kernel: u32,
    pub variant: u32,
    /// The name of its innermost region, or [`NO_REGION`].
    pub region: u32,
    pub owner: u32,
}

pub const NO_REGION: u32 = u32::MAX;

/// A stretch of time that is no launch.
#[derive(Clone)]
pub struct Span {
    pub times_ns: Range<u64>,
    pub kind: SpanKind,
    pub name: u32,
    pub owner: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SpanKind {
    Frame,
    Visit,
    /// A call in which the host waits for a device.
    Wait,
    /// A call that compiles or loads code.
    Compilation,
    /// A stretch whose launches were left out.
    NotRecorded,
    /// Any other call.
    Call,
}

/// One process's use of one device, or one thread. Steps are found for each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Owner {
    /// `None` for the process whose tracks do not say.
    pub process: Option<u32>,
    /// The device, or the thread's name.
    pub device: u32,
    pub is_device: bool,
}

impl History {
    /// Adds one of the program's own frames.
    pub fn add_frame(&self, times: Range<Duration>) {
        let past = &mut *self.0.lock();
        let (name, owner) = (past.name("frame"), past.add_owner("frames", Clock::Host));
        past.add_span(Span {
            times_ns: ns(times.start)..ns(times.end),
            kind: SpanKind::Frame,
            name,
            owner,
        });
    }

    /// How many launches it has been given.
    pub fn launches(&self) -> u64 {
        let past = self.0.lock();
        past.forgotten + past.launches.len() as u64
    }

    pub(super) fn take(&self) -> Past {
        let mut past = std::mem::take(&mut *self.0.lock());
        let kinds = Vec::from_iter(past.names.iter().map(|name| kind_of_call(name)));
        for span in (past.spans.iter_mut()).filter(|span| span.kind == SpanKind::Call) {
            span.kind = kinds[span.name as usize];
        }
        (past.spans.make_contiguous()).sort_by_key(|span| span.times_ns.start);
        past
    }
}

impl Sink for History {
    fn interval(&self, launch: &Interval<'_>) -> io::Result<()> {
        self.0.lock().add_launch(launch);
        Ok(())
    }

    fn region(&self, visit: &Interval<'_>) -> io::Result<()> {
        let kind = match visit.name() {
            PYTORCH_STEP => SpanKind::Frame,
            _ => SpanKind::Visit,
        };
        self.0.lock().add_interval_as(visit, kind);
        Ok(())
    }

    fn unlisted(&self, interval: &Interval<'_>) -> io::Result<()> {
        match interval.is_call() {
            true => self.0.lock().add_interval_as(interval, SpanKind::Call),
            false => self.0.lock().add_launch(interval),
        }
        Ok(())
    }
}

impl Past {
    pub fn owner(&self, launch: &Launch) -> Owner {
        self.owners[launch.owner as usize]
    }

    pub fn span_owner(&self, span: &Span) -> Owner {
        self.owners[span.owner as usize]
    }

    pub fn device_name(&self, owner: Owner) -> &str {
        &self.devices[owner.device as usize]
    }

    pub fn kernel(&self, launch: &Launch) -> &KernelFacts {
        &self.kernels[launch.kernel as usize]
    }

    fn add_launch(&mut self, launch: &Interval<'_>) {
        let kernel = self.kernels.entry(launch.id());
        let index = kernel.index() as u32;
        kernel.or_insert_with(|| KernelFacts {
            name: launch.name().to_owned(),
            is_copy: launch.tag() == Some("copy"),
        });
        let extents = match (launch.shape(), launch.workgroups()) {
            ([], Some(count)) => count.map(|extent| extent as usize),
            (shape, _) => std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(0)),
        };
        let variant = self.variants.get_index_of(&(index, extents));
        let variant = variant.unwrap_or_else(|| {
            let has_room = self.variants.len() < MAX_VARIANTS;
            let extents = if has_room { extents } else { [0; 3] };
            self.variants.insert_full((index, extents)).0
        });
        let launch = Launch {
            start_ns: ns(launch.start()),
            end_ns: ns(launch.start() + launch.duration()),
            called_ns: launch.called().map_or(0, ns),
            kernel: index,
            variant: variant as u32,
            region: launch.region().map_or(NO_REGION, |name| self.name(name)),
            owner: self.owner_of(launch),
        };
        if self.launches.len() == MAX_LAUNCHES {
            self.launches.pop_front();
            self.forgotten += 1;
        }
        self.launches.push_back(launch);
    }

    fn add_interval_as(&mut self, interval: &Interval<'_>, kind: SpanKind) {
        let span = Span {
            times_ns: ns(interval.start())..ns(interval.start() + interval.duration()),
            kind,
            name: self.name(interval.name()),
            owner: self.owner_of(interval),
        };
        self.add_span(span);
    }

    fn add_span(&mut self, span: Span) {
        if self.spans.len() == MAX_LAUNCHES {
            self.spans.pop_front();
        }
        self.spans.push_back(span);
    }

    fn name(&mut self, name: &str) -> u32 {
        let known = self.names.get_index_of(name);
        known.unwrap_or_else(|| self.names.insert_full(name.into()).0) as u32
    }

    fn owner_of(&mut self, interval: &Interval<'_>) -> u32 {
        if let Some(&known) = self.owner_by_track.get(&interval.track_id()) {
            return known;
        }
        let owner = self.add_owner(interval.track(), interval.clock());
        self.owner_by_track.insert(interval.track_id(), owner);
        owner
    }

    fn add_owner(&mut self, track: &str, clock: Clock) -> u32 {
        let is_device = clock == Clock::Device;
        let name = if is_device {
            device_of(track)
        } else {
            track.to_owned()
        };
        let owner = Owner {
            process: process_of(track),
            device: self.devices.insert_full(name).0 as u32,
            is_device,
        };
        self.owners.insert_full(owner).0 as u32
    }
}

impl SpanKind {
    /// What the tables call a span of this kind.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Frame => "frame",
            Self::Visit => "region",
            Self::Wait => "wait",
            Self::Compilation => "compilation",
            Self::Call | Self::NotRecorded => "call",
        }
    }
}

impl Launch {
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

fn ns(time: Duration) -> u64 {
    time.as_nanos() as u64
}

/// What a call of CUDA, HIP or Vulkan is for, by its name.
fn kind_of_call(name: &str) -> SpanKind {
    let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if name == NOT_RECORDED {
        SpanKind::NotRecorded
    } else if has_any(&[
        "Pipelines",
        "CreateShader",
        "ModuleLoad",
        "LibraryLoad",
        "Loading",
        "GraphInstantiate",
    ]) {
        SpanKind::Compilation
    } else if has_any(&["Synchronize", "vkWait", "WaitIdle", "Memcpy"]) && !name.contains("Async") {
        SpanKind::Wait
    } else {
        SpanKind::Call
    }
}
