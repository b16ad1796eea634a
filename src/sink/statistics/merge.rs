//! Adds rows together: those of several runs, or those of several kernels in one run.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};

use super::breakdown::Breakdown;
use super::header::RunHeader;
use super::names::{Counts, KernelId, Text};
use super::snapshot::{
    KernelInRegion, KernelStatistics, MemoryStatistics, QueueStatistics, RegionStatistics,
    Statistics,
};
use super::steps::Rhythm;
use crate::event::{Clock, Counter};

impl Statistics {
    /// The sum of `runs`, as if one process had done the work of them all. It takes one at a time.
    #[doc(hidden)]
    pub fn merge(runs: impl IntoIterator<Item = Self>) -> Self {
        let mut runs = runs.into_iter();
        let mut sum = runs.next().unwrap_or_default();
        let mut kernels = KernelSums::default();
        let (mut regions, mut queues, mut memory) = Default::default();
        let mut take_rows = |run: &mut Self| {
            run.kernels
                .drain(..)
                .for_each(|row| kernels.add(row.upgrade()));
            add_rows(&mut regions, run.regions.drain(..));
            add_rows(&mut queues, run.queues.drain(..));
            add_rows(&mut memory, run.memory.drain(..));
        };
        take_rows(&mut sum);
        for mut run in runs {
            take_rows(&mut run);
            sum.frames = sum.frames.saturating_add(run.frames);
            sum.header.add(run.header);
            sum.rhythm = Rhythm::default();
        }
        sum.kernels = kernels.rows;
        sum.regions = regions.into_values().collect();
        sum.queues = queues.into_values().collect();
        sum.memory = memory.into_values().collect();
        sum.distinguish_names();
        sum.rank();
        sum
    }

    /// Sums the kernels to which `group_of` gives one name under a row of that name. The others stay.
    #[doc(hidden)]
    pub fn group(&mut self, group_of: impl Fn(&KernelStatistics) -> Option<String>) {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        let mut renamed = HashMap::new();
        for kernel in std::mem::take(&mut self.kernels) {
            let Some(group) = group_of(&kernel).map(Text::from) else {
                self.kernels.push(kernel);
                continue;
            };
            renamed.insert(kernel.name.clone(), group.clone());
            groups
                .entry((group, kernel.clock))
                .or_default()
                .push(kernel);
        }
        for ((name, clock), members) in groups {
            let mut counters = Counts::new();
            (members.iter()).for_each(|it| add_counts(&mut counters, &it.counters));
            let tag = members[0].tag.clone();
            self.kernels.push(KernelStatistics {
                name,
                id: None,
                file: Text::default(),
                line: 0,
                tag: tag.filter(|tag| members.iter().all(|it| it.tag() == Some(tag))),
                clock,
                share: members.iter().map(|it| it.share).sum(),
                counters,
                resources: None,
                overlapped: (members.iter().map(|it| it.overlapped)).fold(0, u64::saturating_add),
                times: Breakdown::sum(members.iter().map(|it| &it.times)),
            });
        }
        for region in &mut self.regions {
            for row in &mut region.kernels {
                if let Some(group) = renamed.get(&row.name) {
                    (row.name, row.id) = (group.clone(), None);
                }
            }
            region.kernels = summed(region.kernels.drain(..));
        }
        self.sort();
    }

    /// Gives each kernel its share of the self time, in which nothing counts twice, and puts the rows in order.
    pub(super) fn rank(&mut self) {
        let mut whole_ns = [0.0; Clock::ALL.len()];
        for kernel in &self.kernels {
            whole_ns[kernel.clock as usize] += kernel.figures().self_ns() as f64;
        }
        for kernel in &mut self.kernels {
            let whole_ns = f64::max(whole_ns[kernel.clock as usize], 1.0);
            kernel.share = kernel.figures().self_ns() as f64 / whole_ns;
        }
        self.sort();
    }

    /// Puts the longest kernels first, and each region before those inside it.
    fn sort(&mut self) {
        // It sorts the keys alone, where a stable sort would need room for half of the rows.
        (self.kernels).sort_by_cached_key(|kernel| Reverse(kernel.figures().total_ns()));
        let paths = self.regions.iter().map(|region| region.path.clone());
        let first_seen: HashMap<_, _> = paths.zip(0_usize..).collect();
        self.regions.sort_by_cached_key(|region| {
            let ancestry = (1..=region.path.len()).map(|depth| &region.path[..depth]);
            Vec::from_iter(ancestry.map(|path| first_seen.get(path)))
        });
        for region in &mut self.regions {
            region.kernels.sort_by_key(|row| Reverse(row.total_ns));
        }
    }

    /// Two processes may each have had another kernel under one name. Both then get their ids.
    fn distinguish_names(&mut self) {
        let mut ids_by_name = HashMap::<_, IndexSet<_>>::new();
        for kernel in &self.kernels {
            let ids = ids_by_name.entry(&kernel.name).or_default();
            ids.extend(kernel.id);
        }
        let mut names = HashMap::<_, Text>::new();
        for kernel in &self.kernels {
            let Some(id) = kernel.id else { continue };
            names.entry(id).or_insert_with(|| {
                let is_shared = ids_by_name[&kernel.name].len() > 1;
                let suffixed = is_shared.then(|| id.after(&kernel.name).into());
                suffixed.unwrap_or_else(|| kernel.name.clone())
            });
        }
        let kernels = self.kernels.iter_mut().map(|row| (row.id, &mut row.name));
        let in_regions = self.regions.iter_mut().flat_map(|row| &mut row.kernels);
        for (id, name) in kernels.chain(in_regions.map(|row| (row.id, &mut row.name))) {
            if let Some(distinct) = id.and_then(|id| names.get(&id)) {
                name.clone_from(distinct);
            }
        }
    }
}

