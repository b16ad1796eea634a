//! The recording of a command buffer.

use std::ffi::c_void;

use ash::vk::{self, CommandBuffer};

use crate::guard;
use crate::vulkan::loader::{array, name_from};
use crate::vulkan::next::Next;
use crate::vulkan::state::buffers;
use crate::vulkan::state::commands::{Commands, Timeable};
use crate::vulkan::state::device::Device;
use crate::vulkan::state::recorded::Command;
use crate::vulkan::state::shaders::Shader;

/// Lets `note` see a call on a command buffer, and then passes it on.
///
/// # Safety
///
/// The program has `buffer` to itself for this call.
#[inline]
pub unsafe fn noted<R>(
    buffer: CommandBuffer,
    note: impl FnOnce(&Device, &mut Commands),
    pass_on: impl FnOnce(&Next) -> R,
) -> R {
    let device = guard::attempt(|| {
        // SAFETY: the program has the command buffer to itself.
        let (device, commands) = unsafe { buffers::get(buffer) }?;
        note(device, commands);
        Some(device)
    });
    match device {
        Some(device) => pass_on(&device.next),
        // SAFETY: the command buffer is live.
        None => pass_on(&*unsafe { Next::of(buffer) }),
    }
}

/// Passes a dispatch or a copy on exactly once, timed if it can be.
///
/// # Safety
///
/// The program has `buffer` to itself for this call, and it is recording.
#[inline]
pub unsafe fn timed(buffer: CommandBuffer, work: Timeable, pass_on: impl Fn(&Next)) {
    let mut is_recorded = false;
    // SAFETY: the program has the command buffer to itself, and it is recording.
    unsafe {
        guard::attempt(|| {
            let (device, commands) = buffers::get(buffer)?;
            commands.launch(device, work, || {
                is_recorded = true;
                pass_on(&device.next);
            })
        });
        if !is_recorded {
            pass_on(&Next::of(buffer));
        }
    }
}

/// Defines hooks that run a closure on the device and the command buffer's state, and then call the
/// function that the other closure picks from the next layer's.
macro_rules! noting {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? { $note:expr, $pick:expr })*) => {$(
        pub unsafe extern "system" fn $name(buffer: CommandBuffer, $($argument: $type),*) $(-> $result)? {
            fn pick<F>(next: &Next, pick: impl FnOnce(&Next) -> F) -> F {
                pick(next)
            }
            // SAFETY: the call is valid.
            unsafe { noted(buffer, $note, |next| pick(next, $pick)(buffer, $($argument),*)) }
        }
    )*};
}

