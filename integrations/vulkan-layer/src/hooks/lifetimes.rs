//! The making and destroying of instances and devices.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::Arc;

use ash::vk::{self, Handle, StructureType};
use ash::{ext, khr};
use kernelscope::Counter;

use crate::collector;
use crate::guard::GUARD;
use crate::loader::{self, Key};
use crate::next::{self, INSTANCES, Next, NextInstance};
use crate::session::Session;
use crate::state::buffers;
use crate::state::device::{Abilities, DEVICES, Device};

const FAILED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

/// # Safety
///
/// `names` are C strings.
unsafe fn lists(names: &[*const c_char], wanted: &CStr) -> bool {
    // SAFETY: the caller's promise is the same.
    let is_wanted = |&name| unsafe { CStr::from_ptr(name) } == wanted;
    names.iter().any(is_wanted)
}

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
            let application = info.p_application_info.as_ref();
            let names = info.pp_enabled_extension_names;
            let names = loader::array(names, info.enabled_extension_count);
            let has_properties2 = application.is_some_and(|a| a.api_version >= vk::API_VERSION_1_1)
                || lists(names, khr::get_physical_device_properties2::NAME);
            let next = NextInstance::load(get, *instance, has_properties2);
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

        let session = GUARD.enter(Session::get_or_start);
        let calibration = session.and_then(|_| instance.calibration(physical));
        let features = instance.core.get_physical_device_features(physical);
        let abilities = Abilities {
            calibrated_timestamps: calibration.is_some(),
            pipeline_statistics: features.pipeline_statistics_query == vk::TRUE
                && session.is_some_and(|s| s.profiler.counters().contains(&Counter::Invocations)),
        };
        let result = with_extension(info, calibration, |info| {
            match abilities.pipeline_statistics {
                true => with_pipeline_statistics(info, create),
                false => create(info),
            }
        });
        if result != vk::Result::SUCCESS {
            return result;
        }

        let (key, next) = (Key::of(*device), Next::load(&instance, link.other, *device));
        let next = Arc::new(next);
        next::DEVICES.insert(key, next.clone());
        GUARD.enter(|| {
            let instance = instance.for_device(&next);
            let device = Device::new(session?, &instance, physical, next, info, abilities);
            DEVICES.insert(key, Arc::new(device));
            Some(collector::start())
        });
        result
    }
}

/// Gives `create` a copy of `info` that enables calibrated timestamps, by the name `extension`.
unsafe fn with_extension(
    info: &vk::DeviceCreateInfo,
    extension: Option<&CStr>,
    create: impl FnOnce(&vk::DeviceCreateInfo) -> vk::Result,
) -> vk::Result {
    // SAFETY: `info` is valid.
    unsafe {
        let names = info.pp_enabled_extension_names;
        let mut names = loader::array(names, info.enabled_extension_count).to_vec();
        let is_enabled = lists(&names, ext::calibrated_timestamps::NAME)
            || lists(&names, khr::calibrated_timestamps::NAME);
        names.extend(extension.filter(|_| !is_enabled).map(CStr::as_ptr));
        create(&info.enabled_extension_names(&names))
    }
}

/// Gives `create` a form of `info` that enables `pipelineStatisticsQuery`.
unsafe fn with_pipeline_statistics(
    info: &vk::DeviceCreateInfo,
    create: impl FnOnce(&vk::DeviceCreateInfo) -> vk::Result,
) -> vk::Result {
    // SAFETY: `info` is valid. A chain with structures of unknown size cannot be copied, so it is
    // changed in place and changed back, as the loader itself does for device groups.
    unsafe {
        if let Some(chained) = loader::find::<vk::PhysicalDeviceFeatures2>(info.p_next) {
            let feature = &raw mut (*chained).features.pipeline_statistics_query;
            let before = feature.replace(vk::TRUE);
            let result = create(info);
            feature.write(before);
            return result;
        }
        let features = info.p_enabled_features.as_ref().copied();
        let features = features.unwrap_or_default().pipeline_statistics_query(true);
        create(&info.enabled_features(&features))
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
        let key = Key::of(handle);
        if let Some(device) = DEVICES.remove(key) {
            let destroyed = GUARD.enter(|| {
                device.destroy();
                device.heaps.lock().free_all();
                Some(buffers::destroy_pools_of(handle))
            });
            // A destructor of the program's may come after the layer's exit. Tracy is gone by then,
            // so nothing may be collected.
            if destroyed.is_none() && device.queues.iter().all(|queue| queue.is_drained()) {
                GUARD.clean_up(|| Some(device.destroy()));
            }
            if destroyed.is_none() {
                std::mem::forget(device);
            }
        }
        if let Some(next) = next::DEVICES.remove(key) {
            (next.core.fp_v1_0().destroy_device)(handle, allocator);
        }
    }
}
