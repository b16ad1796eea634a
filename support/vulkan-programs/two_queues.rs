//! A Vulkan layer that shows one queue as two, since no software driver has a second one.
//!
//! It serves one device at a time. The second queue is a handle of its own, whose work goes to the
//! first. That is a valid order as long as no submission waits for a later one.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute_copy;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};

use ash::vk::{self, Handle};

static INSTANCE: RwLock<Option<(vk::PFN_vkGetInstanceProcAddr, ash::Instance)>> = RwLock::new(None);
static DEVICE: Mutex<Option<(vk::PFN_vkGetDeviceProcAddr, ash::Device)>> = Mutex::new(None);
/// The second queue, in which the loader keeps its dispatch pointer.
static SECOND: AtomicUsize = AtomicUsize::new(0);

/// The start of the loader's structure in a `pNext` chain.
#[repr(C)]
struct LayerInfo {
    kind: vk::StructureType,
    next: *mut LayerInfo,
    function: u32,
    link: *const Link,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Link(
    *const Link,
    vk::PFN_vkGetInstanceProcAddr,
    Option<vk::PFN_vkGetDeviceProcAddr>,
);

unsafe fn take_link(chain: *const c_void, kind: vk::StructureType) -> Link {
    let mut info = chain as *mut LayerInfo;
    // SAFETY: the loader has put such a structure in the chain.
    unsafe {
        while (*info).kind != kind || (*info).function != 0 {
            info = (*info).next;
        }
        let link = *(*info).link;
        (*info).link = link.0;
        link
    }
}

fn address(function: vk::PFN_vkVoidFunction) -> *const c_void {
    function.map_or(std::ptr::null(), |function| function as _)
}

fn instance() -> (vk::PFN_vkGetInstanceProcAddr, ash::Instance) {
    INSTANCE.read().unwrap().clone().unwrap()
}

/// Calls `work` with the real queue, one thread at a time.
fn on_queue<R>(work: impl FnOnce(&ash::Device, vk::Queue) -> R) -> R {
    let locked = DEVICE.lock().unwrap();
    let (_, device) = locked.as_ref().unwrap();
    // SAFETY: the device was made with this queue.
    work(device, unsafe { device.get_device_queue(0, 0) })
}

unsafe extern "system" fn create_instance(
    info: &vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the call comes from the loader.
    unsafe {
        let Link(_, get, _) =
            take_link(info.p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO);
        let create = get(vk::Instance::null(), c"vkCreateInstance".as_ptr());
        let result =
            transmute_copy::<_, vk::PFN_vkCreateInstance>(&create)(info, allocator, handle);
        let load = |name: &CStr| address(get(*handle, name.as_ptr()));
        *INSTANCE.write().unwrap() = Some((get, ash::Instance::load_with(load, *handle)));
        result
    }
}

unsafe extern "system" fn families(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    list: *mut vk::QueueFamilyProperties,
) {
    let get = (instance().1.fp_v1_0()).get_physical_device_queue_family_properties;
    // SAFETY: the arguments are the caller's.
    unsafe {
        get(physical, count, list);
        if let Some(first) = list.as_mut() {
            first.queue_count = 2;
        }
    }
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Device,
) -> vk::Result {
    // SAFETY: the call comes from the loader.
    unsafe {
        let link = take_link(info.p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO);
        let one = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let create = instance().1.fp_v1_0().create_device;
        let result = create(physical, &info.queue_create_infos(&one), allocator, handle);
        let get = link.2.unwrap();
        let load = |name: &CStr| address(get(*handle, name.as_ptr()));
        *DEVICE.lock().unwrap() = Some((get, ash::Device::load_with(load, *handle)));
        result
    }
}

extern "system" fn get_queue(_: vk::Device, _: u32, index: u32, queue: &mut vk::Queue) {
    *queue = match index {
        0 => on_queue(|_, first| first),
        _ => vk::Queue::from_raw(SECOND.as_ptr() as u64),
    };
    // A queue that the loader has not seen yet carries this mark.
    let _ = SECOND.compare_exchange(0, 0x01CD_C0DE, Relaxed, Relaxed);
}

unsafe extern "system" fn submit(
    _: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the other arguments are the caller's.
    on_queue(|device, queue| unsafe { (device.fp_v1_0().queue_submit)(queue, count, infos, fence) })
}

extern "system" fn wait(_: vk::Queue) -> vk::Result {
    // SAFETY: the queue is this thread's.
    on_queue(|device, queue| unsafe { (device.fp_v1_0().queue_wait_idle)(queue) })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn two_queues_device_function(
    device: vk::Device,
    name: *const c_char,
) -> *const c_void {
    // SAFETY: the arguments are the loader's.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkGetDeviceProcAddr" => two_queues_device_function as _,
            b"vkGetDeviceQueue" => get_queue as _,
            b"vkQueueSubmit" => submit as _,
            b"vkQueueWaitIdle" => wait as _,
            _ => address((DEVICE.lock().unwrap().as_ref().unwrap().0)(device, name)),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn two_queues_instance_function(
    handle: vk::Instance,
    name: *const c_char,
) -> *const c_void {
    // SAFETY: the arguments are the loader's.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkGetInstanceProcAddr" => two_queues_instance_function as _,
            b"vkCreateInstance" => create_instance as _,
            b"vkCreateDevice" => create_device as _,
            b"vkGetPhysicalDeviceQueueFamilyProperties" => families as _,
            _ => address(instance().0(handle, name)),
        }
    }
}
