//! A whole comparison, from the runs to the gate's answer.

use serde::Serialize;

use super::finding::Finding;
use super::footing::{Footing, Unit};
use super::gate::{Checked, Gate, Outcome};
use super::rows::Judge;
use super::sample::samples;
use super::side::{Both, RunFile};
use super::steps;
use crate::statistics::{Choice, provenance};

const DEFAULT_THRESHOLD: f64 = 0.05;

/// The slowdowns that fail the gate, as fractions. With neither there is no gate.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) overall: Option<f64>,
    pub(super) any_row: Option<f64>,
}

/// What `--format json` writes.
#[derive(Serialize)]
pub(super) struct Comparison {
    version: u32,
    /// Each side's labels, date and devices.
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
    /// What the times and counts are of.
    pub(super) per: Unit,
    pub(super) threshold: f64,
    pub(super) row_threshold: f64,
    pub(super) old_runs: usize,
    pub(super) new_runs: usize,
    pub(super) notes: Vec<String>,
    pub(super) gate: Option<Gate>,
    pub(super) steps: Vec<Finding>,
    pub(super) overall: Vec<Finding>,
    /// The rows, whatever they are grouped by: on each clock, the largest effect first.
    pub(super) kernels: Vec<Finding>,
}

impl Comparison {
    pub(super) fn new(mut sides: Both<Vec<RunFile>>, choice: &Choice, limits: Limits) -> Self {
        let threshold = (limits.overall.or(limits.any_row)).unwrap_or(DEFAULT_THRESHOLD);
        let row_threshold = limits.any_row.unwrap_or(threshold);
        let samples = samples(&mut sides, choice);
        let footing = Footing::new(&sides, &samples, choice.filter.is_some(), threshold);
        let steps = match footing.compares_steps {
            true => steps::compare(&sides, threshold),
            false => Vec::new(),
        };
        let judge = Judge::new(&sides, &samples, &footing);
        let (overall, kernels) = (judge.overall(threshold), judge.rows(row_threshold));

        let mut checked = Vec::from([&steps, &overall].map(|findings| Checked {
            findings,
            threshold,
            are_rows: false,
        }));
        checked.extend(limits.any_row.map(|threshold| Checked {
            findings: &kernels,
            threshold,
            are_rows: true,
        }));
        let [old_runs, new_runs] = sides.each_ref().map(Vec::len);
        let gate = Gate::new(&checked, &footing.doubts, old_runs + new_runs == 2);
        let is_asked_for = limits.overall.or(limits.any_row).is_some();
        let mut notes = footing.notes;
        // What keeps a gate from passing is worth knowing without one too.
        match (gate.outcome == Outcome::Unclear, is_asked_for) {
            (true, true) => {}
            (true, false) => notes.extend_from_slice(&gate.reasons),
            (false, _) => notes.extend(footing.doubts),
        }
        let [old, new] =
            (sides.each_ref()).map(|runs| provenance(runs.iter().map(RunFile::header)));
        Self {
            version: 1,
            old,
            new,
            per: footing.unit,
            threshold,
            row_threshold,
            old_runs,
            new_runs,
            notes,
            gate: is_asked_for.then_some(gate),
            steps,
            overall,
            kernels,
        }
    }
}
