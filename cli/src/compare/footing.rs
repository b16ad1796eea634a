//! Decides what times are divided by, and whether the two sides did work that can be compared.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use itertools::Itertools;
use kernelscope::internal::statistics::CLOCKS;
use serde::Serialize;

use super::estimate::median;
use super::sample::{SAME_WORK, Sample};
use super::side::{Both, RunFile, SIDES};
use crate::statistics::{caveats, some_of};

/// A run that lost a larger part of its launches has no total to speak of.
const MAX_LOST: f64 = 0.01;
/// Runs whose lengths differ by less were probably stopped by the clock.
const SAME_LENGTH: f64 = 0.05;

const MARK_FRAMES: &str = "Give every run the same work, or mark each piece of it as a frame.";

/// What times and counts are of.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Unit {
    Frame,
    Step,
    #[default]
    Run,
}

impl Unit {
    pub(super) fn count_in(self, run: &RunFile) -> f64 {
        match self {
            Self::Frame => run.statistics.frames() as f64,
            Self::Step => run.steps(),
            Self::Run => 1.0,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Default)]
pub(super) struct Footing {
    pub(super) unit: Unit,
    /// Whether the kinds of step are compared.
    pub(super) compares_steps: bool,
    /// Whether the sides did different amounts of work, so that sums are taken at the old counts.
    pub(super) at_old_counts: bool,
    /// For each side, whether its sums may lack work that the other's have.
    pub(super) is_short: Both<bool>,
    /// What a reader should know.
    pub(super) notes: Vec<String>,
    /// Why this is not like with like, and what to do. No gate passes with any of these.
    pub(super) doubts: Vec<String>,
}

impl Footing {
    pub(super) fn new(
        sides: &Both<Vec<RunFile>>,
        samples: &Both<Vec<Sample>>,
        is_filtered: bool,
        threshold: f64,
    ) -> Self {
        let runs = || sides.iter().flatten();
        let tolerance = SAME_WORK.min(threshold / 2.0);
        let is_one = |ratio: f64| (ratio - 1.0).abs() <= tolerance;
        let all_have = |unit: Unit| runs().all(|run| unit.count_in(run) > 0.0);
        let [old_steps, new_steps] = steps(sides);
        // The very same launches in another number of steps were cut in two ways.
        let are_cut_apart = !is_one(new_steps / old_steps)
            && !is_filtered
            && count_ratios(samples, [0.0, 1.0]).into_iter().all(is_one);
        let has_steps = all_have(Unit::Step) && !are_cut_apart;
        let mut footing = Self {
            unit: match all_have(Unit::Frame) {
                true => Unit::Frame,
                false if has_steps => Unit::Step,
                false => Unit::Run,
            },
            // A step's times include the kernels that a filter leaves out.
            compares_steps: has_steps && !is_filtered,
            notes: caveats(runs().map(|run| (&*run.file, run.header()))),
            ..Self::default()
        };
        footing.check_losses(sides);
        footing.check_filters(sides);
        match footing.unit {
            Unit::Frame => {}
            Unit::Step => footing.check_steps(sides, tolerance),
            Unit::Run => footing.check_whole_runs(sides, samples, tolerance),
        }
        footing.check_clocks(samples);
        footing.check_devices(sides);
        if samples.iter().flatten().any(|it| it.may_count_twice) {
            footing.note(
                "Host zones nest. If --filter chose one inside another, the overall host time \
                 counts it twice.",
            );
        }
        footing
    }

    fn note(&mut self, text: &str) {
        self.notes.push(text.to_owned());
    }

    /// Work outside the steps, such as loading, weighs more per step in a shorter run.
    fn check_steps(&mut self, sides: &Both<Vec<RunFile>>, tolerance: f64) {
        let rhythms = || sides.iter().flatten().map(|run| &run.statistics.rhythm);
        let [old, new] = steps(sides);
        let why = if rhythms().any(|rhythm| rhythm.launches_forgotten > 0) {
            "The steps cover only the last launches".to_owned()
        } else if (new / old - 1.0).abs() > tolerance {
            format!("The old side ran {old} steps and the new {new}")
        } else {
            return;
        };
        self.at_old_counts = true;
        let text = format!("{why}, so kernels are compared at the old side's counts.");
        // Otherwise the time of a step shows launches that were added.
        let may_be_layers = rhythms()
            .flat_map(|it| &it.steps)
            .any(|kind| kind.is_repeat);
        match may_be_layers || !self.compares_steps {
            true => self.doubts.push(format!(
                "{text} That would hide added launches. {MARK_FRAMES}"
            )),
            false => self.notes.push(text),
        }
    }

    fn check_whole_runs(
        &mut self,
        sides: &Both<Vec<RunFile>>,
        samples: &Both<Vec<Sample>>,
        tolerance: f64,
    ) {
        let mut runs = sides.iter().flatten();
        if runs.any(|run| run.statistics.frames() > 0 || run.steps() > 0.0) {
            self.note("The runs have no frames or steps in common, so whole runs are compared.");
        }
        if self
            .mark_short(sides, |run| !run.header().complete)
            .is_some()
        {
            self.doubts.push(
                "An incomplete run did an unknown part of its work. Let the program end, or mark \
                 its frames."
                    .to_owned(),
            );
        }

        if self.is_short.contains(&true) {
            return;
        }
        // A change to a few kernels moves one quartile at most.
        let [low, typical, high] = count_ratios(samples, [0.25, 0.5, 0.75]);
        let (is_less, is_more) = (high < 1.0 - tolerance, low > 1.0 + tolerance);
        if !is_less && !is_more {
            return;
        }
        let length =
            |runs: &Vec<RunFile>| median(runs.iter().map(|run| run.header().wall_ns as f64));
        let [old_ns, new_ns] = sides.each_ref().map(length);
        // In a fixed time, slower kernels are launched less often, and their total hardly moves.
        // The first release wrote no length, so there fewer launches are taken for that sign.
        self.at_old_counts = match old_ns.min(new_ns) {
            0.0 => is_less,
            _ => (new_ns / old_ns - 1.0).abs() <= SAME_LENGTH,
        };
        let mut text = format!("The new side made {typical:.2} times as many launches");
        text += match self.at_old_counts {
            true => ", so kernels are compared at the old side's counts. ",
            false => ", which may be another amount of work. ",
        };
        if is_less || self.at_old_counts {
            self.is_short[1] = true;
            self.doubts.push(text + MARK_FRAMES);
        } else {
            self.notes.push(text + MARK_FRAMES);
        }
    }

