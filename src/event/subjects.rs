//! What events are about: kernels, regions and lanes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::kinds::DeviceApi;

/// The name of the call that stands for a stretch whose launches were left out. Without it, a reader of
/// the trace would take that stretch for idle time.
pub const NOT_RECORDED: &str = "(not recorded)";

/// What identifies a kernel, or the name of a region, in every output.
#[derive(Debug, Default)]
pub(crate) struct KernelInfo {
    /// Its number among its profiler's kernels, from 0.
    pub(crate) index: u32,
    /// A hash of everything that makes it this kernel, which is the same from run to run.
    pub(crate) id: u64,
    /// The name that it has as long as no other kernel has it too.
    pub(crate) name: Box<str>,
    /// The path as the executable records it, or the identifier that stands in for it.
    pub(crate) file: Box<str>,
    pub(crate) line: u32,
    pub(crate) tag: Box<str>,
    pub(crate) is_region: bool,
    /// Whether it names a call on the host, which is drawn but is no launch.
    pub(crate) is_call: bool,
    /// Most kernels never get another name, and so take no room for one.
    pub(crate) other_names: OnceLock<Box<OtherNames>>,
}

/// The names that a kernel may get after it is made.
#[derive(Debug, Default)]
pub(crate) struct OtherNames {
    /// The one that Tracy, the trace and sinks use, once it has been chosen.
    fixed: OnceLock<Box<str>>,
    /// The name with the identifier, once another kernel has the plain one.
    pub(crate) with_identifier: OnceLock<Box<str>>,
    /// The name with a hash, once another kernel has the identifier too.
    pub(crate) with_hash: OnceLock<Box<str>>,
}

impl KernelInfo {
    /// Its other names, with room to add one.
    pub(crate) fn other_names(&self) -> &OtherNames {
        self.other_names.get_or_init(Box::default)
    }

    /// Makes the name that it has now its [label](Self::label), unless one has been fixed already.
    pub(crate) fn fix_label(&self) {
        let name = || self.distinct_name().into();
        self.other_names().fixed.get_or_init(name);
    }

    /// The label, if it has been fixed.
    #[inline]
    pub(crate) fn fixed_label(&self) -> Option<&str> {
        Some(self.other_names.get()?.fixed.get()?)
    }

    /// The name for outputs that cannot rename: Tracy, the trace and sinks. It never changes.
    pub(crate) fn label(&self) -> &str {
        self.fixed_label().unwrap_or(&self.name)
    }

    /// The name for the statistics, which does not depend on the order of loading.
    pub(crate) fn distinct_name(&self) -> &str {
        let others = self.other_names.get();
        let suffixed = others.and_then(|it| it.with_hash.get().or(it.with_identifier.get()));
        suffixed.unwrap_or(&self.name)
    }
}

/// A node of the tree of regions: a region's name, at one place in the tree.
#[derive(Debug)]
pub(crate) struct Region {
    /// Its number in its profiler's tree, from 0. A parent's is lower than its children's.
    pub(crate) index: u32,
    pub(crate) parent: Option<&'static Region>,
    /// How many regions lie around it.
    pub(crate) depth: usize,
    /// This is `other` for a node that stands for all the names that came after the limit.
    pub(crate) name: &'static str,
    /// The region that the node was made for.
    pub(crate) info: &'static KernelInfo,
}

impl Region {
    /// This region, and then each one that encloses it.
    pub(crate) fn ancestry(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |region| region.parent)
    }

    /// The names from the outermost region down to this one.
    pub(crate) fn path(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.ancestry().map(|region| region.name).collect();
        names.reverse();
        names
    }
}

/// Tells one visit to each region around a launch from the next visit to that region.
///
/// It holds a hash of 16 bits of a visit's number for each of the outer eight depths, from the lowest bits
/// up. Deeper visits, and those that have no number, are told apart only by their regions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct VisitMarks(u128);

impl VisitMarks {
    /// These marks, with that of the visit `number` to `region`.
    #[inline]
    pub(crate) fn with(self, region: &Region, number: u64) -> Self {
        /// A prime, so that no regular count of zones between two visits gives both one mark.
        const MODULUS: u64 = 65_521;
        let at_depth = |mark: u64| u128::from(mark).unbounded_shl(16 * region.depth as u32);
        Self(self.0 & !at_depth(0xffff) | at_depth(number % MODULUS))
    }

    /// How many of the outer regions have the same visit in both.
    pub(crate) fn shared_depth(self, other: Self) -> usize {
        match self.0 ^ other.0 {
            0 => usize::MAX,
            different => different.trailing_zeros() as usize / 16,
        }
    }
}

/// A row of a viewer, on which nothing overlaps. A track has one, or more if its intervals overlap.
#[derive(Debug)]
pub(crate) struct Lane {
    /// Unique in the process.
    pub(crate) id: u64,
    pub(crate) name: String,
    /// The queue whose launches it shows. `None` for a thread, and for a row of regions or frames.
    pub(crate) queue: Option<Queue>,
    /// The id of the trace that was last told this lane's name.
    pub(crate) named_in_trace: AtomicUsize,
}

/// A device's queue or stream.
#[derive(Clone, Debug)]
pub(crate) struct Queue {
    pub(crate) name: String,
    pub(crate) api: DeviceApi,
}

impl Lane {
    /// Makes a lane with a new id. `name` is given that id, and makes the lane's name.
    pub(crate) fn new(name: impl FnOnce(u64) -> String, queue: Option<Queue>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        Self {
            id,
            name: name(id),
            queue,
            named_in_trace: AtomicUsize::new(0),
        }
    }
}
