//! The layer's own command buffers, which save the results of one that may overlap itself.
//!
//! Each is submitted right behind the program's, so that its copies come before the next execution.

use std::collections::VecDeque;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use super::recorded::Results;
use crate::vulkan::next::Next;

/// Every method needs the device to be alive.
pub struct Saver {
    next: Arc<Next>,
    family: u32,
    /// It is made at the first need.
    pool: Option<vk::CommandPool>,
    spare_buffers: Vec<vk::CommandBuffer>,
    spare_fences: Vec<vk::Fence>,
    /// Those that have been recorded since the last fence.
    unfenced: Vec<vk::CommandBuffer>,
    /// A command buffer may be recorded again only once a fence has shown that it has finished.
    pending: VecDeque<(vk::Fence, Vec<vk::CommandBuffer>)>,
}

impl Saver {
    pub fn new(next: Arc<Next>, family: u32) -> Self {
        Self {
            next,
            family,
            pool: None,
            spare_buffers: Vec::new(),
            spare_fences: Vec::new(),
            unfenced: Vec::new(),
            pending: VecDeque::new(),
        }
    }

    /// Records a command buffer that saves `results`, and gives it with the copies that it makes.
    ///
    /// # Safety
    ///
    /// The device is alive, and the results are those of a command buffer of this family.
    pub unsafe fn save(
        &mut self,
        results: &[Arc<Results>],
    ) -> VkResult<(vk::CommandBuffer, Vec<Arc<Results>>)> {
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the command buffer is ours and not pending, and its pool is used only through `self`.
        unsafe {
            let commands = self
                .spare_buffers
                .pop()
                .map_or_else(|| self.allocate(), Ok)?;
            self.unfenced.push(commands);
            self.next.core.begin_command_buffer(commands, &begin)?;
            let saved = results.iter().map(|it| it.save(commands)).collect();
            self.next.core.end_command_buffer(commands)?;
            Ok((commands, saved))
        }
    }

    /// # Safety
    ///
    /// The device is alive.
    unsafe fn allocate(&mut self) -> VkResult<vk::CommandBuffer> {
        let device = &self.next.core;
        let info = vk::CommandPoolCreateInfo::default()
            .queue_family_index(self.family)
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        // SAFETY: the device is alive. The loader's callback makes a new command buffer usable.
        unsafe {
            let pool = match self.pool {
                Some(pool) => pool,
                None => *self.pool.insert(device.create_command_pool(&info, None)?),
            };
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info)?[0];
            self.next.adopt(commands.as_raw())?;
            Ok(commands)
        }
    }

    /// Puts a fence behind the command buffers that have just been submitted, if there are any.
    ///
    /// # Safety
    ///
    /// This is inside the program's submission to `queue`.
    pub unsafe fn fence(&mut self, queue: vk::Queue) {
        if self.unfenced.is_empty() {
            return;
        }
        let device = &self.next.core;
        // SAFETY: the queue may be used during that call, and the fence is ours and unsignalled.
        unsafe {
            let create = || device.create_fence(&Default::default(), None).ok();
            // Without a fence, they wait for the next one.
            let Some(fence) = self.spare_fences.pop().or_else(create) else {
                return;
            };
            match device.queue_submit(queue, &[], fence) {
                Ok(()) => self
                    .pending
                    .push_back((fence, std::mem::take(&mut self.unfenced))),
                Err(_) => self.spare_fences.push(fence),
            }
        }
    }

    /// Takes back the command buffers that have finished.
    ///
    /// # Safety
    ///
    /// The device is alive.
    pub unsafe fn recycle(&mut self) {
        let device = &self.next.core;
        // SAFETY: the fences are ours, and are used only through `self`.
        let has_signalled = |&mut (fence, _): &mut (vk::Fence, _)| unsafe {
            device.get_fence_status(fence) == Ok(true) && device.reset_fences(&[fence]).is_ok()
        };
        while let Some((fence, buffers)) = self.pending.pop_front_if(has_signalled) {
            self.spare_fences.push(fence);
            self.spare_buffers.extend(buffers);
        }
    }

    /// # Safety
    ///
    /// This is inside the program's `vkDestroyDevice`, which has `queue` to itself.
    pub unsafe fn destroy(&mut self, queue: vk::Queue) {
        let Some(pool) = self.pool.take() else { return };
        // SAFETY: once the queue is idle, none of these objects is in use.
        unsafe {
            let _ = self.next.core.queue_wait_idle(queue);
            let pending = self.pending.drain(..).map(|(fence, _)| fence);
            for fence in pending.chain(self.spare_fences.drain(..)) {
                self.next.core.destroy_fence(fence, None);
            }
            self.next.core.destroy_command_pool(pool, None);
        }
    }
}
