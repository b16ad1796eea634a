//! Compares the overall time on each clock, and the time of each row.

use indexmap::IndexMap;
use itertools::Itertools;
use kernelscope::internal::statistics::CLOCKS;

use super::estimate::{Basis, Time, Verdict};
use super::finding::{Finding, typical};
use super::footing::Footing;
use super::sample::{Launches, RowKey, RowSample, Sample};
use super::side::{Both, RunFile};

/// A row has no change per launch unless the shapes that both sides ran have this much of its old time.
const MIN_SHARED: f64 = 0.5;

/// One row in each run, or `None` where a run lacks it.
type AcrossRuns<'a> = Both<Vec<Option<&'a RowSample>>>;

pub(super) struct Judge<'a> {
    samples: &'a Both<Vec<Sample>>,
    footing: &'a Footing,
    /// The frames or steps of each run, or 1.
    units: Both<Vec<f64>>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        sides: &Both<Vec<RunFile>>,
        samples: &'a Both<Vec<Sample>>,
        footing: &'a Footing,
    ) -> Self {
        let units =
            |runs: &Vec<RunFile>| runs.iter().map(|run| footing.unit.count_in(run)).collect();
        Self {
            samples,
            footing,
            units: sides.each_ref().map(units),
        }
    }

    /// A finding for each clock that measured anything.
    pub(super) fn overall(&self, threshold: f64) -> Vec<Finding> {
        let findings = CLOCKS.into_iter().filter_map(|clock| {
            let series = self.series(|sample| sample.overall.get(&clock));
            series.iter().flatten().flatten().next()?;
            let finding = self.finding(&series, threshold);
            Some(Finding {
                clock: Some(clock),
                effect: finding.change.map(|change| change.fraction),
                ..finding
            })
        });
        findings.collect()
    }

    /// A finding for each row: clock by clock, the largest effect first.
    pub(super) fn rows(&self, threshold: f64) -> Vec<Finding> {
        let mut findings = Vec::new();
        for clock in CLOCKS {
            let overall = self.series(|sample| sample.overall.get(&clock));
            let whole = self.per_unit(&overall, |row| row.own);
            let keys = self.samples.iter().flatten().flat_map(|it| it.rows.keys());
            let keys = keys.filter(|key| key.clock == clock).unique();
            let rows = keys.map(|key| self.row(key, &whole, threshold));
            let size = |row: &Finding| row.effect.unwrap_or(row.new_ns - row.old_ns).abs();
            findings.extend(rows.sorted_by(|a, b| size(b).total_cmp(&size(a))));
        }
        findings
    }

    /// `whole` has each run's overall time on the row's clock.
    fn row(&self, key: &RowKey, whole: &Both<Vec<Time>>, threshold: f64) -> Finding {
        let series = self.series(|sample| sample.rows.get(key));
        let finding = self.finding(&series, threshold);
        let of_sides =
            |times: &Both<Vec<Time>>, basis| times.each_ref().map(|it| typical(it, basis));
        let [whole_ns, _] = of_sides(whole, finding.basis());
        let [old_ns, new_ns] = of_sides(&self.per_unit(&series, |row| row.own), finding.basis());
        let difference = match finding.change {
            Some(change) if self.footing.at_old_counts => old_ns * change.fraction,
            _ => new_ns - old_ns,
        };
        let times = of_sides(&self.per_unit(&series, |row| row.all().time), Basis::Mean);
        let shares = times.into_iter().zip(of_sides(whole, Basis::Mean));
        Finding {
            name: Some(key.name.clone()),
            shape: key.shape.clone(),
            clock: Some(key.clock),
            effect: (whole_ns > 0.0).then(|| difference / whole_ns),
            share: shares
                .map(|(ns, whole_ns)| ns / whole_ns)
                .fold(0.0, f64::max),
            ..finding
        }
    }

    /// A kernel is judged by its time per launch, and a sum by its time per frame, step or run.
    fn finding(&self, series: &AcrossRuns<'_>, threshold: f64) -> Finding {
        let counts = [0, 1].map(|side| {
            let runs = series[side].iter().zip(&self.units[side]);
            let counts = runs.filter_map(|(row, units)| Some((*row)?.all().count / units));
            counts.fold(0.0, |sum, count| sum + count) / series[side].len() as f64
        });
        let times = self.per_unit(series, |row| row.all().time);
        let is_sum = series.iter().flatten().flatten().any(|row| row.is_sum);
        let mut finding = match is_sum && !self.footing.at_old_counts {
            true => Finding::new(counts, &times, &times, threshold),
            false => Finding::new(counts, &times, &at_old_counts(series), threshold),
        };
        if let Some(change) = finding.change.filter(|_| self.footing.at_old_counts) {
            finding.new_ns = finding.old_ns * (1.0 + change.fraction);
        }
        // A side that may lack some of its work looks faster than it is.
        let [old_is_short, new_is_short] = self.footing.is_short;
        let is_spoilt = match finding.verdict {
            Verdict::Slower => old_is_short && !self.footing.at_old_counts,
            Verdict::Same | Verdict::Faster => old_is_short || new_is_short,
            _ => false,
        };
        if is_sum && is_spoilt {
            finding.verdict = Verdict::Unclear;
        }
        finding
    }

    fn series(&self, row: impl Fn(&'a Sample) -> Option<&'a RowSample>) -> AcrossRuns<'a> {
        (self.samples.each_ref()).map(|runs| runs.iter().map(&row).collect())
    }

    /// Each run's `time` of a row, per frame, step or run.
    fn per_unit(
        &self,
        series: &AcrossRuns<'_>,
        time: impl Fn(&RowSample) -> Time,
    ) -> Both<Vec<Time>> {
        [0, 1].map(|side| {
            let runs = series[side].iter().zip(&self.units[side]);
            let times =
                runs.map(|(row, units)| row.map(&time).unwrap_or_default().times(1.0 / units));
            times.collect()
        })
    }
}

/// What the old side's launches would have taken in each run that has the row. It covers the shapes
/// that both sides ran, so that running more of a large shape does not pass for a slower kernel.
fn at_old_counts(series: &AcrossRuns<'_>) -> Both<Vec<Time>> {
    let pooled = series.each_ref().map(|runs| {
        let mut pooled = IndexMap::<_, Launches>::new();
        for (&part, &launches) in runs.iter().flatten().flat_map(|row| &row.parts) {
            *pooled.entry(part).or_default() += launches;
        }
        pooled
    });
    let [old, new] = &pooled;
    let shared = old.iter().filter(|(part, _)| new.contains_key(*part));
    let shared_ns: f64 = shared.clone().map(|(_, it)| it.time.by_mean).sum();
    let old_ns: f64 = old.values().map(|it| it.time.by_mean).sum();
    if shared_ns < MIN_SHARED * old_ns {
        return Both::default();
    }
    [0, 1].map(|side| {
        let replay = |row: &&RowSample| {
            let mut sum = Time::default();
            for (part, mix) in shared.clone() {
                // For a shape that this run did not have, the other runs of its side stand in.
                let launches = row.parts.get(part).unwrap_or(&pooled[side][part]);
                sum += launches.time.times(mix.count / launches.count);
            }
            sum
        };
        series[side].iter().flatten().map(replay).collect()
    })
}
