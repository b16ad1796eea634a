//! The statistics at one moment, as a program reads them.

use std::time::Duration;

use super::figures::Figures;
use crate::event::{Clock, Counter, CounterValues, KernelInfo, Region, Shape, Tally};

/// What the profiler knows about the run as a whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overview {
    pub(crate) tally: Tally,
    /// Whether the run has ended.
    pub(crate) complete: bool,
    pub(crate) program: String,
    pub(crate) pid: u32,
    pub(crate) wall_ns: u64,
    pub(crate) frames: u64,
    /// Each memory's name, bytes, and bytes at the peak.
    pub(crate) memory: Vec<(String, u64, u64)>,
}

/// The statistics at one moment.
///
/// `Display` gives the tables of kernels and regions, in at most 120 columns. With `{:#}` it gives
/// all that `STATS=-` writes to a file: queues and memory too, and every name whole.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    pub(super) overview: Overview,
    pub(super) kernels: Vec<KernelStatistics>,
    pub(super) regions: Vec<RegionStatistics>,
    pub(super) queues: Vec<QueueStatistics>,
    pub(super) memory: Vec<MemoryStatistics>,
}

/// The launches of one kernel, on one clock.
#[derive(Clone, Debug)]
pub struct KernelStatistics {
    pub(super) kernel: &'static KernelInfo,
    /// Taken once, since a later load may lengthen the kernel's name.
    pub(super) name: &'static str,
    pub(super) clock: Clock,
    pub(super) share: f64,
    pub(super) figures: Figures,
    pub(super) shapes: Box<[ShapeStatistics]>,
    pub(super) counters: Option<Box<CounterValues>>,
}

/// The launches of a kernel, or the visits to a region, that had one shape.
#[derive(Clone, Debug)]
pub struct ShapeStatistics {
    pub(super) shape: Option<Box<Shape>>,
    pub(super) figures: Figures,
}

/// The visits to one region. Its times are the host's, and include those of the regions in it.
#[derive(Clone, Debug)]
pub struct RegionStatistics {
    pub(super) region: &'static Region,
    pub(super) figures: Figures,
    pub(super) shapes: Box<[ShapeStatistics]>,
    pub(super) device_ns: u64,
    pub(super) kernels: Vec<KernelInRegion>,
}

/// The launches of one kernel directly in a region. `None` stands for those past the limit.
#[derive(Clone, Debug)]
pub(super) struct KernelInRegion {
    pub(super) kernel: Option<&'static KernelInfo>,
    pub(super) clock: Clock,
    pub(super) count: u64,
    pub(super) total_ns: u64,
}

/// How busy a device's queue or stream was.
#[derive(Clone, Debug)]
pub struct QueueStatistics {
    pub(super) name: String,
    pub(super) busy_ns: u64,
    pub(super) span_ns: u64,
}

/// How much of one memory is in use.
#[derive(Clone, Debug)]
pub struct MemoryStatistics {
    pub(super) name: String,
    pub(super) bytes: u64,
    pub(super) peak_bytes: u64,
}

impl Statistics {
    /// An entry per kernel and clock, the longest total time first.
    pub fn kernels(&self) -> &[KernelStatistics] {
        &self.kernels
    }

    /// The tree of regions. Each is followed by those inside it, in the order of their first visits.
    pub fn regions(&self) -> &[RegionStatistics] {
        &self.regions
    }

    /// The queues that ran anything, by name.
    pub fn queues(&self) -> &[QueueStatistics] {
        &self.queues
    }

    /// The memories that the program reports on.
    pub fn memory(&self) -> &[MemoryStatistics] {
        &self.memory
    }

    /// The number of frames that these figures cover.
    pub fn frames(&self) -> u64 {
        self.overview.frames
    }

    pub(super) fn is_empty(&self) -> bool {
        self.kernels.is_empty() && self.regions.is_empty() && self.memory.is_empty()
    }
}

