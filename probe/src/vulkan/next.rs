//! The functions of the next layer, or of the driver: all that it takes to pass a call on.

use std::ffi::{CStr, CString, c_void};
use std::mem::transmute;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use ash::{ext, khr};

use super::loader::{self, Key, Registry, SetLoaderData};

/// The two forms of the extension for calibrated timestamps.
pub const CALIBRATION: [&CStr; 2] = [
    ext::calibrated_timestamps::NAME,
    khr::calibrated_timestamps::NAME,
];

pub static INSTANCES: Registry<NextInstance> = Registry::new();
pub static DEVICES: Registry<Next> = Registry::new();

/// What lies beneath the layer for one instance.
pub struct NextInstance {
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub core: ash::Instance,
    /// The version of Vulkan that the program asked for.
    version: u32,
    /// Whether it has `VK_KHR_get_physical_device_properties2`, which the layer's extensions need.
    pub has_properties2: bool,
    /// For each of [`CALIBRATION`], the function that lists a device's time domains.
    time_domains: [Option<vk::PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR>; 2],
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
    pub debug_marker: ext::debug_marker::DeviceFn,
    pub shader_object: ext::shader_object::DeviceFn,
    /// `vkCmdEndRendering2KHR`, which is newer than `ash`.
    pub end_rendering2: Option<unsafe extern "system" fn(vk::CommandBuffer, *const c_void)>,
    /// `vkCmdDispatchIndirect2KHR`, which is too.
    pub dispatch_indirect2: Option<unsafe extern "system" fn(vk::CommandBuffer, *const c_void)>,
    /// The functions whose names `load` was given.
    pub other_work: Vec<vk::PFN_vkVoidFunction>,
    set_loader_data: Option<SetLoaderData>,
}

fn address(function: vk::PFN_vkVoidFunction) -> *const c_void {
    function.map_or(std::ptr::null(), |function| function as _)
}

impl NextInstance {
    /// Asks for everything now. Later, some loaders answer with the top of the chain.
    ///
    /// # Safety
    ///
    /// The next layer has just made `instance`, from `info`.
    pub unsafe fn load(
        get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        instance: vk::Instance,
        info: &vk::InstanceCreateInfo,
    ) -> Self {
        // SAFETY: the pointers of `info` are valid.
        let (version, has_extension) = unsafe {
            let names = loader::array(
                info.pp_enabled_extension_names,
                info.enabled_extension_count,
            );
            (
                info.p_application_info
                    .as_ref()
                    .map_or(0, |it| it.api_version),
                loader::lists(names, khr::get_physical_device_properties2::NAME),
            )
        };
        let has_properties2 = has_extension || version >= vk::API_VERSION_1_1;
        // SAFETY: the instance is the next layer's.
        let get = |name: &CStr| unsafe { get_proc_addr(instance, name.as_ptr()) };
        let time_domains = [
            c"vkGetPhysicalDeviceCalibrateableTimeDomainsEXT",
            c"vkGetPhysicalDeviceCalibrateableTimeDomainsKHR",
        ];
        let time_domains = time_domains.map(|name| get(name).filter(|_| has_properties2));
        Self {
            get_proc_addr,
            version,
            has_properties2,
            // SAFETY: each function is given the type of its name.
            core: unsafe { ash::Instance::load_with(|name| address(get(name)), instance) },
            // SAFETY: this function is given the type of its name too.
            time_domains: unsafe {
                transmute::<[vk::PFN_vkVoidFunction; 2], [Option<_>; 2]>(time_domains)
            },
            debug_utils: ext::debug_utils::DeviceFn::load(|name| address(get(name))),
        }
    }

    /// The version of Vulkan that the program may use on `physical`.
    ///
    /// # Safety
    ///
    /// `physical` belongs to this instance.
    pub unsafe fn version_of(&self, physical: vk::PhysicalDevice) -> u32 {
        // SAFETY: the physical device is the instance's.
        let properties = unsafe { self.core.get_physical_device_properties(physical) };
        properties.api_version.min(self.version)
    }

