//! The statistics as JSON, with a line for each kernel, region, queue and memory.
//!
//! The text is written as it is made, so that a large snapshot is never held twice.

use std::fmt::{Display, from_fn};
use std::io::{self, Write};

use super::figures::Figures;
use super::snapshot::{
    KernelInRegion, KernelStatistics, RegionStatistics, ShapeStatistics, Statistics,
};
use crate::event::Loss;

/// The members of an object, without its braces. Each value displays as JSON.
macro_rules! members {
    ($first:literal: $first_value:expr $(, $key:literal: $value:expr)* $(,)?) => {
        from_fn(move |f| {
            write!(f, "\"{}\": {}", $first, $first_value)?;
            $(write!(f, ", \"{}\": {}", $key, $value)?;)*
            Ok(())
        })
    };
}

pub(super) fn write(statistics: &Statistics, out: &mut dyn Write) -> io::Result<()> {
    let (run, tally) = (&statistics.overview, &statistics.overview.tally);
    let lost = Loss::ALL
        .iter()
        .map(|&loss| (loss.name(), tally.lost[loss as usize]));
    let lost = &counts(lost.collect());
    let overview = members! {
        "version": 1,
        "complete": run.complete,
        "program": text(&run.program),
        "pid": run.pid,
        "wall_ns": run.wall_ns,
        "frames": run.frames,
        "launched": tally.launched(),
        "recorded": tally.recorded,
        "filtered": tally.filtered,
        "not_in_tracy": tally.not_in_tracy,
        "not_in_trace": tally.not_in_trace,
        "unaligned": tally.unaligned,
        "uncounted": tally.uncounted,
        "lost": lost,
    };
    write!(out, "{{{overview}")?;
    section(out, "kernels", statistics.kernels.iter().map(kernel))?;
    section(out, "regions", statistics.regions.iter().map(region))?;
    let queues = statistics.queues.iter().map(|queue| {
        members! { "name": text(&queue.name), "busy_ns": queue.busy_ns, "span_ns": queue.span_ns }
    });
    section(out, "queues", queues)?;
    let memory = statistics.memory.iter().map(|memory| {
        members! { "name": text(&memory.name), "bytes": memory.bytes, "peak_bytes": memory.peak_bytes }
    });
    section(out, "memory", memory)?;
    writeln!(out, "}}")
}

fn section(out: &mut dyn Write, key: &str, rows: impl Iterator<Item: Display>) -> io::Result<()> {
    write!(out, ",\n \"{key}\": [")?;
    for (at, row) in rows.enumerate() {
        write!(out, "{}\n  {{{row}}}", if at == 0 { "" } else { "," })?;
    }
    write!(out, "]")
}

fn kernel(row: &KernelStatistics) -> impl Display {
    let about = members! {
        "name": text(row.name),
        "id": id(row.kernel.id),
        "file": text(row.file()),
        "line": row.line(),
        "tag": nullable(row.tag().map(text)),
        "clock": text(row.clock.name()),
        "share": float(row.share),
        "counters": counts(row.counters().map(|(counter, total)| (counter.name(), total)).collect()),
    };
    from_fn(move |f| write!(f, "{about}, {}", by_shape(&row.figures, &row.shapes)))
}

fn region(row: &RegionStatistics) -> impl Display {
    let about = members! {
        "path": list(row.path().into_iter().map(text)),
        "host_ns": row.figures.totals.total_ns,
        "device_ns": row.device_ns,
        "kernels": list(row.kernels.iter().map(kernel_in_region)),
    };
    from_fn(move |f| write!(f, "{about}, {}", by_shape(&row.figures, &row.shapes)))
}

fn kernel_in_region(row: &KernelInRegion) -> impl Display {
    let members = members! {
        "name": text(row.kernel.map_or("other", |kernel| kernel.distinct_name())),
        "id": nullable(row.kernel.map(|kernel| id(kernel.id))),
        "clock": text(row.clock.name()),
        "count": row.count,
        "total_ns": row.total_ns,
    };
    from_fn(move |f| write!(f, "{{{members}}}"))
}

fn by_shape(whole: &Figures, shapes: &[ShapeStatistics]) -> impl Display {
    let shapes = shapes.iter().map(|shape| {
        from_fn(|f| {
            write!(
                f,
                r#"{{"shape": "{}", {}}}"#,
                shape.name(),
                figures(&shape.figures)
            )
        })
    });
    from_fn(move |f| {
        write!(
            f,
            r#"{}, "shapes": {}"#,
            figures(whole),
            list(shapes.clone())
        )
    })
}

fn figures(figures: &Figures) -> impl Display {
    let totals = &figures.totals;
    let bucket = |&(ns, count): &(u64, u64)| from_fn(move |f| write!(f, "[{ns},{count}]"));
    members! {
        "count": totals.count,
        "total_ns": totals.total_ns,
        "self_ns": totals.self_ns,
        "mean_ns": totals.mean_ns(),
        "stddev_ns": totals.stddev_ns(),
        "min_ns": totals.min_ns,
        "p50_ns": figures.percentile_ns(50),
        "p99_ns": figures.percentile_ns(99),
        "max_ns": totals.max_ns,
        "gflops_per_second": nullable(totals.flops.per_ns().map(float)),
        "gigabytes_per_second": nullable(totals.bytes.per_ns().map(float)),
        "flops": totals.flops.amount,
        "flops_ns": totals.flops.ns,
        "bytes": totals.bytes.amount,
        "bytes_ns": totals.bytes.ns,
        "histogram": list(figures.histogram.iter().map(bucket)),
    }
}

fn list(items: impl Iterator<Item: Display> + Clone) -> impl Display {
    from_fn(move |f| {
        f.write_str("[")?;
        for (at, item) in items.clone().enumerate() {
            write!(f, "{}{item}", if at == 0 { "" } else { "," })?;
        }
        f.write_str("]")
    })
}

/// An object whose keys are our own words, which `Debug` quotes as JSON does.
fn counts(counts: Vec<(&'static str, u64)>) -> impl Display {
    from_fn(move |f| f.debug_map().entries(counts.iter().copied()).finish())
}

fn id(id: u64) -> impl Display {
    from_fn(move |f| write!(f, "\"{id:016x}\""))
}

/// With a decimal point even if it is whole.
fn float(value: f64) -> impl Display {
    from_fn(move |f| write!(f, "{value:?}"))
}

fn nullable(value: Option<impl Display>) -> impl Display {
    from_fn(move |f| match &value {
        Some(value) => value.fmt(f),
        None => f.write_str("null"),
    })
}

#[cfg(feature = "measure")]
fn text(text: &str) -> impl Display {
    serde_json::Value::from(text)
}

/// Where nothing is measured, there is no text but the program's empty name.
#[cfg(not(feature = "measure"))]
fn text(_: &str) -> impl Display {
    "\"\""
}
