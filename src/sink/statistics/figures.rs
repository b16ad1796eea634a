//! What is known about a set of durations, and the arithmetic on it.

/// An amount of work, and the time of the launches that gave it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rate {
    pub(super) amount: f64,
    pub(super) ns: u64,
}

impl Rate {
    /// An amount of 0 was not given, so its time does not count.
    #[inline]
    pub(super) fn new(amount: u64, ns: u64) -> Self {
        Self {
            amount: amount as f64,
            ns: if amount > 0 { ns } else { 0 },
        }
    }

    #[inline]
    fn add(&mut self, other: Self) {
        self.amount += other.amount;
        self.ns = self.ns.saturating_add(other.ns);
    }

    /// Units per nanosecond, which is billions per second.
    pub(super) fn per_ns(self) -> Option<f64> {
        (self.ns > 0).then(|| self.amount / self.ns as f64)
    }
}

/// What is summed exactly. Every row holds one, so it does without the padding that a `u128` brings.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(8))]
pub(super) struct Totals {
    pub(super) count: u64,
    pub(super) total_ns: u64,
    pub(super) self_ns: u64,
    pub(super) min_ns: u64,
    pub(super) max_ns: u64,
    /// The sum of the durations' squares.
    pub(super) squares: u128,
    pub(super) flops: Rate,
    pub(super) bytes: Rate,
}

impl Totals {
    #[inline]
    pub(super) fn add(&mut self, other: &Self) {
        if other.count > 0 && (self.count == 0 || other.min_ns < self.min_ns) {
            self.min_ns = other.min_ns;
        }
        self.max_ns = self.max_ns.max(other.max_ns);
        self.count = self.count.saturating_add(other.count);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        self.squares = self.squares.saturating_add(other.squares);
        self.flops.add(other.flops);
        self.bytes.add(other.bytes);
    }

    pub(super) fn mean_ns(&self) -> u64 {
        self.total_ns / self.count.max(1)
    }

    pub(super) fn stddev_ns(&self) -> u64 {
        let count = u128::from(self.count.max(1));
        let of_the_mean = u128::from(self.total_ns).pow(2) / count;
        let variance = self.squares.saturating_sub(of_the_mean) as f64 / count as f64;
        variance.sqrt().round() as u64
    }
}

/// Totals, and how the durations behind them are spread.
#[derive(Clone, Debug, Default)]
pub struct Figures {
    pub(super) totals: Totals,
    pub(super) histogram: Distribution,
}

/// How a set of durations is spread.
#[derive(Clone, Debug)]
pub(super) enum Distribution {
    /// The middle of each bucket in nanoseconds, and its count.
    Buckets(Box<[(u64, u64)]>),
    /// The first release wrote no histograms.
    Unknown(Box<Sketch>),
}

/// What is known about durations that have no histogram.
#[derive(Clone, Debug, Default)]
pub(super) struct Sketch {
    pub(super) p50_ns: Option<u64>,
    pub(super) p99_ns: Option<u64>,
    /// Whether the totals have a minimum and a maximum.
    pub(super) has_range: bool,
    /// Whether the totals have the sum of squares.
    pub(super) has_squares: bool,
}

impl Default for Distribution {
    fn default() -> Self {
        Self::Buckets(Box::default())
    }
}

impl From<Vec<(u64, u64)>> for Distribution {
    fn from(buckets: Vec<(u64, u64)>) -> Self {
        Self::Buckets(buckets.into())
    }
}

impl<'a> IntoIterator for &'a Distribution {
    type Item = &'a (u64, u64);
    type IntoIter = std::slice::Iter<'a, (u64, u64)>;

    fn into_iter(self) -> Self::IntoIter {
        self.buckets().unwrap_or_default().iter()
    }
}

impl Distribution {
    pub(super) fn buckets(&self) -> Option<&[(u64, u64)]> {
        match self {
            Self::Buckets(buckets) => Some(buckets),
            Self::Unknown(_) => None,
        }
    }

    fn sketch(&self) -> Option<&Sketch> {
        match self {
            Self::Buckets(_) => None,
            Self::Unknown(sketch) => Some(sketch),
        }
    }
}

impl Figures {
    /// Figures of which no more is known.
    pub fn of_total(count: u64, total_ns: u64) -> Self {
        Self {
            totals: Totals {
                count,
                total_ns,
                self_ns: total_ns,
                ..Totals::default()
            },
            histogram: Distribution::Unknown(Box::default()),
        }
    }

