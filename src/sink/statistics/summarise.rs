//! Turns running totals into a snapshot: sums shapes into kernels, and regions into a tree.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::accumulator::{Accumulator, Subject};
use super::figures::Figures;
use super::snapshot::{
    KernelInRegion, KernelStatistics, MemoryStatistics, Overview, QueueStatistics,
    RegionStatistics, ShapeStatistics, Statistics,
};
use crate::event::{Clock, Region};

impl Accumulator {
    pub(crate) fn into_statistics(mut self, mut overview: Overview) -> Statistics {
        let mut tree = Tree::default();
        for (&(_, clock, row), placement) in &self.placements {
            let kernel = match row.map(|row| self.subject(row)) {
                Some(Subject::Kernel(kernel, _)) => Some(kernel),
                _ => None,
            };
            let (count, total_ns) = (placement.count, placement.total_ns);
            tree.place(
                placement.region,
                KernelInRegion {
                    kernel,
                    clock,
                    count,
                    total_ns,
                },
            );
        }

        let mut shapes_by_row = HashMap::<u32, Vec<_>>::new();
        for (&(row, shape), series) in &self.shapes {
            let figures = Figures::sum([&self.figures(series)]);
            let shapes = shapes_by_row.entry(row).or_default();
            let shape = shape.map(Box::new);
            shapes.push(ShapeStatistics { shape, figures });
        }
        let mut kernels = Vec::with_capacity(self.rows.len());
        while let Some(row) = self.rows.pop() {
            let at = self.rows.len() as u32;
            // The rows give their memory back as the snapshot grows.
            if at.is_multiple_of(16_384) {
                self.rows.shrink_to_fit();
            }
            let shapes = shapes_by_row.remove(&at).unwrap_or_default();
            let unlisted = ShapeStatistics {
                shape: row.unlisted_shape().map(Box::new),
                figures: Figures::sum([&self.figures(&row.unlisted)]),
            };
            let (figures, shapes) = sum_shapes(unlisted, shapes);
            match row.subject {
                Subject::Region(region) => {
                    let node = tree.node(region);
                    (node.figures, node.shapes) = (figures, shapes);
                }
                // Its first launch came while it was being merged.
                Subject::Kernel(..) if figures.totals.count == 0 => {}
                Subject::Kernel(kernel, clock) => kernels.push(KernelStatistics {
                    kernel,
                    name: kernel.distinct_name(),
                    clock,
                    share: 0.0,
                    figures,
                    shapes,
                    counters: row.counters,
                }),
            }
        }
        rank(&mut kernels);

        let queues = self
            .queues
            .into_iter()
            .map(|(name, activity)| QueueStatistics {
                name,
                busy_ns: activity.busy_ns,
                span_ns: activity.last_ns - activity.first_ns,
            });
        let mut queues: Vec<_> = queues.collect();
        queues.sort_by(|a, b| a.name.cmp(&b.name));
        let memory = overview.memory.drain(..);
        let memory = memory.map(|(name, bytes, peak_bytes)| MemoryStatistics {
            name,
            bytes,
            peak_bytes,
        });
        Statistics {
            memory: memory.collect(),
            overview,
            kernels,
            regions: tree.depth_first(),
            queues,
        }
    }
}

/// A row's figures, and its shapes in order. If it has any, they add up to the figures.
fn sum_shapes(
    unlisted: ShapeStatistics,
    mut shapes: Vec<ShapeStatistics>,
) -> (Figures, Box<[ShapeStatistics]>) {
    if shapes.is_empty() && unlisted.shape.is_some() {
        return (unlisted.figures, Box::default());
    }
    if unlisted.count() > 0 {
        shapes.reserve_exact(1);
        shapes.push(unlisted);
    }
    let sum = Figures::sum(shapes.iter().map(|shape| &shape.figures));
    shapes.sort_by_key(|shape| Reverse(shape.total()));
    (sum, shapes.into())
}

/// Gives each kernel its share, and puts the largest first.
fn rank(kernels: &mut [KernelStatistics]) {
    let mut clock_ns = [0.0; Clock::ALL.len()];
    for kernel in &*kernels {
        clock_ns[kernel.clock as usize] += kernel.figures.totals.total_ns as f64;
    }
    for kernel in &mut *kernels {
        let whole = f64::max(clock_ns[kernel.clock as usize], 1.0);
        kernel.share = kernel.figures.totals.total_ns as f64 / whole;
    }
    kernels.sort_unstable_by_key(|row| {
        (
            Reverse(row.figures.totals.total_ns),
            row.kernel.index,
            row.clock as u8,
        )
    });
}

/// The regions, by index. One that is still open has a node too, if anything happened in it.
#[derive(Default)]
struct Tree(BTreeMap<u32, RegionStatistics>);

impl Tree {
    fn node(&mut self, region: &'static Region) -> &mut RegionStatistics {
        if let Some(parent) = region
            .parent
            .filter(|_| !self.0.contains_key(&region.index))
        {
            self.node(parent);
        }
        self.0
            .entry(region.index)
            .or_insert_with(|| RegionStatistics {
                region,
                figures: Figures::default(),
                shapes: Box::default(),
                device_ns: 0,
                kernels: Vec::new(),
            })
    }

    fn place(&mut self, region: &'static Region, launches: KernelInRegion) {
        for enclosing in region
            .ancestry()
            .filter(|_| launches.clock == Clock::Device)
        {
            let node = self.node(enclosing);
            node.device_ns = node.device_ns.saturating_add(launches.total_ns);
        }
        self.node(region).kernels.push(launches);
    }

    fn depth_first(self) -> Vec<RegionStatistics> {
        let mut regions: Vec<_> = self.0.into_values().collect();
        regions.sort_by_cached_key(|node| {
            let mut path: Vec<_> = node.region.ancestry().map(|region| region.index).collect();
            path.reverse();
            path
        });
        for node in &mut regions {
            node.kernels
                .sort_by_key(|launches| Reverse(launches.total_ns));
        }
        regions
    }
}
