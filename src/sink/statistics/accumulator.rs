//! Running totals. Each thread has its own, and a reader merges them.
//!
//! A launch is added to one histogram only, that of its shape. A kernel's figures are summed from
//! its shapes when they are read, so the two always agree.

use std::hash::Hash;
use std::ops::{Deref, Range};

use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexMap};
use parking_lot::Mutex;

use super::figures::{Figures, Rate, Totals};
use super::histogram::{Forest, Histogram};
use crate::event::{Clock, CounterValues, Event, Extents, KernelInfo, Region, Shape};

// Whatever comes after one of these limits is summed under the key `None`, and shown as `other`.
const MAX_SHAPES_EACH: u16 = 1_024;
const MAX_SHAPES: usize = 32_768;
const MAX_PLACEMENTS: usize = 65_536;
const MAX_QUEUES: usize = 1_024;

/// What a row is about.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Kernel(&'static KernelInfo, Clock),
    Region(&'static Region),
}

pub(super) struct Series {
    totals: Totals,
    histogram: Histogram,
}

pub(super) struct Row {
    pub(super) subject: Subject,
    /// Each row holds one series itself, so that a flood of kernels takes no room in `shapes`. It is
    /// for the events with no shape, or for those whose shapes came after the limit if they came first.
    pub(super) unlisted: Series,
    unlisted_are_other: bool,
    pub(super) counters: Option<Box<CounterValues>>,
    shapes: u16,
    /// The index in `placements` of its latest launch, since the next is likely to be in the same region.
    latest_placement: u32,
}

/// Looks up a row's shape in `shapes`. It hashes as the key `(row, shape)` does.
#[derive(Hash)]
struct ShapeOf<'a>(u32, Option<Extents<'a>>);

impl Equivalent<(u32, Option<Shape>)> for ShapeOf<'_> {
    #[inline]
    fn equivalent(&self, (row, shape): &(u32, Option<Shape>)) -> bool {
        *row == self.0
            && match (shape, self.1) {
                (Some(known), Some(Extents(given))) => known.extents().iter().eq(given),
                (known, given) => known.is_none() && given.is_none(),
            }
    }
}

/// The launches of one kernel directly in one region.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub(super) region: &'static Region,
    pub(super) count: u64,
    pub(super) total_ns: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Activity {
    pub(super) busy_ns: u64,
    pub(super) first_ns: u64,
    pub(super) last_ns: u64,
}

#[derive(Default)]
pub(crate) struct Accumulator {
    /// Finds a row without hashing. `places[n]` holds the row numbers of kernel `n` on each clock, and
    /// then that of region `n`. Rows are numbered from 1, and 0 means that there is none yet.
    pub(super) places: Vec<[u32; Clock::ALL.len() + 1]>,
    pub(super) rows: Vec<Row>,
    /// By row and shape.
    pub(super) shapes: IndexMap<(u32, Option<Shape>), Series, RandomState>,
    /// By the region's index, the clock and the kernel's row.
    pub(super) placements: IndexMap<(u32, Clock, Option<u32>), Placement, RandomState>,
    pub(super) queues: IndexMap<String, Activity, RandomState>,
    forest: Forest,
}

impl Accumulator {
    #[inline]
    pub(crate) fn record(&mut self, event: &Event<'_>) {
        let (ns, work) = (event.duration_ns, event.facts.work);
        let subject = match event.region {
            Some(region) if event.kernel.is_region => Subject::Region(region),
            _ => Subject::Kernel(event.kernel, event.clock),
        };
        let row = self.row(subject);
        // With no shape, the workgroup count serves.
        let workgroups = (event.facts.workgroups).map(|count| count.map(|n| n as usize));
        let extents = match &workgroups {
            Some(count) if event.facts.shape.is_empty() => count,
            _ => event.facts.shape.extents(),
        };
        let (series, forest) = self.series(row, Some(extents));
        forest.add(&mut series.histogram, ns, 1);
        series.totals.add(&Totals {
            count: 1,
            total_ns: ns,
            self_ns: if event.clock == Clock::Host {
                event.own_ns
            } else {
                ns
            },
            min_ns: ns,
            max_ns: ns,
            squares: u128::from(ns) * u128::from(ns),
            flops: Rate::new(work.flops, ns),
            bytes: Rate::new(work.bytes, ns),
        });
        if let Some(counters) = event.counters {
            self.add_counters(row, counters);
        }
        if let (Subject::Kernel(..), Some(region)) = (subject, event.region) {
            let launch = Placement {
                region,
                count: 1,
                total_ns: ns,
            };
            self.add_placement(Some(row), event.clock, launch);
        }
        if let Some(queue) = &event.lane.queue {
            let times_ns = event.start_ns..event.start_ns.saturating_add(ns);
            self.record_busy(&queue.name, times_ns, event.own_ns);
        }
    }

