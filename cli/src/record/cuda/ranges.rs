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
    /// Tells it from the process's other visits.
    pub(super) key: u64,
    pub(super) region: Kernel,
}

/// A range that a thread has open, as far as its records have shown.
struct Open {
    /// The chain that ends in it.
    chain: RangeId,
    level: Level,
    /// A submission in this visit, once there has been one.
    inside: Option<Submission>,
    /// Whether it belongs to a graph's capture, and so has run nothing.
    is_captured: bool,
}

#[derive(Default)]
pub(super) struct Ranges {
    /// The ranges of each chain, from the outermost, each with the chain that ends in it.
    chains: HashMap<RangeId, Vec<(RangeId, Kernel)>>,
    /// From the outermost.
    threads: HashMap<u32, Vec<Open>>,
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
        let open = self.follow(thread, chain).iter_mut();
        open.fold(outside, |around, open| {
            *(open.inside).get_or_insert_with(|| around.in_region(open.level.region))
        })
    }

    /// The visits around a node that `thread` has captured in `chain`, without the `older` outermost.
    pub(super) fn capture(&mut self, thread: u32, chain: RangeId, older: usize) -> Vec<Level> {
        let captured = self.follow(thread, chain).iter_mut().skip(older);
        let mark = |open: &mut Open| {
            open.is_captured = true;
            open.level
        };
        captured.map(mark).collect()
    }

    /// Whether the innermost range of `chain`, which `thread` is in, has gone into a graph.
    pub(super) fn is_captured(&mut self, thread: u32, chain: RangeId) -> bool {
        let innermost = self.follow(thread, chain).last();
        innermost.is_some_and(|open| open.is_captured)
    }

    /// Ends the thread's visit to the innermost range of `chain`.
    pub(super) fn leave(&mut self, thread: u32, chain: RangeId) {
        let Some(open) = self.threads.get_mut(&thread) else {
            return;
        };
        match open.iter().position(|it| it.chain == chain) {
            // A program may start any number of threads, so one that is in no range is forgotten.
            Some(0) => drop(self.threads.remove(&thread)),
            Some(depth) => open.truncate(depth),
            None => {}
        }
    }

    fn follow(&mut self, thread: u32, chain: RangeId) -> &mut [Open] {
        let Some(chain) = self.chains.get(&chain) else {
            return &mut [];
        };
        let open = self.threads.entry(thread).or_default();
        let pairs = open.iter().zip(chain);
        open.truncate(
            pairs
                .take_while(|(open, (id, _))| open.chain == *id)
                .count(),
        );
        for &(chain, region) in &chain[open.len()..] {
            self.visits += 1;
            let key = self.visits;
            open.push(Open {
                chain,
                level: Level { key, region },
                inside: None,
                is_captured: false,
            });
        }
        open
    }
}
