//! The statistics as tables: times for each clock, counters, regions, queues, memory and sources.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use super::breakdown::shape_name;
use super::figures::Figures;
use super::snapshot::{KernelStatistics, Statistics};
use crate::event::{Clock, Counter};
use crate::table::{Cell, Page, ROWS, Row, SHAPES, Style, outline, top, tree, whole_of_tree};

/// The clocks, in the order in which they are shown.
pub const CLOCKS: [Clock; 2] = [Clock::Device, Clock::Host];

const OVERLAPPED: &str = "* Some launches had no barrier before them, so they may have overlapped \
    earlier work and look too short. `record --isolate` times each alone.";

/// Writes the tables of one run.
#[derive(Debug)]
pub struct Tables<'a> {
    statistics: &'a Statistics,
    style: Style,
    /// Where the tables go. More can be written between them.
    pub page: Page<'a>,
    /// How many rows a table shows, if not as many as suit the style.
    pub top: Option<usize>,
}

impl<'a> Tables<'a> {
    /// Writes nothing yet.
    pub fn new(statistics: &'a Statistics, style: Style, out: &'a mut dyn Write) -> Self {
        Self {
            statistics,
            style,
            page: Page::new(out, style),
            top: None,
        }
    }

    /// Who reads the tables.
    pub fn style(&self) -> Style {
        self.style
    }

    /// How many rows to show of a table that has `on_terminal` of them on a terminal.
    pub fn limit(&self, on_terminal: usize) -> usize {
        self.top.unwrap_or(self.style.rows(on_terminal))
    }

    /// All that `STATS=-` prints.
    pub fn all(&mut self) -> io::Result<()> {
        for clock in CLOCKS {
            self.times("kernel", clock, self.style.rows(SHAPES))?;
            self.counters(clock)?;
        }
        let clock = self.statistics.clock_of_shares();
        self.regions(clock, self.statistics.regions_ns(clock), true)?;
        if !matches!(self.style, Style::Plain(_)) {
            self.queues()?;
            self.memory()?;
        }
        self.sources()
    }

