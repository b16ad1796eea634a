//! The tree of regions, which has a node for each place at which a region's name has been opened.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;

use crate::event::{KernelInfo, Region};
use crate::process::Inherited;

/// A deeper region is no node, and its launches belong to the one around it.
const MAX_DEPTH: usize = 32;

/// After this many nodes, each of them gets at most one more child, which is called `other`.
pub(super) const MAX_REGIONS: usize = 16_384;
pub(super) const OTHER: &str = "other";

/// The parent's index, and that of the name. No name stands for `other`.
type Key = (Option<u32>, Option<u32>);

#[derive(Default)]
pub(super) struct Regions {
    nodes: Inherited<HashMap<Key, &'static Region>>,
    is_used: AtomicBool,
}

impl Regions {
    /// Whether there may be any. Without one, no thread's stack need be searched.
    #[inline]
    pub(super) fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    /// The node for `name` inside `parent`, unless that is past the limits.
    pub(super) fn child(
        &self,
        parent: Option<&'static Region>,
        name: &'static KernelInfo,
    ) -> Option<&'static Region> {
        let at = parent.map(|parent| parent.index);
        let known = (self.nodes).read(|nodes| nodes.get(&(at, Some(name.index))).copied());
        let is_full = |parent: &Region| {
            parent.index as usize >= MAX_REGIONS || parent.ancestry().count() >= MAX_DEPTH
        };
        if known.is_some() || parent.is_some_and(is_full) {
            return known;
        }
        self.nodes.write(|nodes| {
            self.is_used.store(true, Relaxed);
            let (mut key, mut name) = ((at, Some(name.index)), &*name.name);
            if nodes.len() >= MAX_REGIONS && !nodes.contains_key(&key) {
                (key.1, name) = (None, OTHER);
            }
            let index = nodes.len() as u32;
            let new = || {
                &*Box::leak(Box::new(Region {
                    index,
                    parent,
                    name,
                }))
            };
            Some(*nodes.entry(key).or_insert_with(new))
        })
    }
}
