//! Function tables that count the timer's calls, and can misreport the device to it.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use ash::vk;

pub static TIMESTAMPS: AtomicU32 = AtomicU32::new(0);
/// How many timestamps had been recorded before the latest reset in a command buffer, if there was one.
pub static LAST_RESET: Mutex<Option<u32>> = Mutex::new(None);
pub static POOLS: AtomicU32 = AtomicU32::new(0);
pub static WAITS: AtomicU32 = AtomicU32::new(0);
/// The width of the timestamp counter that the timer is shown.
pub static VALID_BITS: AtomicU32 = AtomicU32::new(64);
/// Makes the queue family look as if it could only transfer.
pub static TRANSFER_ONLY: AtomicBool = AtomicBool::new(false);
/// Makes the device list the extension that MoltenVK always has, and no other.
pub static MOLTEN: AtomicBool = AtomicBool::new(false);
/// Makes the reading of queries fail.
pub static LOST: AtomicBool = AtomicBool::new(false);

static REAL: OnceLock<(ash::Instance, ash::Device)> = OnceLock::new();

fn real() -> &'static ash::DeviceFnV1_0 {
    REAL.get().unwrap().1.fp_v1_0()
}

/// The same instance and device, through the functions below.
pub fn wrap(
    entry: &ash::Entry,
    instance: &ash::Instance,
    device: &ash::Device,
) -> (ash::Instance, ash::Device) {
    assert!(REAL.set((instance.clone(), device.clone())).is_ok());
    let (handle, raw) = (instance.handle(), device.handle());
    // SAFETY: each name gives the real function, or one of ours with its signature.
    unsafe {
        let address = |real| transmute::<vk::PFN_vkVoidFunction, *const c_void>(real);
        let of_instance = |name: &CStr| match name.to_bytes() {
            b"vkGetPhysicalDeviceQueueFamilyProperties" => families as *const c_void,
            b"vkEnumerateDeviceExtensionProperties" if MOLTEN.load(Relaxed) => {
                portability_subset as *const c_void
            }
            _ => address(entry.get_instance_proc_addr(handle, name.as_ptr())),
        };
        let of_device = |name: &CStr| match name.to_bytes() {
            b"vkCmdWriteTimestamp" => write_timestamp as *const c_void,
            b"vkCmdResetQueryPool" => reset as *const c_void,
            b"vkCreateQueryPool" => create_pool as *const c_void,
            b"vkGetQueryPoolResults" => results as *const c_void,
            b"vkQueueWaitIdle" => wait_idle as *const c_void,
            _ => address(instance.get_device_proc_addr(raw, name.as_ptr())),
        };
        (
            ash::Instance::load_with(of_instance, handle),
            ash::Device::load_with(of_device, raw),
        )
    }
}

unsafe extern "system" fn families(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    list: *mut vk::QueueFamilyProperties,
) {
    // SAFETY: the arguments are passed on, and a list that is not null has a first family.
    unsafe {
        (REAL
            .get()
            .unwrap()
            .0
            .fp_v1_0()
            .get_physical_device_queue_family_properties)(physical, count, list);
        if let Some(first) = list.as_mut() {
            first.timestamp_valid_bits = first.timestamp_valid_bits.min(VALID_BITS.load(Relaxed));
            if TRANSFER_ONLY.load(Relaxed) {
                first.queue_flags = vk::QueueFlags::TRANSFER;
            }
        }
    }
}

unsafe extern "system" fn portability_subset(
    _: vk::PhysicalDevice,
    _: *const c_char,
    count: &mut u32,
    list: Option<&mut vk::ExtensionProperties>,
) -> vk::Result {
    *count = 1;
    if let Some(first) = list {
        let name = ash::khr::portability_subset::NAME;
        *first = vk::ExtensionProperties::default()
            .extension_name(name)
            .unwrap();
    }
    vk::Result::SUCCESS
}

unsafe extern "system" fn write_timestamp(
    commands: vk::CommandBuffer,
    stage: vk::PipelineStageFlags,
    pool: vk::QueryPool,
    query: u32,
) {
    TIMESTAMPS.fetch_add(1, Relaxed);
    // SAFETY: the arguments are passed on.
    unsafe { (real().cmd_write_timestamp)(commands, stage, pool, query) }
}

unsafe extern "system" fn reset(
    commands: vk::CommandBuffer,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
) {
    *LAST_RESET.lock().unwrap() = Some(TIMESTAMPS.load(Relaxed));
    // SAFETY: the arguments are passed on.
    unsafe { (real().cmd_reset_query_pool)(commands, pool, first, count) }
}

unsafe extern "system" fn create_pool(
    device: vk::Device,
    info: *const vk::QueryPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    pool: *mut vk::QueryPool,
) -> vk::Result {
    POOLS.fetch_add(1, Relaxed);
    // SAFETY: the arguments are passed on.
    unsafe { (real().create_query_pool)(device, info, allocator, pool) }
}

unsafe extern "system" fn wait_idle(queue: vk::Queue) -> vk::Result {
    WAITS.fetch_add(1, Relaxed);
    // SAFETY: the argument is passed on.
    unsafe { (real().queue_wait_idle)(queue) }
}

unsafe extern "system" fn results(
    device: vk::Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    bytes: usize,
    data: *mut c_void,
    stride: u64,
    flags: vk::QueryResultFlags,
) -> vk::Result {
    assert!(!flags.contains(vk::QueryResultFlags::WAIT));
    if LOST.load(Relaxed) {
        return vk::Result::ERROR_DEVICE_LOST;
    }
    let mask = u64::MAX >> (64 - VALID_BITS.load(Relaxed));
    // SAFETY: the arguments are passed on, and the timer asks for 64-bit words.
    unsafe {
        let result =
            (real().get_query_pool_results)(device, pool, first, count, bytes, data, stride, flags);
        let words = std::slice::from_raw_parts_mut(data.cast::<u64>(), bytes / 8);
        words.iter_mut().for_each(|word| *word &= mask);
        result
    }
}