    fn check_losses(&mut self, sides: &Both<Vec<RunFile>>) {
        let lost_much = |run: &RunFile| {
            let header = run.header();
            let lost: f64 = header.losses().map(|(_, count)| count as f64).sum();
            lost > MAX_LOST * header.launched as f64
        };
        if let Some(files) = self.mark_short(sides, lost_much) {
            self.doubts.push(format!(
                "Over 1% of the launches were lost in {files}. Cure the cause of the loss, and \
                 measure again."
            ));
        }
    }

    /// A profiler's filter, pause or range of frames on one side alone takes work from that side.
    fn check_filters(&mut self, sides: &Both<Vec<RunFile>>) {
        let left_out_over = |part: f64, run: &RunFile| {
            let header = run.header();
            header.from_filtered_trace || header.filtered as f64 > part * header.launched as f64
        };
        let left_out_much = |run: &RunFile| left_out_over(MAX_LOST, run);
        let is_whole = |runs: &Vec<RunFile>| !runs.iter().any(|run| left_out_over(0.0, run));
        if sides.iter().any(is_whole)
            && let Some(files) = self.mark_short(sides, left_out_much)
        {
            self.doubts.push(format!(
                "Launches were filtered out in {files}, and none on the other side. Record both \
                 with the same options."
            ));
        }
    }

    /// Marks the sides that have such a run, and names the files if there are any.
    fn mark_short(
        &mut self,
        sides: &Both<Vec<RunFile>>,
        is_short: impl Fn(&RunFile) -> bool,
    ) -> Option<String> {
        for (marked, runs) in self.is_short.iter_mut().zip(sides) {
            *marked |= runs.iter().any(&is_short);
        }
        let short = sides.iter().flatten().filter(|run| is_short(run));
        Some(some_of(short.map(|run| &run.file).unique())).filter(|files| !files.is_empty())
    }

    /// Work that moves to the other clock leaves nothing to compare on either.
    fn check_clocks(&mut self, samples: &Both<Vec<Sample>>) {
        let uneven = CLOCKS.into_iter().filter_map(|clock| {
            let has_it = |sample: &Sample| sample.overall.contains_key(&clock);
            match samples.each_ref().map(|it| it.iter().any(has_it)) {
                _ if samples.iter().flatten().map(has_it).all_equal() => None,
                [true, true] => Some(format!("some runs have {clock} time")),
                [_, new] => Some(format!(
                    "the {} side has {clock} time",
                    SIDES[usize::from(new)]
                )),
            }
        });
        let uneven = uneven.collect_vec().join(", and only ");
        if !uneven.is_empty() {
            self.doubts.push(format!(
                "Only {uneven}. See whether the work fell back to another processor, and measure \
                 both sides in the same way."
            ));
        }
    }

    fn check_devices(&mut self, sides: &Both<Vec<RunFile>>) {
        let devices = sides
            .each_ref()
            .map(|runs| BTreeSet::from_iter(runs.iter().flat_map(|run| &run.header().devices)));
        // Earlier releases did not name the devices.
        if devices.iter().any(BTreeSet::is_empty) || devices[0] == devices[1] {
            return;
        }
        let [old, new] = devices.map(|all| all.iter().map(|it| &it.name).dedup().join(", "));
        if old == new {
            return self.note("The drivers differ, which may be the cause of a change.");
        }
        self.doubts.push(format!(
            "The devices differ: {old} against {new}. To judge a change of the program, run both \
             sides on one kind of device."
        ));
    }
}

/// The steps in a typical run of each side.
fn steps(sides: &Both<Vec<RunFile>>) -> Both<f64> {
    (sides.each_ref()).map(|runs| median(runs.iter().map(RunFile::steps)))
}

/// How many times as often the new side launched each kernel and shape that both sides have, at some
/// `quantiles` of the old side's launches.
fn count_ratios<const N: usize>(samples: &Both<Vec<Sample>>, quantiles: [f64; N]) -> [f64; N] {
    let [old, new] = samples.each_ref().map(|runs| {
        let mut counts = HashMap::<_, f64>::new();
        for (&clock, row) in runs.iter().flat_map(|run| &run.overall) {
            for (&part, launches) in &row.parts {
                *counts.entry((clock, part)).or_default() += launches.count / runs.len() as f64;
            }
        }
        counts
    });
    let shared = old
        .iter()
        .filter_map(|(part, &count)| Some((new.get(part)? / count, count)));
    let shared = shared.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    let launches: f64 = shared.iter().map(|(_, count)| count).sum();
    quantiles.map(|quantile| {
        let mut seen = 0.0;
        let found = shared.iter().find(|(_, count)| {
            seen += count;
            seen >= quantile * launches
        });
        found.map_or(1.0, |&(ratio, _)| ratio)
    })
}
