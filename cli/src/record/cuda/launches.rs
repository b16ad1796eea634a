//! Keeps each launching call until its records have come, and counts those that get none.

use foldhash::HashMap;
use kernelscope::Submission;
use kernelscope_probe::CodeHash;

use super::graphs::Executable;

/// A graph or a batch of copies has any number of records. So a call that has had some is kept until this
/// many later calls have been made.
const KEEP_ANSWERED: u64 = 1 << 16;
/// A call that has had no record by then never will.
const KEEP_UNANSWERED: u64 = 1 << 20;

pub(super) enum Launched {
    Kernel(Option<CodeHash>),
    Graph(Executable),
    /// A copy of no bytes has no record.
    Copy,
    /// It should have no record, and is kept in case it does.
    Captured,
}

pub(super) struct LaunchCall {
    pub(super) launched: Launched,
    pub(super) submission: Submission,
    /// Whether it lies in the time that is recorded.
    is_wanted: bool,
    serial: u64,
    records: u64,
}

impl LaunchCall {
    /// How many of its records are missing. Where a copy or a graph has fewer than usual, that counts
    /// only if it `was_cut_off`. A graph that has never had a record counts as one launch.
    fn missing(&self, was_cut_off: bool) -> u64 {
        let expected = match &self.launched {
            Launched::Kernel(_) => 1,
            Launched::Graph(graph) if was_cut_off || self.records == 0 => graph.size.get().max(1),
            Launched::Copy => was_cut_off.into(),
            Launched::Graph(_) | Launched::Captured => 0,
        };
        expected.saturating_sub(self.records) * u64::from(self.is_wanted)
    }
}

#[derive(Default)]
pub(super) struct Launches {
    by_correlation: HashMap<u32, LaunchCall>,
    calls: u64,
    /// The serial number of the latest call that has had a record.
    latest_answered: u64,
    missing: u64,
}

impl Launches {
    pub(super) fn add(
        &mut self,
        correlation: u32,
        launched: Launched,
        submission: Submission,
        is_wanted: bool,
    ) {
        self.calls += 1;
        let serial = self.calls;
        let call = LaunchCall {
            launched,
            submission,
            is_wanted,
            serial,
            records: 0,
        };
        self.by_correlation.insert(correlation, call);
        if serial.is_multiple_of(KEEP_ANSWERED) {
            let old = self
                .by_correlation
                .extract_if(|_, call| match call.records {
                    0 => serial - call.serial > KEEP_UNANSWERED,
                    _ => serial - call.serial > KEEP_ANSWERED,
                });
            self.missing += old.map(|(_, call)| call.missing(false)).sum::<u64>();
        }
    }

    /// Counts a record for its call, and gives that call.
    pub(super) fn answer(&mut self, correlation: u32) -> Option<&LaunchCall> {
        let call = self.by_correlation.get_mut(&correlation)?;
        call.records += 1;
        self.latest_answered = self.latest_answered.max(call.serial);
        if let Launched::Graph(graph) = &call.launched {
            graph.size.update(|size| size.max(call.records));
        }
        Some(call)
    }

    pub(super) fn contains(&self, correlation: u32) -> bool {
        self.by_correlation.contains_key(&correlation)
    }

    /// Whether there has never been a call.
    pub(super) fn is_empty(&self) -> bool {
        self.calls == 0
    }

    /// How many launches have had no record. A process that ends without CUPTI's last flush `is_cut_short`,
    /// which cuts off its calls from the latest that has had a record on.
    pub(super) fn missing(&self, is_cut_short: bool) -> u64 {
        let missing =
            |call: &LaunchCall| call.missing(is_cut_short && call.serial >= self.latest_answered);
        self.missing + self.by_correlation.values().map(missing).sum::<u64>()
    }
}
