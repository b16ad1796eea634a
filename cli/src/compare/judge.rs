//! Gives each clock and each row its change and its verdict.

use std::fmt;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::estimate::{Change, Measurement, mean};
use super::side::{Key, Launches, Row, Sample, Side};
use crate::statistics::Clock;

/// Without repeated runs, a row with less of the total than this has no clear verdict.
const SMALL_SHARE: f64 = 0.01;

/// What `--format json` writes.
#[derive(Serialize)]
pub(super) struct Comparison {
    version: u32,
    /// What the times and counts are of.
    pub(super) per: Unit,
    pub(super) threshold: f64,
    pub(super) old_runs: usize,
    pub(super) new_runs: usize,
    pub(super) notes: Vec<String>,
    pub(super) overall: Vec<Finding>,
    /// The rows, whatever they are grouped by: on each clock, the largest effect first.
    pub(super) kernels: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unit {
    Frame,
    Run,
}

#[derive(Serialize)]
pub(super) struct Finding {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) shape: Option<String>,
    pub(super) clock: Clock,
    pub(super) verdict: Verdict,
    pub(super) change: Option<f64>,
    pub(super) standard_error: Option<f64>,
    /// The difference in time, as a fraction of the old total on this clock.
    pub(super) effect: Option<f64>,
    pub(super) old_count: f64,
    pub(super) new_count: f64,
    pub(super) old_ns: f64,
    pub(super) new_ns: f64,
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

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Comparison {
    pub(super) fn new(old: &Side, new: &Side, threshold: f64) -> Self {
        let runs = || old.runs.iter().chain(&new.runs);
        let framed = runs().filter(|run| run.frames > 0).count();
        let judge = Judge {
            sides: [&old.runs, &new.runs],
            unit: if framed == runs().count() {
                Unit::Frame
            } else {
                Unit::Run
            },
            threshold,
        };
        let mut notes = [&old.caveats[..], &new.caveats].concat();
        if framed > 0 && judge.unit == Unit::Run {
            notes.push("Not every run has frames, so whole runs are compared.".to_owned());
        }
        if runs().any(|run| run.nests) {
            notes.push(
                "Host zones nest, and the overall host time counts an inner one twice. \
                 Choose one level with --filter."
                    .to_owned(),
            );
        }
        if judge.has_single_runs() {
            notes.push(
                "With one run a side, noise is the spread within each run, which understates it. \
                 So a row under 1% of the total is unclear. For a sure verdict, compare two \
                 directories of five runs each."
                    .to_owned(),
            );
        }

        let overall = Clock::ALL.map(|clock| judge.overall(clock));
        let could_hide_a_change = |clock: &Finding| {
            let noise = 2.0 * clock.standard_error.unwrap_or(0.0);
            matches!(clock.verdict, Verdict::Same | Verdict::Unclear) && noise > threshold
        };
        if !judge.has_single_runs() && overall.iter().any(could_hide_a_change) {
            notes.push(
                "The noise exceeds the threshold, so it could hide a real change. \
                 Add runs, or make them all at once on one core, so that they meet the same machine."
                    .to_owned(),
            );
        }
        let keys = runs().flat_map(|run| run.rows.keys()).unique();
        let kernels = keys.map(|key| judge.row(key, &overall[key.clock as usize]));
        let mut kernels = kernels.collect_vec();
        let size = |row: &Finding| (row.new_ns - row.old_ns).abs();
        kernels.sort_by(|a, b| a.clock.cmp(&b.clock).then(size(b).total_cmp(&size(a))));
        let was_used = |clock: &Finding| clock.old_count + clock.new_count > 0.0;
        Self {
            version: 1,
            per: judge.unit,
            threshold,
            old_runs: old.runs.len(),
            new_runs: new.runs.len(),
            notes,
            overall: overall.into_iter().filter(was_used).collect(),
            kernels,
        }
    }
}

struct Judge<'a> {
    /// The old runs, and the new.
    sides: [&'a [Sample]; 2],
    unit: Unit,
    threshold: f64,
}

impl Judge<'_> {
    fn has_single_runs(&self) -> bool {
        self.sides.iter().all(|runs| runs.len() == 1)
    }

    fn overall(&self, clock: Clock) -> Finding {
        let launches = |run: &Sample| run.overall[clock as usize];
        let [old, new] = self.sides.map(|runs| self.per_unit(runs, launches).1);
        let finding = self.finding(clock, launches, Change::between(&old, &new));
        Finding {
            effect: finding.change,
            ..finding
        }
    }

