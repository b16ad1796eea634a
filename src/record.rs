//! The plain records that the profiler, the devices and the sinks exchange.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Defines an enum whose variants have names, with `ALL`, `name` and `Display`.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($(#[$about:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$about])* $variant,)*
        }

        impl $type {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that options, tables and JSON use.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

named! {
    /// Whose clock measured an interval.
    Clock {
        /// The launching thread's. For a GPU kernel this is the time that the launch call took.
        Host = "host",
        /// The device's: the time that the kernel ran.
        Device = "device",
    }
}

named! {
    /// Why a launch reached no output.
    Loss {
        /// No viewer was connected, the backlog was full, and no sink was open.
        NoViewer = "no_viewer",
        /// The device's times had not been collected.
        Unfinished = "unfinished",
        /// The device gave a timestamp of zero.
        ZeroTime = "zero_time",
        /// The device gave an end before the start.
        ReversedTime = "reversed_time",
        /// The device's times do not fit between the launch and their collection.
        ImpossibleTime = "impossible_time",
        /// Too many launches were waiting to be collected.
        Capacity = "capacity",
        /// Its command buffer was submitted again before its times were collected.
        Resubmitted = "resubmitted",
        /// It was captured into a graph, and so did not run.
        GraphCapture = "graph_capture",
        /// The launch or submission itself failed.
        LaunchFailed = "launch_failed",
        /// The driver refused to take or to read a timestamp.
        DeviceError = "device_error",
        /// The queue cannot write timestamps.
        NoTimestamps = "no_timestamps",
        /// Tracy had no GPU track left, and no sink was open.
        NoTrack = "no_track",
    }
}

named! {
    /// Something that can be counted during each launch. The CPU's counters cover the launching
    /// thread only.
    Counter {
        /// Nanoseconds that the thread spent on a CPU.
        TaskClock = "task-clock",
        /// Page faults in user code.
        PageFaults = "page-faults",
        /// Times that the thread left its CPU.
        ContextSwitches = "context-switches",
        /// CPU cycles in user code.
        Cycles = "cycles",
        /// Instructions retired in user code.
        Instructions = "instructions",
        /// Cache misses in user code.
        CacheMisses = "cache-misses",
        /// Mispredicted branches in user code.
        BranchMisses = "branch-misses",
        /// Compute shader invocations, on Vulkan.
        Invocations = "invocations",
    }
}

/// A value for each counter that was read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CounterValues([Option<u64>; Counter::ALL.len()]);

impl CounterValues {
    pub(crate) const NONE: &Self = &Self([None; Counter::ALL.len()]);

    pub(crate) fn get(&self, counter: Counter) -> Option<u64> {
        self.0[counter as usize]
    }

    pub(crate) fn set(&mut self, counter: Counter, value: u64) {
        self.0[counter as usize] = Some(value);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (counter, value) in other.iter() {
            self.set(
                counter,
                value.saturating_add(self.get(counter).unwrap_or(0)),
            );
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Counter, u64)> {
        Counter::ALL
            .iter()
            .filter_map(|&counter| Some((counter, self.get(counter)?)))
    }
}

/// What identifies a kernel in every output.
#[derive(Debug)]
pub(crate) struct KernelInfo {
    /// Counts up from 0 within one profiler.
    pub(crate) id: u32,
    pub(crate) name: Box<str>,
    /// The path as the executable records it, or the identifier that stands in for it.
    pub(crate) file: Box<str>,
    pub(crate) line: u32,
}

/// The work that one launch does. Zero means that it was not given.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    pub(crate) flops: u64,
    pub(crate) bytes: u64,
}

impl Work {
    #[inline(always)]
    pub(crate) fn is_none(self) -> bool {
        self.flops == 0 && self.bytes == 0
    }
}

/// Where a launch happens.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub(crate) device_ordinal: u32,
    pub(crate) queue: u32,
    /// The command buffer's id, and the command's index in it.
    pub(crate) command: Option<(u64, u32)>,
}

/// Everything that the caller said about one launch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts {
    pub(crate) work: Work,
    pub(crate) workgroups: Option<[u32; 3]>,
    pub(crate) place: Place,
}

