//! Turns running totals into a snapshot: sums shapes into kernels, and regions into a tree.

use std::collections::{BTreeMap, HashMap};

use super::accumulator::{Accumulator, Subject};
use super::breakdown::{Breakdown, ShapeStatistics};
use super::figures::Figures;
use super::header::{DeviceDescription, RunHeader};
use super::names::KernelId;
use super::snapshot::{
    KernelInRegion, KernelStatistics, MemoryStatistics, QueueStatistics, RegionStatistics,
    Statistics,
};
use crate::event::{Clock, CounterValues, KernelInfo, Loss, Region, Tally};

/// What the profiler knows about the run as a whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overview {
    pub(crate) tally: Tally,
    /// Whether the run has ended.
    pub(crate) complete: bool,
    pub(crate) program: String,
    pub(crate) pid: u32,
    pub(crate) label: Option<String>,
    pub(crate) date: Option<String>,
    pub(crate) devices: Vec<DeviceDescription>,
    pub(crate) wall_ns: u64,
    pub(crate) frames: u64,
    /// Each memory's name, bytes, and bytes at the peak.
    pub(crate) memory: Vec<(String, u64, u64)>,
}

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
                    name: kernel.map_or("other", KernelInfo::distinct_name).into(),
                    id: kernel.map(|kernel| KernelId(kernel.id)),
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
            let shape = shape.map(|shape| shape.extents().into());
            shapes.push(ShapeStatistics { shape, figures });
        }
        // The rows and their index give their memory back as the snapshot grows.
        self.places = Vec::new();
        let mut kernels = Vec::with_capacity(self.rows.len());
        while let Some(row) = self.rows.pop() {
            let at = self.rows.len() as u32;
            if at.is_multiple_of(16_384) {
                self.rows.shrink_to_fit();
            }
            let mut shapes = shapes_by_row.remove(&at).unwrap_or_default();
            let unlisted = ShapeStatistics {
                shape: row.unlisted_shape().map(|shape| shape.extents().into()),
                figures: Figures::sum([&self.figures(&row.unlisted)]),
            };
            if unlisted.count() > 0 {
                shapes.reserve_exact(1);
                shapes.push(unlisted);
            }
            let times = Breakdown::of_shapes(shapes);
            match row.subject {
                Subject::Region(region) => tree.node(region).set_times(times),
                // Its first launch came while it was being merged.
                Subject::Kernel(..) if times.whole().count() == 0 => {}
                Subject::Kernel(kernel, clock) => {
                    kernels.push(kernel_row(kernel, clock, row.counters.as_deref(), times));
                }
            }
        }
        // Of two with the same time, the one that was launched first comes first.
        kernels.reverse();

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
        let mut statistics = Statistics {
            memory: memory.collect(),
            frames: overview.frames,
            header: header(overview),
            kernels,
            regions: tree.0.into_values().collect(),
            queues,
            ..Statistics::default()
        };
        statistics.rank();
        statistics
    }
}

fn header(overview: Overview) -> RunHeader {
    let tally = overview.tally;
    let lost = Loss::ALL.iter().map(|cause| cause.name().into());
    RunHeader {
        complete: overview.complete,
        program: overview.program,
        pid: overview.pid,
        job_pid: None,
        label: overview.label,
        date: overview.date,
        devices: overview.devices,
        wall_ns: overview.wall_ns,
        launched: tally.launched(),
        recorded: tally.recorded,
        filtered: tally.filtered,
        from_filtered_trace: false,
        not_in_tracy: tally.not_in_tracy,
        not_in_trace: tally.not_in_trace,
        unaligned: tally.unaligned,
        uncounted: tally.uncounted,
        lost: lost.zip(tally.lost).collect(),
    }
}

fn kernel_row(
    kernel: &'static KernelInfo,
    clock: Clock,
    counters: Option<&CounterValues>,
    times: Breakdown,
) -> KernelStatistics {
    let counters = counters.into_iter().flat_map(CounterValues::iter);
    let counters = counters.map(|(counter, total)| (counter.name().into(), total));
    KernelStatistics {
        name: kernel.distinct_name().into(),
        id: Some(KernelId(kernel.id)),
        file: (*kernel.file).into(),
        line: kernel.line,
        tag: (!kernel.tag.is_empty()).then(|| (*kernel.tag).into()),
        clock,
        share: 0.0,
        counters: counters.collect(),
        overlapped: 0,
        resources: None,
        times,
    }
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
                path: region.path().into_iter().map(Into::into).collect(),
                ..RegionStatistics::default()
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
}
