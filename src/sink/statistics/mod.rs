//! The statistics: counts and times by kernel, shape, region and queue.
//!
//! Each thread adds its events to an [`Accumulator`] of its own. A reader merges those into one,
//! and turns it into [`Statistics`], a snapshot that is written as JSON, for Prometheus, or as tables.

#![cfg_attr(not(feature = "measure"), allow(dead_code))]

#[cfg(feature = "measure")]
mod accumulator;
mod figures;
#[cfg(feature = "measure")]
mod histogram;
mod json;
mod prometheus;
mod snapshot;
#[cfg(feature = "measure")]
mod summarise;
#[cfg(feature = "measure")]
mod tables;

use std::{fmt, io};

pub use snapshot::{
    KernelStatistics, MemoryStatistics, QueueStatistics, RegionStatistics, ShapeStatistics,
    Statistics,
};

#[cfg(feature = "measure")]
pub(crate) use {accumulator::Accumulator, snapshot::Overview};

const NOTHING_RECORDED: &str = "no launches were recorded";

/// How the `STATS` option has the statistics written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Prometheus,
    Table { terminal: bool },
}

impl Statistics {
    /// The JSON that the `STATS` option writes.
    pub fn to_json(&self) -> String {
        let mut json = Vec::new();
        json::write(self, &mut json).expect("memory takes every write");
        String::from_utf8(json).expect("JSON is text")
    }

    /// Writes a row at a time, in small pieces, so `out` should have a buffer.
    pub(crate) fn write(&self, format: Format, out: &mut dyn io::Write) -> io::Result<()> {
        match format {
            Format::Json => json::write(self, out),
            Format::Prometheus => prometheus::write(self, out),
            #[cfg(feature = "measure")]
            Format::Table { terminal } if !self.is_empty() => tables::write(self, terminal, out),
            Format::Table { .. } => writeln!(out, "{NOTHING_RECORDED}"),
        }
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "measure")]
        if !self.is_empty() {
            return tables::display(self, f);
        }
        writeln!(f, "{NOTHING_RECORDED}")
    }
}
