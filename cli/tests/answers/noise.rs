//! How often `compare` is wrong, on a simulated machine whose speed swings and whose launches are
//! preempted. Each kernel meets a machine of its own, so each row is a trial.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{Desk, kernel, run_of, with};

const LAUNCHES: usize = 50;

/// Seeded, so that the figures are the same everywhere.
struct Machine {
    state: u64,
    /// The relative deviation of its speed from run to run.
    swing: f64,
    /// The chance that a launch takes twenty times as long.
    preemption: f64,
}

impl Machine {
    /// From 0 to 1, by Knuth's linear congruential generator.
    fn uniform(&mut self) -> f64 {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005);
        self.state = self.state.wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A factor around 1, whose logarithm is close to normal.
    fn factor(&mut self, deviation: f64) -> f64 {
        let normal = (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0;
        (deviation * normal).exp()
    }

    /// One kernel in one run. Its launch number `n` has `work(n)` times the usual work.
    fn kernel(&mut self, name: usize, work: fn(usize) -> f64) -> Value {
        let usual_ns = 10_000.0 * self.factor(self.swing);
        let launches = (0..LAUNCHES).map(|at| {
            let is_preempted = self.uniform() < self.preemption;
            let ns = usual_ns * work(at) * self.factor(0.02);
            (if is_preempted { 20.0 * ns } else { ns }) as u64 / 100 * 100
        });
        let launches = launches.sorted().collect_vec();
        let total: u64 = launches.iter().sum();
        let histogram = launches.iter().dedup_with_count();
        let figures = json!({
            "total_ns": total, "self_ns": total, "min_ns": launches[0], "max_ns": launches.last(),
            "histogram": histogram.map(|(count, ns)| (ns, count)).collect_vec(),
        });
        with(kernel(&name.to_string(), LAUNCHES as u64, 0), figures)
    }

    /// The rows that are called slower, when the new side's launches have `work`.
    fn slower(&mut self, trials: usize, runs: usize, work: fn(usize) -> f64) -> Vec<Value> {
        let mut side = |work| {
            let mut run = || run_of(1, (0..trials).map(|name| self.kernel(name, work)));
            (0..runs).map(|_| run()).collect_vec()
        };
        let desk = Desk::of_sides(side(|_| 1.0), side(work));
        let Value::Array(mut rows) = desk.json("compare old new")["kernels"].take() else {
            panic!("there are no rows")
        };
        assert_eq!(rows.len(), trials);
        rows.retain(|row| row["verdict"] == "slower");
        rows
    }
}

#[test]
fn identical_sides_are_called_slower_at_most_one_time_in_twenty() {
    for (swing, preemption) in [(0.15, 0.02), (0.02, 0.02)] {
        let mut machine = Machine {
            state: 1,
            swing,
            preemption,
        };
        for runs in 1..=10 {
            let alarms = machine.slower(400, runs, |_| 1.0).len();
            println!("swing {swing}, {runs} runs a side: {alarms} of 400");
            assert!(alarms <= 20, "{alarms} of 400, with {runs} runs a side");
        }
    }
}

#[test]
fn a_tenth_more_work_is_found_though_launches_are_preempted() {
    let mut machine = Machine {
        state: 2,
        swing: 0.02,
        preemption: 0.02,
    };
    let found = machine.slower(100, 5, |_| 1.1).len();
    assert!(found >= 95, "{found} of 100");
}

#[test]
fn a_slowdown_that_is_only_in_the_tail_is_found_by_the_mean() {
    let mut machine = Machine {
        state: 3,
        swing: 0.02,
        preemption: 0.0,
    };
    let found = machine.slower(100, 5, |at| if at % 25 == 0 { 6.0 } else { 1.0 });
    assert!(found.len() >= 95, "{} of 100", found.len());
    assert!(found.iter().all(|row| row["basis"] == "mean"));
}
