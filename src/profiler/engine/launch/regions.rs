//! The tree of regions, which has a node for each place at which a region's name has been opened.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;

use crate::event::{KernelInfo, Region};
use crate::process::Inherited;

/// A region that lies deeper than this gets no node, and its launches belong to the one around it.
const MAX_DEPTH: usize = 32;

/// Once the tree has this many nodes, all new children of a node become one, which is called `other`.
pub(crate) const MAX_REGIONS: usize = 16_384;
pub(crate) const OTHER: &str = "other";

/// A node is found by its parent's index and its region's. The node `other` has no region.
type Key = (Option<u32>, Option<u32>);

#[derive(Default)]
pub(crate) struct Regions {
    nodes: Inherited<HashMap<Key, &'static Region>>,
    is_used: AtomicBool,
}

impl Regions {
    /// Whether any region has ever been opened. If none has, no thread's stack need be searched for one.
    #[inline]
    pub(super) fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    /// The node for a region inside `parent`, unless that is past the limits.
    pub(super) fn child(
        &self,
        parent: Option<&'static Region>,
        info: &'static KernelInfo,
    ) -> Option<&'static Region> {
        let at = parent.map(|parent| parent.index);
        let known = (self.nodes).read(|nodes| nodes.get(&(at, Some(info.index))).copied());
        let is_full =
            |parent: &Region| parent.index as usize >= MAX_REGIONS || parent.depth + 1 >= MAX_DEPTH;
        if known.is_some() || parent.is_some_and(is_full) {
            return known;
        }
        self.nodes.write(|nodes| {
            self.is_used.store(true, Relaxed);
            let (mut key, mut name) = ((at, Some(info.index)), &*info.name);
            if nodes.len() >= MAX_REGIONS && !nodes.contains_key(&key) {
                (key.1, name) = (None, OTHER);
            }
            let index = nodes.len() as u32;
            let new = || {
                &*Box::leak(Box::new(Region {
                    index,
                    parent,
                    depth: parent.map_or(0, |parent| parent.depth + 1),
                    name,
                    info,
                }))
            };
            Some(*nodes.entry(key).or_insert_with(new))
        })
    }
}
