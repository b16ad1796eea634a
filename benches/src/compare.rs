//! Times cases in turn, and compares them round by round.

use std::time::{Duration, Instant};

/// Long enough for Tracy's worker and the server to take in what a case has queued, so that they do
/// not compete with the next one.
const DRAIN: Duration = Duration::from_millis(12);

/// One case's nanoseconds per operation, in each round.
#[derive(Debug, Default)]
pub struct Times(Vec<f64>);

/// How long `work` takes.
pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// Runs every case once per round, in a new order each time, so that none always follows a
/// case whose backlog is slow to drain. A case does
/// `operations` operations, and returns how long they took.
pub fn alternate<const N: usize>(
    rounds: usize,
    operations: u32,
    cases: [&mut dyn FnMut() -> Duration; N],
) -> [Times; N] {
    const WARM_UP: usize = 3;
    let mut times = [(); N].map(|()| Times::default());
    let mut order: [usize; N] = std::array::from_fn(|at| at);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..WARM_UP + rounds {
        random.shuffle(&mut order);
        for at in order {
            let took = cases[at]();
            if round >= WARM_UP {
                times[at]
                    .0
                    .push(took.as_nanos() as f64 / f64::from(operations));
            }
            std::thread::sleep(DRAIN);
        }
    }
    times
}

fn quantile(mut values: Vec<f64>, part: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * part).round() as usize]
}

impl Times {
    /// Adds more rounds.
    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// The median time.
    pub fn median(&self) -> f64 {
        quantile(self.0.clone(), 0.5)
    }

    fn ratios(&self, baseline: &Self) -> Vec<f64> {
        self.0
            .iter()
            .zip(&baseline.0)
            .map(|(ours, theirs)| ours / theirs)
            .collect()
    }

    /// The median of the rounds' ratios.
    pub fn ratio(&self, baseline: &Self) -> f64 {
        quantile(self.ratios(baseline), 0.5)
    }

    /// Prints the ratio, and the times behind it.
    pub fn report(&self, name: &str, baseline: &Self) {
        println!("ratio {name} {:.3}", self.ratio(baseline));
        self.explain(name, baseline);
    }

    /// Prints only the times.
    pub fn explain(&self, name: &str, baseline: &Self) {
        let [low, high] = [0.25, 0.75].map(|part| quantile(self.ratios(baseline), part));
        let (ours, theirs) = (self.median(), baseline.median());
        println!(
            "#   {name}: {ours:.1} ns against {theirs:.1} ns; quartiles of the ratio {low:.3} to {high:.3}"
        );
    }
}
