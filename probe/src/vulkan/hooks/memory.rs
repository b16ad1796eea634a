//! Device memory.

use ash::vk;

use crate::guard;
use crate::vulkan::next::Next;
use crate::vulkan::state::device::Device;

pub unsafe extern "system" fn allocate(
    device: vk::Device,
    info: &vk::MemoryAllocateInfo,
    allocator: *const vk::AllocationCallbacks,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let allocate = Next::of(device).core.fp_v1_0().allocate_memory;
        let result = allocate(device, info, allocator, memory);
        guard::attempt(|| {
            let (device, memory) = (Device::of(device)?, result.result().ok().map(|()| *memory)?);
            Some(device.heaps.lock().allocated(memory, info))
        });
        result
    }
}

pub unsafe extern "system" fn free(
    device: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the call is valid.
    unsafe {
        guard::attempt(|| Some(Device::of(device)?.heaps.lock().freed(memory)));
        (Next::of(device).core.fp_v1_0().free_memory)(device, memory, allocator);
    }
}
