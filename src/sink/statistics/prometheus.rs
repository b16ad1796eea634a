//! The statistics in Prometheus's text format, for a service's own page or for node_exporter's
//! textfile collector.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use super::snapshot::{KernelStatistics, RegionStatistics, Statistics};

/// The upper bounds of a histogram's buckets, in microseconds. They are the same in every process, so
/// that a fleet's histograms add up.
const BOUNDS_US: [u64; 22] = [
    10,
    25,
    50,
    100,
    250,
    500,
    1_000,
    2_500,
    5_000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    5_000_000,
    10_000_000,
    25_000_000,
    50_000_000,
    100_000_000,
];

/// The collector refuses a series that two files have, so a file's samples need the label `pid`.
pub(super) fn write(
    statistics: &Statistics,
    with_pid: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let Statistics {
        header,
        frames,
        kernels,
        regions,
        queues,
        memory,
        ..
    } = statistics;
    let mut process = label("program", &header.program);
    if with_pid {
        process += &label("pid", &header.pid.to_string());
    }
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
    let time = kernels
        .iter()
        .map(|row| (kernel(row), row.self_time().as_secs_f64()));
    file.metric(
        "kernel_self_seconds_total",
        "Time in a kernel, without the zones nested in it.",
        time,
    )?;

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

    file.region_durations(regions)?;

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
        self.heading(name, kind, help)?;
        let mut samples = samples.into_iter();
        samples.try_for_each(|(labels, value)| self.sample(name, &labels, value))
    }

    fn region_durations(&mut self, regions: &[RegionStatistics]) -> io::Result<()> {
        let help = "The host time of a visit to a region.";
        self.heading("region_duration_seconds", "histogram", help)?;
        for row in regions {
            let labels = region(row);
            let bounded = BOUNDS_US.map(|us| {
                let seconds = us as f64 / 1e6;
                (seconds.to_string(), row.figures().count_up_to(1_000 * us))
            });
            for (bound, count) in bounded.into_iter().chain([("+Inf".into(), row.count())]) {
                let labels = labels.clone() + &label("le", &bound);
                self.sample("region_duration_seconds_bucket", &labels, count)?;
            }
            let seconds = row.total().as_secs_f64();
            self.sample("region_duration_seconds_sum", &labels, seconds)?;
            self.sample("region_duration_seconds_count", &labels, row.count())?;
        }
        Ok(())
    }

    fn heading(&mut self, name: &str, kind: &str, help: &str) -> io::Result<()> {
        writeln!(self.out, "# HELP kernelscope_{name} {help}")?;
        writeln!(self.out, "# TYPE kernelscope_{name} {kind}")
    }

    fn sample(&mut self, name: &str, labels: &str, value: impl Display) -> io::Result<()> {
        let process = self.process;
        writeln!(self.out, "kernelscope_{name}{{{process}{labels}}} {value}")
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
///
/// The format has no escape for a control character other than a line's end, so the label's value gets
/// the text `\u{1b}` in its place. A backslash that could be mistaken for the start of such a text is
/// replaced in the same way, so that no two names have one label.
fn label(key: &str, value: &str) -> String {
    let mut label = format!(",{key}=\"");
    for (at, c) in value.char_indices() {
        match c {
            '\n' => label.push_str(r"\n"),
            _ if c.is_control() || value[at..].starts_with(r"\u{") => {
                write!(label, r"\{}", c.escape_unicode()).expect("memory takes every write");
            }
            '\\' | '"' => label.extend(['\\', c]),
            _ => label.push(c),
        }
    }
    label + "\""
}
