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

/// What is summed exactly.
#[derive(Clone, Copy, Debug, Default)]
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
        self.count += other.count;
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
pub(super) struct Figures {
    pub(super) totals: Totals,
    /// The middle of each bucket in nanoseconds, and its count.
    pub(super) histogram: Box<[(u64, u64)]>,
}

impl Figures {
    /// The sum of `parts`, with its histogram in order, and each bucket once.
    pub(super) fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut totals, mut buckets) = (Totals::default(), Vec::new());
        for part in parts {
            totals.add(&part.totals);
            buckets.extend_from_slice(&part.histogram);
        }
        buckets.sort_unstable();
        let same = buckets.chunk_by(|a, b| a.0 == b.0);
        let summed: Vec<_> = same
            .map(|same| (same[0].0, same.iter().map(|b| b.1).sum()))
            .collect();
        // A copy, since a vector that is shrunk in place leaves a gap that nothing else fits in.
        let histogram = summed.as_slice().into();
        Self { totals, histogram }
    }

    /// By nearest rank. The histogram must be in order.
    pub(super) fn percentile_ns(&self, percent: u8) -> u64 {
        let Totals {
            count,
            min_ns,
            max_ns,
            ..
        } = self.totals;
        let rank = (u128::from(count) * u128::from(percent)).div_ceil(100) as u64;
        let mut seen = 0;
        let found = self.histogram.iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        found.map_or(0, |(ns, _)| *ns).clamp(min_ns, max_ns)
    }
}
