//! How much a time has changed from the old runs to the new, and how sure that is.
//!
//! The arithmetic is on logarithms, so that a change is a ratio, and noise is relative.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

/// With fewer runs on a side, ranks give no interval of 95%.
const RUNS_FOR_RANKS: usize = 4;

/// One run a side shows nothing of how runs differ. They are taken to scatter by 15%, as they do on
/// a shared machine, and 19 in 20 such pairs are within this factor of each other.
const SINGLE_RUN_FACTOR: f64 = 1.5;

/// A time as one run measured it, in nanoseconds, in two ways.
#[derive(Clone, Copy, Default)]
pub(super) struct Time {
    /// As if each launch had taken the median of its shape. One preempted launch does not move it.
    pub(super) by_median: f64,
    /// As it was. A slower tail moves it.
    pub(super) by_mean: f64,
}

/// Which of the two ways a verdict rests on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Basis {
    #[default]
    Median,
    Mean,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    Slower,
    Faster,
    Same,
    Unclear,
    New,
    Gone,
}

/// A change and its interval of 95%, as fractions of the old time.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) fraction: f64,
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) standard_error: f64,
    /// How far the interval reaches towards 0, which is what a change must exceed. For a change within
    /// the threshold it is half the interval's width, since a slowdown could hide on either side.
    pub(super) noise: f64,
    pub(super) basis: Basis,
}

impl Time {
    /// One that is the same in both ways.
    pub(super) fn exactly(ns: u64) -> Self {
        let (by_median, by_mean) = (ns as f64, ns as f64);
        Self { by_median, by_mean }
    }

    pub(super) fn of(self, basis: Basis) -> f64 {
        match basis {
            Basis::Median => self.by_median,
            Basis::Mean => self.by_mean,
        }
    }

    pub(super) fn times(self, factor: f64) -> Self {
        Self {
            by_median: self.by_median * factor,
            by_mean: self.by_mean * factor,
        }
    }
}

impl std::ops::AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        self.by_median += other.by_median;
        self.by_mean += other.by_mean;
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The verdict on a time that each run measured. `None` if a side has no run.
pub(super) fn judge(old: &[Time], new: &[Time], threshold: f64) -> Option<(Verdict, Change)> {
    if old.is_empty() || new.is_empty() {
        return None;
    }
    let [medians, means] = [Basis::Median, Basis::Mean].map(|basis| Logs::new(old, new, basis));
    let (by_median, by_mean) = (medians.change(threshold), means.change(threshold));
    let verdict = match by_median.fraction {
        change if change.abs() <= threshold => Verdict::Same,
        _ if by_median.low > 0.0 => Verdict::Slower,
        _ if by_median.high < 0.0 => Verdict::Faster,
        _ => Verdict::Unclear,
    };
    let mean_counts = by_mean.fraction.abs() > threshold
        && (means.are_far_apart() || is_slower_without_the_slowest(old, new));
    let may_be_slower = verdict != Verdict::Same && by_median.fraction > 0.0;
    Some(match verdict {
        Verdict::Slower => (verdict, by_median),
        _ if mean_counts && by_mean.fraction > 0.0 => (Verdict::Slower, by_mean),
        Verdict::Faster => (verdict, by_median),
        _ if mean_counts && !may_be_slower => (Verdict::Faster, by_mean),
        _ => (verdict, by_median),
    })
}

/// A new run that is slower still adds to the standard error, and must not hide the others that way.
fn is_slower_without_the_slowest(old: &[Time], new: &[Time]) -> bool {
    let by_mean = |a: &Time, b: &Time| a.by_mean.total_cmp(&b.by_mean);
    let mut rest = new.iter().copied().sorted_by(by_mean).collect_vec();
    rest.pop();
    let means = Logs::new(old, &rest, Basis::Mean);
    means.has_ranks() && means.mean_shift() > 0.0 && means.are_far_apart()
}

