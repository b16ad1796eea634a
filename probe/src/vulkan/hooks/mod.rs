//! The functions that the loader calls in place of the next layer's.
//!
//! Each may rely on the program's keeping Vulkan's rules for that call: its handles are live, its
//! pointers are valid, and no other thread uses what the call is to have to itself. That is the
//! reason behind every `unsafe` block here which gives "the call is valid".

mod commands;
mod copies;
mod lifetimes;
mod memory;
mod pools;
mod queues;
mod shaders;
mod waits;
mod work;

use std::ffi::{CStr, c_char};

use ash::vk::{self, Handle};

use crate::vulkan::loader::{Key, Negotiation};
use crate::vulkan::next::{INSTANCES, Next};
use crate::{Directory, Mark, guard};

/// The version of the interface between the loader and its layers.
const INTERFACE: u32 = 2;

/// The body of `vkNegotiateLoaderLayerInterfaceVersion`.
// The shared object is compiled as an executable, so none of this may be compiled into it.
#[inline(never)]
pub fn negotiate(negotiation: &mut Negotiation) -> vk::Result {
    if negotiation.version < INTERFACE {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    negotiation.version = INTERFACE;
    negotiation.get_instance_proc_addr = Some(get_instance_proc_addr);
    negotiation.get_device_proc_addr = Some(get_device_proc_addr);
    negotiation.get_physical_device_proc_addr = None;
    guard::attempt(|| Some(Directory::inherited()?.mark(Mark::VulkanInstance)));
    vk::Result::SUCCESS
}

/// Matches a name against a table of hooks, and else gives `$otherwise`.
macro_rules! find_hook {
    ($name:expr, $otherwise:expr, { $($pattern:pat => $hook:path,)* }) => {{
        let hook = match $name {
            $($pattern => $hook as *const (),)*
            _ => $otherwise,
        };
        // SAFETY: the caller gives the function back the type of its name.
        unsafe { std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(hook) }
    }};
}

fn instance_hook(name: &CStr) -> vk::PFN_vkVoidFunction {
    find_hook!(name.to_bytes(), std::ptr::null(), {
        b"vkGetInstanceProcAddr" => get_instance_proc_addr,
        b"vkGetDeviceProcAddr" => get_device_proc_addr,
        b"vkCreateInstance" => lifetimes::create_instance,
        b"vkDestroyInstance" => lifetimes::destroy_instance,
        b"vkCreateDevice" => lifetimes::create_device,
    })
}

/// A function's KHR form has the same hook.
fn device_hook(name: &CStr) -> vk::PFN_vkVoidFunction {
    let name = name.to_bytes();
    let name = name.strip_suffix(b"KHR").unwrap_or(name);
    find_hook!(name, work::hook(name), {
        b"vkGetDeviceProcAddr" => get_device_proc_addr,
        b"vkDestroyDevice" => lifetimes::destroy_device,

        b"vkCreateShaderModule" => shaders::create_module,
        b"vkDestroyShaderModule" => shaders::destroy_module,
        b"vkCreateComputePipelines" => shaders::create_pipelines,
        b"vkDestroyPipeline" => shaders::destroy_pipeline,
        b"vkCreateShadersEXT" => shaders::create_objects,
        b"vkDestroyShaderEXT" => shaders::destroy_object,
        b"vkSetDebugUtilsObjectNameEXT" => shaders::set_name,
        b"vkDebugMarkerSetObjectNameEXT" => shaders::set_marker_name,

        b"vkAllocateMemory" => memory::allocate,
        b"vkFreeMemory" => memory::free,
        b"vkCreateBuffer" => copies::create_buffer,
        b"vkDestroyBuffer" => copies::destroy_buffer,

        b"vkCreateCommandPool" => pools::create,
        b"vkResetCommandPool" => pools::reset,
        b"vkDestroyCommandPool" => pools::destroy,
        b"vkAllocateCommandBuffers" => pools::allocate_buffers,
        b"vkFreeCommandBuffers" => pools::free_buffers,

        b"vkBeginCommandBuffer" => commands::begin,
        b"vkEndCommandBuffer" => commands::end,
        b"vkResetCommandBuffer" => commands::reset,
        b"vkCmdBindPipeline" => commands::bind_pipeline,
        b"vkCmdBindShadersEXT" => commands::bind_shaders,
        b"vkCmdDispatch" => commands::dispatch,
        b"vkCmdDispatchBase" => commands::dispatch_base,
        b"vkCmdDispatchIndirect" => commands::dispatch_indirect,
        b"vkCmdDispatchIndirect2" => commands::dispatch_indirect2,
        b"vkCmdPipelineBarrier" => commands::barrier,
        b"vkCmdPipelineBarrier2" => commands::barrier2,
        b"vkCmdWaitEvents" => commands::wait_events,
        b"vkCmdWaitEvents2" => commands::wait_events2,
        b"vkCmdExecuteCommands" => commands::execute,
        b"vkCmdBeginDebugUtilsLabelEXT" => commands::begin_label,
        b"vkCmdEndDebugUtilsLabelEXT" => commands::end_label,
        b"vkCmdDebugMarkerBeginEXT" => commands::begin_marker,
        b"vkCmdDebugMarkerEndEXT" => commands::end_marker,
        b"vkCmdBeginRenderPass" => commands::begin_render_pass,
        b"vkCmdEndRenderPass" => commands::end_render_pass,
        b"vkCmdBeginRenderPass2" => commands::begin_render_pass2,
        b"vkCmdEndRenderPass2" => commands::end_render_pass2,
        b"vkCmdBeginRendering" => commands::begin_rendering,
        b"vkCmdEndRendering" => commands::end_rendering,
        b"vkCmdEndRendering2" | b"vkCmdEndRendering2EXT" => commands::end_rendering2,
        b"vkCmdBeginQuery" => commands::begin_query,
        b"vkCmdEndQuery" => commands::end_query,

        b"vkCmdCopyBuffer" => copies::cmd_copy_buffer,
        b"vkCmdCopyBuffer2" => copies::cmd_copy_buffer2,
        b"vkCmdUpdateBuffer" => copies::cmd_update_buffer,
        b"vkCmdFillBuffer" => copies::cmd_fill_buffer,
        b"vkCmdCopyImage" => copies::cmd_copy_image,
        b"vkCmdCopyImage2" => copies::cmd_copy_image2,
        b"vkCmdCopyBufferToImage" => copies::cmd_copy_buffer_to_image,
        b"vkCmdCopyBufferToImage2" => copies::cmd_copy_buffer_to_image2,
        b"vkCmdCopyImageToBuffer" => copies::cmd_copy_image_to_buffer,
        b"vkCmdCopyImageToBuffer2" => copies::cmd_copy_image_to_buffer2,

        b"vkQueueSubmit" => queues::submit,
        b"vkQueueSubmit2" => queues::submit2,
        b"vkQueueBeginDebugUtilsLabelEXT" => queues::begin_label,
        b"vkQueueEndDebugUtilsLabelEXT" => queues::end_label,

        b"vkQueueWaitIdle" => waits::for_queue,
        b"vkDeviceWaitIdle" => waits::for_device,
        b"vkWaitForFences" => waits::for_fences,
        b"vkGetFenceStatus" => waits::fence_status,
        b"vkGetEventStatus" => waits::event_status,
        b"vkGetQueryPoolResults" => waits::query_results,
        b"vkWaitSemaphores" => waits::for_semaphores,
        b"vkGetSemaphoreCounterValue" => waits::semaphore_value,
    })
}

unsafe extern "system" fn get_instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the call is valid.
    unsafe {
        let wanted = CStr::from_ptr(name);
        let hook = instance_hook(wanted);
        if hook.is_some() || instance.is_null() {
            return hook;
        }
        let beneath = (INSTANCES.get(Key::of(instance))?.get_proc_addr)(instance, name)?;
        device_hook(wanted).or(Some(beneath))
    }
}

unsafe extern "system" fn get_device_proc_addr(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the call is valid.
    unsafe {
        let beneath = (Next::of(device).get_proc_addr)(device, name)?;
        device_hook(CStr::from_ptr(name)).or(Some(beneath))
    }
}
