//! The small vocabularies that events and counts are sorted by.

use std::fmt;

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
        /// The duration is longer than the time between the launch and its collection.
        ImpossibleTime = "impossible_time",
        /// Too many launches were waiting to be collected, or were open on one thread.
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
        /// The viewer was behind, the backlog was full, and no sink was open.
        SlowViewer = "slow_viewer",
        /// It was launched from inside the profiler, as by a sink or by the `Display` of a text.
        Reentrant = "reentrant",
        /// Its record was damaged on the way from the program to `kernelscope record`.
        Damaged = "damaged",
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
    pub(crate) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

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
