//! A device's allocations, as a memory track for each heap.

use ash::vk;
use foldhash::HashMap;
use kernelscope::{Memory, Profiler};

pub struct Heaps {
    device_ordinal: u32,
    properties: vk::PhysicalDeviceMemoryProperties,
    /// Only the heaps that are used get a track.
    tracks: HashMap<u32, Memory>,
    /// The heap and the size of each allocation.
    allocations: HashMap<vk::DeviceMemory, (u32, u64)>,
}

impl Heaps {
    pub fn new(device_ordinal: u32, properties: vk::PhysicalDeviceMemoryProperties) -> Self {
        Self {
            device_ordinal,
            properties,
            tracks: HashMap::default(),
            allocations: HashMap::default(),
        }
    }

    pub fn allocated(
        &mut self,
        profiler: &Profiler,
        memory: vk::DeviceMemory,
        info: &vk::MemoryAllocateInfo,
    ) {
        let types = self.properties.memory_types_as_slice();
        let Some(kind) = types.get(info.memory_type_index as usize) else {
            return;
        };
        let (device, heap, size) = (self.device_ordinal, kind.heap_index, info.allocation_size);
        let track = || profiler.memory(&format!("Vulkan {device} heap {heap}"));
        let track = self.tracks.entry(heap).or_insert_with(track);
        track.allocated(size);
        self.allocations.insert(memory, (heap, size));
    }

    pub fn freed(&mut self, memory: vk::DeviceMemory) {
        if let Some((heap, size)) = self.allocations.remove(&memory) {
            self.tracks[&heap].freed(size);
        }
    }

    /// What the program did not free goes with its device.
    pub fn free_all(&mut self) {
        for (_, (heap, size)) in self.allocations.drain() {
            self.tracks[&heap].freed(size);
        }
    }
}
