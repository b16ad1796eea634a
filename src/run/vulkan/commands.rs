//! A command buffer with its pool and its fence.

use ash::vk;

use super::handles::{Gpu, failed};
use crate::run::Error;

pub(super) struct Commands<'a> {
    gpu: &'a Gpu,
    pool: vk::CommandPool,
    fence: vk::Fence,
    pub buffer: vk::CommandBuffer,
}

impl<'a> Commands<'a> {
    pub const USAGE: vk::CommandBufferUsageFlags = vk::CommandBufferUsageFlags::empty();

    pub fn begin(gpu: &'a Gpu) -> Result<Self, Error> {
        let mut this = Self {
            gpu,
            pool: vk::CommandPool::null(),
            fence: vk::Fence::null(),
            buffer: vk::CommandBuffer::null(),
        };
        let (device, failed) = (&gpu.raw, failed("cannot make a command buffer"));
        // SAFETY: each object is made from those before it, and `drop` accepts any that are null.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(gpu.family);
            this.pool = device.create_command_pool(&info, None).map_err(failed)?;
            this.fence = device
                .create_fence(&Default::default(), None)
                .map_err(failed)?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(this.pool)
                .command_buffer_count(1);
            this.buffer = device.allocate_command_buffers(&info).map_err(failed)?[0];
            let info = vk::CommandBufferBeginInfo::default().flags(Self::USAGE);
            device
                .begin_command_buffer(this.buffer, &info)
                .map_err(failed)?;
        }
        Ok(this)
    }

    /// Lets later kernels, copies and the host see what earlier ones wrote. Call it before `end`.
    pub fn barrier(&self) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let stages = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
        let reads = Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(writes | reads);
        let (later, flags) = (stages | Stage::HOST, vk::DependencyFlags::empty());
        // SAFETY: the command buffer is recording.
        unsafe {
            (self.gpu.raw).cmd_pipeline_barrier(
                self.buffer,
                stages,
                later,
                flags,
                &[barrier],
                &[],
                &[],
            )
        }
    }

    pub fn end(&self) -> Result<(), Error> {
        // SAFETY: the command buffer is recording.
        unsafe { self.gpu.raw.end_command_buffer(self.buffer) }
            .map_err(failed("cannot record commands"))
    }

    /// # Safety
    ///
    /// The commands are ended, sound and not pending. What they use lives until `wait` returns.
    pub unsafe fn submit(&self) -> Result<(), Error> {
        let info = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&self.buffer));
        // SAFETY: the fence is unsignalled, and `Gpu` is not `Sync`, so the queue is this thread's.
        unsafe {
            self.gpu
                .raw
                .queue_submit(self.gpu.queue, &[info], self.fence)
        }
        .map_err(failed("cannot submit commands"))
    }

    /// Waits for the latest submission.
    pub fn wait(&self) -> Result<(), Error> {
        let (device, fence) = (&self.gpu.raw, [self.fence]);
        // SAFETY: the fence is ours, and is reset only once it has been signalled.
        unsafe {
            (device.wait_for_fences(&fence, true, u64::MAX))
                .and_then(|()| device.reset_fences(&fence))
        }
        .map_err(failed("the device failed"))
    }
}

impl Drop for Commands<'_> {
    fn drop(&mut self) {
        // SAFETY: both are ours or null, and every submission has been waited for.
        unsafe {
            self.gpu.raw.destroy_fence(self.fence, None);
            self.gpu.raw.destroy_command_pool(self.pool, None);
        }
    }
}
