//! The statistics at one moment, as plain data. A profiler makes it, and so does reading a file.
//!
//! The hidden fields are for the command. Their names are the keys of the JSON.

use std::time::Duration;

#[cfg(feature = "measure")]
use serde::{Deserialize, Serialize};

use super::breakdown::{Breakdown, ShapeStatistics};
use super::figures::Figures;
use super::names::{Counts, KernelId, Text};
#[cfg(feature = "measure")]
use super::{header::RunHeader, steps};
use crate::event::{Clock, Counter};

/// The statistics at one moment.
///
/// `Display` gives the tables of kernels and regions, in at most 120 columns. With `{:#}` it gives
/// all that `STATS=-` writes to a file: queues and memory too, and every name whole.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "measure", derive(Serialize, Deserialize))]
#[non_exhaustive]
pub struct Statistics {
    #[cfg(feature = "measure")]
    pub(super) version: Version,
    #[cfg(feature = "measure")]
    #[doc(hidden)]
    #[serde(flatten)]
    pub header: RunHeader,
    #[cfg_attr(feature = "measure", serde(default))]
    pub(super) frames: u64,
    #[doc(hidden)]
    pub kernels: Vec<KernelStatistics>,
    #[doc(hidden)]
    #[cfg_attr(feature = "measure", serde(default))]
    pub regions: Vec<RegionStatistics>,
    #[doc(hidden)]
    #[cfg_attr(feature = "measure", serde(default))]
    pub queues: Vec<QueueStatistics>,
    #[doc(hidden)]
    #[cfg_attr(feature = "measure", serde(default))]
    pub memory: Vec<MemoryStatistics>,
    #[cfg(feature = "measure")]
    #[doc(hidden)]
    #[serde(flatten)]
    pub rhythm: steps::Rhythm,
}

/// The launches of one kernel, on one clock.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "measure", derive(Serialize, Deserialize))]
pub struct KernelStatistics {
    pub(super) name: Text,
    /// A group of kernels has none, and the first release wrote none.
    #[doc(hidden)]
    pub id: Option<KernelId>,
    #[cfg_attr(feature = "measure", serde(default))]
    pub(super) file: Text,
    #[cfg_attr(feature = "measure", serde(default))]
    pub(super) line: u32,
    pub(super) tag: Option<Text>,
    pub(super) clock: Clock,
    #[cfg_attr(feature = "measure", serde(default))]
    pub(super) share: f64,
    #[cfg_attr(feature = "measure", serde(default))]
    pub(super) counters: Counts,
    /// The launches that had no barrier between them and the work before. Only `record` knows.
    #[doc(hidden)]
    #[cfg_attr(feature = "measure", serde(default, skip_serializing_if = "is_zero"))]
    pub overlapped: u64,
    /// Only `record` knows them, on CUDA.
    #[doc(hidden)]
    #[cfg_attr(feature = "measure", serde(skip_serializing_if = "Option::is_none"))]
    pub resources: Option<Box<Resources>>,
    #[doc(hidden)]
    #[cfg_attr(feature = "measure", serde(flatten))]
    pub times: Breakdown,
}

/// What a CUDA kernel took of the device at its first launch.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "measure", derive(Serialize, Deserialize))]
pub struct Resources {
    /// The threads of a block, along each axis.
    pub block: [u32; 3],
    /// The registers of a thread.
    pub registers: u16,
    /// The shared memory of a block.
    pub shared_bytes: u32,
}

/// The visits to one region. Its times are the host's, and include those of the regions in it.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "measure", derive(Serialize, Deserialize))]
pub struct RegionStatistics {
    pub(super) path: Vec<Text>,
    /// The same as the total of `times`.
    pub(super) host_ns: u64,
    #[doc(hidden)]
    pub device_ns: u64,
    #[doc(hidden)]
    #[cfg_attr(feature = "measure", serde(default))]
    pub kernels: Vec<KernelInRegion>,
    #[doc(hidden)]
    #[cfg_attr(feature = "measure", serde(flatten))]
    pub times: Breakdown,
}

/// The launches of one kernel directly in a region.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "measure", derive(Serialize, Deserialize))]
pub struct KernelInRegion {
    /// The kernel's name, or `other` for all those past the limit.
    pub name: Text,
    /// The kernel's id.
    pub id: Option<KernelId>,
    /// Whose clock measured the launches.
    pub clock: Clock,
    /// Their number.
    pub count: u64,
    /// The sum of their durations.
    pub total_ns: u64,
}

