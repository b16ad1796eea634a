//! What the Vulkan side tells `record`. An id is unique within its process.

use kernelscope_vulkan_queries::Untimed;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::directory::CodeHash;

/// A record about Vulkan.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Record<'a> {
    /// A device was made.
    #[serde(borrow)]
    Device(DeviceInfo<'a>),
    /// A device was destroyed.
    DeviceGone {
        /// Its id.
        device: u32,
    },
    /// A file is loaded into the process, and may export a shader that is described later.
    Library {
        /// Its absolute path.
        path: &'a [u8],
    },
    /// A pipeline or a shader object is about to get its first dispatch.
    Shader(ShaderInfo<'a>),
    /// A device's counter showed `ticks` at `at_ns`.
    #[expect(missing_docs, reason = "the variant's sentence names them")]
    Reading { device: u32, ticks: u64, at_ns: u64 },
    /// From `at_ns` on, the program's allocations on `device` take `bytes` of `heap`.
    #[expect(missing_docs, reason = "the variant's sentence names them")]
    Memory {
        device: u32,
        heap: u32,
        bytes: u64,
        at_ns: u64,
    },
    /// Some dispatches or copies have finished.
    Work(Work<'a>),
}

/// A device, and its queues that can compute or copy.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct DeviceInfo<'a> {
    /// What later records call it.
    pub id: u32,
    /// The physical device's place in the driver's list.
    pub ordinal: u32,
    /// The physical device's UUID, or zeros if the program's Vulkan is too old to ask.
    pub uuid: [u8; 16],
    /// The physical device's name.
    pub name: &'a str,
    /// The driver's name and version, as far as they are known.
    pub driver: &'a str,
    /// The nanoseconds in a tick.
    pub period_ns: f32,
    /// The width of each queue's timestamps. Queues are numbered from 0, family by family, and those
    /// that cannot compute come last.
    pub valid_bits: Vec<u32>,
}

/// All that could name a shader. A text that is not known is empty.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ShaderInfo<'a> {
    /// What dispatches call it. No shader has the id 0.
    pub id: u32,
    /// Its code, which is stored in the directory.
    pub code: CodeHash,
    /// A hash of its code, its entry point and its settings.
    pub identity: u64,
    /// Its entry point.
    pub entry_point: &'a str,
    /// The name that the program gave it.
    pub debug_name: &'a str,
    /// The name that the program gave its module.
    pub module_name: &'a str,
    /// The exported symbol that starts where the program kept its code.
    pub symbol: &'a str,
    /// What it was specialised with. A constant's value is its first eight bytes.
    pub settings: Vec<(Setting, u64)>,
}

/// Something that makes several pipelines out of one piece of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Setting {
    /// The specialisation constant with this id.
    Constant(u32),
    /// The size that its subgroups are required to have.
    SubgroupSize,
}

/// Launches that one submission gave to one queue, in order. A long command buffer takes several of
/// these, and each can be understood without the others.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Work<'a> {
    /// The device's id.
    pub device: u32,
    /// The queue's number.
    pub queue: u32,
    /// The submitting call.
    #[serde(borrow)]
    pub call: Call<'a>,
    /// When the results were read.
    pub collected_ns: u64,
    /// They begin by opening every label that encloses the first launch.
    pub steps: Vec<Step<'a>>,
}

/// One thing that a queue did.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Step<'a> {
    /// The launches that follow lie in this label.
    Open {
        /// The label's text.
        name: &'a str,
        /// Tells this opening of a label from every other on its queue.
        visit: u64,
    },
    /// The innermost label ends.
    Close,
    /// A dispatch or a copy.
    Launch(Launch),
}

/// What a launch does.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Subject {
    /// It runs a compute shader.
    Dispatch {
        /// The id of its shader, or 0 if that is not known.
        shader: u32,
        /// Only the device knows those of an indirect dispatch.
        workgroups: Option<[u32; 3]>,
        /// The number of its command buffer's recording, within the queue family.
        command_buffer: u64,
        /// Its place among that command buffer's dispatches.
        command_index: u32,
    },
    /// It copies or fills memory.
    Copy {
        /// Which kind it is.
        command: CopyCommand,
        /// How much it writes, or 0 if that is not known.
        bytes: u64,
    },
}

/// The commands that copy or fill. The second form of each counts as the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[expect(missing_docs, reason = "each is named after its command")]
pub enum CopyCommand {
    Buffer,
    Image,
    BufferToImage,
    ImageToBuffer,
    Fill,
    Update,
}

/// One execution of a dispatch or a copy.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Launch {
    /// What it does.
    pub subject: Subject,
    /// Whether no barrier lies between it and the launch before it in its command buffer.
    pub may_have_overlapped: bool,
    /// Its start and its end, on the device's counter.
    pub ticks: Result<[u64; 2], Lost>,
    /// Its shader's invocations, if they are counted.
    pub invocations: Option<u64>,
}

/// Why a launch has no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Lost {
    /// It lies where no query is allowed.
    NoTimestamps,
    /// Too many queries were in use.
    Capacity,
    /// The driver refused to make or to read a query.
    DeviceError,
    /// Another execution of its command buffer may have overwritten it.
    Resubmitted,
    /// Its submission failed.
    LaunchFailed,
}

impl From<Untimed> for Lost {
    fn from(cause: Untimed) -> Self {
        match cause {
            Untimed::NoTimestamps => Self::NoTimestamps,
            Untimed::Capacity => Self::Capacity,
            Untimed::DeviceError => Self::DeviceError,
        }
    }
}

impl Record<'_> {
    /// How many launches it accounts for.
    pub fn launches(&self) -> u64 {
        let Self::Work(work) = self else { return 0 };
        let steps = work.steps.iter();
        steps.filter(|step| matches!(step, Step::Launch(_))).count() as u64
    }

    pub(crate) fn is_definition(&self) -> bool {
        matches!(self, Self::Device(_) | Self::Shader(_))
    }
}