impl Facts {
    /// A copy made field by field. Where only a slow path takes one, the quick paths beside it need
    /// not put the facts in memory.
    #[inline(always)]
    #[expect(clippy::map_identity, reason = "it skips the bytes of a `None`")]
    pub(crate) fn gathered(self) -> Self {
        Self {
            work: Work { ..self.work },
            workgroups: self.workgroups.map(|[x, y, z]| [x, y, z]),
            place: Place {
                command: self.place.command.map(|(id, index)| (id, index)),
                ..self.place
            },
        }
    }
}

/// A thread, or one lane of a device's queue.
#[derive(Debug)]
pub(crate) struct Track {
    pub(crate) id: u64,
    pub(crate) name: String,
}

impl Track {
    /// A track whose id is new to this process.
    pub(crate) fn new(name: impl FnOnce(u64) -> String) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        Self { id, name: name(id) }
    }
}

/// One finished launch, as a [`Sink`](crate::sink::Sink) receives it.
#[derive(Clone, Copy, Debug)]
pub struct Interval<'a> {
    pub(crate) kernel: &'static KernelInfo,
    pub(crate) clock: Clock,
    pub(crate) track: &'a Track,
    pub(crate) start_ns: u64,
    pub(crate) duration_ns: u64,
    pub(crate) facts: &'a Facts,
    pub(crate) counters: &'a CounterValues,
}

impl<'a> Interval<'a> {
    /// The kernel's full name.
    pub fn name(&self) -> &'a str {
        &self.kernel.name
    }

    /// The kernel's file as its executable records it, or else the executable's identifier.
    pub fn file(&self) -> &'a str {
        &self.kernel.file
    }

    /// The kernel's line, or else its ordinal.
    pub fn line(&self) -> u32 {
        self.kernel.line
    }

    /// Whose clock measured it.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// The name of the thread or queue.
    pub fn track(&self) -> &'a str {
        &self.track.name
    }

    /// Tells tracks of the same name apart. It is unique in the process.
    pub fn track_id(&self) -> u64 {
        self.track.id
    }

    /// When it began, on the host's clock, counted from the set-up of the process's first profiler.
    pub fn start(&self) -> Duration {
        Duration::from_nanos(self.start_ns)
    }

    /// How long it took.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.duration_ns)
    }

    /// The workgroup count, if the launch gave it.
    pub fn workgroups(&self) -> Option<[u32; 3]> {
        self.facts.workgroups
    }

    /// The floating-point operations, if the launch gave them.
    pub fn flops(&self) -> Option<u64> {
        Some(self.facts.work.flops).filter(|&flops| flops > 0)
    }

    /// The bytes read and written, if the launch gave them.
    pub fn bytes(&self) -> Option<u64> {
        Some(self.facts.work.bytes).filter(|&bytes| bytes > 0)
    }

    /// The command buffer's id and the command's index, for a launch in a command buffer.
    pub fn command(&self) -> Option<(u64, u32)> {
        self.facts.place.command
    }

    /// The counters that were read during the launch.
    pub fn counters(&self) -> impl Iterator<Item = (Counter, u64)> + use<'a> {
        self.counters.iter()
    }
}

/// What became of a profiler's launches.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) recorded: u64,
    pub(crate) filtered: u64,
    /// Recorded by a sink, but not sent to Tracy.
    pub(crate) not_in_tracy: u64,
    pub(crate) lost: [u64; Loss::ALL.len()],
}

impl Tally {
    pub(crate) fn launched(&self) -> u64 {
        self.recorded + self.lost.iter().sum::<u64>()
    }

    /// The causes that lost anything.
    pub(crate) fn losses(&self) -> impl Iterator<Item = (Loss, u64)> {
        Loss::ALL
            .iter()
            .copied()
            .zip(self.lost)
            .filter(|&(_, count)| count > 0)
    }
}

/// The API behind a [`Timeline`](crate::device::Timeline). Tracy labels the track with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceApi {
    /// Vulkan.
    Vulkan,
    /// CUDA.
    Cuda,
    /// HIP, or another part of ROCm.
    Hip,
    /// Metal.
    Metal,
    /// WebGPU, as through `wgpu`.
    WebGpu,
    /// Anything else.
    #[default]
    Other,
}
