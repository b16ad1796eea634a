//! A device's allocations, added up for each heap.

use ash::vk;
use foldhash::HashMap;

use crate::Probe;
use crate::process::now_ns;
use crate::vulkan::record::Record;

pub struct Heaps {
    probe: &'static Probe,
    device: u32,
    properties: vk::PhysicalDeviceMemoryProperties,
    in_use: [u64; vk::MAX_MEMORY_HEAPS],
    /// The heap and the size of each allocation.
    allocations: HashMap<vk::DeviceMemory, (u32, u64)>,
}

impl Heaps {
    pub fn new(
        probe: &'static Probe,
        device: u32,
        properties: vk::PhysicalDeviceMemoryProperties,
    ) -> Self {
        Self {
            probe,
            device,
            properties,
            in_use: [0; _],
            allocations: HashMap::default(),
        }
    }

    pub fn allocated(&mut self, memory: vk::DeviceMemory, info: &vk::MemoryAllocateInfo) {
        let types = self.properties.memory_types_as_slice();
        if let Some(kind) = types.get(info.memory_type_index as usize) {
            let (heap, size) = (kind.heap_index, info.allocation_size);
            self.allocations.insert(memory, (heap, size));
            self.set(heap, self.in_use[heap as usize] + size);
        }
    }

    pub fn freed(&mut self, memory: vk::DeviceMemory) {
        if let Some((heap, size)) = self.allocations.remove(&memory) {
            self.set(heap, self.in_use[heap as usize] - size);
        }
    }

    /// What the program did not free goes with its device.
    pub fn free_all(&mut self) {
        for memory in Vec::from_iter(self.allocations.keys().copied()) {
            self.freed(memory);
        }
    }

    fn set(&mut self, heap: u32, bytes: u64) {
        self.in_use[heap as usize] = bytes;
        let (device, at_ns) = (self.device, now_ns());
        self.probe.append(
            &Record::Memory {
                device,
                heap,
                bytes,
                at_ns,
            }
            .into(),
        );
    }
}
