//! Compares the wall time and the device time of each kind of step.
//!
//! A kind's letter is its rank in one run, so kinds are matched by the kernels that they launch.

use std::collections::HashMap;

use itertools::Itertools;
use kernelscope::Clock;
use kernelscope::internal::statistics::steps::StepKind;

use super::estimate::{Time, median};
use super::finding::Finding;
use super::side::{Both, RunFile};

/// Kinds that have less in common are not the same.
const MIN_LIKENESS: f64 = 1.0 / 3.0;
/// A kind with less of a run's time in steps is left out, as the odd piece at its start or end is.
const MIN_SHARE: f64 = 0.01;
/// Only the longest kinds of a run are looked at, which holds all that reach that share.
const MAX_KINDS: usize = 100;

/// One kind of step, in every run that has it.
struct Matched<'r> {
    first: &'r StepKind,
    kernels: Profile<'r>,
    runs: Both<Vec<&'r StepKind>>,
    /// Its largest part of any run's time in steps.
    share: f64,
}

/// The launches of each kernel in one step.
type Profile<'r> = HashMap<&'r str, f64>;

/// Two findings for each kind, on its wall time and its device time.
pub(super) fn compare(sides: &Both<Vec<RunFile>>, threshold: f64) -> Vec<Finding> {
    let mut matched = Vec::new();
    for (side, runs) in sides.iter().enumerate() {
        for run in runs {
            add(&mut matched, side, &run.statistics.rhythm.steps);
        }
    }
    matched.retain(|kind| kind.share >= MIN_SHARE);
    let mut letters = HashMap::<_, usize>::new();
    let findings = matched.iter().flat_map(|kind| {
        // Two kinds may have had one letter in different runs.
        let earlier = letters.entry(&kind.first.kind).or_default();
        let name = format!("step {}{}", kind.first.kind, "'".repeat(*earlier));
        *earlier += 1;
        [None, Some(Clock::Device)].map(|clock| Finding {
            name: Some(name.clone()),
            ..kind.finding(clock, threshold)
        })
    });
    findings.collect()
}

impl Matched<'_> {
    fn finding(&self, clock: Option<Clock>, threshold: f64) -> Finding {
        let time = |kind: &&StepKind| Time::exactly(clock.map_or(kind.wall_ns, |_| kind.busy_ns));
        let sides = self.runs.each_ref();
        let times = sides.map(|runs| runs.iter().map(time).collect());
        let counts = sides.map(|runs| median(runs.iter().map(|kind| kind.count as f64)));
        Finding {
            clock,
            share: self.share,
            ..Finding::new(counts, &times, &times, threshold)
        }
    }
}

/// Gives each of a run's `kinds` to the most alike of `matched`, or else adds it there.
fn add<'r>(matched: &mut Vec<Matched<'r>>, side: usize, kinds: &'r [StepKind]) {
    let time = |kind: &StepKind| kind.count as f64 * kind.wall_ns as f64;
    let whole_ns = kinds.iter().map(time).sum::<f64>().max(1.0);
    let kinds = &kinds[..kinds.len().min(MAX_KINDS)];
    let profiles = kinds.iter().map(profile).collect_vec();
    let pairs = (0..kinds.len()).cartesian_product(0..matched.len());
    let pairs = pairs.map(|(at, to)| (likeness(&profiles[at], &matched[to].kernels), at, to));
    let pairs = pairs.filter(|pair| pair.0 >= MIN_LIKENESS);
    let mut places = vec![None; kinds.len()];
    for (_, at, to) in pairs.sorted_by(|a, b| b.0.total_cmp(&a.0)) {
        if places[at].is_none() && !places.contains(&Some(to)) {
            places[at] = Some(to);
        }
    }
    for ((kind, kernels), place) in kinds.iter().zip(profiles).zip(places) {
        let place = place.unwrap_or_else(|| {
            matched.push(Matched {
                first: kind,
                kernels,
                runs: Both::default(),
                share: 0.0,
            });
            matched.len() - 1
        });
        let sum = &mut matched[place];
        sum.runs[side].push(kind);
        sum.share = sum.share.max(time(kind) / whole_ns);
    }
}

fn profile(kind: &StepKind) -> Profile<'_> {
    let launches = kind.kernels.iter().map(|it| (&*it.name, it.count as f64));
    launches.into_grouping_map().sum()
}

/// The launches that both have, as a part of those that either has.
fn likeness(a: &Profile<'_>, b: &Profile<'_>) -> f64 {
    let shared = a
        .iter()
        .filter_map(|(name, count)| Some(count.min(*b.get(name)?)));
    let shared: f64 = shared.sum();
    shared / (a.values().chain(b.values()).sum::<f64>() - shared).max(1.0)
}
