//! What the probe tells `record` about CUDA and NVTX. Joining these up is left to `record`.

use serde::{Deserialize, Serialize};

use crate::directory::CodeHash;

/// Stands for a chain of nested ranges, which a [`Record::Range`] has defined. 0 is outside all ranges.
pub type RangeId = u32;

/// A device's ordinal in the process, and CUPTI's number for one of its streams.
pub type StreamId = (u32, u32);

/// One observation.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum Record<'a> {
    /// Defines `id`, counting from 1, as the range called `name` directly inside `parent`.
    Range {
        id: RangeId,
        parent: RangeId,
        name: &'a str,
    },
    /// A thread was in a range from one time to the other.
    Visit {
        range: RangeId,
        thread: u32,
        start_ns: u64,
        end_ns: u64,
    },
    /// A range was started instead of pushed. It need not nest, and so can be no region.
    StartedRange,
    /// The name of the driver's function with this id.
    Function { id: u32, name: &'a str },
    /// A kernel's symbol, which its activities give by this hash.
    Symbol { hash: u64, text: &'a str },
    /// A GPU, by the ordinal that it has in this process, with the name of the driver's version.
    Device {
        ordinal: u32,
        uuid: [u8; 16],
        name: &'a str,
        driver: &'a str,
    },
    /// A cubin that has a line table was loaded, and is in the directory.
    Cubin(CodeHash),
    /// A call into the driver has returned.
    Call(Call),
    /// A node was added to the graph with the handle `graph`.
    Node {
        id: u64,
        graph: u64,
        capture: Option<Capture>,
    },
    /// A node became a copy of another, as when a graph is instantiated.
    NodeCloned { id: u64, original: u64 },
    /// A node is gone, although records of its launches may still come.
    NodeDestroyed(u64),
    /// Something ran on a GPU.
    Activity(Activity),
    /// CUPTI had no room for this many records.
    Dropped(u64),
    /// The program is exiting, and CUPTI is made to hand over even what has not finished.
    Exiting,
}

/// A call into the driver.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Call {
    /// The id of a [`Record::Function`].
    pub function: u32,
    /// The thread that made it.
    pub thread: u32,
    /// When it began.
    pub start_ns: u64,
    /// How long it took.
    pub duration_ns: u64,
    /// The ranges that were open around it.
    pub ranges: RangeId,
    /// The number that the activities which it caused have too.
    pub correlation: u32,
    /// The driver's `CUresult`.
    pub result: u32,
    /// The cubin that the driver loaded meanwhile.
    pub cubin: Option<CodeHash>,
    /// What it did, if it succeeded.
    pub effect: Effect,
}

/// The launching call that a node was captured from.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Capture {
    /// The thread that made it.
    pub thread: u32,
    /// The ranges that were open around it.
    pub ranges: RangeId,
    /// How many of those were open before the capture began.
    pub older_ranges: usize,
    /// The handle of its kernel, or 0 if it is a copy.
    pub function: u64,
    /// The cubin that the driver has loaded during the call.
    pub cubin: Option<CodeHash>,
}

/// What a call does. The numbers are the driver's handles, which it uses again once they are free.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum Effect {
    /// It launches this function.
    Launch(u64),
    /// It launches this executable graph.
    LaunchGraph(u64),
    /// It copies or sets memory.
    Copy,
    /// It would have launched something, but added that to a graph under capture.
    Captured,
    /// It waits for the GPU.
    Wait,
    /// It loads this module or library.
    Load(u64),
    /// It gets the handle of a kernel, function or module that lies inside `owner`.
    LookUp { handle: u64, owner: u64 },
    /// It unloads this module or library.
    Unload(u64),
    /// It gives an executable graph the nodes of `graph`.
    UpdateGraph { executable: u64, graph: u64 },
    /// It destroys this executable graph.
    DestroyGraph(u64),
    /// It is `cudaProfilerStart`.
    StartProfiler,
    /// It is `cudaProfilerStop`.
    StopProfiler,
}

/// A kernel, copy or memset, with CUPTI's times. Those are 0 if it has none.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Activity {
    /// When it began on the GPU.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
    /// The ordinal of a [`Record::Device`].
    pub device: u32,
    /// CUPTI's number for the stream.
    pub stream: u32,
    /// That of the [`Call`] which launched it.
    pub correlation: u32,
    /// The id of its node, if a graph launched it, and else 0. The high half tells the graph.
    pub node: u64,
    /// What it was.
    pub work: Work,
}

impl Activity {
    /// Tells its stream from all others of the process.
    pub fn stream_id(&self) -> StreamId {
        (self.device, self.stream)
    }
}

/// What ran on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum Work {
    /// A kernel, by the hash of its [`Record::Symbol`]. `registers` are each thread's, and
    /// `shared_bytes` each block's.
    Kernel {
        symbol: u64,
        grid: [u32; 3],
        block: [u32; 3],
        registers: u16,
        shared_bytes: u32,
    },
    /// A copy or memset of so many bytes.
    Transfer(Transfer, u64),
}

/// The kinds of copy. Those from or to the host say whether its memory is pageable, and so not pinned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Transfer {
    HostToDevice { is_pageable: bool },
    DeviceToHost { is_pageable: bool },
    WithinDevice,
    WithinHost,
    BetweenDevices,
    Memset,
}

impl Record<'_> {
    /// Only activities are announced to the ring. How many a graph will have is not known at its launch,
    /// so `record` counts the missing ones from the calls.
    pub(crate) fn launches(&self) -> u64 {
        matches!(self, Self::Activity(_)).into()
    }

    pub(crate) fn is_definition(&self) -> bool {
        use Effect::{Captured, Copy, Launch, LaunchGraph, Wait};
        match self {
            Self::Visit { .. } | Self::StartedRange | Self::Activity(_) => false,
            Self::Call(Call {
                effect: Launch(_) | LaunchGraph(_) | Copy | Captured | Wait,
                cubin,
                ..
            }) => cubin.is_some(),
            _ => true,
        }
    }
}
