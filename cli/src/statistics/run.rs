//! What a statistics file holds.
//!
//! A key that the first release did not write is optional, and a key that is unknown is ignored.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::figures::{Figures, Shape};

/// One statistics file, or several that were merged.
#[derive(Debug, Deserialize, Serialize)]
pub struct Run {
    pub(super) version: u64,
    /// The first release wrote only when the run had ended.
    #[serde(default = "yes")]
    pub complete: bool,
    #[serde(default)]
    pub program: String,
    /// 0 where it is unknown, or there are several.
    #[serde(default)]
    pub(super) pid: u32,
    #[serde(default)]
    pub wall_ns: u64,
    #[serde(default)]
    pub frames: u64,
    #[serde(flatten)]
    pub launches: Launches,
    pub kernels: Vec<Kernel>,
    #[serde(default)]
    pub regions: Vec<Region>,
    #[serde(default)]
    pub queues: Vec<Queue>,
    #[serde(default)]
    pub memory: Vec<Memory>,
}

fn yes() -> bool {
    true
}

/// What became of the launches.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Launches {
    pub launched: u64,
    pub recorded: u64,
    pub(super) filtered: u64,
    pub(super) not_in_tracy: u64,
    pub(super) not_in_trace: u64,
    pub(super) unaligned: u64,
    pub(super) uncounted: u64,
    pub(super) lost: Counts,
}

pub(super) type Counts = IndexMap<String, u64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    Device,
    Host,
}

impl Clock {
    /// In the order in which they are shown.
    pub const ALL: [Self; 2] = [Self::Device, Self::Host];
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The launches of one kernel, on one clock.
#[derive(Debug, Deserialize, Serialize)]
pub struct Kernel {
    pub name: String,
    pub id: Option<String>,
    #[serde(default)]
    pub file: String,
    #[serde(default)]
    pub line: u32,
    pub tag: Option<String>,
    pub clock: Clock,
    #[serde(default)]
    pub(super) share: f64,
    #[serde(default)]
    pub counters: Counts,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(default)]
    pub shapes: Vec<Shape>,
}

/// The visits to one region. Its figures are the host's.
#[derive(Debug, Deserialize, Serialize)]
pub struct Region {
    pub path: Vec<String>,
    pub(super) host_ns: u64,
    pub device_ns: u64,
    #[serde(default)]
    pub kernels: Vec<KernelInRegion>,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(default)]
    pub shapes: Vec<Shape>,
}

/// The launches of one kernel directly in a region.
#[derive(Debug, Deserialize, Serialize)]
pub struct KernelInRegion {
    pub name: String,
    pub(super) id: Option<String>,
    pub clock: Clock,
    pub count: u64,
    pub total_ns: u64,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Queue {
    pub name: String,
    pub busy_ns: u64,
    pub span_ns: u64,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Memory {
    pub name: String,
    pub bytes: u64,
    pub peak_bytes: u64,
}

impl Run {
    /// The time of all kernels on `clock`.
    pub fn total_ns(&self, clock: Clock) -> f64 {
        let kernels = self.kernels.iter().filter(|kernel| kernel.clock == clock);
        kernels.map(|kernel| kernel.figures.total_ns as f64).sum()
    }

    /// What a reader must know before trusting the figures, as sentences.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        if !self.complete {
            caveats.push(
                "Incomplete: this is a snapshot of a program that was still running, or was killed."
                    .to_owned(),
            );
        }
        let lost = self.launches.lost.iter().filter(|&(_, &count)| count > 0);
        let lost = Vec::from_iter(lost.map(|(cause, count)| format!("{count} to {cause}")));
        if !lost.is_empty() {
            caveats.push(format!(
                "The figures leave out launches that were lost: {}.",
                lost.join(", ")
            ));
        }
        caveats
    }
}
