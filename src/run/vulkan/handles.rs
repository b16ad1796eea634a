//! Opens the instance, the device and its queue, and closes them.

use std::cell::Cell;
use std::marker::PhantomData;

use ash::vk;

use super::abilities::Abilities;
use crate::run::{Error, ErrorKind};

pub(super) struct Instance {
    raw: ash::Instance,
    entry: ash::Entry,
}

impl Instance {
    fn open() -> Result<Self, Error> {
        // SAFETY: this loads the system's Vulkan loader.
        let entry = unsafe { ash::Entry::load() }
            .map_err(|error| missing(format_args!("no Vulkan loader: {error}")))?;
        let application = vk::ApplicationInfo::default()
            .application_name(c"kernelscope")
            .api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: the description is complete, and asks for no extension.
        let raw = unsafe { entry.create_instance(&info, None) }
            .map_err(|code| missing(format_args!("no Vulkan driver: the loader said {code:?}")))?;
        Ok(Self { raw, entry })
    }

    /// The devices with Vulkan 1.2 and a compute queue, best first, each with that queue's family.
    fn devices(&self) -> Result<Vec<(vk::PhysicalDevice, u32)>, Error> {
        // SAFETY: the instance is alive.
        let all = unsafe { self.enumerate_physical_devices() }
            .map_err(|code| missing(format_args!("no Vulkan device: the loader said {code:?}")))?;
        let usable = all.into_iter().filter_map(|physical| {
            // SAFETY: the instance has just listed this device.
            let (properties, families) = unsafe {
                (
                    self.get_physical_device_properties(physical),
                    self.get_physical_device_queue_family_properties(physical),
                )
            };
            let (family, _) = ((0..).zip(families))
                .filter(|(_, family)| family.queue_flags.contains(vk::QueueFlags::COMPUTE))
                .min_by_key(|(_, family)| family.timestamp_valid_bits == 0)?;
            let rank = match properties.device_type {
                vk::PhysicalDeviceType::DISCRETE_GPU => 0,
                vk::PhysicalDeviceType::CPU => 2,
                _ => 1,
            };
            (properties.api_version >= vk::API_VERSION_1_2).then_some((rank, (physical, family)))
        });
        let mut usable: Vec<_> = usable.collect();
        usable.sort_by_key(|(rank, _)| *rank);
        Ok(usable.into_iter().map(|(_, device)| device).collect())
    }
}

impl std::ops::Deref for Instance {
    type Target = ash::Instance;

    fn deref(&self) -> &ash::Instance {
        &self.raw
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the device, if there was one, is gone.
        unsafe { self.raw.destroy_instance(None) }
    }
}

pub(super) struct Gpu {
    pub raw: ash::Device,
    pub physical: vk::PhysicalDevice,
    pub family: u32,
    pub queue: vk::Queue,
    pub abilities: Abilities,
    pub instance: Instance,
    /// One thread at a time may use a queue.
    _not_sync: PhantomData<Cell<()>>,
}

impl Gpu {
    pub fn open(ordinal: u32) -> Result<Self, Error> {
        let instance = Instance::open()?;
        let devices = instance.devices()?;
        let &(physical, family) = devices.get(ordinal as usize).ok_or_else(|| {
            let count = devices.len();
            missing(format_args!(
                "no Vulkan device {ordinal}: {count} have Vulkan 1.2 and a compute queue"
            ))
        })?;
        let opening = failed("cannot open the Vulkan device");
        // SAFETY: the instance listed this device, with Vulkan 1.2 and this queue family.
        unsafe {
            let abilities = Abilities::of(&instance.entry, &instance, physical).map_err(opening)?;
            let raw = abilities
                .create_device(&instance, physical, family)
                .map_err(opening)?;
            Ok(Self {
                queue: raw.get_device_queue(family, 0),
                raw,
                physical,
                family,
                abilities,
                instance,
                _not_sync: PhantomData,
            })
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: everything made from the device borrows it, so is gone, and all work was waited for.
        unsafe { self.raw.destroy_device(None) }
    }
}

fn missing(message: std::fmt::Arguments) -> Error {
    Error::new(ErrorKind::NoDevice, message)
}

pub(super) fn failed(what: &str) -> impl Fn(vk::Result) -> Error + Copy {
    move |code| Error::new(ErrorKind::Device, format_args!("{what}: {code:?}"))
}
