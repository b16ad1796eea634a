//! Sorts steps into kinds by their kernels, and gives each kind its figures, kernels and positions.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;
use kernelscope::internal::statistics::KernelId;
use kernelscope::internal::statistics::steps::{Block, KernelInStep, Position, StepKind};

use super::cut::Steps;
use super::cycle::Sequence;
use super::figures::{median, total};
use super::history::{Launch, Past};
use super::idle::is_long_pause;

/// A kind whose launches need more rows than this, with its layers folded, lists none.
const MAX_POSITIONS: usize = 20_000;

struct Step<'a> {
    /// Its launches of kernels, without copies.
    kernels: Vec<&'a Launch>,
    /// From its first start to its last end.
    length_ns: u64,
    /// From its start to that of the next step, unless none follows or a long pause does.
    period_ns: Option<u64>,
    busy_ns: u64,
}

/// The `limit` kinds of `steps` that took the most time. They have no letters yet.
pub fn of(past: &Past, launches: &[Launch], steps: &Steps, limit: usize) -> Vec<StepKind> {
    let mut kinds = IndexMap::<_, Vec<_>, RandomState>::default();
    for (index, range) in steps.ranges.iter().enumerate() {
        let next = steps
            .ranges
            .get(index + 1)
            .map(|next| &launches[next.start]);
        let mut step = Step::new(past, &launches[range.clone()], next);
        step.period_ns = steps.frames_ns.get(index).copied().or(step.period_ns);
        if !step.kernels.is_empty() {
            let kernels = step.kernels.iter().map(|launch| launch.kernel);
            kinds
                .entry(Sequence::fingerprint_of(kernels))
                .or_default()
                .push(step);
        }
    }
    // What lies before and after the layers of a pass is no layer.
    kinds.retain(|_, kind| !steps.is_repeat || kind.len() > 1);
    let time_ns = |steps: &Vec<Step<'_>>| total(steps.iter().map(Step::wall_ns));
    let longest = (kinds.into_values()).sorted_by_cached_key(|steps| Reverse(time_ns(steps)));
    let owner = past.owner(&launches[0]);
    let describe = |kind: Vec<Step<'_>>| {
        let mut walls_ns = Vec::from_iter(kind.iter().filter_map(|step| step.period_ns));
        if walls_ns.is_empty() {
            walls_ns.extend(kind.iter().map(|step| step.length_ns));
        }
        let durations = Durations::of(&kind);
        StepKind {
            kind: String::new(),
            device: past.device_name(owner).to_owned(),
            pid: owner.process,
            cut: steps.cut.clone(),
            is_repeat: steps.is_repeat,
            count: kind.len() as u64,
            launches: kind[0].kernels.len() as u64,
            wall_ns: median(&mut walls_ns),
            busy_ns: median(&mut Vec::from_iter(kind.iter().map(|step| step.busy_ns))),
            kernels: durations.kernels(past),
            positions: durations.positions(past, &kind[kind.len() / 2]),
        }
    };
    longest.take(limit).map(describe).collect()
}

impl<'a> Step<'a> {
    fn new(past: &Past, launches: &'a [Launch], next: Option<&Launch>) -> Self {
        let start_ns = launches[0].start_ns;
        let (mut end_ns, mut busy_ns) = (start_ns, 0);
        for launch in launches {
            busy_ns += launch.end_ns.saturating_sub(end_ns.max(launch.start_ns));
            end_ns = end_ns.max(launch.end_ns);
        }
        let length_ns = end_ns - start_ns;
        let follows =
            |next: &&Launch| !is_long_pause(next.start_ns.saturating_sub(end_ns), length_ns);
        Self {
            kernels: (launches.iter())
                .filter(|launch| !past.kernel(launch).is_copy)
                .collect(),
            length_ns,
            period_ns: (next.filter(follows)).map(|next| next.start_ns.saturating_sub(start_ns)),
            busy_ns,
        }
    }

    fn wall_ns(&self) -> u64 {
        self.period_ns.unwrap_or(self.length_ns)
    }
}

/// The places of a list of launches, sorted by kernel. Two lists of the same kernels may differ in their
/// order, as when they ran on several streams. The n-th place of each then holds the same launch.
fn by_kernel(launches: &[&Launch]) -> Vec<usize> {
    (0..launches.len())
        .sorted_by_key(|&at| launches[at].kernel)
        .collect()
}

/// The duration of each launch in each step of a kind. A *slot* is a launch's place by [`by_kernel`].
struct Durations {
    /// The kernel of each slot.
    slots: Vec<u32>,
    steps: usize,
    /// By slot, and then by step.
    ns: Vec<u64>,
}

