//! Decides whether a change may pass. It does only if like was compared with like, and a slowdown
//! of the threshold would have been seen.

use std::fmt;

use serde::Serialize;

use super::estimate::Verdict;
use super::finding::{Finding, clock_name};
use crate::statistics::some_of;

/// `--fail-any-above` looks at the rows with at least this part of the time.
const MIN_SHARE: f64 = 0.01;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Outcome {
    Passed,
    Failed,
    Unclear,
}

#[derive(Serialize)]
pub(super) struct Gate {
    pub(super) outcome: Outcome,
    /// What was slower, or else why it cannot be told, and what to do.
    pub(super) reasons: Vec<String>,
}

/// Findings that are held to one threshold.
pub(super) struct Checked<'a> {
    pub(super) findings: &'a [Finding],
    pub(super) threshold: f64,
    pub(super) are_rows: bool,
}

impl Outcome {
    /// Status 2 is for errors.
    pub(super) fn status(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Unclear => 3,
        }
    }
}

impl Gate {
    /// `doubts` are the reasons why the sides are not alike.
    pub(super) fn new(checked: &[Checked<'_>], doubts: &[String], has_single_runs: bool) -> Self {
        let list = |is_chosen: &dyn Fn(&Checked<'_>, &Finding) -> bool| {
            let chosen = checked.iter().flat_map(|group| {
                let findings = group.findings.iter().filter(|it| it.share >= MIN_SHARE);
                findings.filter(|finding| is_chosen(group, finding))
            });
            Some(some_of(chosen.map(describe))).filter(|list| !list.is_empty())
        };
        if let Some(slower) = list(&|_, finding| finding.verdict == Verdict::Slower) {
            return Self {
                outcome: Outcome::Failed,
                reasons: vec![format!("Slower: {slower}.")],
            };
        }
        let mut reasons = doubts.to_vec();
        if let Some(noisy) = list(&|group, finding| group.could_hide_a_slowdown(finding)) {
            let cure = match has_single_runs {
                true => "One run a side shows nothing of the noise. Give each a directory of five.",
                false => "Add runs, make them longer, or raise the threshold.",
            };
            reasons.push(format!("Noise could hide a slowdown of {noisy}. {cure}"));
        }
        if let Some(unmatched) = list(&|group, finding| group.is_unmatched(finding)) {
            reasons.push(format!(
                "The sides have too little in common to compare {unmatched}. Give both the same \
                 work, or sum kernels with --group."
            ));
        }
        let outcome = match reasons.is_empty() {
            true => Outcome::Passed,
            false => Outcome::Unclear,
        };
        Self { outcome, reasons }
    }
}

impl Checked<'_> {
    fn could_hide_a_slowdown(&self, finding: &Finding) -> bool {
        let Some(change) = finding.change else {
            return false;
        };
        let is_ruled_out = change.high <= self.threshold;
        match finding.verdict {
            Verdict::Same => !is_ruled_out && change.noise > self.threshold,
            // A sum that is unclear for another reason has a doubt of its own.
            Verdict::Unclear if change.low > 0.0 || change.high < 0.0 => false,
            Verdict::Unclear if change.fraction.abs() <= self.threshold => false,
            Verdict::Unclear => !(self.are_rows && is_ruled_out),
            _ => false,
        }
    }

    /// Kernels come and go, which the overall time covers. A kind of step should not.
    fn is_unmatched(&self, finding: &Finding) -> bool {
        let is_a_step = !self.are_rows && finding.name.is_some();
        finding.change.is_none() && (finding.verdict == Verdict::Unclear || is_a_step)
    }
}

fn describe(finding: &Finding) -> String {
    let mut text = finding.title();
    if finding.name.is_some() {
        text += &format!(" in {} time", clock_name(finding.clock));
    }
    match finding.change {
        Some(change) => {
            let (change, noise) = (100.0 * change.fraction, 100.0 * change.noise);
            format!("{text} ({change:+.1}% ±{noise:.1}%)")
        }
        None => text,
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.outcome {
            Outcome::Passed => "The gate passes.",
            Outcome::Failed => "The gate fails.",
            Outcome::Unclear => "The gate cannot tell.",
        })?;
        (self.reasons.iter()).try_for_each(|reason| write!(f, " {reason}"))
    }
}