    /// A row for each kernel, and under one that has several shapes, a row for up to `shapes` of those.
    pub fn times(&mut self, noun: &str, clock: Clock, shapes: usize) -> io::Result<()> {
        let kernels = self.on(clock);
        let nest = kernels.clone().any(|it| it.self_time() != it.total());
        let any_overlapped = kernels.clone().any(|it| it.overlapped > 0);
        let rows = kernels.map(move |kernel| {
            let row = move |figures: &'a Figures, name: String, is_marked: bool| {
                let mut row = figures.row(name, kernel.share_of(figures), nest);
                if any_overlapped {
                    let mark = if is_marked { "*" } else { "" };
                    row.cells.insert(0, ("", Cell::Text(mark.to_owned())));
                }
                row
            };
            let parts = if shapes > 0 { kernel.shapes() } else { &[] };
            let parts = parts.iter();
            let parts =
                parts.map(move |it| row(&it.figures, shape_name(it.shape()).to_string(), false));
            let name = kernel.name().to_owned();
            (row(kernel.figures(), name, kernel.overlapped > 0), parts)
        });
        let rows = outline(rows, self.limit(ROWS), shapes);
        self.page.table(&format!("{noun} ({clock} time)"), rows)?;
        if any_overlapped {
            self.page.note(OVERLAPPED)?;
        }
        Ok(())
    }

    /// The regions, with shares of `whole_ns` on `clock`. `is_tree` says that none was filtered out.
    /// Then each stands under its parent, and a last row has the launches outside them all.
    pub fn regions(&mut self, clock: Clock, whole_ns: f64, is_tree: bool) -> io::Result<()> {
        let whole = (clock, whole_ns);
        let rows = self.statistics.regions.iter().map(|region| {
            let name = region.path.join("/");
            let mut row = region_row(name, region.figures(), region.device_ns, whole);
            if let ([_, .., name], true) = (&region.path[..], is_tree) {
                row.nested = Some((region.path.len() - 1, name.to_string()));
            }
            row
        });
        let outside_ns = |clock| self.statistics.outside_regions_ns(clock);
        let host = Figures::of_total(0, outside_ns(Clock::Host));
        let device_ns = outside_ns(Clock::Device);
        let outside = (is_tree && (host.total_ns() > 0 || device_ns > 0))
            .then(|| region_row("(no region)".to_owned(), &host, device_ns, whole));
        let rows = tree(rows, self.limit(2 * ROWS)).chain(outside);
        let heading = match clock {
            Clock::Host => "region (host time)",
            Clock::Device => "region (share of device time)",
        };
        self.page.table(heading, rows)
    }

    fn on(&self, clock: Clock) -> impl Iterator<Item = &'a KernelStatistics> + Clone + use<'a> {
        (self.statistics.kernels.iter()).filter(move |kernel| kernel.clock == clock)
    }

    fn counters(&mut self, clock: Clock) -> io::Result<()> {
        let counted = self.on(clock).filter(|kernel| !kernel.counters.is_empty());
        let rows = counted.map(|kernel| {
            let cell = |counter| kernel.counter(counter).map_or(Cell::Empty, Cell::Count);
            let cells = Counter::ALL.iter().map(|&it| (it.name(), cell(it)));
            Row::new(kernel.name(), cells)
        });
        let rows = top(rows, self.limit(ROWS));
        self.page.table(&format!("kernel ({clock} counters)"), rows)
    }

    fn queues(&mut self) -> io::Result<()> {
        let rows = self.statistics.queues.iter().map(|queue| {
            let share = queue.busy_ns as f64 / queue.span_ns.max(1) as f64;
            let cells = [
                ("busy", Cell::Total(queue.busy_ns)),
                ("span", Cell::Total(queue.span_ns)),
                ("share", Cell::Share(share)),
                ("", Cell::Bar(share)),
            ];
            Row::new(&queue.name, cells)
        });
        self.page.table("queue", rows)
    }

    fn memory(&mut self) -> io::Result<()> {
        let mib = |bytes| Cell::Number(bytes as f64 / f64::from(1 << 20));
        let rows = self.statistics.memory.iter().map(|it| {
            let cells = [("MiB", mib(it.bytes)), ("peak MiB", mib(it.peak_bytes))];
            Row::new(&it.name, cells)
        });
        self.page.table("memory", rows)
    }

    /// Where the kernels that were shown are defined.
    fn sources(&mut self) -> io::Result<()> {
        let mut listed = HashSet::new();
        let shown = CLOCKS.map(|clock| self.on(clock).take(self.limit(ROWS)));
        // With the line 0, the file only stands in for one, as the hash of a kernel's code does.
        let shown = shown.into_iter().flatten().filter(|it| it.line > 0);
        let placed = Vec::from_iter(shown.filter(|it| listed.insert(it.name())));
        let rows = placed.iter().map(|kernel| {
            let source = Cell::Text(format!("{}:{}", kernel.file, kernel.line));
            Row::new(kernel.name(), [("source", source)])
        });
        self.page.table("kernel", rows)
    }
}

/// A region with no visits, such as one that is still open, shows only what it has.
fn region_row(name: String, visits: &Figures, device_ns: u64, whole: (Clock, f64)) -> Row<'_> {
    let share = match whole {
        (Clock::Host, whole_ns) => visits.total_ns() as f64 / whole_ns,
        (Clock::Device, whole_ns) => device_ns as f64 / whole_ns,
    };
    let mut row = visits.row(name, share, false);
    row.cells.insert(2, ("device", Cell::Total(device_ns)));
    for (heading, cell) in &mut row.cells {
        let is_lacking = match *heading {
            "count" => visits.count() == 0,
            "total" => visits.count() == 0 && visits.total_ns() == 0,
            "device" => device_ns == 0,
            _ => false,
        };
        if is_lacking {
            *cell = Cell::Empty;
        }
    }
    row
}

