//! A Vulkan layer that imitates what no software driver has, and logs what reaches the driver.
//!
//! - It shows one queue as two. The second is a handle of its own, whose work goes to the first. That is
//!   a valid order as long as no submission waits for a later one.
//! - Its queues are internally synchronised.
//! - With `IMITATE_GPU` set, the device says that it is a discrete GPU.
//! - With `IMITATE_TRANSFER` set, its queues say that they can only transfer, once the device is made.
//! - It offers calibrated timestamps only in their KHR form, and aborts if asked through the other.
//! - It offers `vkCmdDispatchIndirect2KHR`, which dispatches one workgroup.
//! - When the device is destroyed, it prints `calls` and a word for each call of interest that the
//!   program's own threads made.
//!
//! It serves one device at a time.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute_copy;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};

use ash::ext::calibrated_timestamps::NAME as EXT_CLOCK;
use ash::khr::calibrated_timestamps::NAME as KHR_CLOCK;
use ash::vk::{self, Handle};

static INSTANCE: RwLock<Option<(vk::PFN_vkGetInstanceProcAddr, ash::Instance)>> = RwLock::new(None);
static DEVICE: Mutex<Option<(vk::PFN_vkGetDeviceProcAddr, ash::Device)>> = Mutex::new(None);
/// The second queue, in which the loader keeps its dispatch pointer.
static SECOND: AtomicUsize = AtomicUsize::new(0);

static CALLS: Mutex<Vec<&str>> = Mutex::new(Vec::new());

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
            if std::env::var_os("IMITATE_TRANSFER").is_some() && DEVICE.lock().unwrap().is_some() {
                first.queue_flags = vk::QueueFlags::TRANSFER;
            }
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
        let names = (0..info.enabled_extension_count as usize).map(|at| {
            let name = CStr::from_ptr(*info.pp_enabled_extension_names.add(at));
            assert_ne!(name, EXT_CLOCK);
            if name == KHR_CLOCK { EXT_CLOCK } else { name }.as_ptr()
        });
        let names = Vec::from_iter(names);
        let info = info
            .queue_create_infos(&one)
            .enabled_extension_names(&names);
        let result = create(physical, &info, allocator, handle);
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
    log("submit");
    // Another thread's submission gets the chance to overtake this one.
    std::thread::yield_now();
    // SAFETY: the other arguments are the caller's.
    on_queue(|device, queue| unsafe { (device.fp_v1_0().queue_submit)(queue, count, infos, fence) })
}

extern "system" fn wait(_: vk::Queue) -> vk::Result {
    // SAFETY: the queue is this thread's.
    on_queue(|device, queue| unsafe { (device.fp_v1_0().queue_wait_idle)(queue) })
}

/// A GPU's queries can be read while other threads submit. Lavapipe uses its queue to read them.
unsafe extern "system" fn get_query_pool_results(
    handle: vk::Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    size: usize,
    data: *mut c_void,
    stride: u64,
    flags: vk::QueryResultFlags,
) -> vk::Result {
    log("read");
    on_queue(|device, _| {
        let read = device.fp_v1_0().get_query_pool_results;
        // SAFETY: the arguments are the caller's.
        unsafe { read(handle, pool, first, count, size, data, stride, flags) }
    })
}

fn log(word: &'static str) {
    if std::fs::read("/proc/thread-self/comm").unwrap() != b"kernelscope\n" {
        CALLS.lock().unwrap().push(word);
    }
}

fn device() -> ash::Device {
    DEVICE.lock().unwrap().as_ref().unwrap().1.clone()
}

/// Defines functions that log a word, and pass their call on.
macro_rules! logged {
    ($($word:literal: $version:ident.$name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        unsafe extern "system" fn $name($($argument: $type),*) $(-> $result)? {
            log($word);
            // SAFETY: the arguments are the caller's.
            unsafe { (device().$version().$name)($($argument),*) }
        }
    )*};
}

logged! {
    "dispatch": fp_v1_0.cmd_dispatch(commands: vk::CommandBuffer, x: u32, y: u32, z: u32);
    "stamp": fp_v1_0.cmd_write_timestamp(
        commands: vk::CommandBuffer, stage: vk::PipelineStageFlags, pool: vk::QueryPool, query: u32
    );
    "reset": fp_v1_0.cmd_reset_query_pool(commands: vk::CommandBuffer, pool: vk::QueryPool, first: u32, count: u32);
    "host-reset": fp_v1_2.reset_query_pool(device: vk::Device, pool: vk::QueryPool, first: u32, count: u32);
    "barrier": fp_v1_0.cmd_pipeline_barrier(
        commands: vk::CommandBuffer, from: vk::PipelineStageFlags, to: vk::PipelineStageFlags,
        flags: vk::DependencyFlags, memory_count: u32, memory: *const vk::MemoryBarrier, buffer_count: u32,
        buffers: *const vk::BufferMemoryBarrier, image_count: u32, images: *const vk::ImageMemoryBarrier
    );
    "poll": fp_v1_0.get_fence_status(device: vk::Device, fence: vk::Fence) -> vk::Result;
}

