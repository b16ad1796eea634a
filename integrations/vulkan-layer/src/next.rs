//! The functions of the next layer, or of the driver: all that it takes to pass a call on.

use std::ffi::{CStr, CString, c_void};
use std::mem::transmute;
use std::sync::Arc;

use ash::vk::{self, Handle};
use ash::{ext, khr};

use crate::loader::{Key, Registry};

pub static INSTANCES: Registry<NextInstance> = Registry::new();
pub static DEVICES: Registry<Next> = Registry::new();

/// What lies beneath the layer for one instance.
pub struct NextInstance {
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub core: ash::Instance,
    /// Present if the instance may use calibrated timestamps.
    pub time_domains: Option<vk::PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR>,
    debug_utils: ext::debug_utils::DeviceFn,
}

/// What lies beneath the layer for one device.
///
/// `ash` fills a gap with a function that panics. None is ever called, since the layer offers no
/// hook for a function that the next one lacks.
pub struct Next {
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    /// Where only the KHR form of a function exists, that stands in for it.
    pub core: ash::Device,
    pub debug_utils: ext::debug_utils::DeviceFn,
    pub shader_object: ext::shader_object::DeviceFn,
    /// `vkCmdEndRendering2KHR`, which is newer than `ash`.
    pub end_rendering2: Option<unsafe extern "system" fn(vk::CommandBuffer, *const c_void)>,
}

fn address(function: vk::PFN_vkVoidFunction) -> *const c_void {
    function.map_or(std::ptr::null(), |function| function as _)
}

impl NextInstance {
    /// Asks for everything now. Later, some loaders answer with the top of the chain.
    ///
    /// # Safety
    ///
    /// The next layer has just made `instance`.
    pub unsafe fn load(
        get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        instance: vk::Instance,
        has_properties2: bool,
    ) -> Self {
        // SAFETY: the instance is the next layer's.
        let get = |name: &CStr| unsafe { get_proc_addr(instance, name.as_ptr()) };
        let time_domains = get(c"vkGetPhysicalDeviceCalibrateableTimeDomainsEXT")
            .or_else(|| get(c"vkGetPhysicalDeviceCalibrateableTimeDomainsKHR"))
            .filter(|_| has_properties2);
        Self {
            get_proc_addr,
            // SAFETY: each function is given the type of its name.
            core: unsafe { ash::Instance::load_with(|name| address(get(name)), instance) },
            // SAFETY: as above.
            time_domains: unsafe { transmute::<vk::PFN_vkVoidFunction, Option<_>>(time_domains) },
            debug_utils: ext::debug_utils::DeviceFn::load(|name| address(get(name))),
        }
    }

    /// The instance as `device` needs it, with the next layer's way to that device's functions.
    pub fn for_device(&self, device: &Next) -> ash::Instance {
        let first = ash::InstanceFnV1_0 {
            get_device_proc_addr: device.get_proc_addr,
            ..self.core.fp_v1_0().clone()
        };
        let (second, third) = (self.core.fp_v1_1().clone(), self.core.fp_v1_3().clone());
        ash::Instance::from_parts_1_3(self.core.handle(), first, second, third)
    }

    /// The extension to enable for reading the clock of `physical`, if it has one.
    ///
    /// # Safety
    ///
    /// `physical` belongs to this instance.
    pub unsafe fn calibration(&self, physical: vk::PhysicalDevice) -> Option<&'static CStr> {
        let get_domains = self.time_domains?;
        // SAFETY: the caller's promise is the same.
        let offered = unsafe { self.core.enumerate_device_extension_properties(physical) }.ok()?;
        let is_offered = |name: &&CStr| {
            let mut offered = offered.iter();
            offered.any(|each| each.extension_name_as_c_str() == Ok(name))
        };
        let names = [
            ext::calibrated_timestamps::NAME,
            khr::calibrated_timestamps::NAME,
        ];
        let name = names.into_iter().find(is_offered)?;
        let mut domains = [vk::TimeDomainKHR::CLOCK_MONOTONIC; 16];
        let mut count = 0;
        // SAFETY: the device has the extension, and there is room for the count that is passed.
        unsafe {
            let _ = get_domains(physical, &mut count, std::ptr::null_mut());
            count = count.min(domains.len() as u32);
            let _ = get_domains(physical, &mut count, domains.as_mut_ptr());
        }
        domains.contains(&vk::TimeDomainKHR::DEVICE).then_some(name)
    }
}

impl Next {
    /// # Safety
    ///
    /// The next layer has just made `device`, on `instance`.
    pub unsafe fn load(
        instance: &NextInstance,
        get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
        device: vk::Device,
    ) -> Self {
        // SAFETY: the device is the next layer's.
        let get = |name: &CStr| unsafe { get_proc_addr(device, name.as_ptr()) };
        let or_khr = |name: &CStr| {
            get(name).or_else(|| get(&CString::new([name.to_bytes(), b"KHR"].concat()).ok()?))
        };
        let end_rendering2 = or_khr(c"vkCmdEndRendering2").or(get(c"vkCmdEndRendering2EXT"));
        Self {
            get_proc_addr,
            // SAFETY: each function is given the type of its name.
            core: unsafe { ash::Device::load_with(|name| address(or_khr(name)), device) },
            // The extension belongs to the instance, and so do these functions of a device.
            debug_utils: instance.debug_utils.clone(),
            shader_object: ext::shader_object::DeviceFn::load(|name| address(get(name))),
            // SAFETY: as above.
            end_rendering2: unsafe {
                transmute::<vk::PFN_vkVoidFunction, Option<_>>(end_rendering2)
            },
        }
    }

    /// # Safety
    ///
    /// `handle` is a live device that was made through the layer, or its queue or command buffer.
    pub unsafe fn of(handle: impl Handle) -> Arc<Self> {
        // SAFETY: the caller's promise is the same.
        let next = DEVICES.get(unsafe { Key::of(handle) });
        next.expect("the loader calls a layer only for the devices that it made")
    }
}