impl Statistics {
    /// The clock by which regions get their shares. Where only a device ran kernels, the length of a
    /// visit says little: it may be only the time that launching them took.
    #[doc(hidden)]
    pub fn clock_of_shares(&self) -> Clock {
        let is_all_on_device = self.kernels.iter().all(|it| it.clock == Clock::Device);
        match is_all_on_device && self.regions.iter().any(|it| it.device_ns > 0) {
            true => Clock::Device,
            false => Clock::Host,
        }
    }

    /// What the shares of regions are of, on one clock.
    #[doc(hidden)]
    pub fn regions_ns(&self, clock: Clock) -> f64 {
        let inside = whole_of_tree(self.regions.iter().map(|region| match clock {
            Clock::Device => (region.path.len(), region.device_ns),
            Clock::Host => (region.path.len(), region.figures().total_ns()),
        }));
        (inside + self.outside_regions_ns(clock) as f64).max(1.0)
    }

    /// The time of the launches that were in no region. It is 0 if there are no regions at all.
    fn outside_regions_ns(&self, clock: Clock) -> u64 {
        if self.regions.is_empty() {
            return 0;
        }
        let kernels = self.kernels.iter().filter(|kernel| kernel.clock == clock);
        let all_ns =
            (kernels.clone().map(|it| it.figures().self_ns())).fold(0, u64::saturating_add);
        if clock == Clock::Device {
            let outermost = self.regions.iter().filter(|region| region.path.len() == 1);
            return outermost.fold(all_ns, |rest, region| rest.saturating_sub(region.device_ns));
        }
        // A region has a kernel's total, of which as much is taken for self time as over the whole run.
        let nesting = kernels.filter(|it| it.self_time() < it.total());
        let nesting: HashMap<_, _> = nesting.map(|it| (it.name(), it.figures())).collect();
        let placed = self.regions.iter().flat_map(|region| &region.kernels);
        let placed = placed.filter(|row| row.clock == clock).map(|row| {
            nesting.get(&*row.name).map_or(row.total_ns, |whole| {
                let product = u128::from(row.total_ns) * u128::from(whole.self_ns());
                product.div_ceil(whole.total_ns().into()) as u64
            })
        });
        placed.fold(all_ns, u64::saturating_sub)
    }
}

impl KernelStatistics {
    /// The share of some of this kernel's launches, such as those of one shape.
    #[doc(hidden)]
    pub fn share_of(&self, part: &Figures) -> f64 {
        self.share * (part.self_ns() as f64 / self.figures().self_ns().max(1) as f64)
    }
}

impl Figures {
    /// The row that shows these figures. Self time is worth a column only where zones nest.
    pub fn row(&self, name: impl Into<String>, share: f64, with_self_time: bool) -> Row<'_> {
        let time = |ns: Option<u64>| {
            let ns = ns.filter(|_| self.count() > 0);
            ns.map_or(Cell::Empty, Cell::Time)
        };
        let rate = |rate: Option<f64>| rate.map_or(Cell::Empty, Cell::Number);
        let self_time = with_self_time.then_some(self.self_ns());
        let buckets = self.histogram.buckets().filter(|it| !it.is_empty());
        let cells = [
            ("count", Cell::Count(self.count())),
            ("total", Cell::Total(self.total_ns())),
            ("self", self_time.map_or(Cell::Empty, Cell::Total)),
            ("share", Cell::Share(share)),
            ("", Cell::Bar(share)),
            ("mean", time(Some(self.mean_ns()))),
            ("min", time(self.min_ns())),
            ("p50", time(self.p50_ns())),
            ("p99", time(self.p99_ns())),
            ("max", time(self.max_ns())),
            ("spread", buckets.map_or(Cell::Empty, Cell::Sparkline)),
            ("GFLOP/s", rate(self.gflops_per_second())),
            ("GB/s", rate(self.gigabytes_per_second())),
        ];
        Row::new(name, cells)
    }
}
