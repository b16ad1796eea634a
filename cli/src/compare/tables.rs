//! A comparison as tables: steps and the overall change first, and then the rows on each clock.

use std::io::{self, Write};

use kernelscope::internal::statistics::CLOCKS;
use kernelscope::internal::table::{Cell, Page, ROWS, Row, Style, top};

use super::comparison::Comparison;
use super::estimate::Basis;
use super::finding::{Finding, clock_name};
use super::side::SIDES;
use crate::output::counted;
use crate::statistics::{By, Choice};

pub(super) fn write(
    comparison: &Comparison,
    choice: &Choice,
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut page = Page::new(out, style);
    for (side, about) in SIDES.iter().zip([&comparison.old, &comparison.new]) {
        if let Some(about) = about {
            page.note(&format!("{side}: {about}"))?;
        }
    }
    let steps = comparison.steps.iter().map(|step| Row {
        name: format!("{}, {} time", step.title(), clock_name(step.clock)),
        ..row(step)
    });
    page.table("per step", steps)?;
    let heading = format!("overall, per {}", comparison.per);
    page.table(&heading, comparison.overall.iter().map(row))?;
    for clock in CLOCKS {
        let rows = comparison.kernels.iter();
        let rows = rows.filter(|row| row.clock == Some(clock)).map(row);
        let heading = format!("{} ({clock} time)", choice.by.unwrap_or(By::Kernel).noun());
        page.table(&heading, top(rows, choice.top.unwrap_or(style.rows(ROWS))))?;
    }
    page.note(&rule(comparison))?;
    let notes = comparison.notes.iter().cloned();
    let gate = comparison.gate.iter().map(ToString::to_string);
    notes.chain(gate).try_for_each(|note| page.note(&note))
}

fn rule(comparison: &Comparison) -> String {
    let percent = |fraction: f64| format!("{}%", (fraction * 100.0) as f32);
    let mut threshold = percent(comparison.threshold);
    if comparison.row_threshold != comparison.threshold {
        threshold += &format!(" ({} for a row)", percent(comparison.row_threshold));
    }
    format!(
        "{} against {}. A change counts if it exceeds both {threshold} and the noise.",
        counted(comparison.old_runs as u64, "old run", "old runs"),
        counted(comparison.new_runs as u64, "new run", "new runs"),
    )
}

fn row(finding: &Finding) -> Row<'static> {
    let count = |count: f64| match count.fract() {
        0.0 => Cell::Count(count as u64),
        _ => Cell::Number(count),
    };
    let counts = match [finding.old_count, finding.new_count].map(|each| count(each).to_string()) {
        [old, new] if old == new => old,
        [old, new] => format!("{old}->{new}"),
    };
    let change = finding.change.map(|change| change.fraction);
    let noise = finding.change.map(|change| change.noise);
    let effect = finding.effect.filter(|_| finding.name.is_some());
    let basis = (finding.basis() == Basis::Mean).then(|| Cell::Text("mean".to_owned()));
    let cells = [
        ("verdict", Cell::Text(finding.verdict.to_string())),
        ("by", basis.unwrap_or(Cell::Empty)),
        ("change", change.map_or(Cell::Empty, Cell::Change)),
        ("noise", noise.map_or(Cell::Empty, Cell::Noise)),
        ("effect", effect.map_or(Cell::Empty, Cell::Effect)),
        ("old", Cell::Total(finding.old_ns.round() as u64)),
        ("new", Cell::Total(finding.new_ns.round() as u64)),
        ("count", Cell::Text(counts)),
    ];
    Row::new(finding.title(), cells)
}