    fn row(&self, key: &Key, overall: &Finding) -> Finding {
        let launches = |run: &Sample| run.rows.get(key).map(|row| row.all).unwrap_or_default();
        let rows = self.sides.map(|runs| {
            runs.iter()
                .filter_map(|run| run.rows.get(key))
                .collect_vec()
        });
        let mut row = self.finding(key.clock, launches, change_per_launch(&rows));
        let is_small =
            row.old_ns < SMALL_SHARE * overall.old_ns && row.new_ns < SMALL_SHARE * overall.new_ns;
        if is_small && self.has_single_runs() && row.change.is_some() {
            row.verdict = Verdict::Unclear;
        }
        Finding {
            name: Some(key.name.clone()),
            shape: key.shape.clone(),
            effect: (overall.old_ns > 0.0).then(|| (row.new_ns - row.old_ns) / overall.old_ns),
            ..row
        }
    }

    fn finding(
        &self,
        clock: Clock,
        launches: impl Fn(&Sample) -> Launches + Copy,
        change: Option<Change>,
    ) -> Finding {
        let [(old_count, old), (new_count, new)] =
            self.sides.map(|runs| self.per_unit(runs, launches));
        let change = change.filter(|_| new_count > 0.0);
        let verdict = match change {
            None if old_count == 0.0 && new_count > 0.0 => Verdict::New,
            None if new_count == 0.0 && old_count > 0.0 => Verdict::Gone,
            None => Verdict::Unclear,
            Some(change) => self.verdict(change),
        };
        Finding {
            name: None,
            shape: None,
            clock,
            verdict,
            change: change.map(|change| change.fraction),
            standard_error: change.map(|change| change.standard_error),
            effect: None,
            old_count,
            new_count,
            old_ns: mean(&old),
            new_ns: mean(&new),
        }
    }

    fn verdict(&self, change: Change) -> Verdict {
        match change.fraction.abs() {
            size if size <= self.threshold => Verdict::Same,
            size if size <= 2.0 * change.standard_error => Verdict::Unclear,
            _ if change.fraction > 0.0 => Verdict::Slower,
            _ => Verdict::Faster,
        }
    }

    /// The mean count of `launches` per frame or run, and each run's time per frame or run.
    fn per_unit(
        &self,
        runs: &[Sample],
        launches: impl Fn(&Sample) -> Launches,
    ) -> (f64, Vec<Measurement>) {
        let units = |run: &Sample| match self.unit {
            Unit::Frame => run.frames as f64,
            Unit::Run => 1.0,
        };
        let counts = runs.iter().map(|run| launches(run).count / units(run));
        let times = runs.iter().map(|run| each(launches(run), units(run)));
        (counts.sum::<f64>() / runs.len() as f64, times.collect())
    }
}

/// The time of `launches`, divided by `number`.
fn each(launches: Launches, number: f64) -> Measurement {
    Measurement {
        ns: launches.total_ns / number,
        variance: launches.variance / number.powi(2),
    }
}

/// The change in a row's time per launch. Both sides are given the old side's mix of the shapes that
/// they share, so that running more of a large shape does not pass for a slower kernel.
fn change_per_launch([old, new]: &[Vec<&Row>; 2]) -> Option<Change> {
    let has_shapes = |rows: &[&Row]| rows.iter().any(|row| row.has_shapes);
    if !has_shapes(old) || !has_shapes(new) {
        let [old, new] = [old, new].map(|rows| {
            let ran = rows.iter().filter(|row| row.all.count > 0.0);
            ran.map(|row| each(row.all, row.all.count)).collect_vec()
        });
        return Change::between(&old, &new);
    }
    let (old_shapes, new_shapes) = (pooled(old), pooled(new));
    let shared = old_shapes
        .iter()
        .filter(|(shape, _)| new_shapes.contains_key(*shape));
    // What the old launches of the shared shapes would have taken in one run. For a shape that it
    // did not have, the other runs of its side stand in.
    let replay = |row: &Row, side: &IndexMap<&str, Launches>| {
        let mut sum = Measurement::default();
        for (&shape, mix) in shared.clone() {
            let own = row.shapes.get(shape).filter(|own| own.count > 0.0);
            let launches = *own.unwrap_or(&side[shape]);
            let time = each(launches, launches.count / mix.count);
            sum.ns += time.ns;
            sum.variance += time.variance;
        }
        sum
    };
    let [old, new] = [(old, &old_shapes), (new, &new_shapes)]
        .map(|(rows, side)| rows.iter().map(|row| replay(row, side)).collect_vec());
    Change::between(&old, &new)
}

/// The launches of each shape in all of a side's runs.
fn pooled<'a>(rows: &[&'a Row]) -> IndexMap<&'a str, Launches> {
    let mut pooled = IndexMap::<_, Launches>::new();
    let shapes = rows.iter().flat_map(|row| &row.shapes);
    for (shape, launches) in shapes.filter(|(_, launches)| launches.count > 0.0) {
        let sum = pooled.entry(&**shape).or_default();
        sum.count += launches.count;
        sum.total_ns += launches.total_ns;
    }
    pooled
}
