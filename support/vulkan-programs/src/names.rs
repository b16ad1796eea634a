//! The places that a kernel's name and its regions can come from.

use std::collections::HashSet;
use std::ffi::CStr;

use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};

use crate::gpu::{Gpu, PLAIN, Wishes, words};

const WITH_SOURCE: &[u8] = include_bytes!("../shaders/source.spv");
const WITH_ENTRY: &[u8] = include_bytes!("../shaders/entry.spv");

#[repr(C, align(4))]
struct Aligned([u8; PLAIN.len()]);

#[unsafe(export_name = "from_symbol_data")]
static EXPORTED: Aligned = Aligned(*include_bytes!("../shaders/plain.spv"));

fn exported() -> &'static [u32] {
    unsafe { EXPORTED.0.align_to() }.1
}

/// The same shader with one more instruction in its function, so that no symbol holds it.
fn edited() -> Vec<u32> {
    const NO_LINE: u32 = 1 << 16 | 317;
    let mut code = words(PLAIN);
    code.insert(code.len() - 2, NO_LINE);
    code
}

/// The first pipeline is dispatched once, the second twice, and so on.
pub fn names(gpu: &Gpu) {
    let named_module = gpu.module(&words(WITH_ENTRY));
    let named = gpu.pipeline(named_module, c"from_entry", 1);
    let with_symbol = gpu.module(exported());
    let pipelines = [
        named,
        gpu.pipeline(named_module, c"from_entry", 2),
        gpu.pipeline(gpu.module(&words(WITH_ENTRY)), c"from_entry", 1),
        gpu.pipeline(gpu.module(&words(WITH_SOURCE)), c"main", 1),
        gpu.pipeline(with_symbol, c"main", 1),
        gpu.pipeline(with_symbol, c"main", 2),
        gpu.pipeline(gpu.module(&edited()), c"main", 1),
        gpu.pipeline(gpu.module(&edited()), c"main", 2),
    ];
    gpu.name(named, "from \"pipeline\"");
    gpu.name(named_module, "from module");
    gpu.run(|commands| {
        for (pipeline, times) in pipelines.into_iter().zip(1..) {
            gpu.bind(commands, pipeline);
            gpu.dispatch(commands, times);
            gpu.name(pipeline, "too late");
        }
    });
}

/// Pipelines that each run once in one command buffer, until one gets the handle of an earlier one.
pub fn replaced(gpu: &Gpu) {
    let stage = vk::PipelineShaderStageCreateInfo::default().name(c"main");
    let stage = stage.module(gpu.module(&words(PLAIN)));
    let (commands, mut handles) = (gpu.allocate(gpu.pool, Level::PRIMARY), HashSet::new());
    for number in 0..1000 {
        let pipeline = gpu.pipeline_to_destroy(stage);
        gpu.name(pipeline, &format!("pipeline {number}"));
        gpu.fill(commands, Usage::empty(), |_| {
            gpu.bind(commands, pipeline);
            gpu.dispatch(commands, 1);
        });
        gpu.submit(&[commands], vk::Fence::null());
        gpu.wait();
        unsafe { gpu.device.destroy_pipeline(pipeline, None) };
        if !handles.insert(pipeline) {
            return;
        }
    }
    panic!("the driver never gave a handle again");
}

/// Labels on the queue, across command buffers, and around and inside a secondary.
pub fn labels(gpu: &Gpu) {
    let (debug, queue) = (&gpu.debug, gpu.queues[0].1);
    let label = |name: &'static CStr| vk::DebugUtilsLabelEXT::default().label_name(name);
    let secondary = gpu.allocate(gpu.pool, Level::SECONDARY);
    unsafe {
        gpu.fill(secondary, Usage::empty(), |commands| {
            debug.cmd_begin_debug_utils_label(commands, &label(c"attention"));
            gpu.dispatch(commands, 4);
            debug.cmd_end_debug_utils_label(commands);
        });
        let closing = gpu.record(Usage::empty(), |commands| {
            gpu.dispatch(commands, 2);
            gpu.device.cmd_execute_commands(commands, &[secondary]);
            debug.cmd_end_debug_utils_label(commands);
            gpu.bind(commands, gpu.count);
            gpu.dispatch(commands, 8);
        });
        let opening = gpu.record(Usage::empty(), |commands| {
            gpu.dispatch(commands, 16);
            debug.cmd_begin_debug_utils_label(commands, &label(c"layer"));
            gpu.dispatch(commands, 1);
        });
        debug.queue_begin_debug_utils_label(queue, &label(c"inference"));
        gpu.submit(&[opening], vk::Fence::null());
        gpu.submit(&[closing], vk::Fence::null());
        debug.queue_end_debug_utils_label(queue);
    }
    gpu.run(|commands| gpu.dispatch(commands, 32));
}

/// A pipeline with no module, by `VK_KHR_maintenance5`.
pub fn inline_code(dispatches: u32) {
    let mut feature = vk::PhysicalDeviceMaintenance5FeaturesKHR::default().maintenance5(true);
    let gpu = Gpu::with(Wishes {
        extensions: &[ash::khr::maintenance5::NAME],
        chain: (&raw mut feature).cast(),
        ..Wishes::default()
    });
    let mut code = vk::ShaderModuleCreateInfo::default().code(exported());
    let stage = vk::PipelineShaderStageCreateInfo::default().name(c"main");
    let pipeline = gpu.pipeline_of(stage.push_next(&mut code));
    gpu.run(|commands| {
        gpu.bind(commands, pipeline);
        gpu.dispatch(commands, dispatches);
    });
    gpu.report();
}

