//! Steps and idle time. The command finds them from the order of launches, which a profiler's
//! running totals do not keep.

use serde::{Deserialize, Serialize};

use super::names::KernelId;

/// What the order of one run's launches shows. A sum or a difference of runs has none of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rhythm {
    /// The kinds of step, the longest total time first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepKind>,
    /// An item for each device.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub idle: Vec<Idle>,
}

/// The steps that launched the same kernels. A step is one turn of a program's cycle, such as a token.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepKind {
    /// `A`, `B` and so on.
    pub kind: String,
    /// The number of such steps.
    pub count: u64,
    /// The kernels launched in one step, without copies.
    pub launches: u64,
    /// The median time from the start of a step to the start of the next.
    pub wall_ns: u64,
    /// The median time of a step in which the device ran a kernel or a copy.
    pub busy_ns: u64,
    /// What one step launches.
    pub kernels: Vec<KernelInStep>,
}

/// The launches of one kernel in a kind of step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelInStep {
    /// The kernel's name.
    pub name: String,
    /// The kernel's id.
    pub id: Option<KernelId>,
    /// Its launches in one step.
    pub count: u64,
    /// The median duration of a launch.
    pub p50_ns: u64,
}

/// The time in which a device did nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Idle {
    /// The device's name.
    pub device: String,
    /// The time from its first start to its last end.
    pub span_ns: u64,
    /// The part of the span in which no stream or queue ran a kernel or a copy.
    pub idle_ns: u64,
    /// The part of the idle time before the next launch call had returned.
    pub late_ns: u64,
    /// Where the idle time fell, the longest total first.
    pub gaps: Vec<Gaps>,
}

/// The idle stretches that one kernel ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gaps {
    /// The kernel's name.
    pub before: String,
    /// The number of stretches.
    pub count: u64,
    /// Their sum.
    pub total_ns: u64,
    /// What the host was in meanwhile, such as a region or a wait.
    pub host: Option<String>,
}
