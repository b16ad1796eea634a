//! Takes an earlier snapshot of a run away from a later one.

use std::collections::HashMap;

use super::breakdown::{Breakdown, ShapeStatistics};
use super::figures::{Distribution, Figures, Rate, Totals};
use super::header::RunHeader;
use super::merge::Summable;
use super::names::Counts;
use super::snapshot::{RegionStatistics, Statistics};
use super::steps::Rhythm;

impl Statistics {
    /// What happened after the snapshot `earlier`.
    ///
    /// # Errors
    ///
    /// That is no earlier snapshot of the same process. The message says why.
    #[doc(hidden)]
    pub fn since(mut self, mut earlier: Self) -> Result<Self, String> {
        check(&self, &earlier)?;
        let counts = self.header.counts().into_iter();
        for (count, before) in counts.zip(earlier.header.counts()) {
            take(count, *before);
        }
        take_counts(&mut self.header.lost, &earlier.header.lost);
        // Launches that were unfinished then have been recorded since, so they count here.
        let lost = self.header.lost.values().copied();
        self.header.launched = lost.fold(self.header.recorded, u64::saturating_add);
        take(&mut self.header.wall_ns, earlier.header.wall_ns);
        take(&mut self.frames, earlier.frames);
        self.rhythm = Rhythm::default();

        let kernels = earlier.kernels.iter();
        let kernels: HashMap<_, _> = kernels.map(|it| ((it.id, it.clock), it)).collect();
        for kernel in &mut self.kernels {
            if let Some(before) = kernels.get(&(kernel.id, kernel.clock)) {
                kernel.times = kernel.times.since(&before.times);
                take(&mut kernel.overlapped, before.overlapped);
                take_counts(&mut kernel.counters, &before.counters);
            }
        }
        self.kernels.retain(|kernel| kernel.count() > 0);
        take_rows(&mut self.regions, &earlier.regions, take_region);
        drop_idle_regions(&mut self.regions);
        take_rows(&mut self.queues, &earlier.queues, |queue, before| {
            take(&mut queue.busy_ns, before.busy_ns);
            take(&mut queue.span_ns, before.span_ns);
        });
        self.queues.retain(|queue| queue.busy_ns > 0);
        self.rank();
        Ok(self)
    }
}

fn check(later: &Statistics, earlier: &Statistics) -> Result<(), String> {
    let [now, then] = [&later.header, &earlier.header];
    let process = |header: &RunHeader| {
        let date = header.date.as_ref().map(|date| format!(", started {date}"));
        let date = date.unwrap_or_default();
        format!("{} (pid {}{date})", header.program, header.pid)
    };
    let mut kernels = later.kernels.iter().chain(&earlier.kernels);
    if now.pid == 0 || then.pid == 0 || kernels.any(|kernel| kernel.id.is_none()) {
        return Err("each must be one process's own snapshot, and not a merged file".to_owned());
    }
    if process(now) != process(then) {
        let (then, now) = (process(then), process(now));
        return Err(format!("they are of different processes, {then} and {now}"));
    }
    if then.wall_ns > now.wall_ns || then.recorded > now.recorded {
        return Err("it is the later of the two".to_owned());
    }
    Ok(())
}

fn take(count: &mut u64, before: u64) {
    *count = count.saturating_sub(before);
}

fn take_counts(counts: &mut Counts, before: &Counts) {
    for (name, count) in counts {
        take(count, before.get(name).copied().unwrap_or(0));
    }
}

fn take_rows<T: Summable>(rows: &mut [T], earlier: &[T], take: impl Fn(&mut T, &T)) {
    let earlier: HashMap<_, _> = earlier.iter().map(|row| (row.key(), row)).collect();
    for row in rows {
        if let Some(before) = earlier.get(&row.key()) {
            take(row, before);
        }
    }
}

fn take_region(region: &mut RegionStatistics, before: &RegionStatistics) {
    region.set_times(region.times.since(&before.times));
    take(&mut region.device_ns, before.device_ns);
    take_rows(&mut region.kernels, &before.kernels, |row, before| {
        take(&mut row.count, before.count);
        take(&mut row.total_ns, before.total_ns);
    });
    region.kernels.retain(|row| row.count > 0);
}

/// Keeps the regions in which anything happened, and those around them.
fn drop_idle_regions(regions: &mut Vec<RegionStatistics>) {
    let mut kept = Vec::<RegionStatistics>::new();
    for region in regions.drain(..).rev() {
        let encloses = (kept.last()).is_some_and(|next| next.path.starts_with(&region.path));
        if encloses || region.count() > 0 || !region.kernels.is_empty() {
            kept.push(region);
        }
    }
    regions.extend(kept.into_iter().rev());
}

impl Breakdown {
    fn since(&self, earlier: &Self) -> Self {
        let earlier: HashMap<_, _> = earlier.by_shape().collect();
        let shapes = self.by_shape().map(|(shape, figures)| ShapeStatistics {
            shape: shape.map(Into::into),
            figures: (earlier.get(&shape)).map_or_else(|| figures.clone(), |it| figures.since(it)),
        });
        Self::of_shapes(shapes.filter(|shape| shape.count() > 0).collect())
    }
}

impl Figures {
    /// The extremes and the deviation come from what is left of the histogram.
    fn since(&self, earlier: &Self) -> Self {
        let (now, then) = (&self.totals, &earlier.totals);
        let counts: HashMap<_, _> = earlier.histogram.into_iter().copied().collect();
        let less = |&(ns, count): &(u64, u64)| {
            let left = count.saturating_sub(counts.get(&ns).copied().unwrap_or(0));
            (left > 0).then_some((ns, left))
        };
        let buckets = Vec::from_iter(self.histogram.into_iter().filter_map(less));
        let rate = |now: Rate, then: Rate| Rate {
            amount: (now.amount - then.amount).max(0.0),
            ns: now.ns.saturating_sub(then.ns),
        };
        let count = now.count.saturating_sub(then.count);
        let total_ns = now.total_ns.saturating_sub(then.total_ns);
        let mean_ns = total_ns / count.max(1);
        let duration = |&(ns, _): &(u64, u64)| match count {
            1 => total_ns,
            _ => ns.max(now.min_ns).min(now.max_ns),
        };
        let spread = buckets.iter().map(|bucket| {
            let distance = u128::from(duration(bucket).abs_diff(mean_ns));
            distance.pow(2).saturating_mul(bucket.1.into())
        });
        let of_the_mean = u128::from(total_ns).pow(2) / u128::from(count.max(1));
        let totals = Totals {
            count,
            total_ns,
            self_ns: now.self_ns.saturating_sub(then.self_ns),
            min_ns: buckets.first().map_or(0, duration).min(mean_ns),
            max_ns: buckets.last().map_or(0, duration).max(mean_ns),
            squares: spread.fold(of_the_mean, u128::saturating_add),
            flops: rate(now.flops, then.flops),
            bytes: rate(now.bytes, then.bytes),
        };
        let histogram = match self.histogram.buckets().and(earlier.histogram.buckets()) {
            Some(_) => buckets.into(),
            None => Distribution::Unknown(Box::default()),
        };
        Self { totals, histogram }
    }
}
