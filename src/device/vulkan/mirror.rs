//! Host memory into which a command buffer copies its own queries.
//!
//! Lavapipe's `vkGetQueryPoolResults` first waits for the whole device to be idle. That stalls a
//! program with later work in flight, and hangs one whose later work waits for the host.

use std::ptr::NonNull;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};

/// A query's value, and whether it is available.
pub(super) type Answer = [u64; 2];

pub(super) const FORMAT: vk::QueryResultFlags = vk::QueryResultFlags::from_raw(
    vk::QueryResultFlags::TYPE_64.as_raw() | vk::QueryResultFlags::WITH_AVAILABILITY.as_raw(),
);
const STRIDE: u64 = size_of::<Answer>() as u64;

/// Room for the answers of one query pool.
///
/// Every method needs the device that made it, before [`destroy`](Self::destroy), and queries that
/// are in the pool's range.
#[derive(Clone, Copy)]
pub(super) struct Mirror {
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    answers: NonNull<Answer>,
}

// SAFETY: the host only reads the memory, and only once the device has finished with it.
unsafe impl Send for Mirror {}
// SAFETY: as above.
unsafe impl Sync for Mirror {}

/// The memory types that the host can read without a further call, as a mask. It is 0 for a device
/// that needs no mirror: only software drivers are known to wait.
pub(super) fn memory_types(
    device: &vk::PhysicalDeviceProperties,
    memory: &vk::PhysicalDeviceMemoryProperties,
) -> u32 {
    let host = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    let is_software = device.device_type == vk::PhysicalDeviceType::CPU;
    (memory.memory_types_as_slice().iter().zip(0..))
        .filter(|(kind, _)| is_software && kind.property_flags.contains(host))
        .fold(0, |mask, (_, index)| mask | 1 << index)
}

impl Mirror {
    pub unsafe fn new(device: &ash::Device, types: u32, queries: u32) -> Result<Self, vk::Result> {
        let info = vk::BufferCreateInfo::default()
            .size(STRIDE * u64::from(queries))
            .usage(vk::BufferUsageFlags::TRANSFER_DST);
        // SAFETY: the device is alive. A buffer can always have some coherent memory of the host's.
        unsafe {
            let mut mirror = Self {
                buffer: device.create_buffer(&info, None)?,
                memory: vk::DeviceMemory::null(),
                answers: NonNull::dangling(),
            };
            let needs = device.get_buffer_memory_requirements(mirror.buffer);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index((needs.memory_type_bits & types).trailing_zeros());
            let mapped = device.allocate_memory(&info, None).and_then(|memory| {
                mirror.memory = memory;
                device.bind_buffer_memory(mirror.buffer, memory, 0)?;
                let start = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?;
                NonNull::new(start.cast()).ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)
            });
            mirror.answers = mapped.inspect_err(|_| mirror.destroy(device))?;
            Ok(mirror)
        }
    }

    /// Records the copying of queries that `commands` has written, inside [`between_barriers`].
    pub unsafe fn copy(
        &self,
        device: &ash::Device,
        commands: vk::CommandBuffer,
        pool: vk::QueryPool,
        first: u32,
        count: u32,
    ) {
        let (offset, flags) = (
            STRIDE * u64::from(first),
            FORMAT | vk::QueryResultFlags::WAIT,
        );
        // SAFETY: the buffer has a place for each query of the pool.
        unsafe {
            device.cmd_copy_query_pool_results(
                commands,
                pool,
                first,
                count,
                self.buffer,
                offset,
                STRIDE,
                flags,
            );
        }
    }

    /// Reads what a command buffer that has finished copied.
    pub unsafe fn read(&self, first: u32, into: &mut [Answer]) {
        // SAFETY: the memory is mapped, and the device is not writing this part.
        unsafe {
            let from = self.answers.add(first as usize).as_ptr();
            from.copy_to_nonoverlapping(into.as_mut_ptr(), into.len());
        }
    }

    pub unsafe fn destroy(&self, device: &ash::Device) {
        // SAFETY: nothing uses either any more.
        unsafe {
            device.destroy_buffer(self.buffer, None);
            device.free_memory(self.memory, None);
        }
    }
}

/// Puts the copies that `record` records after those of an earlier run, and before the host's reading.
///
/// # Safety
///
/// `commands` is recording, outside a render pass.
pub(super) unsafe fn between_barriers(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    record: impl FnOnce(),
) {
    let barrier = |stage, access| {
        let barrier = [vk::MemoryBarrier::default()
            .src_access_mask(Access::TRANSFER_WRITE)
            .dst_access_mask(access)];
        let (from, flags) = (Stage::TRANSFER, vk::DependencyFlags::empty());
        // SAFETY: the caller's promise is the same.
        unsafe { device.cmd_pipeline_barrier(commands, from, stage, flags, &barrier, &[], &[]) };
    };
    barrier(Stage::TRANSFER, Access::TRANSFER_WRITE);
    record();
    barrier(Stage::HOST, Access::HOST_READ);
}
