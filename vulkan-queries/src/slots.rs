//! Memory that the device copies into and the host reads, lent out in ranges of 64-bit words.

use std::ptr::NonNull;

use ash::vk::{self, MemoryPropertyFlags as Property};

use crate::untimed::Untimed;

pub const WORD: u64 = size_of::<u64>() as u64;
/// The words of the first allocation, after which the total doubles. It is one page, since a newer
/// lavapipe keeps device memory in a file, which counts against the program's `ulimit -f`.
const FIRST: usize = 512;
/// The most words that one queue family allocates, which take 16 MiB.
const LIMIT: usize = 2 << 20;

/// A range of a mapped buffer. Its size is a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub buffer: vk::Buffer,
    /// In bytes.
    pub offset: u64,
    pub first: NonNull<u64>,
    words: usize,
}

// SAFETY: it only says where memory lies. `Mirror` has the rules for using that.
unsafe impl Send for Slot {}
// SAFETY: sharing it gives no more access than copying it.
unsafe impl Sync for Slot {}

#[derive(Debug)]
pub struct Slots {
    memory: vk::PhysicalDeviceMemoryProperties,
    chunks: Vec<(vk::Buffer, vk::DeviceMemory)>,
    allocated: usize,
    /// By the logarithm of their size.
    free: [Vec<Slot>; LIMIT.ilog2() as usize + 1],
}

impl Slots {
    pub fn new(memory: vk::PhysicalDeviceMemoryProperties) -> Self {
        Self {
            memory,
            chunks: Vec::new(),
            allocated: 0,
            free: Default::default(),
        }
    }

    /// # Safety
    ///
    /// `device` is alive, and the same at each call.
    pub unsafe fn take(&mut self, device: &ash::Device, words: usize) -> Result<Slot, Untimed> {
        let words = words.next_power_of_two();
        let step = 1 << self.allocated.clamp(FIRST, LIMIT / 16).ilog2();
        let mut large_enough = self.free.iter_mut().skip(words.ilog2() as usize);
        let mut slot = match large_enough.find_map(Vec::pop) {
            Some(slot) => slot,
            // SAFETY: the device is alive.
            None => unsafe { self.allocate(device, words.max(step)) }?,
        };
        while slot.words > words {
            slot.words /= 2;
            self.give_back(Slot {
                offset: slot.offset + slot.words as u64 * WORD,
                // SAFETY: the second half of a range lies in its mapping.
                first: unsafe { slot.first.add(slot.words) },
                ..slot
            });
        }
        Ok(slot)
    }

    pub fn give_back(&mut self, slot: Slot) {
        self.free[slot.words.ilog2() as usize].push(slot);
    }

    /// # Safety
    ///
    /// `device` is alive.
    #[cold]
    unsafe fn allocate(&mut self, device: &ash::Device, words: usize) -> Result<Slot, Untimed> {
        if self.allocated + words > LIMIT {
            return Err(Untimed::Capacity);
        }
        self.allocated += words;
        let failed = |_| Untimed::DeviceError;
        let info = vk::BufferCreateInfo::default()
            .size(words as u64 * WORD)
            .usage(vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST);
        // SAFETY: the device is alive, and the memory is of a type that the buffer can have.
        unsafe {
            let buffer = device.create_buffer(&info, None).map_err(failed)?;
            let needs = device.get_buffer_memory_requirements(buffer);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(self.readable_type(needs.memory_type_bits));
            let memory = device.allocate_memory(&info, None);
            self.chunks.push((buffer, memory.unwrap_or_default()));
            let memory = memory.map_err(failed)?;
            device
                .bind_buffer_memory(buffer, memory, 0)
                .map_err(failed)?;
            let first = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default());
            let first = NonNull::new(first.map_err(failed)?.cast()).ok_or(Untimed::DeviceError)?;
            Ok(Slot {
                buffer,
                offset: 0,
                first,
                words,
            })
        }
    }

    /// Vulkan lets every buffer have some coherent memory of the host's. Cached memory is quicker to read.
    fn readable_type(&self, allowed: u32) -> u32 {
        let coherent = Property::HOST_VISIBLE | Property::HOST_COHERENT;
        let find = |wanted| {
            let mut types = (0..).zip(self.memory.memory_types_as_slice());
            types.find(|(at, it)| allowed >> at & 1 == 1 && it.property_flags.contains(wanted))
        };
        let found = find(coherent | Property::HOST_CACHED).or_else(|| find(coherent));
        found.map_or(0, |(index, _)| index)
    }

    /// # Safety
    ///
    /// No slot is in use on the device or the host, or will be.
    pub unsafe fn destroy(&mut self, device: &ash::Device) {
        for (buffer, memory) in self.chunks.drain(..) {
            // SAFETY: both are ours, and nothing uses either.
            unsafe {
                device.destroy_buffer(buffer, None);
                device.free_memory(memory, None);
            }
        }
    }
}
