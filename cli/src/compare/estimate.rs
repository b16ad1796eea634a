//! How much a time has changed, and how sure that is.

/// A time as one run measured it.
#[derive(Clone, Copy, Default)]
pub(super) struct Measurement {
    pub(super) ns: f64,
    /// Its variance, as far as the spread of launches within the run shows it.
    pub(super) variance: f64,
}

/// The change from one side's mean to the other's, as a fraction of the first.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) fraction: f64,
    pub(super) standard_error: f64,
}

impl Change {
    /// `None` if there is no old time to take a fraction of.
    pub(super) fn between(old: &[Measurement], new: &[Measurement]) -> Option<Self> {
        if new.is_empty() || mean(old) <= 0.0 {
            return None;
        }
        let ratio = mean(new) / mean(old);
        let relative_variance = variance_of_mean(old, new) + variance_of_mean(new, old);
        Some(Self {
            fraction: (mean(new) - mean(old)) / mean(old),
            standard_error: ratio * relative_variance.sqrt(),
        })
    }
}

pub(super) fn mean(runs: &[Measurement]) -> f64 {
    runs.iter().map(|run| run.ns).sum::<f64>() / runs.len().max(1) as f64
}

/// The variance of the mean of `runs`, relative to its square. A single run is taken to vary at
/// least as much as the `other` side's runs do.
fn variance_of_mean(runs: &[Measurement], other: &[Measurement]) -> f64 {
    match runs {
        [only] => relative(only.variance, only.ns).max(between_runs(other)),
        _ => between_runs(runs) / runs.len() as f64,
    }
}

/// The sample variance of `runs`, relative to the square of their mean, or 0 for a single run.
fn between_runs(runs: &[Measurement]) -> f64 {
    let mean = mean(runs);
    let squares: f64 = runs.iter().map(|run| (run.ns - mean).powi(2)).sum();
    relative(squares / (runs.len().max(2) - 1) as f64, mean)
}

fn relative(variance: f64, ns: f64) -> f64 {
    if ns > 0.0 { variance / ns.powi(2) } else { 0.0 }
}