    /// Notes that a queue ran a launch during `times_ns`, which adds `busy_ns` to its busy time.
    pub(crate) fn record_busy(&mut self, queue: &str, times_ns: Range<u64>, busy_ns: u64) {
        let activity = Activity {
            busy_ns,
            first_ns: times_ns.start,
            last_ns: times_ns.end,
        };
        self.add_activity(queue, activity);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.merge_from(|| other);
    }

    /// Takes the lock only to copy one entry at a time, so that its thread can go on launching.
    pub(crate) fn merge_in_pieces(&mut self, other: &Mutex<Self>) {
        self.merge_from(|| other.lock());
    }

    /// Entries never move, so one that is added meanwhile is either merged whole or left out.
    fn merge_from<Other: Deref<Target = Self>>(&mut self, open: impl Fn() -> Other) {
        let rows = (0..).map_while(|at| {
            let other = open();
            let row = other.rows.get(at)?;
            let (shape, figures) = (row.unlisted_shape(), other.figures(&row.unlisted));
            Some((row.subject, shape, figures, row.counters.clone()))
        });
        for (subject, shape, figures, counters) in rows {
            let row = self.add_figures(subject, shape, &figures);
            if let Some(counters) = counters {
                self.add_counters(row, &counters);
            }
        }
        let shapes = (0..).map_while(|at| {
            let other = open();
            let (&(row, shape), series) = other.shapes.get_index(at)?;
            Some((other.subject(row), shape, other.figures(series)))
        });
        for (subject, shape, figures) in shapes {
            self.add_figures(subject, shape, &figures);
        }
        let placements = (0..).map_while(|at| {
            let other = open();
            let (&(_, clock, row), &placement) = other.placements.get_index(at)?;
            Some((row.map(|row| other.subject(row)), clock, placement))
        });
        for (kernel, clock, placement) in placements {
            let row = kernel.map(|kernel| self.row(kernel));
            self.add_placement(row, clock, placement);
        }
        let queues = (0..).map_while(|at| {
            let other = open();
            let (name, &activity) = other.queues.get_index(at)?;
            Some((name.clone(), activity))
        });
        queues.for_each(|(name, activity)| self.add_activity(&name, activity));
    }

    pub(super) fn subject(&self, row: u32) -> Subject {
        self.rows[row as usize].subject
    }

    /// Copies a series out. The buckets of its histogram come in no order.
    pub(super) fn figures(&self, series: &Series) -> Figures {
        Figures {
            totals: series.totals,
            histogram: self.forest.buckets(&series.histogram).into(),
        }
    }

    #[inline]
    fn row(&mut self, subject: Subject) -> u32 {
        let (index, kind) = match subject {
            Subject::Kernel(kernel, clock) => (kernel.index as usize, clock as usize),
            Subject::Region(region) => (region.index as usize, Clock::ALL.len()),
        };
        if index >= self.places.len() {
            self.places.resize(index + 1, Default::default());
        }
        if self.places[index][kind] == 0 {
            self.rows.push(Row {
                subject,
                unlisted: Series::new(&mut self.forest),
                unlisted_are_other: false,
                counters: None,
                shapes: 0,
                latest_placement: 0,
            });
            self.places[index][kind] = self.rows.len() as u32;
        }
        self.places[index][kind] - 1
    }

    #[inline]
    fn series(&mut self, at: u32, extents: Option<&[usize]>) -> (&mut Series, &mut Forest) {
        let has_no_shape = extents.is_some_and(<[_]>::is_empty);
        let found = match has_no_shape && !self.rows[at as usize].unlisted_are_other {
            true => None,
            false => (self.shapes.get_index_of(&ShapeOf(at, extents.map(Extents))))
                .or_else(|| self.add_shape(at, extents.map(Shape::new))),
        };
        let series = match found {
            Some(found) => &mut self.shapes[found],
            None => &mut self.rows[at as usize].unlisted,
        };
        (series, &mut self.forest)
    }

