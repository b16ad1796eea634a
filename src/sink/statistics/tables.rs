//! The statistics as tables: times for each clock, counters, regions, queues, memory and sources.

use std::collections::HashSet;
use std::{fmt, io};

use crate::table::{
    Cell, Page, ROWS, Row, SHAPES, Style, Timings, outline, top, tree, whole_of_tree,
};

use super::figures::Figures;
use super::snapshot::{KernelStatistics, Statistics};
use crate::event::{Clock, Counter};

pub(super) fn write(
    statistics: &Statistics,
    terminal: bool,
    out: &mut dyn io::Write,
) -> io::Result<()> {
    let style = if terminal {
        Style::terminal()
    } else {
        Style::Whole
    };
    write_in(style, statistics, out)
}

pub(super) fn display(statistics: &Statistics, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let style = if f.alternate() {
        Style::Whole
    } else {
        Style::Plain(120)
    };
    let mut text = Vec::new();
    write_in(style, statistics, &mut text).map_err(|_| fmt::Error)?;
    f.write_str(&String::from_utf8_lossy(&text))
}

fn write_in(style: Style, statistics: &Statistics, out: &mut dyn io::Write) -> io::Result<()> {
    let Statistics {
        kernels,
        regions,
        queues,
        memory,
        ..
    } = statistics;
    let (mut page, limit) = (Page::new(out, style), style.rows(ROWS));
    let on = |clock| kernels.iter().filter(move |kernel| kernel.clock == clock);
    for clock in [Clock::Device, Clock::Host] {
        page.table(&format!("kernel ({clock} time)"), times(on(clock), style))?;
        let counted = on(clock).filter(|kernel| kernel.counters.is_some());
        page.table(
            &format!("kernel ({clock} counters)"),
            top(counted.map(counters), limit),
        )?;
    }

    let depths = regions.iter().map(|row| row.region.ancestry().count());
    let totals = regions.iter().map(|row| row.figures.totals.total_ns);
    let whole_ns = whole_of_tree(depths.zip(totals));
    let rows = regions.iter().map(|row| {
        let share = row.figures.totals.total_ns as f64 / whole_ns;
        let host = timings(&row.figures, share, false);
        Row::region(&row.path(), host, row.device_ns)
    });
    page.table("region (host time)", tree(rows, style.rows(2 * ROWS)))?;

    if !matches!(style, Style::Plain(_)) {
        page.table(
            "queue",
            queues
                .iter()
                .map(|row| Row::queue(&row.name, row.busy_ns, row.span_ns)),
        )?;
        page.table(
            "memory",
            memory
                .iter()
                .map(|row| Row::memory(&row.name, row.bytes, row.peak_bytes)),
        )?;
    }

    let mut listed = HashSet::new();
    let shown = on(Clock::Device)
        .take(limit)
        .chain(on(Clock::Host).take(limit));
    let placed = shown.filter(|row| !row.file().is_empty() && listed.insert(row.kernel.index));
    let source = |row: &&KernelStatistics| Row::source(row.name, row.file(), row.line());
    page.table("kernel", placed.collect::<Vec<_>>().iter().map(source))
}

/// A row for each kernel, and under one that has several shapes, a row for each of those.
fn times<'a>(
    kernels: impl Iterator<Item = &'a KernelStatistics> + Clone,
    style: Style,
) -> impl Iterator<Item = Row<'a>> + Clone {
    let nest = kernels
        .clone()
        .any(|kernel| kernel.self_time() != kernel.total());
    let rows = kernels.map(move |kernel| {
        let share_per_ns = kernel.share / kernel.figures.totals.total_ns.max(1) as f64;
        let shapes = kernel.shapes.iter().map(move |shape| {
            let share = shape.figures.totals.total_ns as f64 * share_per_ns;
            timings(&shape.figures, share, nest).row(shape.name())
        });
        let row = timings(&kernel.figures, kernel.share, nest).row(kernel.name);
        (row, shapes)
    });
    outline(rows, style.rows(ROWS), style.rows(SHAPES))
}

fn timings(figures: &Figures, share: f64, with_self_time: bool) -> Timings<'_> {
    let totals = &figures.totals;
    Timings {
        count: totals.count,
        total: totals.total_ns,
        self_time: with_self_time.then_some(totals.self_ns),
        share,
        min: Some(totals.min_ns),
        p50: Some(figures.percentile_ns(50)),
        p99: Some(figures.percentile_ns(99)),
        max: Some(totals.max_ns),
        histogram: &figures.histogram,
        gflops_per_second: totals.flops.per_ns(),
        gigabytes_per_second: totals.bytes.per_ns(),
    }
}

fn counters(kernel: &KernelStatistics) -> Row<'_> {
    let cell = |counter| kernel.counter(counter).map_or(Cell::Empty, Cell::Count);
    Row::new(
        kernel.name,
        Counter::ALL
            .iter()
            .map(|&counter| (counter.name(), cell(counter))),
    )
}
