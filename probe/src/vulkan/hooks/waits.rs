//! The calls from which the program can learn that work has finished.
//!
//! That work's results are appended before the call returns, so they outlive whatever comes next.

use std::cell::Cell;
use std::ffi::c_void;

use ash::vk;

use crate::process::now_ns;
use crate::record::Call;
use crate::vulkan::next::Next;
use crate::vulkan::state::device::Device;
use crate::{Probe, Record, guard};

/// Calls of one function that follow each other this closely are the turns of one wait.
const SPIN_GAP_NS: u64 = 100_000;

thread_local! {
    /// This thread's latest wait, if that has not succeeded yet.
    static SPIN: Cell<Option<Call<'static>>> = const { Cell::new(None) };
}

/// Passes a wait on, and collects if it gives `success`.
///
/// # Safety
///
/// `handle` is a live device or queue.
unsafe fn waited(
    name: &'static str,
    handle: impl vk::Handle + Copy,
    success: vk::Result,
    pass_on: impl FnOnce(&ash::Device) -> vk::Result,
) -> vk::Result {
    let start_ns = now_ns();
    // SAFETY: the handle is live, and belongs to a device that was made through the layer.
    let result = pass_on(&unsafe { Next::of(handle) }.core);
    guard::attempt(|| {
        // SAFETY: the handle is still live.
        let device = unsafe { Device::of(handle) }?;
        if result == success {
            device.collect();
        }
        let (thread, end_ns) = (device.probe.thread(), now_ns());
        let call = Call {
            name,
            thread,
            start_ns,
            end_ns,
        };
        note(device.probe, call, result == success);
        Some(())
    });
    result
}

/// Appends a wait once it is over. A program that spins makes millions of calls, which count as one.
fn note(probe: &Probe, mut call: Call<'static>, has_succeeded: bool) {
    if let Some(earlier) = SPIN.take().filter(|earlier| earlier.thread == call.thread) {
        if earlier.name == call.name && call.start_ns - earlier.end_ns < SPIN_GAP_NS {
            call.start_ns = earlier.start_ns;
        } else if earlier.end_ns - earlier.start_ns >= SPIN_GAP_NS {
            probe.append(&Record::Call(earlier));
        }
    }
    match has_succeeded {
        true => probe.append(&Record::Call(call)),
        false => SPIN.set(Some(call)),
    }
}

macro_rules! waits {
    ($(fn $hook:ident($handle:ident: $handle_type:ty $(, $argument:ident: $type:ty)*)
        = $name:literal, $version:ident.$function:ident, $success:ident;)*) => {$(
        pub unsafe extern "system" fn $hook($handle: $handle_type $(, $argument: $type)*) -> vk::Result {
            // SAFETY: the call is valid.
            unsafe {
                waited($name, $handle, vk::Result::$success, |next| {
                    (next.$version().$function)($handle $(, $argument)*)
                })
            }
        }
    )*};
}

waits! {
    fn for_queue(queue: vk::Queue) = "vkQueueWaitIdle", fp_v1_0.queue_wait_idle, SUCCESS;
    fn for_device(device: vk::Device) = "vkDeviceWaitIdle", fp_v1_0.device_wait_idle, SUCCESS;
    fn for_fences(device: vk::Device, count: u32, fences: *const vk::Fence, all: vk::Bool32, timeout: u64)
        = "vkWaitForFences", fp_v1_0.wait_for_fences, SUCCESS;
    fn fence_status(device: vk::Device, fence: vk::Fence)
        = "vkGetFenceStatus", fp_v1_0.get_fence_status, SUCCESS;
    fn event_status(device: vk::Device, event: vk::Event)
        = "vkGetEventStatus", fp_v1_0.get_event_status, EVENT_SET;
    fn for_semaphores(device: vk::Device, info: *const vk::SemaphoreWaitInfo, timeout: u64)
        = "vkWaitSemaphores", fp_v1_2.wait_semaphores, SUCCESS;
    fn query_results(
        device: vk::Device, pool: vk::QueryPool, first: u32, count: u32, size: usize, data: *mut c_void,
        stride: vk::DeviceSize, flags: vk::QueryResultFlags
    ) = "vkGetQueryPoolResults", fp_v1_0.get_query_pool_results, SUCCESS;
}

/// It always succeeds, and so does not show whether the program is waiting.
pub unsafe extern "system" fn semaphore_value(
    device: vk::Device,
    semaphore: vk::Semaphore,
    value: *mut u64,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let get = Next::of(device).core.fp_v1_2().get_semaphore_counter_value;
        let result = get(device, semaphore, value);
        guard::attempt(|| Some(Device::of(device)?.collect()));
        result
    }
}
