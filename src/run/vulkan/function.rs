//! One export, as a compute pipeline.

use std::ffi::{CStr, CString};

use ash::vk;

use super::device::Device;
use super::handles::failed;
use super::needs::Needs;
use crate::Kernel;
use crate::executable::Format;
use crate::run::{Error, gpu};

/// With buffer addresses, push constants begin with a root of this many words.
pub(super) const ROOT_WORDS: usize = 8;

/// An export that is ready to dispatch, from [`Device::load`].
#[derive(Debug)]
pub struct Function<'a> {
    pub(super) device: &'a Device,
    pub(super) signature: gpu::Signature,
    pub(super) uses_addresses: bool,
    pub(super) kernel: Kernel,
    pub(super) set_layout: vk::DescriptorSetLayout,
    pub(super) layout: vk::PipelineLayout,
    pub(super) handle: vk::Pipeline,
    module: vk::ShaderModule,
}

impl Device {
    /// Loads the export `ordinal` of one executable, and makes it known to the profiler.
    ///
    /// # Errors
    ///
    /// If the bytes are no Vulkan executable, have no such export, or need what the device lacks.
    ///
    /// # Safety
    ///
    /// The executable's SPIR-V must be valid, and match its tables.
    pub unsafe fn load(
        &self,
        identifier: &str,
        bytes: &[u8],
        ordinal: usize,
    ) -> Result<Function<'_>, Error> {
        let (pipeline, kernel) = gpu::load(
            &self.profiler,
            [Format::Vulkan, Format::VulkanLegacy],
            identifier,
            bytes,
            ordinal,
        )?;
        let name = CString::new(pipeline.entry_point()).map_err(gpu::invalid)?;
        let words = pipeline.code().as_chunks().0.iter().copied();
        let words: Vec<_> = words.map(u32::from_le_bytes).collect();
        let needs = Needs::of(&words).ok_or_else(|| gpu::invalid("its SPIR-V is damaged"))?;

        // Where the tables have no counts, as in the legacy format, the SPIR-V has them.
        let uses_addresses = pipeline.uses_buffer_addresses();
        let bindings = pipeline
            .binding_count()
            .or((!uses_addresses).then_some(needs.bindings));
        let signature = gpu::Signature {
            name: pipeline.entry_point().to_owned(),
            bindings: bindings.map(|count| count as usize),
            constants: pipeline
                .constant_count()
                .map_or(needs.push_bytes / 4, u64::from) as usize,
        };
        let mut function = Function {
            device: self,
            signature,
            uses_addresses,
            kernel,
            set_layout: vk::DescriptorSetLayout::null(),
            layout: vk::PipelineLayout::null(),
            handle: vk::Pipeline::null(),
            module: vk::ShaderModule::null(),
        };
        let abilities = &self.gpu.abilities;
        abilities.check(&needs, function.push_bytes(), function.descriptors())?;
        if uses_addresses && !abilities.has_addresses() {
            return Err(abilities.lacks("bufferDeviceAddress, which the kernel needs"));
        }
        let subgroup_size = match needs.uses_subgroups() {
            true => abilities.subgroups_to_request(pipeline.subgroup_size())?,
            false => None,
        };
        // SAFETY: the caller vouches for the SPIR-V, and the device has what it needs.
        unsafe { function.create(&words, &name, subgroup_size) }
            .map_err(failed("cannot make the pipeline"))?;
        Ok(function)
    }
}

impl Function<'_> {
    fn push_bytes(&self) -> usize {
        let root = usize::from(self.uses_addresses) * ROOT_WORDS;
        self.signature
            .constants
            .saturating_add(root)
            .saturating_mul(4)
    }

    /// How many storage buffers are in set 0.
    fn descriptors(&self) -> usize {
        match self.uses_addresses {
            true => 0,
            false => self.signature.bindings.unwrap_or(0),
        }
    }

    unsafe fn create(
        &mut self,
        code: &[u32],
        name: &CStr,
        subgroup_size: Option<u32>,
    ) -> Result<(), vk::Result> {
        const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;
        let raw = &self.device.gpu.raw;
        let binding = |index| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(index)
                .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
                .descriptor_count(1)
                .stage_flags(COMPUTE)
        };
        let bindings: Vec<_> = (0..self.descriptors() as u32).map(binding).collect();
        let push = vk::PushConstantRange::default()
            .stage_flags(COMPUTE)
            .size(self.push_bytes() as u32);
        let push = (push.size > 0).then_some(push);
        let mut required = subgroup_size.map(|size| {
            vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
                .required_subgroup_size(size)
        });
        // SAFETY: each object is made from those before it, and `drop` accepts any that are null.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            self.set_layout = raw.create_descriptor_set_layout(&info, None)?;
            let sets = [self.set_layout];
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(push.as_slice());
            self.layout = raw.create_pipeline_layout(&info, None)?;
            let info = vk::ShaderModuleCreateInfo::default().code(code);
            self.module = raw.create_shader_module(&info, None)?;
            let mut stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(COMPUTE)
                .module(self.module)
                .name(name);
            if let Some(required) = &mut required {
                stage = stage.push_next(required);
            }
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage)
                .layout(self.layout);
            let made = raw.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            self.handle = made.map_err(|(_, code)| code)?[0];
        }
        Ok(())
    }
}

impl Drop for Function<'_> {
    fn drop(&mut self) {
        let raw = &self.device.gpu.raw;
        // SAFETY: all are ours or null, and every call that used them has waited for the device.
        unsafe {
            raw.destroy_pipeline(self.handle, None);
            raw.destroy_shader_module(self.module, None);
            raw.destroy_pipeline_layout(self.layout, None);
            raw.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
