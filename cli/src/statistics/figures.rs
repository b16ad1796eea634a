//! What a file says about a set of durations, and the sum of several such sets.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;
use kernelscope::internal::table::Timings;
use serde::{Deserialize, Serialize};

/// The shape of the launches that gave none.
pub(super) const NO_SHAPE: &str = "none";

/// The figures of a kernel, a shape or a region. One that cannot be known is `None`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Figures {
    pub count: u64,
    pub total_ns: u64,
    pub self_ns: Option<u64>,
    pub mean_ns: Option<u64>,
    stddev_ns: Option<u64>,
    pub min_ns: Option<u64>,
    pub p50_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub max_ns: Option<u64>,
    pub gflops_per_second: Option<f64>,
    pub gigabytes_per_second: Option<f64>,
    flops: Option<f64>,
    flops_ns: Option<u64>,
    bytes: Option<f64>,
    bytes_ns: Option<u64>,
    /// The middle of each bucket in nanoseconds, and its count, the shortest first.
    histogram: Option<Vec<(u64, u64)>>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Shape {
    pub shape: String,
    #[serde(flatten)]
    pub figures: Figures,
}

impl Figures {
    /// Figures of which no more is known.
    pub fn of_total(count: u64, total_ns: u64) -> Self {
        Self {
            count,
            total_ns,
            mean_ns: total_ns.checked_div(count),
            ..Self::default()
        }
    }

    /// The figures of all the durations in `parts` together.
    pub fn sum(parts: &[&Self]) -> Self {
        // A region that was never left has no durations, so its minimum of 0 means nothing.
        let timed = Vec::from_iter(parts.iter().copied().filter(|part| part.count > 0));
        match (&timed[..], parts) {
            ([only], _) | ([], [only, ..]) => return (*only).clone(),
            _ => {}
        }
        let each = |figure: fn(&Self) -> Option<u64>| -> Option<Vec<_>> {
            timed.iter().map(|part| figure(part)).collect()
        };
        let count = add(timed.iter().map(|part| part.count));
        let total_ns = add(timed.iter().map(|part| part.total_ns));
        let flops = Work::sum(
            timed
                .iter()
                .map(|part| part.work(part.flops.zip(part.flops_ns), part.gflops_per_second)),
        );
        let bytes = Work::sum(
            timed
                .iter()
                .map(|part| part.work(part.bytes.zip(part.bytes_ns), part.gigabytes_per_second)),
        );
        let mut sum = Self {
            self_ns: each(|part| part.self_ns).map(add),
            min_ns: each(|part| part.min_ns).and_then(|all| all.into_iter().min()),
            max_ns: each(|part| part.max_ns).and_then(|all| all.into_iter().max()),
            gflops_per_second: flops.per_ns(),
            gigabytes_per_second: bytes.per_ns(),
            flops: Some(flops.amount),
            flops_ns: Some(flops.ns),
            bytes: Some(bytes.amount),
            bytes_ns: Some(bytes.ns),
            histogram: sum_histograms(&timed),
            ..Self::of_total(count, total_ns)
        };
        (sum.p50_ns, sum.p99_ns) = (sum.percentile_ns(50), sum.percentile_ns(99));
        let squares = timed.iter().map(|part| {
            let (within, between) = (part.stddev_ns? as f64, part.mean() - sum.mean());
            Some(part.count as f64 * (within.powi(2) + between.powi(2)))
        });
        let squares = squares.sum::<Option<f64>>();
        sum.stddev_ns = squares.map(|squares| (squares / count as f64).sqrt().round() as u64);
        sum
    }

    pub fn mean(&self) -> f64 {
        self.total_ns as f64 / self.count.max(1) as f64
    }

    /// The standard deviation. The first release did not write it, so there it is estimated as for
    /// a normal distribution, whose 99th percentile lies 2.33 deviations above its median.
    pub fn deviation(&self) -> f64 {
        match (self.stddev_ns, self.p50_ns, self.p99_ns) {
            (Some(deviation), ..) => deviation as f64,
            (None, Some(p50), Some(p99)) => p99.abs_diff(p50) as f64 / 2.33,
            _ => 0.0,
        }
    }