unsafe extern "system" fn destroy_device(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks,
) {
    println!("calls {}", CALLS.lock().unwrap().join(" "));
    // SAFETY: the arguments are the caller's.
    unsafe { (device().fp_v1_0().destroy_device)(handle, allocator) }
}

unsafe extern "system" fn properties(
    physical: vk::PhysicalDevice,
    into: &mut vk::PhysicalDeviceProperties,
) {
    // SAFETY: the physical device is the caller's.
    *into = unsafe { instance().1.get_physical_device_properties(physical) };
    if std::env::var_os("IMITATE_GPU").is_some() {
        into.device_type = vk::PhysicalDeviceType::DISCRETE_GPU;
    }
}

unsafe extern "system" fn extensions(
    physical: vk::PhysicalDevice,
    layer: *const c_char,
    count: *mut u32,
    list: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the arguments are the caller's, and a list that is not null has `count` entries.
    unsafe {
        let result = (instance().1.fp_v1_0().enumerate_device_extension_properties)(
            physical, layer, count, list,
        );
        for each in (0..*count as usize)
            .filter(|_| !list.is_null())
            .map(|at| &mut *list.add(at))
        {
            if each.extension_name_as_c_str() == Ok(EXT_CLOCK) {
                *each = each.extension_name(KHR_CLOCK).unwrap();
            }
        }
        result
    }
}

extern "system" fn time_domains(
    _: vk::PhysicalDevice,
    count: &mut u32,
    list: Option<&mut vk::TimeDomainKHR>,
) -> vk::Result {
    *count = 1;
    list.into_iter()
        .for_each(|first| *first = vk::TimeDomainKHR::DEVICE);
    vk::Result::SUCCESS
}

unsafe extern "system" fn dispatch_indirect2(commands: vk::CommandBuffer, _: *const c_void) {
    // SAFETY: the command buffer is the caller's.
    unsafe { cmd_dispatch(commands, 1, 1, 1) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn imitator_device_function(
    device: vk::Device,
    name: *const c_char,
) -> *const c_void {
    // SAFETY: the arguments are the loader's.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkGetDeviceProcAddr" => imitator_device_function as _,
            b"vkGetDeviceQueue" => get_queue as _,
            b"vkQueueSubmit" => submit as _,
            b"vkQueueWaitIdle" => wait as _,
            b"vkDestroyDevice" => destroy_device as _,
            b"vkCmdDispatch" => cmd_dispatch as _,
            b"vkCmdDispatchIndirect2KHR" => dispatch_indirect2 as _,
            b"vkCmdPipelineBarrier" => cmd_pipeline_barrier as _,
            b"vkCmdWriteTimestamp" => cmd_write_timestamp as _,
            b"vkCmdResetQueryPool" => cmd_reset_query_pool as _,
            b"vkResetQueryPool" => reset_query_pool as _,
            b"vkGetQueryPoolResults" => get_query_pool_results as _,
            b"vkGetFenceStatus" => get_fence_status as _,
            _ => address((DEVICE.lock().unwrap().as_ref().unwrap().0)(device, name)),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn imitator_instance_function(
    handle: vk::Instance,
    name: *const c_char,
) -> *const c_void {
    // SAFETY: the arguments are the loader's.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkGetInstanceProcAddr" => imitator_instance_function as _,
            b"vkCreateInstance" => create_instance as _,
            b"vkCreateDevice" => create_device as _,
            b"vkGetPhysicalDeviceQueueFamilyProperties" => families as _,
            b"vkGetPhysicalDeviceProperties" => properties as _,
            b"vkEnumerateDeviceExtensionProperties" => extensions as _,
            b"vkGetPhysicalDeviceCalibrateableTimeDomainsKHR" => time_domains as _,
            b"vkGetPhysicalDeviceCalibrateableTimeDomainsEXT" => std::process::abort as _,
            _ => address(instance().0(handle, name)),
        }
    }
}
