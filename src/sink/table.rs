//! Statistics as text: times for each clock, then counters, then source locations.

use std::fmt;
use std::time::Duration;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};

use super::statistics::{KernelStatistics, Statistics};
use crate::record::{Clock, Counter};
use crate::text::printable;

const WIDTH: u16 = 120;

/// Longer names and paths are cut. The JSON has them whole.
const MAX_TEXT: usize = 200;

/// A column of numbers: its heading, and its cell for a kernel that has one.
type Column<'a> = (&'a str, Box<dyn Fn(&KernelStatistics) -> Option<String>>);

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kernels.is_empty() {
            return writeln!(f, "no launches were recorded");
        }
        let mut tables = Vec::new();
        for clock in [Clock::Device, Clock::Host] {
            let kernels: Vec<_> = self.kernels.iter().filter(|k| k.clock() == clock).collect();
            tables.push(numbers(
                &format!("kernel ({clock} time)"),
                &kernels,
                time_columns(),
            ));
            tables.push(numbers(
                &format!("kernel ({clock} counters)"),
                &kernels,
                counter_columns(),
            ));
        }
        tables.push(sources(&self.kernels));
        tables.retain(|table| !table.is_empty());
        let tables: Vec<_> = tables.iter().map(Table::trim_fmt).collect();
        writeln!(f, "{}", tables.join("\n\n"))
    }
}

fn time_columns() -> Vec<Column<'static>> {
    let time = |heading, get: fn(&KernelStatistics) -> Duration| -> Column<'_> {
        (heading, Box::new(move |kernel| Some(duration(get(kernel)))))
    };
    vec![
        ("count", Box::new(|kernel| Some(kernel.count().to_string()))),
        time("total", KernelStatistics::total),
        (
            "share",
            Box::new(|kernel| Some(format!("{:.1}%", kernel.share() * 100.0))),
        ),
        time("mean", KernelStatistics::mean),
        time("min", KernelStatistics::min),
        time("p50", KernelStatistics::p50),
        time("p99", KernelStatistics::p99),
        time("max", KernelStatistics::max),
        (
            "GFLOP/s",
            Box::new(|kernel| kernel.gflops_per_second().map(three_digits)),
        ),
        (
            "GB/s",
            Box::new(|kernel| kernel.gigabytes_per_second().map(three_digits)),
        ),
    ]
}

fn counter_columns() -> Vec<Column<'static>> {
    let column = |&counter: &Counter| -> Column<'_> {
        (
            counter.name(),
            Box::new(move |kernel| kernel.counter(counter).map(count)),
        )
    };
    Counter::ALL.iter().map(column).collect()
}

/// A table of those `columns` that any kernel has a cell in.
fn numbers(heading: &str, kernels: &[&KernelStatistics], mut columns: Vec<Column<'_>>) -> Table {
    columns.retain(|(_, cell)| kernels.iter().any(|kernel| cell(kernel).is_some()));
    let headings = [heading]
        .into_iter()
        .chain(columns.iter().map(|&(heading, _)| heading));
    let mut table = new_table(headings.collect());
    for kernel in kernels.iter().filter(|_| !columns.is_empty()) {
        let cells = columns
            .iter()
            .map(|(_, cell)| cell(kernel).unwrap_or_else(|| "-".to_owned()));
        table.add_row(
            [printable(kernel.name(), MAX_TEXT)]
                .into_iter()
                .chain(cells)
                .collect::<Vec<_>>(),
        );
    }
    for column in table.column_iter_mut().skip(1) {
        column.set_constraint(ColumnConstraint::ContentWidth);
        column.set_cell_alignment(CellAlignment::Right);
    }
    table
}

fn sources(kernels: &[KernelStatistics]) -> Table {
    let mut table = new_table(vec!["kernel", "source"]);
    let mut listed = std::collections::HashSet::new();
    for kernel in kernels {
        if !kernel.file().is_empty() && listed.insert(kernel.totals.kernel.id) {
            let source = format!("{}:{}", printable(kernel.file(), MAX_TEXT), kernel.line());
            table.add_row([printable(kernel.name(), MAX_TEXT), source]);
        }
    }
    table
}

fn new_table(headings: Vec<&str>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(headings);
    table
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH);
    for (at, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if at == 0 { 0 } else { 2 }, 0));
    }
    table
}

fn three_digits(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        ..1e7 => format!("{value:.0}"),
        _ => format!("{value:.1e}"),
    }
}

fn duration(time: Duration) -> String {
    let ns = time.as_nanos() as f64;
    match ns {
        ..1e3 => format!("{ns}ns"),
        ..999.5e3 => three_digits(ns / 1e3) + "us",
        ..999.5e6 => three_digits(ns / 1e6) + "ms",
        _ => three_digits(ns / 1e9) + "s",
    }
}

fn count(total: u64) -> String {
    match total {
        ..1_000_000_000 => total.to_string(),
        _ => three_digits(total as f64 / 1e9) + "G",
    }
}
