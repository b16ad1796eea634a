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
    /// Why there are no steps, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_steps: Option<String>,
    /// The warm-up, if it took over a tenth of the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_up: Option<WarmUp>,
    /// The launches before the last million, which all this leaves out.
    #[serde(skip_serializing_if = "is_zero")]
    pub launches_forgotten: u64,
}

/// The steps that launched the same kernels. A step is one turn of a program's cycle, such as a token.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepKind {
    /// `A`, `B` and so on.
    pub kind: String,
    /// The device or thread that ran them.
    pub device: String,
    /// The process, if the run had several.
    pub pid: Option<u32>,
    /// How the launches were cut into steps.
    pub cut: String,
    /// Whether the host did not wait in each turn, so that one may be a layer and no step.
    pub is_repeat: bool,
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
    /// The launches of one step in their order. Only the commonest kinds have them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub positions: Vec<Block>,
}

impl StepKind {
    /// The name of the kernel at one of its positions.
    pub fn kernel_at(&self, position: &Position) -> &str {
        (self.kernels.get(position.kernel)).map_or("?", |kernel| &kernel.name)
    }
}

/// A stretch of a step, or a layer that follows itself several times in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Block {
    /// How many times its launches follow one another.
    pub repeats: u64,
    /// Its launches, once.
    pub launches: Vec<Position>,
}

impl Block {
    /// The sum of its medians, for all its repeats.
    pub fn total_ns(&self) -> u64 {
        let once = self.launches.iter().map(|launch| launch.p50_ns);
        once.fold(0, u64::saturating_add)
            .saturating_mul(self.repeats)
    }
}

/// One place in a step or a layer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// An index into the step's `kernels`.
    pub kernel: usize,
    /// The shape in a typical step, or nothing.
    pub shape: String,
    /// The median duration, over all steps and repeats.
    pub p50_ns: u64,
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
    /// The median of its launches' sum in one step.
    pub total_ns: u64,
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
    /// Whether any launch call is known. If none is, `late_ns` is 0.
    pub knows_calls: bool,
    /// The number of long pauses, as between requests.
    pub pauses: u64,
    /// The part of the idle time that those took.
    pub paused_ns: u64,
    /// Where the rest of the idle time fell, the longest total first.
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

/// The time that a run's first launches cost beyond later ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WarmUp {
    /// All of that time.
    pub total_ns: u64,
    /// The part in which a device was idle while the host compiled or loaded code.
    pub compiling_ns: u64,
    /// Its part of the run's time without long pauses, from 0 to 1.
    pub share: f64,
    /// The kernels whose first launches cost the most.
    pub kernels: Vec<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
