//! Shader modules, compute pipelines, shader objects, and their debug names.

use std::sync::Arc;

use ash::vk::{self, Handle};

use crate::process::now_ns;
use crate::record::Call;
use crate::vulkan::loader::{self, array, text};
use crate::vulkan::next::Next;
use crate::vulkan::state::device::Device;
use crate::vulkan::state::shaders::{Code, Recipe, Shader, Shaders};
use crate::{Record, guard};

/// # Safety
///
/// `device` is live.
unsafe fn with_shaders(device: vk::Device, change: impl FnOnce(&Shaders)) {
    // SAFETY: the device is live.
    guard::attempt(|| Some(change(&unsafe { Device::of(device) }?.shaders)));
}

/// Runs `compile`, and appends it as a call.
///
/// # Safety
///
/// `device` is live.
unsafe fn compiled(
    name: &str,
    device: vk::Device,
    compile: impl FnOnce() -> vk::Result,
) -> vk::Result {
    let (start_ns, result) = (now_ns(), compile());
    guard::attempt(|| {
        // SAFETY: the device is live.
        let probe = unsafe { Device::of(device) }?.probe;
        let (thread, end_ns) = (probe.thread(), now_ns());
        Some(probe.append(&Record::Call(Call {
            name,
            thread,
            start_ns,
            end_ns,
        })))
    });
    result
}

unsafe fn code_of_module(info: &vk::ShaderModuleCreateInfo) -> Arc<Code> {
    // SAFETY: `info` is valid.
    let bytes = unsafe { array(info.p_code.cast(), info.code_size) };
    Arc::new(Code::copy(bytes))
}

/// A stage has a module, or code of its own, or else only an identifier for code in some cache.
unsafe fn code_of_stage(shaders: &Shaders, stage: &vk::PipelineShaderStageCreateInfo) -> Arc<Code> {
    type Identifier<'a> = vk::PipelineShaderStageModuleIdentifierCreateInfoEXT<'a>;
    // SAFETY: `stage` is valid.
    unsafe {
        let inline = || Some(code_of_module(&*loader::find(stage.p_next)?));
        let identified = || {
            let info = *loader::find::<Identifier>(stage.p_next)?;
            let identifier = array(info.p_identifier, info.identifier_size);
            Some(Arc::new(Code::copy(identifier)))
        };
        let of_module = shaders.modules.read().get(&stage.module).cloned();
        (of_module.or_else(inline).or_else(identified)).unwrap_or_default()
    }
}

unsafe fn recipe(
    code: Arc<Code>,
    entry_point: *const std::ffi::c_char,
    specialisation: *const vk::SpecializationInfo,
    chain: *const std::ffi::c_void,
) -> Recipe {
    // SAFETY: the pointers are those of a valid structure.
    unsafe {
        let given = specialisation.as_ref().copied().unwrap_or_default();
        let data = array(given.p_data.cast::<u8>(), given.data_size);
        let constant = |entry: &vk::SpecializationMapEntry| {
            let value = data.get(entry.offset as usize..)?.get(..entry.size)?;
            Some((entry.constant_id, value.to_vec()))
        };
        let entries = array(given.p_map_entries, given.map_entry_count);
        let mut constants = Vec::from_iter(entries.iter().filter_map(constant));
        constants.sort();
        // A stage with no module of its own is named in its chain.
        let named = loader::find::<vk::DebugUtilsObjectNameInfoEXT>(chain);
        let debug_name = named.map(|info| text((*info).p_object_name).into());
        let size = loader::find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(chain);
        Recipe {
            code,
            entry_point: text(entry_point).into(),
            constants,
            subgroup_size: size.map(|size| (*size).required_subgroup_size),
            debug_name: debug_name.unwrap_or_default(),
        }
    }
}

pub unsafe extern "system" fn create_module(
    device: vk::Device,
    info: &vk::ShaderModuleCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    module: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        let create = Next::of(device).core.fp_v1_0().create_shader_module;
        let result = create(device, info, allocator, module);
        if result == vk::Result::SUCCESS {
            with_shaders(device, |shaders| {
                let code = code_of_module(info);
                shaders.modules.write().insert(*module, code);
            });
        }
        result
    }
}