    /// Whether calibrated timestamps can read the device's own clock.
    ///
    /// # Safety
    ///
    /// `physical` belongs to this instance, and offers the extension at `form` in [`CALIBRATION`].
    /// The loader aborts if it is asked through a form that the driver lacks.
    pub unsafe fn can_read_clock(&self, physical: vk::PhysicalDevice, form: usize) -> bool {
        let Some(get_domains) = self.time_domains[form] else {
            return false;
        };
        let mut domains = [vk::TimeDomainKHR::CLOCK_MONOTONIC; 16];
        let mut count = 0;
        // SAFETY: the device has the extension, and there is room for the count that is passed.
        unsafe {
            let _ = get_domains(physical, &mut count, std::ptr::null_mut());
            count = count.min(domains.len() as u32);
            let _ = get_domains(physical, &mut count, domains.as_mut_ptr());
        }
        domains.contains(&vk::TimeDomainKHR::DEVICE)
    }
}

impl Next {
    /// # Safety
    ///
    /// The next layer has just made `device` on `instance`, from `info`.
    pub unsafe fn load(
        instance: &NextInstance,
        get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
        device: vk::Device,
        info: &vk::DeviceCreateInfo,
        other_work: &[&CStr],
    ) -> Self {
        // SAFETY: the device is the next layer's.
        let get = |name: &CStr| unsafe { get_proc_addr(device, name.as_ptr()) };
        let or_khr = |name: &CStr| {
            get(name).or_else(|| get(&CString::new([name.to_bytes(), b"KHR"].concat()).ok()?))
        };
        let promoted = |name: &CStr| match name.to_bytes() {
            b"vkResetQueryPool" => get(c"vkResetQueryPoolEXT").or_else(|| get(name)),
            _ => or_khr(name),
        };
        let end_rendering2 = or_khr(c"vkCmdEndRendering2").or(get(c"vkCmdEndRendering2EXT"));
        Self {
            get_proc_addr,
            // SAFETY: each function is given the type of its name.
            core: unsafe { ash::Device::load_with(|name| address(promoted(name)), device) },
            // The extension belongs to the instance, and so do these functions of a device.
            debug_utils: instance.debug_utils.clone(),
            debug_marker: ext::debug_marker::DeviceFn::load(|name| address(get(name))),
            shader_object: ext::shader_object::DeviceFn::load(|name| address(get(name))),
            // SAFETY: this function is given the type of its name too.
            end_rendering2: unsafe {
                transmute::<vk::PFN_vkVoidFunction, Option<_>>(end_rendering2)
            },
            // SAFETY: this function is given the type of its name too.
            dispatch_indirect2: unsafe {
                transmute::<vk::PFN_vkVoidFunction, Option<_>>(or_khr(c"vkCmdDispatchIndirect2"))
            },
            other_work: other_work.iter().map(|name| or_khr(name)).collect(),
            // SAFETY: the chain is that of the loader's `vkCreateDevice`.
            set_loader_data: unsafe { loader::set_loader_data(info.p_next) },
        }
    }

    /// Gives a queue or a command buffer that the layer got for itself the device's dispatch pointer,
    /// which the layers beneath need.
    ///
    /// # Safety
    ///
    /// `handle` is such an object, of this device.
    pub unsafe fn adopt(&self, handle: u64) -> VkResult<()> {
        let set = (self.set_loader_data).ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?;
        // SAFETY: the object is dispatchable, and the device is its own.
        unsafe { set(self.core.handle(), handle as _) }.result()
    }

    /// # Safety
    ///
    /// `handle` is a live device that was made through the layer, or its queue or command buffer.
    pub unsafe fn of(handle: impl Handle) -> Arc<Self> {
        // SAFETY: each of those is a dispatchable object.
        let next = DEVICES.get(unsafe { Key::of(handle) });
        next.expect("the loader calls a layer only for the devices that it made")
    }
}
