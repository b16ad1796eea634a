//! Figures as a file has them, and the upgrade of what earlier releases wrote.

use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer};

use super::figures::{Distribution, Figures, Rate, Sketch, Totals};
use super::snapshot::KernelStatistics;

/// The keys that a kernel, a region and a shape have in common.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored<'a> {
    /// Only a shape has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) shape: Option<String>,
    pub(super) count: u64,
    pub(super) total_ns: u64,
    pub(super) self_ns: Option<u64>,
    pub(super) mean_ns: Option<u64>,
    pub(super) stddev_ns: Option<u64>,
    pub(super) min_ns: Option<u64>,
    pub(super) p50_ns: Option<u64>,
    pub(super) p99_ns: Option<u64>,
    pub(super) max_ns: Option<u64>,
    pub(super) gflops_per_second: Option<f64>,
    pub(super) gigabytes_per_second: Option<f64>,
    #[serde(serialize_with = "whole_number")]
    pub(super) flops: Option<f64>,
    pub(super) flops_ns: Option<u64>,
    #[serde(serialize_with = "whole_number")]
    pub(super) bytes: Option<f64>,
    pub(super) bytes_ns: Option<u64>,
    pub(super) histogram: Option<Cow<'a, [(u64, u64)]>>,
    /// Only a kernel or a region has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) shapes: Option<Vec<Stored<'a>>>,
}

/// FLOPs and bytes are summed as floats, since they can pass 2^64, and are written as integers.
fn whole_number<S: Serializer>(amount: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    (amount.map(|amount| amount.round() as u128)).serialize(serializer)
}

impl<'a> From<&'a Figures> for Stored<'a> {
    fn from(figures: &'a Figures) -> Self {
        let Totals { flops, bytes, .. } = figures.totals;
        Self {
            shape: None,
            count: figures.count(),
            total_ns: figures.total_ns(),
            self_ns: Some(figures.self_ns()),
            mean_ns: Some(figures.mean_ns()),
            stddev_ns: figures.stddev_ns(),
            min_ns: figures.min_ns(),
            p50_ns: figures.p50_ns(),
            p99_ns: figures.p99_ns(),
            max_ns: figures.max_ns(),
            gflops_per_second: flops.per_ns(),
            gigabytes_per_second: bytes.per_ns(),
            flops: Some(flops.amount),
            flops_ns: Some(flops.ns),
            bytes: Some(bytes.amount),
            bytes_ns: Some(bytes.ns),
            histogram: figures.histogram.buckets().map(Cow::Borrowed),
            shapes: None,
        }
    }
}

impl Stored<'_> {
    /// The first release wrote no self time, deviation, amounts of work or histogram. Its zones are
    /// taken not to nest, and its rates to cover every launch. The rest stays unknown.
    pub(super) fn upgrade(self) -> Figures {
        let Self {
            count, total_ns, ..
        } = self;
        let rate = |written: Option<(f64, u64)>, per_ns: Option<f64>| {
            let from_rate = per_ns.map(|per_ns| (per_ns * total_ns as f64, total_ns));
            let (amount, ns) = written.or(from_rate).unwrap_or_default();
            Rate { amount, ns }
        };
        let variance = u128::from(self.stddev_ns.unwrap_or(0)).pow(2);
        let of_the_mean = u128::from(total_ns).pow(2) / u128::from(count.max(1));
        let totals = Totals {
            count,
            total_ns,
            self_ns: self.self_ns.unwrap_or(total_ns),
            min_ns: self.min_ns.unwrap_or(0),
            max_ns: self.max_ns.unwrap_or(0),
            squares: (variance.saturating_mul(count.into())).saturating_add(of_the_mean),
            flops: rate(self.flops.zip(self.flops_ns), self.gflops_per_second),
            bytes: rate(self.bytes.zip(self.bytes_ns), self.gigabytes_per_second),
        };
        let sketch = Sketch {
            p50_ns: self.p50_ns,
            p99_ns: self.p99_ns,
            has_range: self.min_ns.and(self.max_ns).is_some(),
            has_squares: self.stddev_ns.is_some(),
        };
        let histogram = match self.histogram {
            Some(buckets) if sketch.has_range && sketch.has_squares => buckets.into_owned().into(),
            _ => Distribution::Unknown(Box::new(sketch)),
        };
        Figures { totals, histogram }
    }
}

impl KernelStatistics {
    /// When it merged files, the command of e35b5d2 called a namesake `k #1234abcd`.
    pub(super) fn upgrade(mut self) -> Self {
        if let Some((id, (name, digits))) = self.id.zip(self.name.rsplit_once(" #"))
            && digits == &id.to_string()[..8]
        {
            self.name = id.after(name).into();
        }
        self
    }
}
