//! A run as tables: one view of it, or else everything that `STATS=-` prints.

use std::cmp::Reverse;
use std::io::{self, Write};

use kernelscope::Clock;
use kernelscope::internal::statistics::{CLOCKS, Figures, Tables, shape_name};
use kernelscope::internal::table::{Cell, ROWS, Style, top};
use kernelscope::sink::Statistics;

use super::rows::View;
use super::steps;
use crate::output::counted;
use crate::statistics::{By, caveats, provenance};

pub(super) fn write(
    run: &Statistics,
    view: &View,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut tables = Tables::new(run, style, out);
    tables.top = view.choice.top;
    let notes = [summary(run)].into_iter();
    let notes = notes.chain(provenance([&run.header].into_iter()));
    for note in notes.chain(caveats([("", &run.header)].into_iter())) {
        tables.page.note(&note)?;
    }
    match view.choice.by {
        None => tables
            .all()
            .and_then(|()| steps::summary(&run.rhythm, &mut tables)),
        Some(By::Step) => steps::by_step(&run.rhythm, &view.choice, &mut tables),
        Some(By::Position) => steps::by_position(&run.rhythm, &view.choice, &mut tables),
        Some(By::Region) if run.regions.is_empty() => (tables.page)
            .note("There are no regions. A program opens one with `profiler.region(name).zone()`."),
        Some(By::Region) => {
            let clock = view.clock_of_shares;
            tables.regions(clock, view.regions_ns(clock), view.choice.filter.is_none())?;
            inside_regions(run, view, &mut tables)
        }
        Some(By::Shape) => shapes(run, view, &mut tables),
        Some(by) => (CLOCKS.into_iter()).try_for_each(|clock| tables.times(by.noun(), clock, 0)),
    }
}

fn summary(run: &Statistics) -> String {
    let mut summary = counted(run.header.recorded, "launch", "launches");
    if run.frames() > 0 {
        summary += &format!(" in {}", counted(run.frames(), "frame", "frames"));
    }
    if run.header.wall_ns > 0 {
        summary += &format!(", over {}", Cell::Time(run.header.wall_ns));
    }
    match &*run.header.program {
        "" => summary,
        program => format!("{program}: {summary}"),
    }
}

/// The shapes of all kernels, ranked together.
fn shapes(run: &Statistics, view: &View, tables: &mut Tables<'_>) -> io::Result<()> {
    let lines = view.lines(run);
    for clock in CLOCKS {
        let lines = lines.iter().filter(|line| line.clock == clock);
        let nest = (lines.clone()).any(|line| line.figures.self_ns() != line.figures.total_ns());
        let rows = lines.map(|line| {
            let name = format!("{} [{}]", line.name, line.shape.as_deref().unwrap_or(""));
            line.figures.row(name, line.share, nest)
        });
        let rows = top(rows, tables.limit(ROWS));
        tables.page.table(&format!("shape ({clock} time)"), rows)?;
    }
    Ok(())
}

/// The regions' shapes, and the kernels that were launched in them.
fn inside_regions(run: &Statistics, view: &View, tables: &mut Tables<'_>) -> io::Result<()> {
    let shapes = run.regions.iter().flat_map(|region| {
        let name = |shape| format!("{} [{}]", region.path().join("/"), shape_name(shape));
        let shapes = region.shapes().iter();
        shapes.map(move |shape| (name(shape.shape()), shape.figures().clone()))
    });
    let (heading, whole_ns) = ("region's shape (host time)", view.regions_ns(Clock::Host));
    ranked(heading, shapes.collect(), whole_ns, tables)?;

    for clock in CLOCKS {
        let kernels = run.regions.iter().flat_map(|region| {
            let kernels = region.kernels.iter().filter(|row| row.clock == clock);
            kernels.map(|row| {
                let name = format!("{}: {}", region.path().join("/"), row.name);
                (name, Figures::of_total(row.count, row.total_ns))
            })
        });
        let heading = format!("kernel in region ({clock} time)");
        ranked(&heading, kernels.collect(), kernels_ns(run, clock), tables)?;
    }
    Ok(())
}

fn kernels_ns(run: &Statistics, clock: Clock) -> f64 {
    let kernels = run.kernels.iter().filter(|kernel| kernel.clock() == clock);
    kernels.map(|it| it.figures().total_ns() as f64).sum()
}

/// A table of `rows`, the longest first, with shares of `whole_ns`.
fn ranked(
    heading: &str,
    mut rows: Vec<(String, Figures)>,
    whole_ns: f64,
    tables: &mut Tables<'_>,
) -> io::Result<()> {
    rows.sort_by_key(|(_, figures)| Reverse(figures.total_ns()));
    let rows = rows.iter().map(|(name, figures)| {
        figures.row(name, figures.total_ns() as f64 / whole_ns.max(1.0), false)
    });
    let rows = top(rows, tables.limit(ROWS));
    tables.page.table(heading, rows)
}
