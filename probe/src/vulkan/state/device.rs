//! A device that the layer follows, with its queues that can compute or copy.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use ash::vk::{self, Handle};
use foldhash::HashMap;
use kernelscope_vulkan_queries::{Clock, Pools, Setup, cannot_time};
use parking_lot::{Mutex, RwLock};

use super::execution::Replay;
use super::heaps::Heaps;
use super::queue::{DeviceQueue, Submitted};
use super::shaders::Shaders;
use crate::Probe;
use crate::poller::{self, Source};
use crate::process::{PerProcess, now_ns};
use crate::vulkan::features::Abilities;
use crate::vulkan::loader::{self, Key, Registry};
use crate::vulkan::next::{Next, NextInstance};
use crate::vulkan::record::{DeviceInfo, Record};

/// How many dispatches of one queue family may hold two timestamps each at a time.
const MAX_PENDING: u32 = 1 << 18;

/// A forked child leaves its parent's devices alone.
static DEVICES: PerProcess<Registry<Device>> = PerProcess::new();

pub struct Device {
    pub probe: &'static Probe,
    pub next: Arc<Next>,
    id: u32,
    /// Whether it spans several physical devices, each of which would write every timestamp.
    pub is_group: bool,
    pub counts_invocations: bool,
    families: BTreeMap<u32, Family>,
    queues: Vec<DeviceQueue>,
    clock: Mutex<Option<Clock<Duration>>>,
    has_work: AtomicBool,
    pub shaders: Shaders,
    pub buffer_sizes: RwLock<HashMap<vk::Buffer, u64>>,
    pub heaps: Mutex<Heaps>,
}

/// What the queues of one family share.
pub struct Family {
    pub pools: Arc<Pools>,
    /// How many command buffers have been given a dispatch.
    pub recordings: AtomicU64,
}

impl Device {
    /// Starts to follow the device of `next`.
    ///
    /// # Safety
    ///
    /// This is inside the `vkCreateDevice` that made it, from `physical` and `info`, with `abilities`.
    pub unsafe fn follow(
        probe: &'static Probe,
        instance: &NextInstance,
        physical: vk::PhysicalDevice,
        next: Arc<Next>,
        info: &vk::DeviceCreateInfo,
        abilities: Abilities,
    ) {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let (id, handle) = (NEXT_ID.fetch_add(1, Relaxed), next.core.handle());
        let setup = Setup {
            counts_invocations: abilities.pipeline_statistics,
            resets_on_host: abilities.host_query_reset,
            max_dispatches: MAX_PENDING,
        };
        // SAFETY: the handles belong together, the chain is valid, and `abilities` are enabled. The
        // pools and the clock are done away with before the device is.
        unsafe {
            let offered = (instance.core).get_physical_device_queue_family_properties(physical);
            let mut families = BTreeMap::new();
            let mut queues = Vec::new();
            let mut valid_bits = Vec::new();
            for ((only_copies, index), handles) in working_queues(&next, info, &offered) {
                let family = &offered[index as usize];
                let setup = Setup {
                    counts_invocations: setup.counts_invocations && !only_copies,
                    ..setup
                };
                if let Some(reason) = cannot_time(family).filter(|_| !only_copies) {
                    (probe.directory()).note(format_args!(
                        "Vulkan queue family {index} is not timed: it {reason}"
                    ));
                }
                let pools = Pools::new(&instance.core, physical, &next.core, family, setup);
                let (pools, recordings) = (Arc::new(pools), AtomicU64::new(0));
                families.insert(index, Family { pools, recordings });
                for handle in handles {
                    let replay = Replay::new(probe, id, queues.len() as u32);
                    queues.push(DeviceQueue::new(next.clone(), index, handle, replay));
                    valid_bits.push(family.timestamp_valid_bits);
                }
            }
            describe(probe, instance, physical, id, valid_bits);
            let group = loader::find::<vk::DeviceGroupDeviceCreateInfo>(info.p_next);
            let now = || Duration::from_nanos(now_ns());
            let clock = || Clock::new(next.get_proc_addr, handle, now);
            let memory = instance
                .core
                .get_physical_device_memory_properties(physical);
            let device = Self {
                probe,
                id,
                is_group: group.is_some_and(|group| (*group).physical_device_count > 1),
                counts_invocations: abilities.pipeline_statistics,
                families,
                queues,
                clock: Mutex::new(abilities.calibrated_timestamps.then(clock).flatten()),
                has_work: AtomicBool::new(false),
                shaders: Shaders::default(),
                buffer_sizes: RwLock::default(),
                heaps: Mutex::new(Heaps::new(probe, id, memory)),
                next,
            };
            (DEVICES.get_or_init(Registry::new)).insert(Key::of(handle), Arc::new(device));
        }
        poller::watch(Source {
            name: "Vulkan",
            poll,
            finish,
        });
    }

    /// # Safety
    ///
    /// `handle` is a live device, queue or command buffer.
    pub unsafe fn of(handle: impl Handle) -> Option<Arc<Self>> {
        // SAFETY: each of those is a dispatchable object.
        DEVICES.get()?.get(unsafe { Key::of(handle) })
    }

    pub fn queue(&self, handle: vk::Queue) -> Option<&DeviceQueue> {
        self.queues.iter().find(|queue| queue.handle == handle)
    }

    pub fn family(&self, index: u32) -> Option<&Family> {
        self.families.get(&index)
    }

