//! Device memory, and copies to and from it.

use ash::vk;
use vk::MemoryPropertyFlags as Memory;

use super::commands::Commands;
use super::device::Device;
use super::handles::failed;
use crate::run::{Error, gpu};

/// The most host-visible memory that a copy goes through at once.
const STAGING_BYTES: usize = 16 << 20;

/// A buffer on a Vulkan device, from [`Device::buffer`].
#[derive(Debug)]
pub struct Buffer<'a> {
    pub(super) device: &'a Device,
    pub(super) handle: vk::Buffer,
    pub(super) bytes: usize,
    memory: vk::DeviceMemory,
}

impl Device {
    /// Copies `contents` to a new buffer on the device.
    ///
    /// # Errors
    ///
    /// If it is empty, or the device has no room.
    pub fn buffer(&self, contents: &[u8]) -> Result<Buffer<'_>, Error> {
        gpu::check_contents(contents)?;
        let buffer = Buffer::allocate(self, contents.len(), Memory::DEVICE_LOCAL)?;
        let (staging, mapped) = buffer.staging()?;
        for (offset, part) in (0..)
            .step_by(STAGING_BYTES)
            .zip(contents.chunks(STAGING_BYTES))
        {
            // SAFETY: the mapping has room for a part, and the device is not using it.
            unsafe { mapped.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            staging.copy(0, &buffer, offset, part.len())?;
        }
        Ok(buffer)
    }
}

impl<'a> Buffer<'a> {
    /// Fills `into` from the start of the buffer.
    ///
    /// # Errors
    ///
    /// If `into` is longer than the buffer, or the device fails.
    pub fn read(&self, into: &mut [u8]) -> Result<(), Error> {
        gpu::check_read(into.len(), self.bytes)?;
        let (staging, mapped) = self.staging()?;
        for (offset, part) in (0..)
            .step_by(STAGING_BYTES)
            .zip(into.chunks_mut(STAGING_BYTES))
        {
            self.copy(offset, &staging, 0, part.len())?;
            // SAFETY: the device has finished writing that much to the mapping.
            unsafe { mapped.copy_to_nonoverlapping(part.as_mut_ptr(), part.len()) };
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The device has buffer addresses.
    pub(super) unsafe fn address(&self) -> u64 {
        let info = vk::BufferDeviceAddressInfo::default().buffer(self.handle);
        // SAFETY: on such a device every buffer is made with an address.
        unsafe { self.device.gpu.raw.get_buffer_device_address(&info) }
    }

    fn allocate(device: &'a Device, bytes: usize, wanted: Memory) -> Result<Self, Error> {
        use vk::BufferUsageFlags as Usage;
        let (raw, abilities) = (&device.gpu.raw, &device.gpu.abilities);
        let what = format!("cannot make a buffer of {bytes} bytes");
        let failed = failed(&what);
        let mut usage = Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if abilities.has_addresses() {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
            flags.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        // Kernels without narrow types reach the last bytes through a whole word.
        let size = bytes.next_multiple_of(4) as u64;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // SAFETY: the size is not zero, the memory is of a type and size that the buffer asks for,
        // and `drop` accepts null memory.
        unsafe {
            let mut buffer = Self {
                handle: raw.create_buffer(&info, None).map_err(failed)?,
                memory: vk::DeviceMemory::null(),
                device,
                bytes,
            };
            let needs = raw.get_buffer_memory_requirements(buffer.handle);
            let fits = |(index, kind): &(u32, &vk::MemoryType)| {
                needs.memory_type_bits >> index & 1 == 1
                    && kind.property_flags.contains(wanted)
                    && abilities.memory.memory_heaps[kind.heap_index as usize].size >= needs.size
            };
            let (index, _) = ((0..)
                .zip(abilities.memory.memory_types_as_slice())
                .find(fits))
            .ok_or_else(|| failed(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY))?;
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(index)
                .push_next(&mut flags);
            buffer.memory = raw.allocate_memory(&info, None).map_err(failed)?;
            raw.bind_buffer_memory(buffer.handle, buffer.memory, 0)
                .map_err(failed)?;
            Ok(buffer)
        }
    }

    /// A buffer for copies to and from this one, and its mapping, which lasts as long as it does.
    fn staging(&self) -> Result<(Self, *mut u8), Error> {
        let visible = Memory::HOST_VISIBLE | Memory::HOST_COHERENT;
        let staging = Self::allocate(self.device, self.bytes.min(STAGING_BYTES), visible)?;
        let raw = &self.device.gpu.raw;
        // SAFETY: the memory is host-visible, and not yet mapped.
        let mapped =
            unsafe { raw.map_memory(staging.memory, 0, vk::WHOLE_SIZE, Default::default()) };
        Ok((staging, mapped.map_err(failed("cannot map memory"))?.cast()))
    }

    fn copy(&self, from: u64, target: &Self, to: u64, bytes: usize) -> Result<(), Error> {
        let gpu = &self.device.gpu;
        let region = vk::BufferCopy::default()
            .src_offset(from)
            .dst_offset(to)
            .size(bytes as u64);
        let commands = Commands::begin(gpu)?;
        commands.barrier();
        // SAFETY: the command buffer is recording, and both callers stay within both buffers.
        unsafe {
            gpu.raw
                .cmd_copy_buffer(commands.buffer, self.handle, target.handle, &[region])
        };
        commands.barrier();
        commands.end()?;
        // SAFETY: both buffers are borrowed until the wait returns.
        unsafe { commands.submit() }?;
        commands.wait()
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: both are ours or null, and every call that used them has waited for the device.
        unsafe {
            self.device.gpu.raw.destroy_buffer(self.handle, None);
            self.device.gpu.raw.free_memory(self.memory, None);
        }
    }
}
