//! The statistics in Prometheus's text format, as node_exporter's textfile collector reads it.

use std::fmt::Display;
use std::io::{self, Write};

use super::snapshot::{KernelStatistics, RegionStatistics, Statistics};

pub(super) fn write(statistics: &Statistics, out: &mut dyn Write) -> io::Result<()> {
    let Statistics {
        header,
        frames,
        kernels,
        regions,
        queues,
        memory,
        ..
    } = statistics;
    // The collector refuses a series that two files have, so each process marks its own.
    let process = label("program", &header.program) + &label("pid", &header.pid.to_string());
    let mut file = File {
        out,
        process: &process[1..],
    };
    let seconds = |ns: u64| ns as f64 / 1e9;
    let only = |value: u64| [(String::new(), value)];

    file.metric(
        "complete",
        "1 once the run has ended.",
        only(header.complete.into()),
    )?;
    file.metric("frames_total", "Frames that were measured.", only(*frames))?;
    file.metric(
        "recorded_launches_total",
        "Launches that reached an output.",
        only(header.recorded),
    )?;
    file.metric(
        "filtered_launches_total",
        "Launches that were left out on purpose.",
        only(header.filtered),
    )?;
    let lost = header
        .losses()
        .map(|(cause, count)| (label("cause", cause), count));
    // Not a counter: `unfinished` falls again when a device's times are collected.
    file.metric("lost_launches", "Launches that reached no output.", lost)?;

    let launches = kernels.iter().map(|row| (kernel(row), row.count()));
    file.metric("kernel_launches_total", "Launches of a kernel.", launches)?;
    let time = kernels
        .iter()
        .map(|row| (kernel(row), row.total().as_secs_f64()));
    file.metric("kernel_seconds_total", "Time in a kernel.", time)?;

    let visits = regions.iter().map(|row| (region(row), row.count()));
    file.metric(
        "region_visits_total",
        "Finished visits to a region.",
        visits,
    )?;
    let time = regions.iter().flat_map(|row| {
        [("host", row.total()), ("device", row.device_time())]
            .map(|(clock, time)| (region(row) + &label("clock", clock), time.as_secs_f64()))
    });
    file.metric(
        "region_seconds_total",
        "Time in a region and those inside it.",
        time,
    )?;

    let busy = queues
        .iter()
        .map(|row| (label("queue", &row.name), seconds(row.busy_ns)));
    file.metric(
        "queue_busy_seconds_total",
        "Time in which a queue ran a launch.",
        busy,
    )?;
    let span = queues
        .iter()
        .map(|row| (label("queue", &row.name), seconds(row.span_ns)));
    file.metric(
        "queue_span_seconds_total",
        "Time from a queue's first start to its last end.",
        span,
    )?;

    let bytes = memory
        .iter()
        .map(|row| (label("memory", &row.name), row.bytes));
    file.metric("memory_bytes", "Bytes that are allocated.", bytes)?;
    let peak = memory
        .iter()
        .map(|row| (label("memory", &row.name), row.peak_bytes));
    file.metric(
        "memory_peak_bytes",
        "The most bytes that were allocated at once.",
        peak,
    )
}

struct File<'a> {
    out: &'a mut dyn Write,
    /// The labels that every sample begins with.
    process: &'a str,
}

impl File<'_> {
    /// Writes a metric, whose samples are labels and a value.
    fn metric(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, impl Display)>,
    ) -> io::Result<()> {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        writeln!(self.out, "# HELP kernelscope_{name} {help}")?;
        writeln!(self.out, "# TYPE kernelscope_{name} {kind}")?;
        for (labels, value) in samples {
            writeln!(
                self.out,
                "kernelscope_{name}{{{}{labels}}} {value}",
                self.process
            )?;
        }
        Ok(())
    }
}

fn kernel(row: &KernelStatistics) -> String {
    label("kernel", &row.name) + &label("clock", row.clock.name())
}

/// The path, with slashes between its names. Those within a name are escaped as in a URL, so that
/// no two regions have one label.
fn region(row: &RegionStatistics) -> String {
    let escaped = |name: &str| name.replace('%', "%25").replace('/', "%2F");
    let names: Vec<_> = row.path().into_iter().map(escaped).collect();
    label("region", &names.join("/"))
}

/// A label, with the comma before it.
fn label(key: &str, value: &str) -> String {
    let value = value
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n");
    format!(",{key}=\"{value}\"")
}
