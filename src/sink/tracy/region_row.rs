//! A queue's further GPU track, on which the visits to regions lie over its kernels.
//!
//! The row is made from the launches themselves. A visit reaches from its first launch's start to its
//! last one's end, and is known to be over when a launch comes that lies outside it. A GPU zone cannot
//! be left open, so each tree of visits waits here until it is whole, or has lasted a second.

use std::ops::Range;

use foldhash::HashMap;

use super::gate::Tracy;
use super::gpu::{Edge, send_nested};
use super::location::{Location, shortened};
use super::state::State;
use crate::event::{DeviceApi, Queue, Region, VisitMarks};

/// A tree is cut after this long or this many edges, so that a live viewer gets it in pieces.
const MAX_TREE_NS: u64 = 1_000_000_000;
const MAX_EDGES: usize = 16_384;

/// A command buffer's id and a command's index in it.
type Command = (u64, u32);

pub(crate) struct RegionRow {
    name: String,
    api: DeviceApi,
    /// Present once a launch has been in a region.
    tracy: Option<Tracy>,
    /// The beginnings and ends of the current tree's visits so far, in the order of time.
    edges: Vec<Edge>,
    /// The innermost region of the latest launch, and its visits, which are all open.
    open: (Option<&'static Region>, VisitMarks),
    /// The first launch of the current tree, if its regions were recorded into its command buffer.
    first_command: Option<Command>,
    /// The latest end of any launch.
    end_ns: u64,
    /// Each region's location, by its index.
    locations: HashMap<u32, Location>,
}

impl RegionRow {
    pub(crate) fn new(queue: &Queue) -> Self {
        Self {
            name: shortened(&format!("{} (regions)", queue.name)),
            api: queue.api,
            tracy: None,
            edges: Vec::new(),
            open: Default::default(),
            first_command: None,
            end_ns: 0,
            locations: HashMap::default(),
        }
    }

    /// Takes in a launch that lies `inside` these visits. `command` is its place, if those were recorded
    /// with it: when the same command comes again, its buffer is being run again.
    #[inline]
    pub(crate) fn add(
        &mut self,
        tracy: Tracy,
        inside: (Option<&'static Region>, VisitMarks),
        command: Option<Command>,
        times_ns: Range<u64>,
    ) {
        let is_full = self.edges.first().is_some_and(|first| {
            times_ns.end.saturating_sub(first.ns) > MAX_TREE_NS || self.edges.len() > MAX_EDGES
        });
        if is_full || (command.is_some() && command == self.first_command) {
            self.send();
        }
        let address = |region: Option<&Region>| region.map(std::ptr::from_ref);
        if address(inside.0) != address(self.open.0) || inside.1 != self.open.1 {
            self.move_to(tracy, inside, command, times_ns.start);
        }
        self.end_ns = self.end_ns.max(times_ns.end);
    }

    /// Ends the visits that the next launch is not in, and begins its others.
    fn move_to(
        &mut self,
        tracy: Tracy,
        (region, visits): (Option<&'static Region>, VisitMarks),
        command: Option<Command>,
        start_ns: u64,
    ) {
        let shared = shared_depth(self.open.0, region).min(visits.shared_depth(self.open.1));
        if shared == 0 {
            self.send();
            self.first_command = command;
        }
        self.end_from(shared);
        // Launches may overlap, but visits that do not nest must not.
        let (first_new, ns) = (self.edges.len(), start_ns.max(self.end_ns));
        for node in region
            .into_iter()
            .flat_map(Region::ancestry)
            .take_while(|it| it.depth >= shared)
        {
            let location = (self.locations.entry(node.index))
                .or_insert_with(|| tracy.region_on_gpu(node.name));
            let begins = Some(*location);
            self.edges.push(Edge { begins, ns });
        }
        self.edges[first_new..].reverse();
        (self.tracy, self.open) = (Some(tracy), (region, visits));
    }

    /// Ends the open visits from `depth` inwards.
    fn end_from(&mut self, depth: usize) {
        let open = self.open.0.map_or(0, |region| region.depth + 1);
        let (begins, ns) = (None, self.end_ns);
        self.edges
            .extend((depth..open).map(|_| Edge { begins, ns }));
    }

    /// Ends all visits, and sends their tree. If a later launch is in one of them, it begins again.
    pub(crate) fn send(&mut self) {
        self.end_from(0);
        // A forked child must not take the lock of the tracks.
        let tracy = self
            .tracy
            .filter(|_| !self.edges.is_empty() && !State::Forked.is_current());
        if let Some(pass) = tracy.and_then(|tracy| tracy.admit().ok()) {
            send_nested(pass, &self.name, self.api, &self.edges);
        }
        self.edges.clear();
        (self.open, self.first_command) = Default::default();
    }
}

impl Drop for RegionRow {
    fn drop(&mut self) {
        self.send();
    }
}

/// How many regions two paths have in common, from the outermost.
fn shared_depth(mut a: Option<&Region>, mut b: Option<&Region>) -> usize {
    while let Some((x, y)) = a.zip(b) {
        match x.depth.cmp(&y.depth) {
            _ if std::ptr::eq(x, y) => return x.depth + 1,
            std::cmp::Ordering::Less => b = y.parent,
            _ => a = x.parent,
        }
    }
    0
}