/// The middle one of `values`, or the mean of the middle two. It is 0 for none.
pub(super) fn median(values: impl Iterator<Item = f64>) -> f64 {
    match &values.sorted_by(f64::total_cmp).collect_vec()[..] {
        [] => 0.0,
        all => all[(all.len() - 1) / 2].midpoint(all[all.len() / 2]),
    }
}

/// The logarithms of each side's times.
struct Logs {
    old: Vec<f64>,
    new: Vec<f64>,
    basis: Basis,
    /// Each new run less each old one, in order.
    differences: Vec<f64>,
}

impl Logs {
    fn new(old: &[Time], new: &[Time], basis: Basis) -> Self {
        // A time of zero has no logarithm.
        let log = |time: &Time| time.of(basis).max(1e-3).ln();
        let [old, new] = [old, new].map(|runs| runs.iter().map(log).collect_vec());
        let pairs = new.iter().cartesian_product(&old);
        let differences = pairs.map(|(new, old)| new - old).sorted_by(f64::total_cmp);
        Self {
            differences: differences.collect(),
            old,
            new,
            basis,
        }
    }

    fn has_ranks(&self) -> bool {
        self.old.len().min(self.new.len()) >= RUNS_FOR_RANKS
    }

    /// The median of all ratios and its interval (Hodges and Lehmann), or with few runs Student's.
    fn change(&self, threshold: f64) -> Change {
        let (shift, low, high) = if self.has_ranks() {
            let (all, outside) = (&self.differences, self.ratios_outside());
            let shift = median(all.iter().copied());
            (shift, all[outside], all[all.len() - 1 - outside])
        } else {
            let (shift, margin) = (self.mean_shift(), self.students_t() * self.standard_error());
            (shift, shift - margin, shift + margin)
        };
        let [fraction, low, high] = [shift, low, high].map(f64::exp_m1);
        Change {
            fraction,
            low,
            high,
            noise: match fraction {
                _ if fraction > threshold => fraction - low,
                _ if fraction < -threshold => high - fraction,
                _ => (high - low) / 2.0,
            },
            standard_error: shift.exp() * self.standard_error(),
            basis: self.basis,
        }
    }

    /// The stricter test, for means. The sides must be four standard errors apart, and more where
    /// few runs leave that error itself in doubt.
    fn are_far_apart(&self) -> bool {
        let errors = match self.degrees_of_freedom() {
            0 => 6.0,
            _ => f64::max(4.0, 1.5 * self.students_t()),
        };
        self.mean_shift().abs() > errors * self.standard_error()
    }

    /// How many ratios lie beyond each end of the interval: the critical value of Mann and Whitney's
    /// U, by its normal approximation.
    fn ratios_outside(&self) -> usize {
        let (n, m) = (self.old.len() as f64, self.new.len() as f64);
        let deviation = (n * m * (n + m + 1.0) / 12.0).sqrt();
        (n * m / 2.0 - 1.96 * deviation - 0.5) as usize
    }

    fn mean_shift(&self) -> f64 {
        mean(&self.new) - mean(&self.old)
    }

    fn degrees_of_freedom(&self) -> usize {
        self.old.len() + self.new.len() - 2
    }

    /// Both sides are taken to scatter alike, so a single run borrows the other side's scatter.
    fn standard_error(&self) -> f64 {
        let squares = |runs: &[f64]| {
            let mean = mean(runs);
            runs.iter().map(|run| (run - mean).powi(2)).sum::<f64>()
        };
        let variance = match self.degrees_of_freedom() {
            0 => return SINGLE_RUN_FACTOR.ln() / 2.0,
            degrees => (squares(&self.old) + squares(&self.new)) / degrees as f64,
        };
        (variance / self.old.len() as f64 + variance / self.new.len() as f64).sqrt()
    }

    /// Half the width of an interval of 95%, in standard errors.
    fn students_t(&self) -> f64 {
        match self.degrees_of_freedom() {
            0 => 2.0,
            degrees @ 1..=7 => [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36][degrees - 1],
            degrees => 1.96 + 2.8 / degrees as f64,
        }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
