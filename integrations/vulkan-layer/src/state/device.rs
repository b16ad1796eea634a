//! A device that the layer follows, with a timer for each of its compute queues.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use ash::vk::{self, Handle};
use kernelscope::device::vulkan::VulkanTimer;
use parking_lot::Mutex;

use super::heaps::Heaps;
use super::queue::{Queue, Signal};
use super::shaders::Shaders;
use crate::guard::say;
use crate::loader::{self, Key, Registry};
use crate::next::Next;
use crate::session::Session;

/// How many dispatches of one queue family may hold queries at a time.
const MAX_PENDING: u32 = 1 << 18;

pub static DEVICES: Registry<Device> = Registry::new();

pub struct Device {
    pub session: &'static Session,
    pub next: Arc<Next>,
    /// The process that made it.
    pub process: u32,
    /// Whether it spans several physical devices, each of which would write every timestamp.
    pub is_group: bool,
    pub counts_invocations: bool,
    pub queues: Vec<Queue>,
    pub shaders: Shaders,
    pub heaps: Mutex<Heaps>,
}

/// What the layer had enabled on a device.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub calibrated_timestamps: bool,
    pub pipeline_statistics: bool,
}

impl Device {
    /// # Safety
    ///
    /// This is inside the `vkCreateDevice` that made the device of `next`, from `physical` and `info`.
    pub unsafe fn new(
        session: &'static Session,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        next: Arc<Next>,
        info: &vk::DeviceCreateInfo,
        abilities: Abilities,
    ) -> Self {
        // SAFETY: the physical device is the instance's, and the chain is valid.
        let (all, families, memory, group_size) = unsafe {
            let group = loader::find::<vk::DeviceGroupDeviceCreateInfo>(info.p_next);
            (
                instance.enumerate_physical_devices().unwrap_or_default(),
                instance.get_physical_device_queue_family_properties(physical),
                instance.get_physical_device_memory_properties(physical),
                group.map_or(1, |group| (*group).physical_device_count),
            )
        };
        let ordinal = all.iter().position(|&each| each == physical).unwrap_or(0) as u32;
        let computes = |family: u32| {
            let family = families.get(family as usize);
            family.is_some_and(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE))
        };

        let mut queues = Vec::new();
        // SAFETY: the caller's promise is the same.
        for (family, handles) in unsafe { queues_by_family(&next.core, info, computes) } {
            let builder = VulkanTimer::builder(instance, physical, &next.core, family, handles[0])
                .device_ordinal(ordinal)
                .queue(queues.len() as u32)
                .calibrated_timestamps(abilities.calibrated_timestamps)
                .pipeline_statistics(abilities.pipeline_statistics)
                .max_pending(MAX_PENDING);
            // SAFETY: the handles belong together, and `destroy` comes before the device's end.
            match unsafe { builder.build_with(&session.profiler, &handles[1..]) } {
                Ok(timers) => {
                    let queue = |(handle, timer)| Queue::new(next.clone(), family, handle, timer);
                    queues.extend(handles.into_iter().zip(timers).map(queue));
                }
                Err(error) => say(format_args!(
                    "queue family {family} of Vulkan device {ordinal} is not profiled: {error}"
                )),
            }
        }
        Self {
            session,
            next,
            process: std::process::id(),
            is_group: group_size > 1,
            counts_invocations: abilities.pipeline_statistics,
            queues,
            shaders: Shaders::default(),
            heaps: Mutex::new(Heaps::new(ordinal, memory)),
        }
    }

    /// # Safety
    ///
    /// `handle` is a live device, queue or command buffer.
    pub unsafe fn of(handle: impl Handle) -> Option<Arc<Self>> {
        // SAFETY: the caller's promise is the same.
        DEVICES.get(unsafe { Key::of(handle) })
    }

    pub fn queue(&self, handle: vk::Queue) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.handle == handle)
    }

    /// A timer whose recordings may go to any queue of `family`.
    pub fn timer(&self, family: u32) -> Option<&VulkanTimer> {
        let queue = self.queues.iter().find(|queue| queue.family == family)?;
        Some(&queue.timer)
    }

    pub fn collect(&self, seen: &[Signal]) {
        self.queues.iter().for_each(|queue| queue.collect(seen));
    }

    pub fn drain(&self, deadline: Instant) {
        self.queues.iter().for_each(|queue| queue.drain(deadline));
    }

    /// Collects what is left, and destroys the layer's own objects.
    ///
    /// # Safety
    ///
    /// This is inside the program's `vkDestroyDevice`.
    pub unsafe fn destroy(&self) {
        // SAFETY: that call has all the queues to itself, and nothing is submitted after it.
        unsafe {
            self.queues.iter().for_each(|queue| queue.destroy_fences());
            self.queues.iter().for_each(|queue| queue.timer.destroy());
        }
    }
}

/// Gets the queues that `info` asked for, in the `wanted` families. The program will get the same.
unsafe fn queues_by_family(
    device: &ash::Device,
    info: &vk::DeviceCreateInfo,
    wanted: impl Fn(u32) -> bool,
) -> BTreeMap<u32, Vec<vk::Queue>> {
    let mut queues = BTreeMap::<_, Vec<_>>::new();
    // SAFETY: the device was made with these queues, which the loader's callback makes usable.
    unsafe {
        let set_loader_data = loader::set_loader_data(info.p_next);
        let requests = loader::array(info.p_queue_create_infos, info.queue_create_info_count);
        for request in requests.iter().filter(|r| wanted(r.queue_family_index)) {
            let family = request.queue_family_index;
            for index in 0..request.queue_count {
                let flagged = vk::DeviceQueueInfo2::default()
                    .flags(request.flags)
                    .queue_family_index(family)
                    .queue_index(index);
                let queue = match request.flags.is_empty() {
                    true => device.get_device_queue(family, index),
                    false => device.get_device_queue2(&flagged),
                };
                if let Some(set_loader_data) = set_loader_data.filter(|_| !queue.is_null()) {
                    let _ = set_loader_data(device.handle(), queue.as_raw() as _);
                    queues.entry(family).or_default().push(queue);
                }
            }
        }
    }
    queues
}
