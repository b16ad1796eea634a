//! Each thread's stack of open ranges, and an id for each chain of nested ranges.
//!
//! A call or a visit names its whole chain by that id. So a record that a full ring drops spoils no other.

use std::cell::RefCell;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Domain, running_numbers};
use crate::Probe;
use crate::cuda::record::{RangeId, Record};
use crate::process::{self, PerProcess};
use crate::record::clip;

/// After this many chains, a new range is taken for the one around it.
const MAX_CHAINS: usize = 1 << 16;
/// A range that is pushed beyond this depth is only counted, so that a program that never pops does not
/// grow.
const MAX_DEPTH: usize = 256;

static CHAINS: PerProcess<Mutex<Chains>> = PerProcess::new();

/// For each chain, by its id, the chains that are one range longer, by that range's name.
struct Chains(Vec<HashMap<&'static str, RangeId>>);

#[derive(Clone, Copy)]
struct Open {
    domain: Domain,
    /// `None` if there was no room for another chain.
    name: Option<&'static str>,
    /// The chain that ends in this range, or else the one around it.
    chain: RangeId,
    start_ns: u64,
}

/// The ranges of all domains, in the order of their pushes.
struct Stack {
    open: Vec<Open>,
    too_deep: usize,
    /// The generation of the process in which the chains have these ids.
    generation: u32,
}

thread_local! {
    static STACK: RefCell<Stack> = const {
        RefCell::new(Stack { open: Vec::new(), too_deep: 0, generation: 0 })
    };
}

pub(super) fn push(domain: Domain, name: &str) -> Option<()> {
    with_stack(|stack, probe| {
        if stack.open.len() == MAX_DEPTH {
            stack.too_deep += 1;
            return;
        }
        let name = running_numbers::remove(clip(name));
        let (name, chain) = extend(probe, stack.chain(), &name);
        let start_ns = process::now_ns();
        stack.open.push(Open {
            domain,
            name,
            chain,
            start_ns,
        });
    })
}

/// Ranges nest within their domain, so the one that ends may have those of other domains inside it.
pub(super) fn pop(domain: Domain) -> Option<()> {
    with_stack(|stack, probe| {
        if stack.too_deep > 0 {
            stack.too_deep -= 1;
            return None;
        }
        let index = stack.open.iter().rposition(|it| it.domain == domain)?;
        let Open {
            name,
            chain,
            start_ns,
            ..
        } = stack.open.remove(index);
        stack.relink_from(index, probe);
        name?;
        let visit = Record::Visit {
            range: chain,
            thread: probe.thread(),
            start_ns,
            end_ns: process::now_ns(),
        };
        append(probe, visit);
        Some(())
    })?
}

pub(super) fn count_started() -> Option<()> {
    Probe::get().map(|probe| append(probe, Record::StartedRange))
}

/// The chain of the ranges that are open on this thread.
#[inline]
pub(crate) fn open_ranges() -> RangeId {
    with_stack(|stack, _| stack.chain()).unwrap_or(0)
}

/// How many ranges of that chain were pushed before `ns`.
pub(crate) fn ranges_older_than(ns: u64) -> usize {
    let is_older = |open: &&Open| open.name.is_some() && open.start_ns < ns;
    with_stack(|stack, _| stack.open.iter().filter(is_older).count()).unwrap_or(0)
}

/// `None` if the process is not recorded, or the thread is ending.
#[inline]
fn with_stack<R>(work: impl FnOnce(&mut Stack, &Probe) -> R) -> Option<R> {
    let probe = Probe::get()?;
    let work = |stack: &RefCell<Stack>| {
        let stack = &mut *stack.try_borrow_mut().ok()?;
        // A forked child has its parent's open ranges, but a ring in which no chain is defined.
        if stack.generation != process::generation() {
            stack.generation = process::generation();
            stack.relink_from(0, probe);
        }
        Some(work(stack, probe))
    };
    STACK.try_with(work).ok()?
}

impl Stack {
    fn chain(&self) -> RangeId {
        self.open.last().map_or(0, |it| it.chain)
    }

    /// Finds the chains of the ranges from `index` on anew, after what lies around them has changed.
    fn relink_from(&mut self, index: usize, probe: &Probe) {
        let mut chain = self.open[..index].last().map_or(0, |it| it.chain);
        for open in &mut self.open[index..] {
            if let Some(name) = open.name {
                (open.name, chain) = extend(probe, chain, name);
            }
            open.chain = chain;
        }
    }
}

/// The chain of `parent` with a range called `name` inside it, and a lasting copy of that name.
fn extend(probe: &Probe, parent: RangeId, name: &str) -> (Option<&'static str>, RangeId) {
    let chains = CHAINS.get_or_init(|| Mutex::new(Chains(vec![HashMap::default()])));
    let Chains(chains) = &mut *chains.lock();
    if let Some((name, &id)) = chains[parent as usize].get_key_value(name) {
        return (Some(name), id);
    }
    if chains.len() > MAX_CHAINS {
        return (None, parent);
    }
    let (id, name) = (chains.len() as RangeId, &*String::leak(name.to_owned()));
    chains[parent as usize].insert(name, id);
    chains.push(HashMap::default());
    append(probe, Record::Range { id, parent, name });
    if chains.len() > MAX_CHAINS {
        probe.directory().note(format_args!(
            "a process has {MAX_CHAINS} different NVTX ranges, so its further ones are left out"
        ));
    }
    (Some(name), id)
}

fn append(probe: &Probe, record: Record) {
    probe.append(&crate::Record::Cuda(record));
}
