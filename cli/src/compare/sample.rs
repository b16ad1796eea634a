//! Reduces each run to the rows that are compared, in the same way for every run.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use kernelscope::Clock;
use kernelscope::internal::statistics::{Breakdown, Figures, KernelId, ShapeKey, shape_name};
use kernelscope::sink::{KernelStatistics, RegionStatistics, Statistics};

use super::estimate::Time;
use super::side::{Both, RunFile};
use crate::statistics::{By, Choice};

/// Amounts of work that differ by less are the same.
pub(super) const SAME_WORK: f64 = 0.02;

/// The rows of one run.
#[derive(Default)]
pub(super) struct Sample {
    /// The sum of all that was chosen, on each clock that measured any of it.
    pub(super) overall: HashMap<Clock, RowSample>,
    pub(super) rows: IndexMap<RowKey, RowSample>,
    /// Whether `overall` may count a host zone twice: by itself, and in the one that encloses it.
    pub(super) may_count_twice: bool,
}

/// What makes rows of two runs the same. An id would not, since it changes with the kernel's code.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RowKey {
    pub(super) name: String,
    pub(super) shape: Option<String>,
    pub(super) clock: Clock,
}

#[derive(Default)]
pub(super) struct RowSample {
    /// The launches of each kernel and shape, under a number that is the same in every run.
    pub(super) parts: IndexMap<usize, Launches>,
    /// What the row adds to the overall time.
    pub(super) own: Time,
    /// Whether it sums different kernels, so that its time per launch means nothing.
    pub(super) is_sum: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Launches {
    pub(super) count: f64,
    pub(super) time: Time,
}

impl std::ops::AddAssign for Launches {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.time += other.time;
    }
}

impl RowSample {
    pub(super) fn all(&self) -> Launches {
        let mut all = Launches::default();
        self.parts.values().for_each(|&part| all += part);
        all
    }

    /// Adds launches, of whose time the fraction `own` counts overall.
    fn add(&mut self, part: usize, mut launches: Launches, own: f64) {
        self.own += launches.time.times(own);
        if self.is_sum {
            launches.time = launches.time.times(own);
        }
        *self.parts.entry(part).or_default() += launches;
    }
}

impl Sample {
    fn row(&mut self, key: RowKey, is_sum: bool) -> &mut RowSample {
        let row = self.rows.entry(key).or_default();
        row.is_sum = is_sum;
        row
    }

    fn overall(&mut self, clock: Clock) -> &mut RowSample {
        let row = self.overall.entry(clock).or_default();
        row.is_sum = true;
        row
    }
}

/// Applies `choice` to each run, and gives its rows.
pub(super) fn samples(sides: &mut Both<Vec<RunFile>>, choice: &Choice) -> Both<Vec<Sample>> {
    let runs = sides.iter().flatten().map(|run| &run.statistics);
    let mut sampler = Sampler::new(runs, choice);
    let mut sample = |run: &mut RunFile| sampler.sample(&mut run.statistics);
    (sides.each_mut()).map(|runs| runs.iter_mut().map(&mut sample).collect())
}

/// A kernel's name, or a region's path, and a clock.
type Subject = (String, Clock);

/// Knows what any run lacks, so that no other run uses it.
struct Sampler<'a> {
    choice: &'a Choice,
    /// The name under which each id was first seen. A kernel keeps it in a run where a namesake has
    /// given it a longer one.
    names: HashMap<KernelId, String>,
    parts: IndexSet<(String, Option<String>)>,
    has_medians: bool,
    /// Whether the runs differ in their numbers of launches. A slow first launch then weighs more in the
    /// mean of a shorter one, so each shape's longest launch is left out of its mean.
    is_uneven: bool,
    /// The kernels and regions that have no shapes in some run.
    unshaped: HashSet<Subject>,
    /// The kernels that some run launched in several regions, or partly in none.
    scattered: HashSet<String>,
    /// The regions that have device time but no visits in some run, as earlier releases' labels do.
    unvisited: HashSet<String>,
}

