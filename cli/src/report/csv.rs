//! One view as CSV, with exact numbers.

use std::io::{self, Write};

use kernelscope::internal::table::printable;
use kernelscope::sink::Statistics;

use super::rows::View;
use super::steps::{kernel_lines, position_lines};
use crate::statistics::By;

const HEADINGS: [&str; 17] = [
    "name",
    "shape",
    "clock",
    "count",
    "total_ns",
    "self_ns",
    "share",
    "mean_ns",
    "min_ns",
    "p50_ns",
    "p99_ns",
    "max_ns",
    "gflops_per_second",
    "gigabytes_per_second",
    "tag",
    "file",
    "line",
];

pub(super) fn write(run: &Statistics, view: &View, out: &mut dyn Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(HEADINGS).map_err(cause)?;
    let mut is_top = view.is_top();
    for line in view.lines(run).iter().filter(|line| is_top(line.clock)) {
        let f = &line.figures;
        let mean_ns = (f.count() > 0).then(|| f.mean_ns());
        let kernel = line.kernel.map(|kernel| {
            let tag = kernel.tag().map(text);
            (tag, Some(text(kernel.file())), Some(kernel.line()))
        });
        let record = (
            (text(&line.name), &line.shape, line.clock),
            (f.count(), f.total_ns(), f.self_ns(), line.share),
            (mean_ns, f.min_ns(), f.p50_ns(), f.p99_ns(), f.max_ns()),
            (f.gflops_per_second(), f.gigabytes_per_second()),
            kernel.unwrap_or_default(),
        );
        csv.serialize(record).map_err(cause)?;
    }
    csv.flush()
}

/// The rows of `--by step` or `--by position`, whose counts and totals are per step.
pub(super) fn write_steps(run: &Statistics, view: &View, out: &mut dyn Write) -> io::Result<()> {
    let headings = [
        "step", "position", "name", "shape", "count", "p50_ns", "total_ns", "share",
    ];
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(headings).map_err(cause)?;
    for kind in &run.rhythm.steps {
        let lines = match view.choice.by {
            Some(By::Position) => (position_lines(kind, &view.choice).into_iter())
                .flat_map(|(_, lines)| lines)
                .collect(),
            _ => kernel_lines(kind, &view.choice),
        };
        for line in lines {
            let about = (
                text(&kind.kind),
                line.position,
                text(line.name),
                text(line.shape),
            );
            let figures = (line.count, line.p50_ns, line.total_ns, line.share);
            csv.serialize((about, figures)).map_err(cause)?;
        }
    }
    csv.flush()
}

/// With an apostrophe before it if a spreadsheet would take it for a formula.
fn text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, printable(text))
}

/// The `csv` crate's own conversion would hide that a pipe was closed.
fn cause(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
