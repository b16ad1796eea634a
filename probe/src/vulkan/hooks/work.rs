//! The commands outside a render pass, that take time on the device and are not timed.
//!
//! A launch starts at the timestamp that ended the one before, unless one of these lies between them.
//! Their arguments are only passed on, so each is given as a plain value of its width.

use std::ffi::{CStr, c_void};

use ash::vk;

use super::commands::noted;

/// A handle, an offset, a size or an address on the device.
type Wide = u64;
/// A count, a layout or flags.
type Narrow = u32;
type Pointer = *const c_void;

macro_rules! other_work {
    ($($hook:ident = $name:literal ($($argument:ident: $type:ty),*);)*) => {
        /// The commands' names. A form that ends in `KHR` is listed without that.
        pub const NAMES: &[&CStr] = &[$($name),*];

        /// Each command's place in [`NAMES`].
        #[expect(non_camel_case_types, reason = "they are named after the hooks")]
        enum Index { $($hook),* }

        $(unsafe extern "system" fn $hook(buffer: vk::CommandBuffer $(, $argument: $type)*) {
            type Function = unsafe extern "system" fn(vk::CommandBuffer $(, $type)*);
            // SAFETY: the call is valid, and the function of this name takes these arguments.
            unsafe {
                noted(buffer, |_, commands| commands.other_work(), |next| {
                    let function = next.other_work[Index::$hook as usize];
                    let function = std::mem::transmute::<vk::PFN_vkVoidFunction, Option<Function>>(function);
                    function.inspect(|function| function(buffer $(, $argument)*));
                });
            }
        })*

        /// The hook for one of [`NAMES`], or else null.
        pub fn hook(name: &[u8]) -> *const () {
            let hooks = [$($hook as *const ()),*];
            let index = NAMES.iter().position(|known| known.to_bytes() == name);
            index.map_or(std::ptr::null(), |index| hooks[index])
        }
    };
}

other_work! {
    blit_image = c"vkCmdBlitImage" (
        from: Wide, from_layout: Narrow, to: Wide, to_layout: Narrow, count: Narrow, regions: Pointer,
        filter: Narrow
    );
    resolve_image = c"vkCmdResolveImage"
        (from: Wide, from_layout: Narrow, to: Wide, to_layout: Narrow, count: Narrow, regions: Pointer);
    blit_image2 = c"vkCmdBlitImage2" (info: Pointer);
    resolve_image2 = c"vkCmdResolveImage2" (info: Pointer);
    clear_color = c"vkCmdClearColorImage"
        (image: Wide, layout: Narrow, value: Pointer, count: Narrow, ranges: Pointer);
    clear_depth = c"vkCmdClearDepthStencilImage"
        (image: Wide, layout: Narrow, value: Pointer, count: Narrow, ranges: Pointer);

    reset_queries = c"vkCmdResetQueryPool" (pool: Wide, first: Narrow, count: Narrow);
    copy_queries = c"vkCmdCopyQueryPoolResults"
        (pool: Wide, first: Narrow, count: Narrow, to: Wide, offset: Wide, stride: Wide, flags: Narrow);

    copy_memory = c"vkCmdCopyMemory" (info: Pointer);

    trace_rays = c"vkCmdTraceRays" (
        start: Pointer, miss: Pointer, hit: Pointer, callable: Pointer, x: Narrow, y: Narrow, z: Narrow
    );
    trace_rays_indirect = c"vkCmdTraceRaysIndirect"
        (start: Pointer, miss: Pointer, hit: Pointer, callable: Pointer, counts: Wide);
    trace_rays_indirect2 = c"vkCmdTraceRaysIndirect2" (command: Wide);
    build_structures = c"vkCmdBuildAccelerationStructures" (count: Narrow, infos: Pointer, ranges: Pointer);
    copy_structure = c"vkCmdCopyAccelerationStructure" (info: Pointer);
    execute_generated = c"vkCmdExecuteGeneratedCommandsEXT" (is_preprocessed: Narrow, info: Pointer);
    execute_generated_nv = c"vkCmdExecuteGeneratedCommandsNV" (is_preprocessed: Narrow, info: Pointer);
    launch_cuda = c"vkCmdCudaLaunchKernelNV" (info: Pointer);
    launch_cu = c"vkCmdCuLaunchKernelNVX" (info: Pointer);
    convert_matrices = c"vkCmdConvertCooperativeVectorMatrixNV" (count: Narrow, infos: Pointer);
}
