//! Submissions, and a queue's own labels.

use ash::vk;

use crate::process::now_ns;
use crate::record::Call;
use crate::vulkan::loader::{self, array, name_from};
use crate::vulkan::next::Next;
use crate::vulkan::state::buffers;
use crate::vulkan::state::device::Device;
use crate::vulkan::state::queue::{Insertion, Submitted};
use crate::{Record, guard};

/// Passes a submission on exactly once. Each of its `handles` says whether another can be put behind it.
///
/// # Safety
///
/// The arguments are those of a valid submission, which `pass_on` makes with the insertions that it gets.
unsafe fn submitted(
    name: &'static str,
    queue: vk::Queue,
    handles: impl Iterator<Item = (vk::CommandBuffer, bool)>,
    pass_on: impl Fn(&Next, &[Insertion]) -> vk::Result,
) -> vk::Result {
    let mut result = None;
    // SAFETY: the queue is live, and the command buffers cannot change during their submission.
    unsafe {
        guard::attempt(|| {
            let (start_ns, device) = (now_ns(), Device::of(queue)?);
            let (queue, thread) = (device.queue(queue)?, device.probe.thread());
            let buffers =
                handles
                    .enumerate()
                    .filter_map(|(position, (handle, has_room_behind))| {
                        let recorded = buffers::ended(handle)?;
                        Some(Submitted {
                            position,
                            recorded,
                            has_room_behind,
                        })
                    });
            let buffers = Vec::from_iter(buffers);
            let has_launches = buffers.iter().any(|it| it.recorded.launches > 0);
            let call = Call {
                name,
                thread,
                start_ns,
                end_ns: 0,
            };
            device.before_submit(&buffers);
            queue.submit(call, buffers, |insertions| {
                *result.insert(pass_on(&device.next, insertions))
            });
            if !has_launches {
                let end_ns = now_ns();
                device.probe.append(&Record::Call(Call { end_ns, ..call }));
            }
            Some(())
        });
        result.unwrap_or_else(|| pass_on(&Next::of(queue), &[]))
    }
}

/// Each batch's list of command buffers, with the layer's own put in. `entry` makes an item for one.
fn with_insertions<'a, T: Copy + 'a>(
    lists: impl Iterator<Item = &'a [T]>,
    insertions: &[Insertion],
    entry: impl Fn(vk::CommandBuffer) -> T,
) -> Vec<Vec<T>> {
    let (mut insertions, mut positions) = (insertions.iter().peekable(), 0..);
    let longer = |list: &[T]| {
        let mut longer = Vec::new();
        for (&item, position) in list.iter().zip(&mut positions) {
            let behind = insertions.next_if(|(after, _)| *after == position);
            longer.push(item);
            longer.extend(behind.map(|&(_, commands)| entry(commands)));
        }
        longer
    };
    lists.map(longer).collect()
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
        let list =
            |batch: &vk::SubmitInfo| array(batch.p_command_buffers, batch.command_buffer_count);
        let handles = batches.iter().flat_map(|batch| {
            // That structure has a mask for each command buffer, so their number must stay.
            let has_room = loader::find::<vk::DeviceGroupSubmitInfo>(batch.p_next).is_none();
            list(batch).iter().map(move |&handle| (handle, has_room))
        });
        submitted("vkQueueSubmit", queue, handles, |next, insertions| {
            let submit = next.core.fp_v1_0().queue_submit;
            if insertions.is_empty() {
                return submit(queue, count, infos, fence);
            }
            let lists = with_insertions(batches.iter().map(list), insertions, |handle| handle);
            let batches = batches.iter().zip(&lists);
            let batches = Vec::from_iter(batches.map(|(batch, list)| batch.command_buffers(list)));
            submit(queue, count, batches.as_ptr(), fence)
        })
    }
}

pub unsafe extern "system" fn submit2<'a>(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo2<'a>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let batches = array(infos, count);
        let list = |batch: &vk::SubmitInfo2<'a>| {
            array(
                batch.p_command_buffer_infos,
                batch.command_buffer_info_count,
            )
        };
        let handles = batches
            .iter()
            .flat_map(list)
            .map(|info| (info.command_buffer, true));
        submitted("vkQueueSubmit2", queue, handles, |next, insertions| {
            let submit = next.core.fp_v1_3().queue_submit2;
            if insertions.is_empty() {
                return submit(queue, count, infos, fence);
            }
            let entry = |handle| vk::CommandBufferSubmitInfo::default().command_buffer(handle);
            let lists = with_insertions(batches.iter().map(list), insertions, entry);
            let batches = batches.iter().zip(&lists);
            let batches =
                Vec::from_iter(batches.map(|(batch, list)| batch.command_buffer_infos(list)));
            submit(queue, count, batches.as_ptr(), fence)
        })
    }
}

pub unsafe extern "system" fn begin_label(queue: vk::Queue, label: &vk::DebugUtilsLabelEXT) {
    // SAFETY: the call is valid.
    unsafe {
        guard::attempt(|| {
            let name = name_from(label.p_label_name);
            Some(Device::of(queue)?.queue(queue)?.open_label(name))
        });
        let next = Next::of(queue);
        (next.debug_utils.queue_begin_debug_utils_label_ext)(queue, label);
    }
}

pub unsafe extern "system" fn end_label(queue: vk::Queue) {
    // SAFETY: the call is valid.
    unsafe {
        guard::attempt(|| Some(Device::of(queue)?.queue(queue)?.close_label()));
        (Next::of(queue).debug_utils.queue_end_debug_utils_label_ext)(queue);
    }
}
