//! Holds a process's activities back, since CUPTI hands them over in no order and Tracy needs them in order.
//!
//! The wait also lets a launch call arrive that returned only after its kernel had been reported.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::vec::Drain;

use kernelscope_probe::cuda::Activity;

/// Three of the probe's flushes.
const HOLD: Duration = Duration::from_millis(300);
/// A long copy returns well after its first part is reported. Some work has no call that the probe sees.
const HOLD_WITHOUT_CALL: Duration = Duration::from_secs(10);
/// With more than this many waiting, the older half goes on at once.
const MAX_HELD: usize = 1 << 17;
/// The waiting activities are sorted at most this often.
const STEP: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Held {
    activities: Vec<Activity>,
    latest_start_ns: u64,
    /// What the latest start was at some moments in the past, from the oldest.
    history: VecDeque<(Instant, u64)>,
}

impl Held {
    pub(super) fn add(&mut self, activity: Activity) {
        self.latest_start_ns = self.latest_start_ns.max(activity.start_ns);
        self.activities.push(activity);
    }

    /// Those that have waited long enough by `now`, with any that began before them.
    pub(super) fn take_due(
        &mut self,
        now: Instant,
        has_call: impl Fn(&Activity) -> bool,
    ) -> Drain<'_, Activity> {
        let is_full = self.activities.len() > MAX_HELD;
        if !is_full && self.history.back().is_some_and(|&(at, _)| now - at < STEP) {
            return self.activities.drain(..0);
        }
        self.history.push_back((now, self.latest_start_ns));
        let latest_start_before = |wait| {
            let earlier = self.history.iter().rfind(|&&(at, _)| now - at >= wait);
            earlier.map(|&(_, start_ns)| start_ns)
        };
        let limits = [HOLD_WITHOUT_CALL, HOLD].map(latest_start_before);
        self.history.retain(|&(at, _)| now - at < HOLD_WITHOUT_CALL);

        self.activities.sort_by_key(|it| it.start_ns);
        let is_due = |it: &&Activity| Some(it.start_ns) <= limits[usize::from(has_call(it))];
        let forced = if is_full {
            self.activities.len() - MAX_HELD / 2
        } else {
            0
        };
        let due = self.activities[forced..].iter().take_while(is_due).count();
        self.activities.drain(..forced + due)
    }

    pub(super) fn into_all(mut self) -> impl Iterator<Item = Activity> {
        self.activities.sort_by_key(|it| it.start_ns);
        self.activities.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use kernelscope_probe::cuda::{Transfer, Work};

    use super::*;

    #[test]
    fn one_that_comes_late_goes_before_those_that_began_after_it_and_one_without_a_call_waits_longer()
     {
        let work = Work::Transfer(Transfer::Memset, 1);
        let at = |start_ns| Activity {
            start_ns,
            end_ns: 99,
            device: 0,
            stream: 7,
            correlation: 1,
            node: 0,
            work,
        };
        let (mut held, begin) = (Held::default(), Instant::now());
        let mut step = |added: &[u64], ms| {
            added.iter().for_each(|&it| held.add(at(it)));
            Vec::from_iter(
                held.take_due(begin + Duration::from_millis(ms), |it| it.start_ns != 50)
                    .map(|it| it.start_ns),
            )
        };
        assert_eq!(step(&[30, 20], 0), [0; 0]);
        assert_eq!(step(&[40, 10], 200), [0; 0]);
        assert_eq!(step(&[], 300), [10, 20, 30]);
        assert_eq!(step(&[50, 60], 500), [40]);
        assert_eq!(step(&[], 9000), [0; 0]);
        assert_eq!(step(&[], 10_500), [50, 60]);
    }
}