impl Durations {
    fn of(kind: &[Step<'_>]) -> Self {
        let (steps, length) = (kind.len(), kind[0].kernels.len());
        let mut ns = vec![0; steps * length];
        for (index, step) in kind.iter().enumerate() {
            for (slot, at) in by_kernel(&step.kernels).into_iter().enumerate() {
                ns[slot * steps + index] = step.kernels[at].duration_ns();
            }
        }
        let slots = kind[0]
            .kernels
            .iter()
            .map(|launch| launch.kernel)
            .sorted()
            .collect();
        Self { slots, steps, ns }
    }

    fn of_slots(&self, slots: Range<usize>) -> &[u64] {
        &self.ns[slots.start * self.steps..slots.end * self.steps]
    }

    /// A row for each kernel, in the order of the slots.
    fn kernels(&self, past: &Past) -> Vec<KernelInStep> {
        let mut first_slot = 0;
        let row = |slots: &[u32]| {
            let durations = self.of_slots(first_slot..first_slot + slots.len());
            first_slot += slots.len();
            let in_step = |step| total(durations.iter().copied().skip(step).step_by(self.steps));
            let (&id, kernel) =
                (past.kernels.get_index(slots[0] as usize)).expect("it was launched");
            KernelInStep {
                name: kernel.name.clone(),
                id: Some(KernelId(id)),
                count: slots.len() as u64,
                p50_ns: median(&mut durations.to_vec()),
                total_ns: median(&mut Vec::from_iter((0..self.steps).map(in_step))),
            }
        };
        self.slots.chunk_by(|a, b| a == b).map(row).collect()
    }

    /// The launches in the order of `typical`, with its layers folded.
    fn positions(&self, past: &Past, typical: &Step<'_>) -> Vec<Block> {
        let launches = &typical.kernels;
        let mut slot_at = vec![0; launches.len()];
        for (slot, at) in by_kernel(launches).into_iter().enumerate() {
            slot_at[at] = slot;
        }
        let kernels = Vec::from_iter(self.slots.iter().copied().dedup());
        let block = |layers: Vec<Range<usize>>| {
            let first = layers[0].clone();
            let order = by_kernel(&launches[first.clone()]);
            let mut durations = vec![Vec::new(); first.len()];
            for layer in &layers {
                for (&row, at) in order.iter().zip(by_kernel(&launches[layer.clone()])) {
                    let slot = slot_at[layer.start + at];
                    durations[row].extend_from_slice(self.of_slots(slot..slot + 1));
                }
            }
            let rows = launches[first]
                .iter()
                .zip(durations)
                .map(|(launch, mut ns)| {
                    let (_, extents) = past.variants[launch.variant as usize];
                    Position {
                        kernel: kernels.partition_point(|&kernel| kernel < launch.kernel),
                        shape: extents.iter().take_while(|&&extent| extent > 0).join("x"),
                        p50_ns: median(&mut ns),
                    }
                });
            Block {
                repeats: layers.len() as u64,
                launches: rows.collect(),
            }
        };
        let blocks = layers(launches);
        let rows: usize = blocks.iter().map(|layers| layers[0].len()).sum();
        let blocks = blocks.into_iter().filter(|_| rows <= MAX_POSITIONS);
        blocks.map(block).collect()
    }
}

/// Splits a step into blocks. Each is a run of layers with the same kernels, or one stretch between such runs.
fn layers(launches: &[&Launch]) -> Vec<Vec<Range<usize>>> {
    let sequence = Sequence::new(launches.iter().map(|launch| launch.kernel).collect());
    // Three matrix products in a row are three positions, and not three layers.
    let cuts = match sequence.cycle().filter(|cycle| cycle.length > 1) {
        Some(cycle) => sequence.turned(&cycle, sequence.natural_offset(&cycle)),
        None => vec![0],
    };
    let pieces = Vec::from_iter(sequence.pieces(&cuts));
    let fingerprint = |piece: &Range<usize>| sequence.fingerprint(piece.clone());
    let mut blocks = Vec::<Vec<Range<usize>>>::new();
    for run in pieces.chunk_by(|a, b| fingerprint(a) == fingerprint(b)) {
        match (blocks.last_mut().map(Vec::as_mut_slice), run) {
            (Some([stretch]), [alone]) => stretch.end = alone.end,
            _ => blocks.push(run.to_vec()),
        }
    }
    blocks
}