/// How busy a device's queue or stream was.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "measure", derive(Serialize, Deserialize))]
pub struct QueueStatistics {
    pub(super) name: String,
    pub(super) busy_ns: u64,
    pub(super) span_ns: u64,
}

/// How much of one memory is in use.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "measure", derive(Serialize, Deserialize))]
pub struct MemoryStatistics {
    pub(super) name: String,
    pub(super) bytes: u64,
    pub(super) peak_bytes: u64,
}

/// The version of the file's format. Keys may be added without a new one.
#[cfg(feature = "measure")]
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Version;

fn is_zero(count: &u64) -> bool {
    *count == 0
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
        self.frames
    }

    pub(super) fn is_empty(&self) -> bool {
        self.kernels.is_empty() && self.regions.is_empty() && self.memory.is_empty()
    }
}

/// Gives each of these types the methods that read its figures.
macro_rules! with_figures {
    ($($type:ty: $figures:expr),*) => {$(
        impl $type {
            /// The figures in nanoseconds. One that a stored file lacks is `None` there, and 0 here.
            #[doc(hidden)]
            pub fn figures(&self) -> &Figures {
                let figures: fn(&Self) -> &Figures = $figures;
                figures(self)
            }

            /// The number of launches, or of a region's finished visits.
            pub fn count(&self) -> u64 {
                self.figures().count()
            }

            /// The sum of their durations.
            pub fn total(&self) -> Duration {
                Duration::from_nanos(self.figures().total_ns())
            }

            /// The total, without the time of the host zones that were nested in them.
            pub fn self_time(&self) -> Duration {
                Duration::from_nanos(self.figures().self_ns())
            }

            /// The mean duration.
            pub fn mean(&self) -> Duration {
                Duration::from_nanos(self.figures().mean_ns())
            }

            /// The shortest duration.
            pub fn min(&self) -> Duration {
                Duration::from_nanos(self.figures().min_ns().unwrap_or(0))
            }

            /// The median duration by nearest rank, within 1%.
            pub fn p50(&self) -> Duration {
                Duration::from_nanos(self.figures().p50_ns().unwrap_or(0))
            }

            /// The 99th percentile by nearest rank, within 1%.
            pub fn p99(&self) -> Duration {
                Duration::from_nanos(self.figures().p99_ns().unwrap_or(0))
            }

            /// The longest duration.
            pub fn max(&self) -> Duration {
                Duration::from_nanos(self.figures().max_ns().unwrap_or(0))
            }

            /// GFLOP/s over those that gave their FLOPs, if any did.
            pub fn gflops_per_second(&self) -> Option<f64> {
                self.figures().gflops_per_second()
            }

            /// GB/s over those that gave their bytes, if any did.
            pub fn gigabytes_per_second(&self) -> Option<f64> {
                self.figures().gigabytes_per_second()
            }
        }
    )*};
}

with_figures! {
    KernelStatistics: |kernel| kernel.times.whole(),
    ShapeStatistics: |shape| &shape.figures,
    RegionStatistics: |region| region.times.whole()
}

impl KernelStatistics {
    /// The kernel's full name, which no other kernel has.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The kernel's file as its executable records it, or else the executable's identifier.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The kernel's line, or else its ordinal.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The kernel's tag, if its export has one.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// Whose clock measured these launches.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// This kernel's part of the self time of all kernels on the same clock, from 0 to 1.
    pub fn share(&self) -> f64 {
        self.share
    }

    /// A counter's total, if it was read for any of these launches.
    pub fn counter(&self, counter: Counter) -> Option<u64> {
        self.counters.get(counter.name()).copied()
    }

    /// The same launches by shape, the longest total time first. Empty if none had a shape.
    pub fn shapes(&self) -> &[ShapeStatistics] {
        self.times.shapes()
    }
}

impl RegionStatistics {
    /// The names from the outermost region down to this one.
    pub fn path(&self) -> Vec<&str> {
        self.path.iter().map(|name| &**name).collect()
    }

    /// The device time of the launches that were made in it, or in a region inside it.
    pub fn device_time(&self) -> Duration {
        Duration::from_nanos(self.device_ns)
    }

    /// The same visits by shape, the longest total time first. Empty if none had a shape.
    pub fn shapes(&self) -> &[ShapeStatistics] {
        self.times.shapes()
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