    /// The sum of `parts`, with its histogram in order, and each bucket once.
    pub(super) fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut totals, mut buckets) = (Totals::default(), Vec::<(u64, u64)>::new());
        let mut sketch = None::<Sketch>;
        for part in parts {
            totals.add(&part.totals);
            buckets.extend(&part.histogram);
            if let Some(known) = part.histogram.sketch() {
                let mut sum = sketch.unwrap_or_else(|| known.clone());
                sum.has_range &= known.has_range;
                sum.has_squares &= known.has_squares;
                sketch = Some(sum);
            }
        }
        if let Some(sketch) = sketch {
            // Percentiles cannot be added up.
            let (p50_ns, p99_ns) = (None, None);
            let histogram = Distribution::Unknown(Box::new(Sketch {
                p50_ns,
                p99_ns,
                ..sketch
            }));
            return Self { totals, histogram };
        }
        buckets.sort();
        let count = |same: &[(u64, u64)]| same.iter().map(|b| b.1).fold(0, u64::saturating_add);
        let same = buckets.chunk_by(|a, b| a.0 == b.0);
        let summed: Vec<_> = same.map(|same| (same[0].0, count(same))).collect();
        // A copy, since a vector that is shrunk in place leaves a gap that nothing else fits in.
        let histogram = Distribution::Buckets(summed.as_slice().into());
        Self { totals, histogram }
    }

    /// The number of durations.
    pub fn count(&self) -> u64 {
        self.totals.count
    }

    /// Their sum.
    pub fn total_ns(&self) -> u64 {
        self.totals.total_ns
    }

    /// Their sum, without the time of the host zones that were nested in them.
    pub fn self_ns(&self) -> u64 {
        self.totals.self_ns
    }

    /// Their mean, or 0 if there are none.
    pub fn mean_ns(&self) -> u64 {
        self.totals.mean_ns()
    }

    /// Their standard deviation.
    pub fn stddev_ns(&self) -> Option<u64> {
        let is_known = self.histogram.sketch().is_none_or(|it| it.has_squares);
        is_known.then(|| self.totals.stddev_ns())
    }

    /// The shortest.
    pub fn min_ns(&self) -> Option<u64> {
        self.has_range().then_some(self.totals.min_ns)
    }

    /// The median.
    pub fn p50_ns(&self) -> Option<u64> {
        let sketch = self.histogram.sketch();
        sketch.map_or_else(|| Some(self.percentile_ns(50)), |it| it.p50_ns)
    }

    /// The 99th percentile.
    pub fn p99_ns(&self) -> Option<u64> {
        let sketch = self.histogram.sketch();
        sketch.map_or_else(|| Some(self.percentile_ns(99)), |it| it.p99_ns)
    }

    /// The longest.
    pub fn max_ns(&self) -> Option<u64> {
        self.has_range().then_some(self.totals.max_ns)
    }

    /// GFLOP/s over those that gave their FLOPs, if any did.
    pub fn gflops_per_second(&self) -> Option<f64> {
        self.totals.flops.per_ns()
    }

    /// GB/s over those that gave their bytes, if any did.
    pub fn gigabytes_per_second(&self) -> Option<f64> {
        self.totals.bytes.per_ns()
    }

    /// How many took `ns` or less. Each counts as the middle of its bucket.
    pub(super) fn count_up_to(&self, ns: u64) -> u64 {
        let within = self.histogram.into_iter().filter(|bucket| bucket.0 <= ns);
        within.map(|bucket| bucket.1).fold(0, u64::saturating_add)
    }

    fn has_range(&self) -> bool {
        self.histogram.sketch().is_none_or(|it| it.has_range)
    }

    /// By nearest rank. The histogram must be in order.
    fn percentile_ns(&self, percent: u8) -> u64 {
        let rank = (u128::from(self.count()) * u128::from(percent)).div_ceil(100);
        let mut seen = 0;
        let found = self.histogram.into_iter().find(|&&(_, count)| {
            seen += u128::from(count);
            seen >= rank
        });
        let ns = found.map_or(0, |(ns, _)| *ns);
        ns.max(self.totals.min_ns).min(self.totals.max_ns)
    }
}