impl RunHeader {
    fn add(&mut self, mut other: Self) {
        let joined = |a: &str, b: &str| {
            let names = a.split(", ").chain(b.split(", "));
            let names: IndexSet<_> = names.filter(|name| !name.is_empty()).collect();
            Vec::from_iter(names).join(", ")
        };
        for (sum, more) in self.counts().into_iter().zip(other.counts()) {
            *sum = sum.saturating_add(*more);
        }
        add_counts(&mut self.lost, &other.lost);
        self.complete &= other.complete;
        self.from_filtered_trace |= other.from_filtered_trace;
        self.program = joined(&self.program, &other.program);
        self.pid = if self.pid == other.pid { self.pid } else { 0 };
        self.job_pid = self.job_pid.filter(|_| self.job_pid == other.job_pid);
        let labels = self.label.take().into_iter().chain(other.label);
        self.label = labels.reduce(|a, b| joined(&a, &b));
        self.date = self.date.take().into_iter().chain(other.date).min();
        self.devices.extend(other.devices);
        self.devices.sort();
        self.devices.dedup();
        self.wall_ns = self.wall_ns.max(other.wall_ns);
    }
}

/// Kernels are the same if their ids are. The first release wrote none, so where either lacks one,
/// the name, file and line decide.
#[derive(Default)]
struct KernelSums {
    rows: Vec<KernelStatistics>,
    by_id: HashMap<(KernelId, Clock), usize>,
    by_place: HashMap<(Text, Text, u32, Clock), usize>,
}

impl KernelSums {
    fn add(&mut self, row: KernelStatistics) {
        let id = row.id.map(|id| (id, row.clock));
        let known = id.and_then(|id| self.by_id.get(&id)).copied();
        let at = known.unwrap_or_else(|| {
            let place = (row.name.clone(), row.file.clone(), row.line, row.clock);
            let at = *self.by_place.entry(place).or_insert(self.rows.len());
            let is_another = row.id.and(self.rows.get(at).and_then(|it| it.id)).is_some();
            let at = if is_another { self.rows.len() } else { at };
            self.by_id.extend(id.map(|id| (id, at)));
            at
        });
        let Some(sum) = self.rows.get_mut(at) else {
            return self.rows.push(row);
        };
        sum.times = Breakdown::sum([&sum.times, &row.times]);
        sum.overlapped = sum.overlapped.saturating_add(row.overlapped);
        sum.resources = sum.resources.take().or(row.resources);
        sum.id = sum.id.or(row.id);
        sum.tag = sum.tag.take().or(row.tag);
        add_counts(&mut sum.counters, &row.counters);
    }
}

/// A row that adds up with those that have its key.
pub(super) trait Summable {
    type Key: Hash + Eq;

    fn key(&self) -> Self::Key;
    fn add(&mut self, other: Self);
}

fn add_rows<T: Summable>(sums: &mut IndexMap<T::Key, T>, rows: impl Iterator<Item = T>) {
    for row in rows {
        match sums.entry(row.key()) {
            indexmap::map::Entry::Occupied(mut sum) => sum.get_mut().add(row),
            indexmap::map::Entry::Vacant(place) => drop(place.insert(row)),
        }
    }
}

fn summed<T: Summable>(rows: impl Iterator<Item = T>) -> Vec<T> {
    let mut sums = IndexMap::new();
    add_rows(&mut sums, rows);
    sums.into_values().collect()
}

fn add_counts(sums: &mut Counts, more: &Counts) {
    for (name, &count) in more {
        let sum = sums.entry(name.clone()).or_default();
        *sum = sum.saturating_add(count);
    }
}

impl KernelStatistics {
    /// Adds `value` to one counter's total.
    #[doc(hidden)]
    pub fn add_to_counter(&mut self, counter: Counter, value: u64) {
        let total = self.counters.entry(counter.name().into()).or_default();
        *total = total.saturating_add(value);
    }
}

impl RegionStatistics {
    pub(super) fn set_times(&mut self, times: Breakdown) {
        (self.host_ns, self.times) = (times.whole().total_ns(), times);
    }
}

impl Summable for RegionStatistics {
    type Key = Vec<Text>;

    fn key(&self) -> Self::Key {
        self.path.clone()
    }

    fn add(&mut self, other: Self) {
        self.set_times(Breakdown::sum([&self.times, &other.times]));
        self.device_ns = self.device_ns.saturating_add(other.device_ns);
        self.kernels = summed(self.kernels.drain(..).chain(other.kernels));
    }
}

impl Summable for KernelInRegion {
    /// The id, or else the name.
    type Key = (Result<KernelId, Text>, Clock);

    fn key(&self) -> Self::Key {
        (self.id.ok_or_else(|| self.name.clone()), self.clock)
    }

    fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
    }
}

impl Summable for QueueStatistics {
    type Key = String;

    fn key(&self) -> Self::Key {
        self.name.clone()
    }

    fn add(&mut self, other: Self) {
        self.busy_ns = self.busy_ns.saturating_add(other.busy_ns);
        self.span_ns = self.span_ns.saturating_add(other.span_ns);
    }
}

impl Summable for MemoryStatistics {
    type Key = String;

    fn key(&self) -> Self::Key {
        self.name.clone()
    }

    fn add(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.peak_bytes = self.peak_bytes.saturating_add(other.peak_bytes);
    }
}
