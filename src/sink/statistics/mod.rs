//! The statistics: counts and times by kernel, shape, region and queue.
//!
//! Each thread adds its events to an [`Accumulator`] of its own. A reader merges those into one,
//! and turns it into [`Statistics`]. That is plain data, which the command also reads from files,
//! merges and subtracts. It is written as JSON, for Prometheus, or as tables.

#![cfg_attr(not(feature = "measure"), allow(dead_code))]

mod breakdown;
mod figures;
mod names;
mod snapshot;

#[cfg(feature = "measure")]
mod accumulator;
#[cfg(feature = "measure")]
mod header;
#[cfg(feature = "measure")]
mod histogram;
#[cfg(feature = "measure")]
mod json;
#[cfg(feature = "measure")]
mod merge;
#[cfg(feature = "measure")]
mod prometheus;
#[cfg(feature = "measure")]
mod since;
#[cfg(feature = "measure")]
pub mod steps;
#[cfg(feature = "measure")]
mod stored;
#[cfg(feature = "measure")]
mod summarise;
#[cfg(feature = "measure")]
mod tables;

use std::{fmt, io};

#[cfg(feature = "measure")]
use crate::table::Style;

pub use breakdown::ShapeStatistics;
pub use snapshot::{
    KernelStatistics, MemoryStatistics, QueueStatistics, RegionStatistics, Statistics,
};

#[cfg(feature = "measure")]
pub use {
    breakdown::{Breakdown, ShapeKey, shape_name},
    figures::Figures,
    header::{DeviceDescription, RunHeader},
    json::VERSION,
    names::KernelId,
    snapshot::{KernelInRegion, Resources},
    tables::{CLOCKS, Tables},
};

#[cfg(feature = "measure")]
pub(crate) use {accumulator::Accumulator, summarise::Overview};

const NOTHING_RECORDED: &str = "no launches were recorded";

/// How statistics are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The file that `report` and `compare` read.
    Json,
    /// Prometheus's text format.
    Prometheus,
    /// Tables.
    Table {
        /// Whether they are fitted to the process's terminal. Otherwise every row is whole.
        terminal: bool,
    },
}

impl Statistics {
    /// The JSON that the `STATS` option writes.
    pub fn to_json(&self) -> String {
        text(|out| self.write(Format::Json, out))
    }

    /// Prometheus's text format, for a service's own `/metrics`. It is what `STATS=FILE.prom` writes,
    /// without the label `pid`. Its counters must never fall, so take it from
    /// [`Profiler::statistics`](crate::Profiler::statistics), and not from a window.
    pub fn to_prometheus(&self) -> String {
        #[cfg(feature = "measure")]
        return text(|out| prometheus::write(self, false, out));
        #[cfg(not(feature = "measure"))]
        String::new()
    }

    /// Writes a row at a time, in small pieces, so `out` should have a buffer.
    #[cfg(feature = "measure")]
    #[doc(hidden)]
    pub fn write(&self, format: Format, out: &mut dyn io::Write) -> io::Result<()> {
        match format {
            Format::Json => json::write(self, out),
            Format::Prometheus => prometheus::write(self, true, out),
            Format::Table { .. } if self.is_empty() => writeln!(out, "{NOTHING_RECORDED}"),
            Format::Table { terminal: true } => Tables::new(self, Style::terminal(), out).all(),
            Format::Table { terminal: false } => Tables::new(self, Style::Whole, out).all(),
        }
    }

    /// Where nothing is measured there are no rows, and no serde to write any.
    #[cfg(not(feature = "measure"))]
    fn write(&self, _: Format, out: &mut dyn io::Write) -> io::Result<()> {
        let lists = r#""kernels": [], "regions": [], "queues": [], "memory": []"#;
        writeln!(out, r#"{{"version": 1, "frames": 0, {lists}}}"#)
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "measure")]
        if !self.is_empty() {
            let style = match f.alternate() {
                true => Style::Whole,
                false => Style::Plain(120),
            };
            return f.write_str(&text(|out| Tables::new(self, style, out).all()));
        }
        writeln!(f, "{NOTHING_RECORDED}")
    }
}

fn text(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("memory takes every write");
    String::from_utf8(bytes).expect("every format is text")
}
