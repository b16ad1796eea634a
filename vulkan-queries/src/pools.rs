//! What the command buffers of one queue family draw their queries from.

use std::fmt;

use ash::vk;
use parking_lot::Mutex;

use crate::shelf::{BLOCK, Shelf};
use crate::slots::Slots;

/// Why the queues of `family` can time nothing by themselves, if that is so.
pub fn cannot_time(family: &vk::QueueFamilyProperties) -> Option<&'static str> {
    let resets_queries = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
    if family.timestamp_valid_bits == 0 {
        Some("has no timestamps")
    } else if !family.queue_flags.intersects(resets_queries) {
        Some("cannot reset queries, having neither compute nor graphics")
    } else {
        None
    }
}

/// The features that are enabled on a device, and what is wanted of them.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// Whether to count each dispatch's invocations, which needs `pipelineStatisticsQuery`.
    pub counts_invocations: bool,
    /// Whether `hostQueryReset` is enabled.
    pub resets_on_host: bool,
    /// How many dispatches may hold two timestamps each at one time.
    pub max_dispatches: u32,
}

/// The queries and the mirrors' memory of one queue family. Dropping it never calls Vulkan.
pub struct Pools {
    pub(crate) device: ash::Device,
    pub(crate) setup: Setup,
    pub(crate) has_timestamps: bool,
    /// Whether the family's command buffers may reset and copy queries. A transfer queue's may not.
    pub(crate) handles_queries: bool,
    is_software: bool,
    pub(crate) stock: Mutex<Stock>,
}

pub(crate) struct Stock {
    pub timestamps: Shelf,
    pub invocations: Shelf,
    pub slots: Slots,
}

impl Pools {
    /// Makes nothing on the device yet.
    ///
    /// # Safety
    ///
    /// `device` was made from `physical`, which belongs to `instance` and has `family`. It has the
    /// features that `setup` names, and lives until [`destroy`](Self::destroy), or else until the last
    /// use of anything that comes from these pools.
    pub unsafe fn new(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        family: &vk::QueueFamilyProperties,
        setup: Setup,
    ) -> Self {
        // SAFETY: the physical device belongs to the instance.
        let (properties, memory) = unsafe {
            (
                instance.get_physical_device_properties(physical),
                instance.get_physical_device_memory_properties(physical),
            )
        };
        let timestamps = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        let invocations = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::PIPELINE_STATISTICS)
            .pipeline_statistics(vk::QueryPipelineStatisticFlags::COMPUTE_SHADER_INVOCATIONS);
        let blocks = setup.max_dispatches.div_ceil(BLOCK / 2);
        Self {
            device: device.clone(),
            setup,
            has_timestamps: family.timestamp_valid_bits > 0,
            handles_queries: cannot_time(family).is_none(),
            is_software: properties.device_type == vk::PhysicalDeviceType::CPU,
            stock: Mutex::new(Stock {
                timestamps: Shelf::new(timestamps, blocks),
                invocations: Shelf::new(invocations, blocks),
                slots: Slots::new(memory),
            }),
        }
    }

    /// Whether reading a query waits for the whole device to be idle, as it does on lavapipe.
    ///
    /// That would stall a program with later work in flight, and hang one whose later work waits for
    /// the host. Only software drivers are known to do it.
    pub fn reading_waits(&self) -> bool {
        self.is_software
    }

    /// Resets the queries that no command buffer holds, if the host may. A thread that calls this now and
    /// then spares the first submission of each command buffer that work.
    pub fn tidy(&self) {
        if self.setup.resets_on_host {
            let stock = &mut *self.stock.lock();
            // SAFETY: the device has the feature, and lives until the shelves are destroyed.
            unsafe {
                stock.timestamps.tidy(&self.device);
                stock.invocations.tidy(&self.device);
            }
        }
    }

    /// Destroys the query pools and the mirrors' memory. A second call does nothing.
    ///
    /// # Safety
    ///
    /// The device has finished with them. Afterwards, queries and mirrors may only be dropped.
    pub unsafe fn destroy(&self) {
        let stock = &mut *self.stock.lock();
        // SAFETY: nothing uses them, now or later.
        unsafe {
            stock.timestamps.destroy(&self.device);
            stock.invocations.destroy(&self.device);
            stock.slots.destroy(&self.device);
        }
    }
}

impl fmt::Debug for Pools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Pools").field("setup", &self.setup)).finish_non_exhaustive()
    }
}
