//! Running totals per kernel and clock. Each thread has its own, and a reader merges them.

use super::histogram::{Histogram, Pages};
use super::statistics::{KernelStatistics, Statistics};
use crate::record::{Clock, CounterValues, KernelInfo, Tally, Work};

/// An amount of work, and the time of the launches that gave it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rate {
    amount: u128,
    ns: u64,
}

impl Rate {
    #[inline]
    fn add(&mut self, amount: u128, ns: u64) {
        if amount > 0 {
            self.amount += amount;
            self.ns = self.ns.saturating_add(ns);
        }
    }

    /// Units per nanosecond, which is billions per second.
    pub(super) fn per_ns(self) -> Option<f64> {
        (self.ns > 0).then(|| self.amount as f64 / self.ns as f64)
    }
}

/// What is summed exactly.
#[derive(Clone, Debug)]
pub(super) struct Totals {
    pub(super) kernel: &'static KernelInfo,
    pub(super) clock: Clock,
    pub(super) count: u64,
    pub(super) total_ns: u64,
    pub(super) min_ns: u64,
    pub(super) max_ns: u64,
    pub(super) flops: Rate,
    pub(super) bytes: Rate,
    pub(super) counters: CounterValues,
}

impl Totals {
    #[inline]
    fn add(&mut self, count: u64, total_ns: u64, min_ns: u64, max_ns: u64) {
        self.count += count;
        self.total_ns = self.total_ns.saturating_add(total_ns);
        if min_ns < self.min_ns || max_ns > self.max_ns {
            std::hint::cold_path();
            self.min_ns = self.min_ns.min(min_ns);
            self.max_ns = self.max_ns.max(max_ns);
        }
    }
}

struct Row {
    totals: Totals,
    durations: Histogram,
}

#[derive(Default)]
struct Rows(Vec<Option<Box<Row>>>);

impl Rows {
    #[inline(always)]
    fn get(&mut self, pages: &mut Pages, kernel: &'static KernelInfo, clock: Clock) -> &mut Row {
        let at = kernel.id as usize * Clock::ALL.len() + clock as usize;
        if !matches!(self.0.get(at), Some(Some(_))) {
            self.insert(at, pages, kernel, clock);
        }
        self.0[at].as_mut().expect("the row was just inserted")
    }

    #[cold]
    fn insert(&mut self, at: usize, pages: &mut Pages, kernel: &'static KernelInfo, clock: Clock) {
        self.0.resize_with(self.0.len().max(at + 1), || None);
        let totals = Totals {
            kernel,
            clock,
            count: 0,
            total_ns: 0,
            min_ns: u64::MAX,
            max_ns: 0,
            flops: Rate::default(),
            bytes: Rate::default(),
            counters: CounterValues::default(),
        };
        self.0[at] = Some(Box::new(Row {
            totals,
            durations: pages.new_histogram(),
        }));
    }
}

#[derive(Default)]
pub(crate) struct Accumulator {
    rows: Rows,
    pages: Pages,
}

impl Accumulator {
    #[inline(always)]
    pub(crate) fn record(
        &mut self,
        kernel: &'static KernelInfo,
        clock: Clock,
        ns: u64,
        work: Work,
        counters: Option<&CounterValues>,
    ) {
        let Row { totals, durations } = self.rows.get(&mut self.pages, kernel, clock);
        self.pages.record(durations, ns);
        totals.add(1, ns, ns, ns);
        totals.flops.add(work.flops.into(), ns);
        totals.bytes.add(work.bytes.into(), ns);
        if let Some(counters) = counters {
            totals.counters.add(counters);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for Row {
            totals: more,
            durations,
        } in other.rows.0.iter().flatten().map(Box::as_ref)
        {
            let row = self.rows.get(&mut self.pages, more.kernel, more.clock);
            self.pages
                .merge(&mut row.durations, &other.pages, durations);
            row.totals
                .add(more.count, more.total_ns, more.min_ns, more.max_ns);
            row.totals.flops.add(more.flops.amount, more.flops.ns);
            row.totals.bytes.add(more.bytes.amount, more.bytes.ns);
            row.totals.counters.add(&more.counters);
        }
    }

    pub(crate) fn into_statistics(self, tally: Tally) -> Statistics {
        let mut clock_ns = [0.0; Clock::ALL.len()];
        for row in self.rows.0.iter().flatten() {
            clock_ns[row.totals.clock as usize] += row.totals.total_ns as f64;
        }
        let summarise = |row: Box<Row>| {
            let Row { totals, durations } = *row;
            let percentile = |percent: u128| {
                let rank = (u128::from(totals.count) * percent).div_ceil(100) as u64;
                self.pages
                    .value_at(&durations, rank)
                    .clamp(totals.min_ns, totals.max_ns)
            };
            KernelStatistics {
                p50_ns: percentile(50),
                p99_ns: percentile(99),
                share: totals.total_ns as f64 / f64::max(clock_ns[totals.clock as usize], 1.0),
                totals,
            }
        };
        let mut kernels: Vec<_> = self.rows.0.into_iter().flatten().map(summarise).collect();
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.total()));
        Statistics { kernels, tally }
    }
}
