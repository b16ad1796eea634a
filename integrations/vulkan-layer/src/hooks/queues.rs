//! Submissions, a queue's own labels, and the waits after which there are times to collect.

use ash::vk;

use crate::guard::GUARD;
use crate::loader::{self, array, text};
use crate::next::Next;
use crate::state::buffers;
use crate::state::device::Device;
use crate::state::queue::Signal;

/// Passes a submission on exactly once. `semaphores` gives what it signals after all its work.
///
/// # Safety
///
/// The arguments are those of a valid submission, which `pass_on` makes with the fence that it gets.
unsafe fn submitted(
    queue: vk::Queue,
    handles: impl Iterator<Item = vk::CommandBuffer>,
    fence: vk::Fence,
    semaphores: impl FnOnce() -> Vec<Signal>,
    pass_on: impl Fn(&Next, vk::Fence) -> vk::Result,
) -> vk::Result {
    let mut result = None;
    // SAFETY: the caller's promise is the same.
    unsafe {
        GUARD.enter(|| {
            let (device, buffers) = (Device::of(queue)?, buffers::ended(handles));
            let pass_on = |fence| *result.insert(pass_on(&device.next, fence));
            let queue = device.queue(queue)?;
            Some(queue.submit(device.session, &buffers, fence, semaphores, pass_on))
        });
        result.unwrap_or_else(|| pass_on(&Next::of(queue), fence))
    }
}

fn timeline_signals(semaphores: &[vk::Semaphore], values: &[u64]) -> Vec<Signal> {
    let pairs = semaphores.iter().zip(values);
    Vec::from_iter(pairs.map(|(&semaphore, &value)| Signal::Timeline(semaphore, value)))
}

pub unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let batches = array(infos, count);
        let handles = batches.iter();
        let handles = handles.flat_map(|b| array(b.p_command_buffers, b.command_buffer_count));
        let signals_of = |last: &vk::SubmitInfo| {
            let timeline = *loader::find::<vk::TimelineSemaphoreSubmitInfo>(last.p_next)?;
            let values = timeline.p_signal_semaphore_values;
            Some(timeline_signals(
                array(last.p_signal_semaphores, last.signal_semaphore_count),
                array(values, timeline.signal_semaphore_value_count),
            ))
        };
        let semaphores = || batches.last().and_then(signals_of).unwrap_or_default();
        submitted(queue, handles.copied(), fence, semaphores, |next, fence| {
            (next.core.fp_v1_0().queue_submit)(queue, count, infos, fence)
        })
    }
}

pub unsafe extern "system" fn submit2(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    // A narrower mask does not cover the timestamps.
    let whole = vk::PipelineStageFlags2::ALL_COMMANDS | vk::PipelineStageFlags2::BOTTOM_OF_PIPE;
    // SAFETY: the call is valid.
    unsafe {
        let batches = array(infos, count);
        let handles = (batches.iter())
            .flat_map(|b| array(b.p_command_buffer_infos, b.command_buffer_info_count))
            .map(|info| info.command_buffer);
        let semaphores = || {
            (batches.last().into_iter())
                .flat_map(|b| array(b.p_signal_semaphore_infos, b.signal_semaphore_info_count))
                .filter(|info| info.stage_mask.intersects(whole))
                .map(|info| Signal::Timeline(info.semaphore, info.value))
                .collect()
        };
        submitted(queue, handles, fence, semaphores, |next, fence| {
            (next.core.fp_v1_3().queue_submit2)(queue, count, infos, fence)
        })
    }
}

pub unsafe extern "system" fn begin_label(queue: vk::Queue, label: &vk::DebugUtilsLabelEXT) {
    // SAFETY: the call is valid.
    unsafe {
        GUARD.enter(|| {
            let device = Device::of(queue)?;
            let region = device.session.profiler.region(&text(label.p_label_name));
            Some(device.queue(queue)?.labels.lock().of_queue.open(region))
        });
        (Next::of(queue)
            .debug_utils
            .queue_begin_debug_utils_label_ext)(queue, label);
    }
}

pub unsafe extern "system" fn end_label(queue: vk::Queue) {
    // SAFETY: the call is valid.
    unsafe {
        GUARD.attempt(|| {
            let device = Device::of(queue)?;
            Some(device.queue(queue)?.labels.lock().of_queue.close())
        });
        (Next::of(queue).debug_utils.queue_end_debug_utils_label_ext)(queue);
    }
}

/// Collects if a wait has succeeded. `seen` gives what is then known to have signalled.
///
/// # Safety
///
/// `handle` is a live device or queue.
unsafe fn waited(
    handle: impl vk::Handle,
    result: vk::Result,
    seen: impl FnOnce() -> Vec<Signal>,
) -> vk::Result {
    if result == vk::Result::SUCCESS {
        // SAFETY: the caller's promise is the same.
        GUARD.enter(|| Some(unsafe { Device::of(handle) }?.collect(&seen())));
    }
    result
}

pub unsafe extern "system" fn wait_for_queue(queue: vk::Queue) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let wait = Next::of(queue).core.fp_v1_0().queue_wait_idle;
        waited(queue, wait(queue), Vec::new)
    }
}

pub unsafe extern "system" fn wait_for_device(device: vk::Device) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let wait = Next::of(device).core.fp_v1_0().device_wait_idle;
        waited(device, wait(device), Vec::new)
    }
}

pub unsafe extern "system" fn wait_for_fences(
    device: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let wait = Next::of(device).core.fp_v1_0().wait_for_fences;
        waited(device, wait(device, count, fences, all, timeout), || {
            let known = if all != vk::FALSE || count == 1 {
                count
            } else {
                0
            };
            let known = array(fences, known).iter();
            known.map(|&fence| Signal::Fence(fence)).collect()
        })
    }
}

pub unsafe extern "system" fn fence_status(device: vk::Device, fence: vk::Fence) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let get = Next::of(device).core.fp_v1_0().get_fence_status;
        waited(device, get(device, fence), || vec![Signal::Fence(fence)])
    }
}

pub unsafe extern "system" fn wait_for_semaphores(
    device: vk::Device,
    info: &vk::SemaphoreWaitInfo,
    timeout: u64,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let wait = Next::of(device).core.fp_v1_2().wait_semaphores;
        waited(device, wait(device, info, timeout), || {
            let all = !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
            let count = info.semaphore_count;
            let known = if all || count == 1 { count } else { 0 };
            timeline_signals(array(info.p_semaphores, known), array(info.p_values, known))
        })
    }
}

pub unsafe extern "system" fn semaphore_value(
    device: vk::Device,
    semaphore: vk::Semaphore,
    value: *mut u64,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let get = Next::of(device).core.fp_v1_2().get_semaphore_counter_value;
        waited(device, get(device, semaphore, value), || {
            vec![Signal::Timeline(semaphore, *value)]
        })
    }
}