/// A shader object, between two dispatches of a pipeline.
pub fn shader_objects(dispatches: u32) {
    let mut feature = vk::PhysicalDeviceShaderObjectFeaturesEXT::default().shader_object(true);
    let gpu = Gpu::with(Wishes {
        extensions: &[ash::ext::shader_object::NAME],
        chain: (&raw mut feature).cast(),
        ..Wishes::default()
    });
    let objects = ash::ext::shader_object::Device::new(&gpu.instance, &gpu.device);
    let (stage, layouts) = (vk::ShaderStageFlags::COMPUTE, [gpu.set_layout]);
    let info = vk::ShaderCreateInfoEXT::default()
        .stage(stage)
        .code_type(vk::ShaderCodeTypeEXT::SPIRV)
        .code(&EXPORTED.0)
        .name(c"main")
        .set_layouts(&layouts);
    let shaders = unsafe { objects.create_shaders(&[info], None) }.unwrap();
    gpu.run(|commands| {
        gpu.dispatch(commands, 1);
        unsafe { objects.cmd_bind_shaders(commands, &[stage], &shaders) };
        gpu.dispatch(commands, dispatches);
        gpu.bind(commands, gpu.count);
        gpu.dispatch(commands, 1);
    });
    unsafe { objects.destroy_shader(shaders[0], None) };
    gpu.report();
}

/// A copy of the exported shader that declares one more capability, as llama.cpp makes them.
pub fn patched(gpu: &Gpu) {
    const CAPABILITY_MATRIX: [u32; 2] = [2 << 16 | 17, 0];
    let mut code = exported().to_vec();
    code.splice(5..5, CAPABILITY_MATRIX);
    run_each(gpu, &[gpu.pipeline(gpu.module(&code), c"main", 1)]);
}

/// Dispatches the first once, the second twice, and so on.
fn run_each(gpu: &Gpu, pipelines: &[vk::Pipeline]) {
    gpu.run(|commands| {
        for (&pipeline, times) in pipelines.iter().zip(1..) {
            gpu.bind(commands, pipeline);
            gpu.dispatch(commands, times);
        }
    });
}

/// Two specialisations of `matvec`, and two subgroup sizes of `sum`. With 1, the code has been edited.
pub fn variants(version: u32) {
    let gpu = Gpu::new();
    let module = gpu.module(&if version == 1 { edited() } else { words(PLAIN) });
    let mut limits = vk::PhysicalDeviceVulkan13Properties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut limits);
    unsafe { (gpu.instance).get_physical_device_properties2(gpu.physical, &mut properties) };
    let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
        .required_subgroup_size(limits.min_subgroup_size);
    let stage = vk::PipelineShaderStageCreateInfo::default()
        .module(module)
        .name(c"main");
    let pipelines = [
        gpu.pipeline(module, c"main", 1),
        gpu.pipeline(module, c"main", 4),
        gpu.pipeline_of(stage),
        gpu.pipeline_of(stage.push_next(&mut size)),
    ];
    for (pipeline, name) in pipelines
        .into_iter()
        .zip(["matvec", "matvec", "sum", "sum"])
    {
        gpu.name(pipeline, name);
    }
    run_each(&gpu, &pipelines);
}

/// Three pipelines that are all called `pipeline`. The last has no other name.
pub fn one_name_for_all(gpu: &Gpu) {
    let pipelines = [
        gpu.pipeline(gpu.module(&words(WITH_ENTRY)), c"from_entry", 1),
        gpu.pipeline(gpu.module(&words(WITH_SOURCE)), c"main", 1),
        gpu.pipeline(gpu.module(&edited()), c"main", 1),
    ];
    pipelines.iter().for_each(|&it| gpu.name(it, "pipeline"));
    run_each(gpu, &pipelines);
}

/// A name and a region through `VK_EXT_debug_marker`, which the validation layer supplies.
#[expect(deprecated, reason = "programs still use it")]
pub fn markers(dispatches: u32) {
    let gpu = Gpu::with(Wishes {
        extensions: &[ash::ext::debug_marker::NAME],
        ..Wishes::default()
    });
    let markers = ash::ext::debug_marker::Device::new(&gpu.instance, &gpu.device);
    let name = vk::DebugMarkerObjectNameInfoEXT::default()
        .object_type(vk::DebugReportObjectTypeEXT::PIPELINE)
        .object(vk::Handle::as_raw(gpu.count))
        .object_name(c"blur");
    let marker = vk::DebugMarkerMarkerInfoEXT::default().marker_name(c"filters");
    unsafe { markers.debug_marker_set_object_name(&name) }.unwrap();
    gpu.run(|commands| unsafe {
        markers.cmd_debug_marker_begin(commands, &marker);
        gpu.dispatch(commands, dispatches);
        markers.cmd_debug_marker_end(commands);
        gpu.dispatch(commands, 1);
    });
}