    /// Gives a new shape its place in `shapes`. `None` means that it goes with the row's unlisted events.
    #[cold]
    fn add_shape(&mut self, at: u32, shape: Option<Shape>) -> Option<usize> {
        let row = &mut self.rows[at as usize];
        let has_room = row.shapes < MAX_SHAPES_EACH && self.shapes.len() < MAX_SHAPES;
        let shape = shape.filter(|shape| has_room || shape.is_empty());
        if shape.is_none() && (row.unlisted_are_other || row.unlisted.totals.count == 0) {
            row.unlisted_are_other = true;
            return None;
        }
        row.shapes += u16::from(shape.is_some());
        let new = || Series::new(&mut self.forest);
        Some(insert(&mut self.shapes, (at, shape), new))
    }

    fn add_figures(&mut self, subject: Subject, shape: Option<Shape>, figures: &Figures) -> u32 {
        let row = self.row(subject);
        if figures.totals.count == 0 {
            return row;
        }
        let (series, forest) = self.series(row, shape.as_ref().map(Shape::extents));
        series.totals.add(&figures.totals);
        for &(ns, count) in &figures.histogram {
            forest.add(&mut series.histogram, ns, count);
        }
        row
    }

    fn add_counters(&mut self, row: u32, counters: &CounterValues) {
        self.rows[row as usize]
            .counters
            .get_or_insert_default()
            .add(counters);
    }

    #[inline]
    fn add_placement(&mut self, kernel: Option<u32>, clock: Clock, more: Placement) {
        let Self {
            rows, placements, ..
        } = self;
        let latest = match kernel {
            Some(row) => &mut rows[row as usize].latest_placement,
            None => &mut 0,
        };
        let region = more.region.index;
        let found = find(placements, &(region, clock, kernel), *latest).unwrap_or_else(|| {
            let kernel = kernel.filter(|_| placements.len() < MAX_PLACEMENTS);
            let none = Placement {
                count: 0,
                total_ns: 0,
                ..more
            };
            insert(placements, (region, clock, kernel), || none)
        });
        *latest = found as u32;
        let sum = &mut placements[found];
        sum.count += more.count;
        sum.total_ns = sum.total_ns.saturating_add(more.total_ns);
    }

    fn add_activity(&mut self, name: &str, more: Activity) {
        let is_listed = self.queues.len() < MAX_QUEUES || self.queues.contains_key(name);
        let name = if is_listed { name } else { "other" };
        let Some(sum) = self.queues.get_mut(name) else {
            self.queues.insert(name.to_owned(), more);
            return;
        };
        sum.busy_ns = sum.busy_ns.saturating_add(more.busy_ns);
        sum.first_ns = sum.first_ns.min(more.first_ns);
        sum.last_ns = sum.last_ns.max(more.last_ns);
    }
}

impl Row {
    /// The shape that `unlisted` is shown under.
    pub(super) fn unlisted_shape(&self) -> Option<Shape> {
        (!self.unlisted_are_other).then(Shape::default)
    }
}

impl Series {
    fn new(forest: &mut Forest) -> Self {
        Self {
            totals: Totals::default(),
            histogram: forest.new_histogram(),
        }
    }
}

/// Where `key` is in `map`. A right `guess` saves the hash.
#[inline]
fn find<K: Hash + Eq, V>(map: &IndexMap<K, V, RandomState>, key: &K, guess: u32) -> Option<usize> {
    match map.get_index(guess as usize) {
        Some((guessed, _)) if guessed == key => Some(guess as usize),
        _ => map.get_index_of(key),
    }
}

/// Where `key` is in `map`, once it has been added if need be.
#[cold]
fn insert<K: Hash + Eq, V>(
    map: &mut IndexMap<K, V, RandomState>,
    key: K,
    new: impl FnOnce() -> V,
) -> usize {
    let entry = map.entry(key);
    let at = entry.index();
    entry.or_insert_with(new);
    at
}
