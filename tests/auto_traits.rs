//! What the manual says about sending handles between threads holds, whichever features are on.

use kernelscope::device::{Launch, RecordedZone, Timeline};
use kernelscope::past::{Batch, Track};
use kernelscope::{Context, Kernel, Kernels, Memory, Profiler, Submission, Visit};

fn is_shared<T: Send + Sync + 'static>() {}
fn is_copied<T: Copy + Send + Sync + 'static>() {}

const _: fn() = || {
    is_copied::<(Kernel, Memory, RecordedZone, Submission, Context)>();
    is_shared::<(Profiler, Kernels, Timeline, Launch, Batch, Track, Visit)>();
    #[cfg(feature = "vulkan")]
    is_shared::<(
        kernelscope::device::vulkan::VulkanTimer,
        kernelscope::device::vulkan::Recording,
    )>();
    #[cfg(feature = "cuda")]
    is_shared::<kernelscope::device::cuda::CudaTimer>();
};
