//! The making and destroying of instances and devices.

use std::mem::transmute;
use std::sync::Arc;

use ash::vk::{self, Handle, StructureType};

use super::work;
use crate::vulkan::features::{Abilities, with_abilities};
use crate::vulkan::loader::{self, Key};
use crate::vulkan::next::{self, INSTANCES, Next, NextInstance};
use crate::vulkan::state::buffers;
use crate::vulkan::state::device::Device;
use crate::{Mark, Probe, guard};

const FAILED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

pub unsafe extern "system" fn create_instance(
    info: &vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    instance: *mut vk::Instance,
) -> vk::Result {
    let kind = StructureType::LOADER_INSTANCE_CREATE_INFO;
    // SAFETY: the call is valid, and comes from the loader.
    unsafe {
        let Some(link) = loader::take_link::<vk::PFN_vkVoidFunction>(info.p_next, kind) else {
            return FAILED;
        };
        let get = link.get_instance_proc_addr;
        let create = get(vk::Instance::null(), c"vkCreateInstance".as_ptr());
        let create = transmute::<vk::PFN_vkVoidFunction, Option<vk::PFN_vkCreateInstance>>(create);
        let result = create.map_or(FAILED, |create| create(info, allocator, instance));
        if result == vk::Result::SUCCESS {
            let next = NextInstance::load(get, *instance, info);
            INSTANCES.insert(Key::of(*instance), Arc::new(next));
        }
        result
    }
}

pub unsafe extern "system" fn destroy_instance(
    instance: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the call is valid.
    unsafe {
        if !instance.is_null()
            && let Some(next) = INSTANCES.remove(Key::of(instance))
        {
            (next.core.fp_v1_0().destroy_instance)(instance, allocator);
        }
    }
}

pub unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    device: *mut vk::Device,
) -> vk::Result {
    let kind = StructureType::LOADER_DEVICE_CREATE_INFO;
    // SAFETY: the call is valid, and comes from the loader.
    unsafe {
        let link = loader::take_link::<vk::PFN_vkGetDeviceProcAddr>(info.p_next, kind);
        let Some((link, instance)) = link.zip(INSTANCES.get(Key::of(physical))) else {
            return FAILED;
        };
        let get = link.get_instance_proc_addr;
        let create = get(instance.core.handle(), c"vkCreateDevice".as_ptr());
        let create = transmute::<vk::PFN_vkVoidFunction, Option<vk::PFN_vkCreateDevice>>(create);
        let create = |info: &vk::DeviceCreateInfo| {
            create.map_or(FAILED, |create| create(physical, info, allocator, device))
        };

        let probe = guard::attempt(Probe::get);
        let counts = probe.is_some_and(|probe| probe.settings().counts_invocations);
        let (result, abilities) = match probe {
            Some(_) => with_abilities(&instance, physical, info, counts, create),
            None => (create(info), Abilities::default()),
        };
        if result != vk::Result::SUCCESS {
            return result;
        }
        let next = Arc::new(Next::load(
            &instance,
            link.other,
            *device,
            info,
            work::NAMES,
        ));
        next::DEVICES.insert(Key::of(*device), next.clone());
        guard::attempt(|| {
            let directory = probe?.directory();
            directory.mark(Mark::VulkanDevice);
            if counts && !abilities.pipeline_statistics {
                directory
                    .note("invocations are not counted: pipelineStatisticsQuery cannot be enabled");
            }
            Some(Device::follow(
                probe?, &instance, physical, next, info, abilities,
            ))
        });
        result
    }
}

pub unsafe extern "system" fn destroy_device(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks,
) {
    if handle.is_null() {
        return;
    }
    // SAFETY: the call is valid.
    unsafe {
        guard::clean_up(|| {
            Device::destroy(handle)?;
            Some(buffers::destroy_pools_of(handle))
        });
        if let Some(next) = next::DEVICES.remove(Key::of(handle)) {
            (next.core.fp_v1_0().destroy_device)(handle, allocator);
        }
    }
}
