//! Command pools, and the command buffers that come from them.

use ash::vk;

use crate::guard;
use crate::vulkan::loader::array;
use crate::vulkan::next::Next;
use crate::vulkan::state::buffers;
use crate::vulkan::state::device::Device;

pub unsafe extern "system" fn create(
    device: vk::Device,
    info: &vk::CommandPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    pool: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let create = Next::of(device).core.fp_v1_0().create_command_pool;
        let result = create(device, info, allocator, pool);
        if result == vk::Result::SUCCESS {
            let id = (device, *pool);
            guard::attempt(|| Some(buffers::create_pool(id, Device::of(device)?, info)));
        }
        result
    }
}

pub unsafe extern "system" fn reset(
    device: vk::Device,
    pool: vk::CommandPool,
    flags: vk::CommandPoolResetFlags,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        guard::attempt(|| Some(buffers::reset_pool((device, pool))));
        (Next::of(device).core.fp_v1_0().reset_command_pool)(device, pool, flags)
    }
}

pub unsafe extern "system" fn destroy(
    device: vk::Device,
    pool: vk::CommandPool,
    allocator: *const vk::AllocationCallbacks,
) {
    guard::attempt(|| Some(buffers::destroy_pool((device, pool))));
    // SAFETY: the call is valid.
    unsafe { (Next::of(device).core.fp_v1_0().destroy_command_pool)(device, pool, allocator) }
}

pub unsafe extern "system" fn allocate_buffers(
    device: vk::Device,
    info: &vk::CommandBufferAllocateInfo,
    handles: *mut vk::CommandBuffer,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let allocate = Next::of(device).core.fp_v1_0().allocate_command_buffers;
        let result = allocate(device, info, handles);
        if result == vk::Result::SUCCESS {
            let handles = array(handles, info.command_buffer_count);
            let id = (device, info.command_pool);
            guard::attempt(|| Some(buffers::allocate(id, info.level, handles)));
        }
        result
    }
}

pub unsafe extern "system" fn free_buffers(
    device: vk::Device,
    pool: vk::CommandPool,
    count: u32,
    handles: *const vk::CommandBuffer,
) {
    // SAFETY: the call is valid.
    unsafe {
        guard::attempt(|| Some(buffers::free((device, pool), array(handles, count))));
        (Next::of(device).core.fp_v1_0().free_command_buffers)(device, pool, count, handles);
    }
}