noting! {
    fn begin(info: &vk::CommandBufferBeginInfo) -> vk::Result {
        |device, commands| commands.begin(device, info),
        |next| next.core.fp_v1_0().begin_command_buffer
    }
    fn end() -> vk::Result {
        |_, commands| commands.end(),
        |next| next.core.fp_v1_0().end_command_buffer
    }
    fn reset(flags: vk::CommandBufferResetFlags) -> vk::Result {
        |_, commands| commands.reset(),
        |next| next.core.fp_v1_0().reset_command_buffer
    }

    fn bind_pipeline(point: vk::PipelineBindPoint, pipeline: vk::Pipeline) {
        |_, commands| if point == vk::PipelineBindPoint::COMPUTE {
            commands.bind(Shader::Pipeline(pipeline));
        },
        |next| next.core.fp_v1_0().cmd_bind_pipeline
    }
    fn bind_shaders(count: u32, stages: *const vk::ShaderStageFlags, objects: *const vk::ShaderEXT) {
        |_, commands| for (&stage, &object) in array(stages, count).iter().zip(array(objects, count)) {
            if stage == vk::ShaderStageFlags::COMPUTE {
                commands.bind(Shader::Object(object));
            }
        },
        |next| next.shader_object.cmd_bind_shaders_ext
    }

    fn begin_label(label: &vk::DebugUtilsLabelEXT) {
        |_, commands| commands.note(Command::OpenLabel(name_from(label.p_label_name))),
        |next| next.debug_utils.cmd_begin_debug_utils_label_ext
    }
    fn end_label() {
        |_, commands| commands.note(Command::CloseLabel),
        |next| next.debug_utils.cmd_end_debug_utils_label_ext
    }
    fn begin_marker(marker: &vk::DebugMarkerMarkerInfoEXT) {
        |_, commands| commands.note(Command::OpenLabel(name_from(marker.p_marker_name))),
        |next| next.debug_marker.cmd_debug_marker_begin_ext
    }
    fn end_marker() {
        |_, commands| commands.note(Command::CloseLabel),
        |next| next.debug_marker.cmd_debug_marker_end_ext
    }

    fn barrier(
        from: vk::PipelineStageFlags, to: vk::PipelineStageFlags, flags: vk::DependencyFlags,
        memory_count: u32, memory: *const vk::MemoryBarrier,
        buffer_count: u32, buffers: *const vk::BufferMemoryBarrier,
        image_count: u32, images: *const vk::ImageMemoryBarrier
    ) {
        |_, commands| commands.barrier(),
        |next| next.core.fp_v1_0().cmd_pipeline_barrier
    }
    fn barrier2(info: *const vk::DependencyInfo) {
        |_, commands| commands.barrier(),
        |next| next.core.fp_v1_3().cmd_pipeline_barrier2
    }
    // An event may be set by the host, so the wait for one is no part of the next launch.
    fn wait_events(
        count: u32, events: *const vk::Event, from: vk::PipelineStageFlags, to: vk::PipelineStageFlags,
        memory_count: u32, memory: *const vk::MemoryBarrier,
        buffer_count: u32, buffers: *const vk::BufferMemoryBarrier,
        image_count: u32, images: *const vk::ImageMemoryBarrier
    ) {
        |_, commands| { commands.barrier(); commands.other_work() },
        |next| next.core.fp_v1_0().cmd_wait_events
    }
    fn wait_events2(count: u32, events: *const vk::Event, infos: *const vk::DependencyInfo) {
        |_, commands| { commands.barrier(); commands.other_work() },
        |next| next.core.fp_v1_3().cmd_wait_events2
    }

    fn begin_render_pass(info: *const vk::RenderPassBeginInfo, contents: vk::SubpassContents) {
        |_, commands| commands.add_obstacle(),
        |next| next.core.fp_v1_0().cmd_begin_render_pass
    }
    fn end_render_pass() {
        |_, commands| commands.remove_obstacle(),
        |next| next.core.fp_v1_0().cmd_end_render_pass
    }
    fn begin_render_pass2(info: *const vk::RenderPassBeginInfo, subpass: *const vk::SubpassBeginInfo) {
        |_, commands| commands.add_obstacle(),
        |next| next.core.fp_v1_2().cmd_begin_render_pass2
    }
    fn end_render_pass2(subpass: *const vk::SubpassEndInfo) {
        |_, commands| commands.remove_obstacle(),
        |next| next.core.fp_v1_2().cmd_end_render_pass2
    }
    fn begin_rendering(info: &vk::RenderingInfo) {
        |_, commands| commands.begin_rendering(info.flags),
        |next| next.core.fp_v1_3().cmd_begin_rendering
    }
    fn end_rendering() {
        |_, commands| commands.remove_obstacle(),
        |next| next.core.fp_v1_3().cmd_end_rendering
    }
    fn end_rendering2(info: *const c_void) {
        |_, commands| commands.remove_obstacle(),
        |next| next.end_rendering2.expect("the hook is offered only if the next layer has one")
    }

    // Only one query of pipeline statistics may be active, and this may be one.
    fn begin_query(pool: vk::QueryPool, query: u32, flags: vk::QueryControlFlags) {
        |device, commands| if device.counts_invocations {
            commands.add_obstacle();
        },
        |next| next.core.fp_v1_0().cmd_begin_query
    }
    fn end_query(pool: vk::QueryPool, query: u32) {
        |device, commands| if device.counts_invocations {
            commands.remove_obstacle();
        },
        |next| next.core.fp_v1_0().cmd_end_query
    }
}

/// Executes the secondaries one at a time, so that each one's results can be saved before the next.
pub unsafe extern "system" fn execute(
    buffer: CommandBuffer,
    count: u32,
    secondaries: *const CommandBuffer,
) {
    // SAFETY: the call is valid.
    unsafe {
        for &secondary in array(secondaries, count) {
            let pass_on = |next: &Next| next.core.cmd_execute_commands(buffer, &[secondary]);
            noted(buffer, |_, commands| commands.other_work(), pass_on);
            guard::attempt(|| Some(buffers::get(buffer)?.1.executed(buffers::ended(secondary)?)));
        }
    }
}

pub unsafe extern "system" fn dispatch(buffer: CommandBuffer, x: u32, y: u32, z: u32) {
    // SAFETY: the call is valid.
    unsafe {
        timed(buffer, Timeable::Dispatch(Some([x, y, z])), |next| {
            next.core.cmd_dispatch(buffer, x, y, z);
        });
    }
}

pub unsafe extern "system" fn dispatch_base(
    buffer: CommandBuffer,
    base_x: u32,
    base_y: u32,
    base_z: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    // SAFETY: the call is valid.
    unsafe {
        timed(buffer, Timeable::Dispatch(Some([x, y, z])), |next| {
            (next.core).cmd_dispatch_base(buffer, base_x, base_y, base_z, x, y, z);
        });
    }
}

pub unsafe extern "system" fn dispatch_indirect(
    buffer: CommandBuffer,
    counts: vk::Buffer,
    offset: vk::DeviceSize,
) {
    // SAFETY: the call is valid.
    unsafe {
        timed(buffer, Timeable::Dispatch(None), |next| {
            next.core.cmd_dispatch_indirect(buffer, counts, offset);
        });
    }
}

pub unsafe extern "system" fn dispatch_indirect2(buffer: CommandBuffer, info: *const c_void) {
    // SAFETY: the call is valid.
    unsafe {
        timed(buffer, Timeable::Dispatch(None), |next| {
            next.dispatch_indirect2
                .inspect(|dispatch| dispatch(buffer, info));
        });
    }
}