impl<'a> Sampler<'a> {
    fn new<'r>(runs: impl Iterator<Item = &'r Statistics> + Clone, choice: &'a Choice) -> Self {
        let launches =
            |run: &Statistics| run.kernels.iter().map(|it| it.count() as f64).sum::<f64>();
        let range = runs.clone().map(launches).minmax().into_option();
        let mut sampler = Self {
            choice,
            names: HashMap::new(),
            parts: IndexSet::new(),
            has_medians: true,
            is_uneven: range.is_some_and(|(fewest, most)| most > fewest * (1.0 + SAME_WORK)),
            unshaped: HashSet::new(),
            scattered: HashSet::new(),
            unvisited: HashSet::new(),
        };
        runs.for_each(|run| sampler.survey(run));
        sampler
    }

    fn survey(&mut self, run: &Statistics) {
        let placed = run.regions.iter().flat_map(|region| &region.kernels);
        let placed: HashSet<_> = placed.map(|it| (&*it.name, it.clock, it.count)).collect();
        for kernel in &run.kernels {
            if let Some(id) = kernel.id {
                (self.names.entry(id)).or_insert_with(|| kernel.name().to_owned());
            }
            let (name, clock) = (self.name(kernel).to_owned(), kernel.clock());
            if clock == Clock::Device && !placed.contains(&(kernel.name(), clock, kernel.count())) {
                self.scattered.insert(name.clone());
            }
            self.has_medians &= kernel.times.by_shape().all(|it| it.1.p50_ns().is_some());
            if kernel.shapes().is_empty() {
                self.unshaped.insert((name, clock));
            }
        }
        for region in &run.regions {
            if region.count() == 0 && region.device_ns > 0 {
                self.unvisited.insert(path(region));
            } else if region.count() > 0 && region.shapes().is_empty() {
                self.unshaped.insert((path(region), Clock::Host));
            }
        }
    }

    fn name<'k>(&'k self, kernel: &'k KernelStatistics) -> &'k str {
        let first = kernel.id.and_then(|id| self.names.get(&id));
        first.map_or(kernel.name(), String::as_str)
    }

    fn sample(&mut self, run: &mut Statistics) -> Sample {
        let mut sample = Sample::default();
        let host_ns = host_time(run, Figures::self_ns);
        if self.choice.by != Some(By::Region) {
            self.choice.apply(run);
            self.add_kernels(run, host_ns, &mut sample);
            return sample;
        }
        let on_device = self.device_launches(run);
        self.choice.apply(run);
        let sums_regions = self.choice.filter.is_some() || run.kernels.is_empty();
        if !sums_regions {
            self.add_kernels(run, host_ns, &mut sample);
            sample.rows.clear();
        }
        let paths: HashSet<_> = run.regions.iter().map(RegionStatistics::path).collect();
        for region in &run.regions {
            let names = region.path();
            let is_inside = (1..names.len()).any(|depth| paths.contains(&names[..depth]));
            let device = on_device.get(&path(region)).copied();
            self.add_region(region, device, sums_regions && !is_inside, &mut sample);
        }
        sample
    }

    /// `host_ns` is the host time of all kernels, chosen or not, with nothing counted twice.
    fn add_kernels(&mut self, run: &Statistics, host_ns: f64, sample: &mut Sample) {
        // Time nested in a chosen zone is left out if its kernel is chosen too, and else it counts.
        // A file does not say which kernel that is, so as much counts as the filter took away.
        let chosen_ns = host_time(run, Figures::self_ns);
        let nested_ns = host_time(run, Figures::total_ns) - chosen_ns;
        let kept = ((host_ns - chosen_ns) / nested_ns.max(1.0)).min(1.0);
        let on_host = run.kernels.iter().filter(|it| it.clock() == Clock::Host);
        sample.may_count_twice = nested_ns > 0.0 && kept > 0.0 && on_host.count() > 1;

        for kernel in &run.kernels {
            let (name, clock) = (self.name(kernel).to_owned(), kernel.clock());
            let group = self.choice.group_of(kernel);
            for (shape, figures) in
                self.shapes(&(name.clone(), clock), kernel.figures(), &kernel.times)
            {
                let shape = shape_name(shape).to_string();
                let key = RowKey {
                    name: group.unwrap_or(&name).to_owned(),
                    shape: (self.choice.by == Some(By::Shape)).then(|| shape.clone()),
                    clock,
                };
                let nested = figures.total_ns().saturating_sub(figures.self_ns()) as f64;
                let own = 1.0 - (1.0 - kept) * nested / figures.total_ns().max(1) as f64;
                let (part, launches) = (self.part(&name, Some(shape)), self.launches(figures));
                sample.overall(clock).add(part, launches, own);
                sample.row(key, group.is_some()).add(part, launches, own);
            }
        }
    }

    fn add_region(
        &mut self,
        region: &RegionStatistics,
        device: Option<Launches>,
        counts_overall: bool,
        sample: &mut Sample,
    ) {
        let name = path(region);
        let is_unvisited = self.unvisited.contains(&name);
        let mut parts = Vec::new();
        let subject = (name.clone(), Clock::Host);
        // Host time that only some runs have would be `new` or `gone`, and says nothing.
        for (shape, figures) in self.shapes(&subject, region.figures(), &region.times) {
            let part = self.part(&name, Some(shape_name(shape).to_string()));
            parts.extend((!is_unvisited).then(|| (Clock::Host, part, self.launches(figures))));
        }
        if let Some(mut device) = device {
            let visits = region.count() as f64;
            device.count = if is_unvisited { device.count } else { visits }.max(1.0);
            parts.push((Clock::Device, self.part(&name, None), device));
        }
        for (clock, part, launches) in parts {
            let (name, shape) = (name.clone(), None);
            let row = sample.row(RowKey { name, shape, clock }, is_unvisited);
            row.add(part, launches, 1.0);
            if counts_overall {
                sample.overall(clock).add(part, launches, 1.0);
            }
        }
    }

    /// The device's launches in each region and those inside it, by path.
    ///
    /// A region has no histogram of device time. A kernel that runs in one region alone lends it its
    /// own, and the others count by their means.
    fn device_launches(&self, run: &Statistics) -> HashMap<String, Launches> {
        // What must be added to each kernel's total, to get its time in each of the two ways.
        let mut corrections = HashMap::new();
        for kernel in run.kernels.iter().filter(|it| it.clock() == Clock::Device) {
            let subject = (self.name(kernel).to_owned(), Clock::Device);
            if !self.scattered.contains(&subject.0) {
                let mut correction = Time::exactly(kernel.figures().total_ns()).times(-1.0);
                for (_, figures) in self.shapes(&subject, kernel.figures(), &kernel.times) {
                    correction += self.launches(figures).time;
                }
                corrections.insert(kernel.name(), correction);
            }
        }
        let mut sums = HashMap::<_, Launches>::new();
        for region in run.regions.iter().filter(|region| region.device_ns > 0) {
            sums.entry(path(region)).or_default().time += Time::exactly(region.device_ns);
            let mut direct = Launches::default();
            for row in region.kernels.iter().filter(|it| it.clock == Clock::Device) {
                direct.count += row.count as f64;
                direct.time += corrections.get(&*row.name).copied().unwrap_or_default();
            }
            let names = region.path();
            for depth in 1..=names.len() {
                *sums.entry(names[..depth].join("/")).or_default() += direct;
            }
        }
        sums
    }

    /// The figures of each shape, or the whole if some run has no shapes for `subject`.
    fn shapes<'r>(
        &self,
        subject: &Subject,
        whole: &'r Figures,
        times: &'r Breakdown,
    ) -> Vec<(ShapeKey<'r>, &'r Figures)> {
        let mut shapes = match self.unshaped.contains(subject) {
            true => vec![(Some(&[][..]), whole)],
            false => times.by_shape().collect(),
        };
        shapes.retain(|(_, figures)| figures.count() > 0);
        shapes
    }

    fn part(&mut self, name: &str, shape: Option<String>) -> usize {
        self.parts.insert_full((name.to_owned(), shape)).0
    }

    fn launches(&self, figures: &Figures) -> Launches {
        let (count, total_ns) = (figures.count() as f64, figures.total_ns() as f64);
        let longest = figures.max_ns().filter(|_| self.is_uneven && count > 1.0);
        let by_mean = longest.map_or(total_ns, |ns| {
            (total_ns - ns as f64) * count / (count - 1.0)
        });
        let median = figures.p50_ns().filter(|_| self.has_medians);
        let by_median = median.map_or(by_mean, |ns| count * ns as f64);
        let time = Time { by_median, by_mean };
        Launches { count, time }
    }
}

fn path(region: &RegionStatistics) -> String {
    region.path().join("/")
}

/// The sum of one figure over the kernels that the host's clock measured.
fn host_time(run: &Statistics, figure: fn(&Figures) -> u64) -> f64 {
    let on_host = run.kernels.iter().filter(|it| it.clock() == Clock::Host);
    on_host.map(|it| figure(it.figures()) as f64).sum()
}
