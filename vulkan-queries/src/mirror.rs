//! A copy of a command buffer's results, which the device makes in the host's memory.

use std::sync::Arc;
use std::sync::atomic::{Ordering::Acquire, fence};

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};

use crate::pools::Pools;
use crate::shelf::Run;
use crate::slots::{Slot, WORD};
use crate::untimed::Untimed;

/// The values of some queries, behind a word that the device sets once it has written them all.
///
/// It must not be dropped while a command buffer that writes it may still run.
#[derive(Debug)]
pub struct Mirror {
    pools: Arc<Pools>,
    slot: Slot,
    values: usize,
}

impl Mirror {
    /// Has `commands` copy the `values` queries of `runs`, which it has written.
    ///
    /// # Safety
    ///
    /// `commands` is recording, outside a render pass, and the pools have not been destroyed.
    pub(crate) unsafe fn of_queries(
        pools: &Arc<Pools>,
        commands: vk::CommandBuffer,
        values: usize,
        runs: impl Iterator<Item = Run>,
    ) -> Result<Self, Untimed> {
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        let copy = |buffer, mut offset| {
            for Run { pool, first, count } in runs {
                // SAFETY: the slot has room for every run, and each query will become available.
                unsafe {
                    (pools.device).cmd_copy_query_pool_results(
                        commands, pool, first, count, buffer, offset, WORD, flags,
                    );
                }
                offset += u64::from(count) * WORD;
            }
        };
        // SAFETY: the command buffer is recording, outside a render pass.
        unsafe { Self::filled_by(pools, commands, values, copy) }
    }

    /// Has `commands` copy what this mirror holds by then into a new one.
    ///
    /// # Safety
    ///
    /// `commands` is recording, outside a render pass. It belongs to the same queue family, and runs
    /// after the commands that write this mirror.
    pub unsafe fn save(&self, commands: vk::CommandBuffer) -> Result<Self, Untimed> {
        let copy = |buffer, offset| {
            let region = vk::BufferCopy::default()
                .src_offset(self.slot.offset + WORD)
                .dst_offset(offset)
                .size(self.values as u64 * WORD);
            // SAFETY: the two slots are apart, and each has room for the values.
            unsafe {
                (self.pools.device).cmd_copy_buffer(commands, self.slot.buffer, buffer, &[region])
            };
        };
        // SAFETY: the command buffer is recording, outside a render pass.
        unsafe { Self::filled_by(&self.pools, commands, self.values, copy) }
    }

    /// `copy` records the writing of the values, to the buffer and the offset that it is given.
    ///
    /// # Safety
    ///
    /// `commands` is recording, outside a render pass, and the pools have not been destroyed.
    unsafe fn filled_by(
        pools: &Arc<Pools>,
        commands: vk::CommandBuffer,
        values: usize,
        copy: impl FnOnce(vk::Buffer, u64),
    ) -> Result<Self, Untimed> {
        let device = &pools.device;
        let barrier = || {
            let barrier = [vk::MemoryBarrier::default()
                .src_access_mask(Access::TRANSFER_WRITE)
                .dst_access_mask(
                    Access::TRANSFER_READ | Access::TRANSFER_WRITE | Access::HOST_READ,
                )];
            let (from, to) = (Stage::TRANSFER, Stage::TRANSFER | Stage::HOST);
            // SAFETY: the command buffer is recording, outside a render pass.
            unsafe {
                device.cmd_pipeline_barrier(
                    commands,
                    from,
                    to,
                    Default::default(),
                    &barrier,
                    &[],
                    &[],
                )
            };
        };
        // SAFETY: the device is alive, and a slot that was free is used by nothing.
        unsafe {
            let slot = pools.stock.lock().slots.take(device, 1 + values)?;
            let pools = pools.clone();
            let mirror = Self {
                pools,
                slot,
                values,
            };
            mirror.clear();
            barrier();
            copy(slot.buffer, slot.offset + WORD);
            barrier();
            device.cmd_fill_buffer(commands, slot.buffer, slot.offset, WORD, 1);
            barrier();
            Ok(mirror)
        }
    }

    /// Marks it as not written, before its command buffer runs again.
    ///
    /// # Safety
    ///
    /// No command buffer that writes it is pending, and the pools have not been destroyed.
    pub unsafe fn clear(&self) {
        // SAFETY: the memory is mapped, and the device is not writing it.
        unsafe { self.slot.first.write_volatile(0) };
    }

    /// Puts the values in `into`, if the device has written them since they were cleared.
    ///
    /// # Safety
    ///
    /// The pools have not been destroyed, and at most one execution has begun to write it since then.
    pub unsafe fn read(&self, into: &mut Vec<u64>) -> bool {
        // SAFETY: the memory is mapped and coherent. A barrier puts the first word after the values,
        // which then no longer change.
        unsafe {
            let is_written = self.slot.first.read_volatile() != 0;
            fence(Acquire);
            if is_written {
                let values =
                    std::slice::from_raw_parts(self.slot.first.add(1).as_ptr(), self.values);
                values.clone_into(into);
            }
            is_written
        }
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.pools.stock.lock().slots.give_back(self.slot);
    }
}
