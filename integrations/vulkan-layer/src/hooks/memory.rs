//! Device memory.

use ash::vk;

use crate::guard::GUARD;
use crate::next::Next;
use crate::state::device::Device;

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
        GUARD.enter(|| {
            let (device, memory) = (Device::of(device)?, result.result().ok().map(|()| *memory)?);
            let profiler = &device.session.profiler;
            Some(device.heaps.lock().allocated(profiler, memory, info))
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
        GUARD.enter(|| Some(Device::of(device)?.heaps.lock().freed(memory)));
        (Next::of(device).core.fp_v1_0().free_memory)(device, memory, allocator);
    }
}