pub unsafe extern "system" fn destroy_module(
    device: vk::Device,
    module: vk::ShaderModule,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the call is valid.
    unsafe {
        with_shaders(device, |all| drop(all.modules.write().remove(&module)));
        (Next::of(device).core.fp_v1_0().destroy_shader_module)(device, module, allocator);
    }
}

pub unsafe extern "system" fn create_pipelines(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    pipelines: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: the call is valid. Whatever its result, each pipeline is made or null.
    unsafe {
        let create = Next::of(device).core.fp_v1_0().create_compute_pipelines;
        let result = compiled("vkCreateComputePipelines", device, || {
            create(device, cache, count, infos, allocator, pipelines)
        });
        with_shaders(device, |shaders| {
            let all = array(pipelines, count).iter().zip(array(infos, count));
            for (&pipeline, info) in all.filter(|(pipeline, _)| !pipeline.is_null()) {
                let stage = &info.stage;
                let code = code_of_stage(shaders, stage);
                let constants = stage.p_specialization_info;
                let recipe = recipe(code, stage.p_name, constants, stage.p_next);
                shaders.insert(Shader::Pipeline(pipeline), recipe);
            }
        });
        result
    }
}

pub unsafe extern "system" fn destroy_pipeline(
    device: vk::Device,
    pipeline: vk::Pipeline,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the call is valid.
    unsafe {
        with_shaders(device, |all| all.remove(Shader::Pipeline(pipeline)));
        (Next::of(device).core.fp_v1_0().destroy_pipeline)(device, pipeline, allocator);
    }
}

pub unsafe extern "system" fn create_objects(
    device: vk::Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT,
    allocator: *const vk::AllocationCallbacks,
    objects: *mut vk::ShaderEXT,
) -> vk::Result {
    // SAFETY: the call is valid. Whatever its result, each object is made or null.
    unsafe {
        let create = Next::of(device).shader_object.create_shaders_ext;
        let result = compiled("vkCreateShadersEXT", device, || {
            create(device, count, infos, allocator, objects)
        });
        with_shaders(device, |shaders| {
            for (&object, info) in array(objects, count).iter().zip(array(infos, count)) {
                if !object.is_null() && info.stage == vk::ShaderStageFlags::COMPUTE {
                    let code = Arc::new(Code::copy(array(info.p_code.cast(), info.code_size)));
                    let recipe = recipe(code, info.p_name, info.p_specialization_info, info.p_next);
                    shaders.insert(Shader::Object(object), recipe);
                }
            }
        });
        result
    }
}

pub unsafe extern "system" fn destroy_object(
    device: vk::Device,
    object: vk::ShaderEXT,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the call is valid.
    unsafe {
        with_shaders(device, |all| all.remove(Shader::Object(object)));
        (Next::of(device).shader_object.destroy_shader_ext)(device, object, allocator);
    }
}

pub unsafe extern "system" fn set_name(
    device: vk::Device,
    info: &vk::DebugUtilsObjectNameInfoEXT,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        with_shaders(device, |shaders| {
            let name = text(info.p_object_name).into();
            shaders.set_debug_name(info.object_type, info.object_handle, name);
        });
        (Next::of(device).debug_utils.set_debug_utils_object_name_ext)(device, info)
    }
}

pub unsafe extern "system" fn set_marker_name(
    device: vk::Device,
    info: &vk::DebugMarkerObjectNameInfoEXT,
) -> vk::Result {
    // SAFETY: the call is valid.
    unsafe {
        // The two extensions give the same numbers to the objects of Vulkan 1.0.
        let kind = vk::ObjectType::from_raw(info.object_type.as_raw());
        with_shaders(device, |shaders| {
            shaders.set_debug_name(kind, info.object, text(info.p_object_name).into())
        });
        (Next::of(device)
            .debug_marker
            .debug_marker_set_object_name_ext)(device, info)
    }
}
