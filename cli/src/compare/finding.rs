//! What is found about one time: a kind of step's, a clock's, or a row's.

use kernelscope::Clock;
use serde::{Serialize, Serializer};

use super::estimate::{Basis, Change, Time, Verdict, judge, median};
use super::side::Both;

#[derive(Serialize)]
pub(super) struct Finding {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) shape: Option<String>,
    /// `None` for a step's wall time.
    #[serde(serialize_with = "clock_or_wall")]
    pub(super) clock: Option<Clock>,
    pub(super) verdict: Verdict,
    #[serde(flatten, serialize_with = "members")]
    pub(super) change: Option<Change>,
    /// The difference in time, as a fraction of the old total on this clock.
    pub(super) effect: Option<f64>,
    pub(super) old_count: f64,
    pub(super) new_count: f64,
    pub(super) old_ns: f64,
    pub(super) new_ns: f64,
    /// Its part of the time on its clock, on the side where that is larger.
    #[serde(skip)]
    pub(super) share: f64,
}

impl Finding {
    /// `shown` has each run's time, and `judged` the times that the verdict is on.
    pub(super) fn new(
        counts: Both<f64>,
        shown: &Both<Vec<Time>>,
        [old, new]: &Both<Vec<Time>>,
        threshold: f64,
    ) -> Self {
        let (verdict, change) = match (counts, judge(old, new, threshold)) {
            ([0.0, _], _) => (Verdict::New, None),
            ([_, 0.0], _) => (Verdict::Gone, None),
            (_, None) => (Verdict::Unclear, None),
            (_, Some((verdict, change))) => (verdict, Some(change)),
        };
        let basis = change.map_or(Basis::Median, |change| change.basis);
        let [old_ns, new_ns] = shown.each_ref().map(|runs| typical(runs, basis));
        Self {
            name: None,
            shape: None,
            clock: None,
            verdict,
            change,
            effect: None,
            old_count: counts[0],
            new_count: counts[1],
            old_ns,
            new_ns,
            share: 1.0,
        }
    }

    pub(super) fn basis(&self) -> Basis {
        self.change.map_or(Basis::Median, |change| change.basis)
    }

    /// What a table or a sentence calls it.
    pub(super) fn title(&self) -> String {
        match (&self.name, &self.shape, self.clock) {
            (Some(name), Some(shape), _) => format!("{name} [{shape}]"),
            (Some(name), None, _) => name.clone(),
            (None, _, clock) => format!("{} time", clock_name(clock)),
        }
    }
}

/// The time of a typical one of `runs`.
pub(super) fn typical(runs: &[Time], basis: Basis) -> f64 {
    median(runs.iter().map(|time| time.of(basis)))
}

pub(super) fn clock_name(clock: Option<Clock>) -> &'static str {
    clock.map_or("wall", Clock::name)
}

fn clock_or_wall<S: Serializer>(clock: &Option<Clock>, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(clock_name(*clock))
}

/// The keys are there, as `null`, even where there is no change.
fn members<S: Serializer>(change: &Option<Change>, out: S) -> Result<S::Ok, S::Error> {
    let members = serde_json::json!({
        "change": change.map(|it| it.fraction),
        "low": change.map(|it| it.low),
        "high": change.map(|it| it.high),
        "standard_error": change.map(|it| it.standard_error),
        "basis": change.map(|it| it.basis),
    });
    members.serialize(out)
}
