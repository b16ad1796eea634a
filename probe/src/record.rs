//! What a probe tells `record`.
//!
//! Times are nanoseconds of `CLOCK_MONOTONIC`, as [`now_ns`](crate::process::now_ns) gives them. Each
//! API has one variant of [`Record`], with a type of its own inside.

use serde::{Deserialize, Serialize};

pub use crate::call::Call;
use crate::cuda::record as cuda;
use crate::vulkan::record as vulkan;

/// Longer names are cut, so that a record stays small beside its ring.
const MAX_NAME: usize = 4096;

/// One entry of a ring.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Record<'a> {
    /// The name of a thread. It comes before that thread's first call.
    Thread {
        /// The kernel's id for the thread.
        id: u32,
        /// Its name at that time.
        name: &'a str,
    },
    /// A call that kept the host busy and launched nothing, such as a wait or a compilation.
    #[serde(borrow)]
    Call(Call<'a>),
    /// Something that CUPTI or NVTX has reported.
    #[serde(borrow)]
    Cuda(cuda::Record<'a>),
    /// Something about Vulkan.
    Vulkan(vulkan::Record<'a>),
}

impl Record<'_> {
    /// How many of the [announced](crate::Probe::announce) launches this record accounts for.
    pub fn launches(&self) -> u64 {
        match self {
            Self::Thread { .. } | Self::Call(_) => 0,
            Self::Cuda(record) => record.launches(),
            Self::Vulkan(record) => record.launches(),
        }
    }

    /// Whether later records refer to this one. A ring keeps room for these when it is nearly full.
    pub(crate) fn is_definition(&self) -> bool {
        match self {
            Self::Thread { .. } => true,
            Self::Call(_) => false,
            Self::Cuda(record) => record.is_definition(),
            Self::Vulkan(record) => record.is_definition(),
        }
    }
}

impl<'a> From<vulkan::Record<'a>> for Record<'a> {
    fn from(record: vulkan::Record<'a>) -> Self {
        Self::Vulkan(record)
    }
}

/// As much of a name from the program as a record may hold.
pub fn clip(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME)]
}
