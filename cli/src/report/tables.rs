//! A run as tables: one view of it, or else everything that `STATS=-` prints.

use std::io::{self, Write};

use itertools::Itertools;
use kernelscope::Counter;
use kernelscope::internal::table::{Cell, Page, ROWS, Row, SHAPES, Style, outline, top, tree};

use super::view::View;
use crate::output::counted;
use crate::statistics::{By, Clock, Figures, Kernel, Line, Run, Shape};

const COUNTERS: [Counter; 8] = [
    Counter::TaskClock,
    Counter::PageFaults,
    Counter::ContextSwitches,
    Counter::Cycles,
    Counter::Instructions,
    Counter::CacheMisses,
    Counter::BranchMisses,
    Counter::Invocations,
];

pub(super) fn write(run: &Run, view: &View, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let mut report = Report {
        run,
        view,
        page: Page::new(out, style),
        style,
    };
    report.page.note(&summary(run))?;
    for caveat in run.caveats() {
        report.page.note(&caveat)?;
    }
    match view.choice.by {
        None => report.everything(),
        Some(By::Region) if run.regions.is_empty() => report
            .page
            .note("There are no regions. A program opens one with `profiler.region(name).zone()`."),
        Some(By::Region) => {
            report.regions()?;
            report.inside_regions()
        }
        Some(by) => report.times(by, 0),
    }
}

fn summary(run: &Run) -> String {
    let mut summary = counted(run.launches.recorded, "launch", "launches");
    if run.frames > 0 {
        summary += &format!(" in {}", counted(run.frames, "frame", "frames"));
    }
    if run.wall_ns > 0 {
        summary += &format!(", over {}", Cell::Time(run.wall_ns));
    }
    match &*run.program {
        "" => summary,
        program => format!("{program}: {summary}"),
    }
}

struct Report<'a> {
    run: &'a Run,
    view: &'a View,
    page: Page<'a>,
    style: Style,
}

impl Report<'_> {
    fn limit(&self, on_terminal: usize) -> usize {
        self.view.top.unwrap_or(self.style.rows(on_terminal))
    }

    fn everything(&mut self) -> io::Result<()> {
        let (run, limit) = (self.run, self.limit(ROWS));
        let on = |clock| run.kernels.iter().filter(move |row| row.clock == clock);
        self.times(By::Kernel, self.style.rows(SHAPES))?;
        for clock in Clock::ALL {
            let counted = on(clock).filter(|kernel| !kernel.counters.is_empty());
            let heading = format!("kernel ({clock} counters)");
            self.page
                .table(&heading, top(counted.map(counters), limit))?;
        }
        // These cover the kernels that a filter leaves out too.
        if self.view.choice.filter.is_none() {
            self.regions()?;
            let queues = run.queues.iter();
            let queues = queues.map(|row| Row::queue(&row.name, row.busy_ns, row.span_ns));
            self.page.table("queue", queues)?;
            let memory = run.memory.iter();
            let memory = memory.map(|row| Row::memory(&row.name, row.bytes, row.peak_bytes));
            self.page.table("memory", memory)?;
        }
        let shown = Clock::ALL
            .into_iter()
            .flat_map(|clock| on(clock).take(limit));
        let sources = shown.map(|row| (&row.name, &row.file, row.line));
        let sources = sources.filter(|(_, file, _)| !file.is_empty()).unique();
        let sources = sources.map(|(name, file, line)| Row::source(name, file, line));
        self.page.table("kernel", sources)
    }

    /// A table for each clock, with up to `shapes` shapes under each row.
    fn times(&mut self, by: By, shapes: usize) -> io::Result<()> {
        let lines = self.run.lines(by);
        for clock in Clock::ALL {
            let lines = lines.iter().filter(|line| line.clock == clock);
            let nest = lines.clone().any(|line| line.figures.has_nested_time());
            let whole_ns = self.view.whole_ns(by, clock);
            let rows = lines.map(|line| {
                let row = line.figures.timings(whole_ns, nest).row(name(line));
                let parts = if shapes > 0 { &line.shapes[..] } else { &[] };
                let parts = parts.iter().map(move |Shape { shape, figures }| {
                    figures.timings(whole_ns, nest).row(shape)
                });
                (row, parts)
            });
            let heading = format!("{} ({clock} time)", by.noun());
            self.page
                .table(&heading, outline(rows, self.limit(ROWS), shapes))?;
        }
        Ok(())
    }

    fn regions(&mut self) -> io::Result<()> {
        let whole_ns = self.view.whole_ns(By::Region, Clock::Host);
        let is_tree = self.view.choice.filter.is_none();
        let rows = self.run.regions.iter().map(|region| {
            let host = region.figures.timings(whole_ns, false);
            let mut row = Row::region(&region.path, host, region.device_ns);
            row.nested = row.nested.filter(|_| is_tree);
            row
        });
        self.page
            .table("region (host time)", tree(rows, self.limit(2 * ROWS)))
    }

    /// The regions' shapes, and the kernels that were launched in them, the longest first.
    fn inside_regions(&mut self) -> io::Result<()> {
        let (regions, limit) = (&self.run.regions, self.limit(ROWS));
        let whole_ns = self.view.whole_ns(By::Region, Clock::Host);
        let shapes = regions.iter().flat_map(|region| {
            let name = |shape| format!("{} [{shape}]", region.path.join("/"));
            let shapes = region.shapes.iter();
            shapes.map(move |shape| (name(&shape.shape), &shape.figures))
        });
        let shapes = ranked(shapes.collect(), whole_ns);
        self.page
            .table("region's shape (host time)", top(shapes, limit))?;

        for clock in Clock::ALL {
            let kernels = regions.iter().flat_map(|region| {
                let kernels = region.kernels.iter().filter(|row| row.clock == clock);
                kernels.map(|row| {
                    let name = format!("{}: {}", region.path.join("/"), row.name);
                    (name, Figures::of_total(row.count, row.total_ns))
                })
            });
            let (names, figures): (Vec<_>, Vec<_>) = kernels.unzip();
            let kernels = names.into_iter().zip(&figures).collect();
            let kernels = ranked(kernels, self.view.whole_ns(By::Kernel, clock));
            let heading = format!("kernel in region ({clock} time)");
            self.page.table(&heading, top(kernels, limit))?;
        }
        Ok(())
    }
}

fn ranked(
    mut rows: Vec<(String, &Figures)>,
    whole_ns: f64,
) -> impl Iterator<Item = Row<'_>> + Clone {
    rows.sort_by_key(|(_, figures)| std::cmp::Reverse(figures.total_ns));
    let rows = rows.into_iter();
    rows.map(move |(name, figures)| figures.timings(whole_ns, false).row(name))
}

fn name(line: &Line<'_>) -> String {
    match line.shape {
        Some(shape) => format!("{} [{shape}]", line.name),
        None => line.name.to_string(),
    }
}

fn counters(kernel: &Kernel) -> Row<'_> {
    let cell = |name| {
        kernel
            .counters
            .get(name)
            .copied()
            .map_or(Cell::Empty, Cell::Count)
    };
    Row::new(
        &kernel.name,
        COUNTERS.map(|counter| (counter.name(), cell(counter.name()))),
    )
}
