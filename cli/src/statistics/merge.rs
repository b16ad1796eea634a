//! Adds runs together, as if one process had done the work of them all.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use itertools::Itertools;

use super::figures::{add, sum_rows};
use super::run::{Clock, Counts, Kernel, Launches, Region, Run};

impl Run {
    /// The rows are left in no order, for [`settle`](Self::settle).
    pub(super) fn plus(mut self, other: Self) -> Self {
        self.complete &= other.complete;
        let programs = self.program.split(", ").chain(other.program.split(", "));
        self.program = programs.filter(|name| !name.is_empty()).unique().join(", ");
        self.pid = if self.pid == other.pid { self.pid } else { 0 };
        self.wall_ns = self.wall_ns.max(other.wall_ns);
        self.frames = add([self.frames, other.frames]);
        self.launches.absorb(other.launches);
        absorb_kernels(&mut self.kernels, other.kernels);
        let path = |region: &Region| region.path.clone();
        absorb(&mut self.regions, other.regions, path, Region::absorb);
        absorb(
            &mut self.queues,
            other.queues,
            |queue| queue.name.clone(),
            |sum, more| {
                sum.busy_ns = add([sum.busy_ns, more.busy_ns]);
                sum.span_ns = add([sum.span_ns, more.span_ns]);
            },
        );
        absorb(
            &mut self.memory,
            other.memory,
            |memory| memory.name.clone(),
            |sum, more| {
                sum.bytes = add([sum.bytes, more.bytes]);
                sum.peak_bytes = add([sum.peak_bytes, more.peak_bytes]);
            },
        );
        self
    }

    /// Gives the rows the names, shares and order that a profiler would have.
    pub(super) fn settle(&mut self) {
        self.distinguish_names();
        let totals = Clock::ALL.map(|clock| self.total_ns(clock).max(1.0));
        for kernel in &mut self.kernels {
            kernel.share = kernel.figures.total_ns as f64 / totals[kernel.clock as usize];
        }
        self.kernels
            .sort_by_key(|kernel| Reverse(kernel.figures.total_ns));

        let first_seen = self.regions.iter().map(|region| region.path.clone());
        let first_seen: HashMap<_, _> = first_seen.zip(0_usize..).collect();
        self.regions.sort_by_cached_key(|region| {
            let ancestry = (1..=region.path.len()).map(|depth| &region.path[..depth]);
            ancestry.map(|path| first_seen.get(path)).collect_vec()
        });
        for region in &mut self.regions {
            region.kernels.sort_by_key(|row| Reverse(row.total_ns));
        }
    }

    /// Two processes may each have had another kernel under one name. Both then get their ids.
    fn distinguish_names(&mut self) {
        let identified = self.kernels.iter();
        let identified = identified.filter_map(|row| Some((&row.name, row.id.as_ref()?)));
        let mut names = HashMap::new();
        for (name, ids) in identified.unique().into_group_map() {
            for &id in &ids {
                let distinct = match ids.len() {
                    1 => name.clone(),
                    _ => format!("{name} #{id:.8}"),
                };
                names.insert(Some(id.clone()), distinct);
            }
        }
        let kernels = self.kernels.iter_mut().map(|row| (&row.id, &mut row.name));
        let in_regions = self.regions.iter_mut().flat_map(|row| &mut row.kernels);
        for (id, name) in kernels.chain(in_regions.map(|row| (&row.id, &mut row.name))) {
            if let Some(distinct) = names.get(id) {
                name.clone_from(distinct);
            }
        }
    }
}

impl Launches {
    fn absorb(&mut self, other: Self) {
        for (sum, more) in [
            (&mut self.launched, other.launched),
            (&mut self.recorded, other.recorded),
            (&mut self.filtered, other.filtered),
            (&mut self.not_in_tracy, other.not_in_tracy),
            (&mut self.not_in_trace, other.not_in_trace),
            (&mut self.unaligned, other.unaligned),
            (&mut self.uncounted, other.uncounted),
        ] {
            *sum = add([*sum, more]);
        }
        absorb_counts(&mut self.lost, other.lost);
    }
}

impl Kernel {
    fn absorb(&mut self, other: Self) {
        (self.figures, self.shapes) = sum_rows(&[
            (&self.figures, &self.shapes),
            (&other.figures, &other.shapes),
        ]);
        self.id = self.id.take().or(other.id);
        self.tag = self.tag.take().or(other.tag);
        absorb_counts(&mut self.counters, other.counters);
    }
}

impl Region {
    fn absorb(&mut self, other: Self) {
        (self.figures, self.shapes) = sum_rows(&[
            (&self.figures, &self.shapes),
            (&other.figures, &other.shapes),
        ]);
        self.host_ns = add([self.host_ns, other.host_ns]);
        self.device_ns = add([self.device_ns, other.device_ns]);
        absorb(
            &mut self.kernels,
            other.kernels,
            |row| (row.id.clone().unwrap_or(row.name.clone()), row.clock),
            |sum, more| {
                sum.count = add([sum.count, more.count]);
                sum.total_ns = add([sum.total_ns, more.total_ns]);
            },
        );
    }
}

/// Kernels are the same if their ids are. The first release wrote none, so where either lacks one,
/// the name, file and line decide.
fn absorb_kernels(sums: &mut Vec<Kernel>, more: Vec<Kernel>) {
    let id = |row: &Kernel| Some((row.id.clone()?, row.clock));
    let place = |row: &Kernel| (row.name.clone(), row.file.clone(), row.line, row.clock);
    let (by_id, by_place) = (positions(sums, id), positions(sums, place));
    for row in more {
        let by_id = by_id.get(&id(&row)).filter(|_| row.id.is_some());
        let by_place = || {
            let at = by_place.get(&place(&row));
            at.filter(|&&at| row.id.is_none() || sums[at].id.is_none())
        };
        match by_id.or_else(by_place) {
            Some(&at) => sums[at].absorb(row),
            None => sums.push(row),
        }
    }
}

/// Adds each of `more` to the one of `sums` that has its key, or else appends it.
fn absorb<T, K: Hash + Eq>(
    sums: &mut Vec<T>,
    more: Vec<T>,
    key: impl Fn(&T) -> K,
    add_to: impl Fn(&mut T, T),
) {
    let positions = positions(sums, &key);
    for row in more {
        match positions.get(&key(&row)) {
            Some(&at) => add_to(&mut sums[at], row),
            None => sums.push(row),
        }
    }
}

fn positions<T, K: Hash + Eq>(rows: &[T], key: impl Fn(&T) -> K) -> HashMap<K, usize> {
    rows.iter().map(key).zip(0..).collect()
}

fn absorb_counts(sums: &mut Counts, more: Counts) {
    for (name, count) in more {
        let sum = sums.entry(name).or_default();
        *sum = add([*sum, count]);
    }
}
