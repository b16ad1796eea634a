//! Per-kernel statistics, as a value and as JSON.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::accumulator::Totals;
use crate::record::{Clock, Counter, Loss, Tally};

/// Per-kernel statistics at one moment. `Display` gives a table of at most 120 columns.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    pub(super) kernels: Vec<KernelStatistics>,
    pub(super) tally: Tally,
}

/// The launches of one kernel, on one clock.
#[derive(Clone, Debug)]
pub struct KernelStatistics {
    pub(super) totals: Totals,
    pub(super) p50_ns: u64,
    pub(super) p99_ns: u64,
    pub(super) share: f64,
}

impl Statistics {
    /// An entry per kernel and clock, the longest total time first.
    pub fn kernels(&self) -> &[KernelStatistics] {
        &self.kernels
    }

    /// The JSON that the `STATS` option writes.
    pub fn to_json(&self) -> String {
        let tally = &self.tally;
        let lost = |&loss: &Loss| (loss.name().to_owned(), json!(tally.lost[loss as usize]));
        let document = json!({
            "version": 1,
            "launched": tally.launched(),
            "recorded": tally.recorded,
            "filtered": tally.filtered,
            "not_in_tracy": tally.not_in_tracy,
            "lost": Loss::ALL.iter().map(lost).collect::<Map<_, _>>(),
            "kernels": self.kernels.iter().map(KernelStatistics::to_json).collect::<Value>(),
        });
        format!("{document:#}\n")
    }
}

impl KernelStatistics {
    /// The kernel's full name.
    pub fn name(&self) -> &str {
        &self.totals.kernel.name
    }

    /// The kernel's file as its executable records it, or else the executable's identifier.
    pub fn file(&self) -> &str {
        &self.totals.kernel.file
    }

    /// The kernel's line, or else its ordinal.
    pub fn line(&self) -> u32 {
        self.totals.kernel.line
    }

    /// Whose clock measured these launches.
    pub fn clock(&self) -> Clock {
        self.totals.clock
    }

    /// The number of launches.
    pub fn count(&self) -> u64 {
        self.totals.count
    }

    /// The sum of their durations.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.totals.total_ns)
    }

    /// This kernel's part of the total of all kernels on the same clock, from 0 to 1.
    pub fn share(&self) -> f64 {
        self.share
    }

    /// The mean duration.
    pub fn mean(&self) -> Duration {
        Duration::from_nanos(self.totals.total_ns / self.totals.count)
    }

    /// The shortest duration.
    pub fn min(&self) -> Duration {
        Duration::from_nanos(self.totals.min_ns)
    }

    /// The median duration by nearest rank, within 1%.
    pub fn p50(&self) -> Duration {
        Duration::from_nanos(self.p50_ns)
    }

    /// The 99th percentile by nearest rank, within 1%.
    pub fn p99(&self) -> Duration {
        Duration::from_nanos(self.p99_ns)
    }

    /// The longest duration.
    pub fn max(&self) -> Duration {
        Duration::from_nanos(self.totals.max_ns)
    }

    /// GFLOP/s over the launches that gave their FLOPs, if any did.
    pub fn gflops_per_second(&self) -> Option<f64> {
        self.totals.flops.per_ns()
    }

    /// GB/s over the launches that gave their bytes, if any did.
    pub fn gigabytes_per_second(&self) -> Option<f64> {
        self.totals.bytes.per_ns()
    }

    /// A counter's total, if it was read for any of these launches.
    pub fn counter(&self, counter: Counter) -> Option<u64> {
        self.totals.counters.get(counter)
    }

    fn to_json(&self) -> Value {
        let totals = &self.totals;
        let counter = |(counter, total): (Counter, u64)| (counter.name().to_owned(), json!(total));
        json!({
            "name": self.name(),
            "file": self.file(),
            "line": self.line(),
            "clock": totals.clock.name(),
            "count": totals.count,
            "total_ns": totals.total_ns,
            "share": self.share,
            "mean_ns": self.mean().as_nanos(),
            "min_ns": totals.min_ns,
            "p50_ns": self.p50_ns,
            "p99_ns": self.p99_ns,
            "max_ns": totals.max_ns,
            "gflops_per_second": self.gflops_per_second(),
            "gigabytes_per_second": self.gigabytes_per_second(),
            "counters": totals.counters.iter().map(counter).collect::<Map<_, _>>(),
        })
    }
}