/// Gives each of these types the methods that read its `figures`.
macro_rules! with_figures {
    ($($type:ty),*) => {$(
        impl $type {
            /// The number of launches, or of a region's finished visits.
            pub fn count(&self) -> u64 {
                self.figures.totals.count
            }

            /// The sum of their durations.
            pub fn total(&self) -> Duration {
                Duration::from_nanos(self.figures.totals.total_ns)
            }

            /// The total, without the time of the host zones that were nested in them.
            pub fn self_time(&self) -> Duration {
                Duration::from_nanos(self.figures.totals.self_ns)
            }

            /// The mean duration.
            pub fn mean(&self) -> Duration {
                Duration::from_nanos(self.figures.totals.mean_ns())
            }

            /// The shortest duration.
            pub fn min(&self) -> Duration {
                Duration::from_nanos(self.figures.totals.min_ns)
            }

            /// The median duration by nearest rank, within 1%.
            pub fn p50(&self) -> Duration {
                Duration::from_nanos(self.figures.percentile_ns(50))
            }

            /// The 99th percentile by nearest rank, within 1%.
            pub fn p99(&self) -> Duration {
                Duration::from_nanos(self.figures.percentile_ns(99))
            }

            /// The longest duration.
            pub fn max(&self) -> Duration {
                Duration::from_nanos(self.figures.totals.max_ns)
            }

            /// GFLOP/s over those that gave their FLOPs, if any did.
            pub fn gflops_per_second(&self) -> Option<f64> {
                self.figures.totals.flops.per_ns()
            }

            /// GB/s over those that gave their bytes, if any did.
            pub fn gigabytes_per_second(&self) -> Option<f64> {
                self.figures.totals.bytes.per_ns()
            }
        }
    )*};
}

with_figures!(KernelStatistics, ShapeStatistics, RegionStatistics);

impl KernelStatistics {
    /// The kernel's full name, which no other kernel has.
    pub fn name(&self) -> &str {
        self.name
    }

    /// The kernel's file as its executable records it, or else the executable's identifier.
    pub fn file(&self) -> &str {
        &self.kernel.file
    }

    /// The kernel's line, or else its ordinal.
    pub fn line(&self) -> u32 {
        self.kernel.line
    }

    /// The kernel's tag, if its export has one.
    pub fn tag(&self) -> Option<&str> {
        Some(&*self.kernel.tag).filter(|tag| !tag.is_empty())
    }

    /// Whose clock measured these launches.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// This kernel's part of the total of all kernels on the same clock, from 0 to 1.
    pub fn share(&self) -> f64 {
        self.share
    }

    /// A counter's total, if it was read for any of these launches.
    pub fn counter(&self, counter: Counter) -> Option<u64> {
        self.counters.as_ref()?.get(counter)
    }

    /// The same launches by shape, the longest total time first. Empty if none had a shape.
    pub fn shapes(&self) -> &[ShapeStatistics] {
        &self.shapes
    }

    pub(super) fn counters(&self) -> impl Iterator<Item = (Counter, u64)> {
        self.counters.iter().flat_map(|counters| counters.iter())
    }
}

impl ShapeStatistics {
    /// The extents, or else the workgroup count. They are empty for the launches that gave neither,
    /// and `None` for the shapes that came after the limit.
    pub fn shape(&self) -> Option<&[usize]> {
        self.shape.as_deref().map(Shape::extents)
    }

    pub(super) fn name(&self) -> String {
        match &self.shape {
            Some(shape) if shape.is_empty() => "none".to_owned(),
            Some(shape) => shape.to_string(),
            None => "other".to_owned(),
        }
    }
}

impl RegionStatistics {
    /// The names from the outermost region down to this one.
    pub fn path(&self) -> Vec<&str> {
        self.region.path()
    }

    /// The device time of the launches that were made in it, or in a region inside it.
    pub fn device_time(&self) -> Duration {
        Duration::from_nanos(self.device_ns)
    }

    /// The same visits by shape, the longest total time first. Empty if none had a shape.
    pub fn shapes(&self) -> &[ShapeStatistics] {
        &self.shapes
    }
}

impl QueueStatistics {
    /// The queue's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The time in which at least one launch was running.
    pub fn busy(&self) -> Duration {
        Duration::from_nanos(self.busy_ns)
    }

    /// The time from the first launch's start to the last one's end.
    pub fn span(&self) -> Duration {
        Duration::from_nanos(self.span_ns)
    }
}

impl MemoryStatistics {
    /// The memory's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bytes that are allocated now.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The most bytes that were allocated at once.
    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes
    }
}
