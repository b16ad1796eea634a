//! One process's NVTX ranges, as regions and their visits.
//!
//! The probe names the ranges around a call by their chain, and reports each visit when it ends. So a
//! range that two calls of a thread share, with no end between them, is one visit.

use foldhash::HashMap;
use kernelscope::{Kernel, Profiler, Submission};
use kernelscope_probe::cuda::RangeId;

/// The profiler keeps fewer levels than this, so deeper ones need not be stored.
const MAX_DEPTH: usize = 64;

/// One visit of a range.
#[derive(Clone, Copy)]
pub(super) struct Level {
    /// Tells it from the other visits on the same [`Nest`].
    key: u64,
    region: Kernel,
}

/// The visits that the latest work lay in, from the outermost, each with a submission inside it.
#[derive(Default)]
pub(super) struct Nest(Vec<(u64, Submission)>);

impl Nest {
    /// A submission inside `levels`. Those that the latest work did not lie in begin a new visit.
    pub(super) fn enter(&mut self, outside: Submission, levels: &[Level]) -> Submission {
        let pairs = self.0.iter().zip(levels);
        let shared = pairs
            .take_while(|((key, _), level)| *key == level.key)
            .count();
        self.0.truncate(shared);
        let mut inside = self.0.last().map_or(outside, |&(_, inside)| inside);
        for level in &levels[shared..] {
            inside = inside.in_region(level.region);
            self.0.push((level.key, inside));
        }
        inside
    }
}

/// The ranges that a thread has open, as far as its records have shown them.
#[derive(Default)]
struct OpenRanges {
    /// The chain that ends in each of `levels`.
    chains: Vec<RangeId>,
    levels: Vec<Level>,
    nest: Nest,
}

#[derive(Default)]
pub(super) struct Ranges {
    /// The ranges of each chain, from the outermost, each with the chain that ends in it.
    chains: HashMap<RangeId, Vec<(RangeId, Kernel)>>,
    threads: HashMap<u32, OpenRanges>,
    visits: u64,
}

impl Ranges {
    pub(super) fn define(&mut self, profiler: &Profiler, id: RangeId, parent: RangeId, name: &str) {
        let mut chain = self.chains.get(&parent).cloned().unwrap_or_default();
        chain.push((
            id,
            profiler.region(if name.is_empty() { "(unnamed)" } else { name }),
        ));
        chain.truncate(MAX_DEPTH);
        self.chains.insert(id, chain);
    }

    /// Puts `outside` into the visits of `thread`, which is now in `chain`. The result may have the time
    /// of an earlier submission.
    pub(super) fn enter(&mut self, thread: u32, chain: RangeId, outside: Submission) -> Submission {
        let open = self.follow(thread, chain);
        open.map_or(outside, |open| open.nest.enter(outside, &open.levels))
    }

    /// The visits of `thread`, which is now in `chain`.
    pub(super) fn levels(&mut self, thread: u32, chain: RangeId) -> &[Level] {
        self.follow(thread, chain).map_or(&[], |open| &open.levels)
    }

    /// Ends the thread's visit to the innermost range of `chain`.
    pub(super) fn leave(&mut self, thread: u32, chain: RangeId) {
        let Some(open) = self.threads.get_mut(&thread) else {
            return;
        };
        match open.chains.iter().position(|&it| it == chain) {
            // A program may start any number of threads, so one that is in no range is forgotten.
            Some(0) => drop(self.threads.remove(&thread)),
            Some(depth) => open.truncate(depth),
            None => {}
        }
    }

    fn follow(&mut self, thread: u32, chain: RangeId) -> Option<&mut OpenRanges> {
        let chain = self.chains.get(&chain)?;
        let open = self.threads.entry(thread).or_default();
        let pairs = open.chains.iter().zip(chain);
        open.truncate(pairs.take_while(|(open, (id, _))| *open == id).count());
        for &(id, region) in &chain[open.chains.len()..] {
            self.visits += 1;
            open.chains.push(id);
            open.levels.push(Level {
                key: self.visits,
                region,
            });
        }
        Some(open)
    }
}

impl OpenRanges {
    fn truncate(&mut self, depth: usize) {
        self.chains.truncate(depth);
        self.levels.truncate(depth);
    }
}