    /// Whether host zones were nested in these.
    pub fn has_nested_time(&self) -> bool {
        self.self_ns.is_some_and(|ns| ns != self.total_ns)
    }

    /// As a table shows them, with a share of `whole_ns`.
    pub fn timings(&self, whole_ns: f64, with_self_time: bool) -> Timings<'_> {
        Timings {
            count: self.count,
            total: self.total_ns,
            self_time: self.self_ns.filter(|_| with_self_time),
            share: self.total_ns as f64 / whole_ns.max(1.0),
            min: self.min_ns,
            p50: self.p50_ns,
            p99: self.p99_ns,
            max: self.max_ns,
            histogram: self.histogram.as_deref().unwrap_or_default(),
            gflops_per_second: self.gflops_per_second,
            gigabytes_per_second: self.gigabytes_per_second,
        }
    }

    /// The first release wrote only the rate, which is then taken to cover every launch.
    fn work(&self, written: Option<(f64, u64)>, rate: Option<f64>) -> Work {
        let from_rate = rate.map(|rate| (rate * self.total_ns as f64, self.total_ns));
        let (amount, ns) = written.or(from_rate).unwrap_or_default();
        Work { amount, ns }
    }

    /// By nearest rank.
    fn percentile_ns(&self, percent: u8) -> Option<u64> {
        let rank = (u128::from(self.count) * u128::from(percent)).div_ceil(100);
        let mut seen = 0;
        let (ns, _) = self.histogram.as_ref()?.iter().find(|&&(_, count)| {
            seen += u128::from(count);
            seen >= rank
        })?;
        Some(self.min_ns?.max(*ns).min(self.max_ns?))
    }
}

/// FLOPs or bytes, and the time of the launches that gave them.
#[derive(Default)]
struct Work {
    amount: f64,
    ns: u64,
}

impl Work {
    fn sum(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            amount: sum.amount + part.amount,
            ns: add([sum.ns, part.ns]),
        })
    }

    fn per_ns(&self) -> Option<f64> {
        (self.ns > 0).then(|| self.amount / self.ns as f64)
    }
}

/// A sum that a damaged file cannot overflow.
pub(super) fn add(numbers: impl IntoIterator<Item = u64>) -> u64 {
    numbers.into_iter().fold(0, u64::saturating_add)
}

fn sum_histograms(parts: &[&Figures]) -> Option<Vec<(u64, u64)>> {
    let all = parts.iter().map(|part| part.histogram.as_deref());
    let mut buckets = all.collect::<Option<Vec<_>>>()?.concat();
    buckets.sort();
    let same = buckets.chunk_by(|a, b| a.0 == b.0);
    Some(
        same.map(|same| (same[0].0, add(same.iter().map(|b| b.1))))
            .collect(),
    )
}

/// A row's figures under each of its shapes. They add up to the row, even if it has no shapes.
pub(super) fn by_shape<'a>(
    whole: &'a Figures,
    shapes: &'a [Shape],
) -> impl Iterator<Item = (&'a str, &'a Figures)> {
    let unshaped = (shapes.is_empty() && whole.count > 0).then_some((NO_SHAPE, whole));
    let shaped = shapes.iter().map(|shape| (&*shape.shape, &shape.figures));
    shaped.chain(unshaped)
}

/// The sum of several rows, and of their shapes.
pub(super) fn sum_rows(rows: &[(&Figures, &[Shape])]) -> (Figures, Vec<Shape>) {
    let sum = Figures::sum(&rows.iter().map(|row| row.0).collect_vec());
    if rows.iter().all(|(_, shapes)| shapes.is_empty()) {
        return (sum, Vec::new());
    }
    let mut parts = IndexMap::<_, Vec<_>>::new();
    for (shape, figures) in rows.iter().flat_map(|row| by_shape(row.0, row.1)) {
        parts.entry(shape).or_default().push(figures);
    }
    let shapes = parts.into_iter().map(|(shape, parts)| Shape {
        shape: shape.to_owned(),
        figures: Figures::sum(&parts),
    });
    let mut shapes = shapes.collect_vec();
    shapes.sort_by_key(|shape| Reverse(shape.figures.total_ns));
    (sum, shapes)
}
