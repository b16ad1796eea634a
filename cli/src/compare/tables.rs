//! A comparison as tables: the overall change first, and then the rows on each clock.

use std::io::{self, Write};

use kernelscope::internal::table::{Cell, Page, ROWS, Row, Style, top};

use super::judge::{Comparison, Finding, Unit};
use crate::output::counted;
use crate::statistics::{By, Clock};

pub(super) fn write(
    comparison: &Comparison,
    by: Option<By>,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut page = Page::new(out, style);
    let unit = match comparison.per {
        Unit::Frame => "frame",
        Unit::Run => "run",
    };
    page.table(
        &format!("overall, per {unit}"),
        comparison.overall.iter().map(row),
    )?;
    for clock in Clock::ALL {
        let rows = comparison.kernels.iter().filter(|row| row.clock == clock);
        let heading = format!("{} ({clock} time)", by.unwrap_or(By::Kernel).noun());
        page.table(&heading, top(rows.map(row), style.rows(ROWS)))?;
    }
    page.note(&format!(
        "{} against {}. A change counts if it exceeds both {}% and the noise.",
        counted(comparison.old_runs as u64, "old run", "old runs"),
        counted(comparison.new_runs as u64, "new run", "new runs"),
        (comparison.threshold * 100.0) as f32,
    ))?;
    comparison.notes.iter().try_for_each(|note| page.note(note))
}

fn row(finding: &Finding) -> Row<'static> {
    let name = match (&finding.name, &finding.shape) {
        (Some(name), Some(shape)) => format!("{name} [{shape}]"),
        (Some(name), None) => name.clone(),
        (None, _) => format!("{} time", finding.clock),
    };
    let count = |count: f64| match count.fract() {
        0.0 => Cell::Count(count as u64),
        _ => Cell::Number(count),
    };
    let counts = match [finding.old_count, finding.new_count].map(|each| count(each).to_string()) {
        [old, new] if old == new => old,
        [old, new] => format!("{old}->{new}"),
    };
    let noise = finding.standard_error.map(|error| 2.0 * error);
    let effect = finding.effect.filter(|_| finding.name.is_some());
    let cells = [
        ("verdict", Cell::Text(finding.verdict.to_string())),
        ("change", finding.change.map_or(Cell::Empty, Cell::Change)),
        ("noise", noise.map_or(Cell::Empty, Cell::Noise)),
        ("effect", effect.map_or(Cell::Empty, Cell::Effect)),
        ("old", Cell::Total(finding.old_ns.round() as u64)),
        ("new", Cell::Total(finding.new_ns.round() as u64)),
        ("count", Cell::Text(counts)),
    ];
    Row::new(name, cells)
}