    /// Counts the launches of a submission, and rescues the results that it is about to reset.
    ///
    /// Those are read here only if the program learnt of their end in a way that the layer cannot
    /// see, as by watching memory.
    pub fn before_submit(&self, buffers: &[Submitted]) {
        let mut results = buffers.iter().flat_map(|buffer| &buffer.recorded.results);
        if results.any(|it| it.is_awaited()) {
            self.collect();
        }
        let launches = buffers.iter().map(|it| it.recorded.launches).sum();
        if launches > 0 {
            if !self.has_work.swap(true, Relaxed) {
                self.read_clock();
            }
            self.probe.announce(launches);
        }
    }

    /// Appends what has finished, and says whether that was all.
    pub fn collect(&self) -> bool {
        let busy = self.queues.iter().filter(|queue| !queue.collect());
        busy.count() == 0
    }

    fn read_clock(&self) {
        if let Some((ticks, at)) = self.clock.lock().as_mut().and_then(Clock::read) {
            let (device, at_ns) = (self.id, at.as_nanos() as u64);
            let reading = Record::Reading {
                device,
                ticks,
                at_ns,
            };
            self.probe.append(&reading.into());
        }
    }

    /// Collects what is left, and destroys the layer's own objects.
    ///
    /// # Safety
    ///
    /// This is inside the program's `vkDestroyDevice` for `handle`.
    pub unsafe fn destroy(handle: vk::Device) -> Option<()> {
        // SAFETY: the device is still alive. All its work has finished, and none follows.
        unsafe {
            let device = DEVICES.get()?.remove(Key::of(handle))?;
            *device.clock.lock() = None;
            device.queues.iter().for_each(|queue| queue.destroy());
            device.families.values().for_each(|it| it.pools.destroy());
            device.heaps.lock().free_all();
            let gone = Record::DeviceGone { device: device.id };
            device.probe.append(&gone.into());
            Some(())
        }
    }
}

fn all() -> Vec<Arc<Device>> {
    DEVICES.get().map(Registry::all).unwrap_or_default()
}

fn poll() {
    for device in all().iter().filter(|it| it.has_work.load(Relaxed)) {
        device.read_clock();
        device.collect();
        device.families.values().for_each(|it| it.pools.tidy());
    }
}

fn finish(deadline: Instant) {
    let mut busy = all();
    while !busy.is_empty() && Instant::now() < deadline {
        busy.retain(|device| !device.collect());
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Tells `record` of a new device.
///
/// # Safety
///
/// `physical` belongs to `instance`.
unsafe fn describe(
    probe: &Probe,
    instance: &NextInstance,
    physical: vk::PhysicalDevice,
    id: u32,
    valid_bits: Vec<u32>,
) {
    let mut ids = vk::PhysicalDeviceIDProperties::default();
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    // SAFETY: the physical device is the instance's, and has each version whose structure is asked for.
    let (all, properties) = unsafe {
        let version = instance.version_of(physical);
        let mut query = vk::PhysicalDeviceProperties2::default();
        if version >= vk::API_VERSION_1_2 {
            query = query.push_next(&mut driver);
        }
        if version >= vk::API_VERSION_1_1 {
            (instance.core)
                .get_physical_device_properties2(physical, &mut query.push_next(&mut ids));
        }
        let all = instance.core.enumerate_physical_devices();
        (
            all.unwrap_or_default(),
            instance.core.get_physical_device_properties(physical),
        )
    };
    let driver = [driver.driver_name_as_c_str(), driver.driver_info_as_c_str()];
    let driver = driver
        .map(|text| text.unwrap_or_default().to_string_lossy())
        .join(" ");
    let name = properties
        .device_name_as_c_str()
        .unwrap_or_default()
        .to_string_lossy();
    let info = DeviceInfo {
        id,
        ordinal: all.iter().position(|&each| each == physical).unwrap_or(0) as u32,
        uuid: ids.device_uuid,
        name: &name,
        driver: driver.trim(),
        period_ns: properties.limits.timestamp_period,
        valid_bits,
    };
    probe.append(&Record::Device(info).into());
}

/// Gets the queues that `info` asked for in the families that can compute or copy. The program will get
/// the same. They are sorted by whether their family only copies, and then by its index.
///
/// # Safety
///
/// The device of `next` has just been made from `info`.
unsafe fn working_queues(
    next: &Next,
    info: &vk::DeviceCreateInfo,
    families: &[vk::QueueFamilyProperties],
) -> BTreeMap<(bool, u32), Vec<vk::Queue>> {
    let working = vk::QueueFlags::COMPUTE | vk::QueueFlags::GRAPHICS | vk::QueueFlags::TRANSFER;
    let mut queues = BTreeMap::<_, Vec<_>>::new();
    // SAFETY: the device was made with these queues, which the loader's callback makes usable.
    unsafe {
        let requests = loader::array(info.p_queue_create_infos, info.queue_create_info_count);
        for request in requests {
            let family = request.queue_family_index;
            let flags = families
                .get(family as usize)
                .map(|it| it.queue_flags)
                .unwrap_or_default();
            if !flags.intersects(working) {
                continue;
            }
            let only_copies = !flags.contains(vk::QueueFlags::COMPUTE);
            for index in 0..request.queue_count {
                let flagged = vk::DeviceQueueInfo2::default()
                    .flags(request.flags)
                    .queue_family_index(family)
                    .queue_index(index);
                let queue = match request.flags.is_empty() {
                    true => next.core.get_device_queue(family, index),
                    false => next.core.get_device_queue2(&flagged),
                };
                if !queue.is_null() && next.adopt(queue.as_raw()).is_ok() {
                    queues.entry((only_copies, family)).or_default().push(queue);
                }
            }
        }
    }
    queues
}
