//! Vulkan's set-up and tear-down. Nothing here is about profiling.

use std::ffi::CString;
use std::io::Cursor;

use anyhow::{Context, Result};
use ash::vk;
use encoder::Op;

const WEIGHTS: usize = 0;
const ARENA: usize = 1;
const STAGING: usize = 2;
const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

/// A device with the weights, an arena, a pipeline per kernel and one command buffer.
pub struct Gpu {
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub family: u32,
    pub queue: vk::Queue,
    pub commands: vk::CommandBuffer,
    command_pool: vk::CommandPool,
    buffers: [(vk::Buffer, vk::DeviceMemory); 3],
    staging: *mut f32,
    set_layout: vk::DescriptorSetLayout,
    set_pool: vk::DescriptorPool,
    set: vk::DescriptorSet,
    layout: vk::PipelineLayout,
    pipelines: Vec<vk::Pipeline>,
    _loader: ash::Entry,
}

impl Gpu {
    pub const USAGE: vk::CommandBufferUsageFlags = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;

    pub fn open(
        weights: &[f32],
        arena: usize,
        modules: &[&[u8]],
        statistics: bool,
    ) -> Result<Self> {
        // SAFETY: each step uses only objects that the steps before it made.
        unsafe {
            let mut gpu = Self::connect(statistics).context("no Vulkan device")?;
            gpu.upload(weights, arena)?;
            gpu.describe_buffers()?;
            for (code, name) in modules.iter().zip(Op::NAMES) {
                gpu.add_pipeline(code, name)?;
            }
            Ok(gpu)
        }
    }

    /// Prefers a discrete GPU, then an integrated one.
    unsafe fn connect(statistics: bool) -> Result<Self> {
        // SAFETY: loads the system's Vulkan library, and passes it only handles of its own.
        unsafe {
            let loader = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = loader.create_instance(&info, None)?;
            let kind = |&device: &_| instance.get_physical_device_properties(device).device_type;
            let physical = instance
                .enumerate_physical_devices()?
                .into_iter()
                .min_by_key(|device| match kind(device) {
                    vk::PhysicalDeviceType::DISCRETE_GPU => 0,
                    vk::PhysicalDeviceType::INTEGRATED_GPU => 1,
                    _ => 2,
                });
            let physical = physical.context("the loader lists none")?;
            let properties = instance.get_physical_device_properties(physical);
            eprintln!("Vulkan device: {:?}", properties.device_name_as_c_str()?);

            let families = instance.get_physical_device_queue_family_properties(physical);
            let family = families
                .iter()
                .position(|f| f.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let family = family.context("it has no compute queue")? as u32;
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[1.0])];
            let features =
                vk::PhysicalDeviceFeatures::default().pipeline_statistics_query(statistics);
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_features(&features);
            let device = instance.create_device(physical, &info, None)?;

            let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let command_pool = device.create_command_pool(&info, None)?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(command_pool)
                .command_buffer_count(1);
            Ok(Self {
                commands: device.allocate_command_buffers(&info)?[0],
                queue: device.get_device_queue(family, 0),
                instance,
                physical,
                device,
                family,
                command_pool,
                buffers: Default::default(),
                staging: std::ptr::null_mut(),
                set_layout: Default::default(),
                set_pool: Default::default(),
                set: Default::default(),
                layout: Default::default(),
                pipelines: Vec::new(),
                _loader: loader,
            })
        }
    }

    unsafe fn upload(&mut self, weights: &[f32], arena: usize) -> Result<()> {
        use vk::MemoryPropertyFlags as Memory;
        // SAFETY: the staging buffer is as large as the weights, and stays mapped.
        unsafe {
            self.allocate(WEIGHTS, weights.len(), Memory::DEVICE_LOCAL)?;
            self.allocate(ARENA, arena, Memory::DEVICE_LOCAL)?;
            self.allocate(
                STAGING,
                weights.len(),
                Memory::HOST_VISIBLE | Memory::HOST_COHERENT,
            )?;
            let (device, (staging, memory)) = (&self.device, self.buffers[STAGING]);
            self.staging = device
                .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?
                .cast();
            self.staging.copy_from(weights.as_ptr(), weights.len());

            self.begin()?;
            let all = vk::BufferCopy::default().size(size_of_val(weights) as u64);
            device.cmd_copy_buffer(self.commands, staging, self.buffers[WEIGHTS].0, &[all]);
            device.end_command_buffer(self.commands)?;
            let submission =
                vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&self.commands));
            device.queue_submit(self.queue, &[submission], vk::Fence::null())?;
            Ok(device.queue_wait_idle(self.queue)?)
        }
    }

    unsafe fn allocate(
        &mut self,
        slot: usize,
        floats: usize,
        flags: vk::MemoryPropertyFlags,
    ) -> Result<()> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default()
            .size(4 * floats as u64)
            .usage(usage);
        let (buffer, memory) = &mut self.buffers[slot];
        // SAFETY: the memory has the type and size that the buffer asks for.
        unsafe {
            *buffer = self.device.create_buffer(&info, None)?;
            let needs = self.device.get_buffer_memory_requirements(*buffer);
            let offered = self
                .instance
                .get_physical_device_memory_properties(self.physical);
            let fits = |&index: &u32| {
                needs.memory_type_bits >> index & 1 == 1
                    && offered.memory_types[index as usize]
                        .property_flags
                        .contains(flags)
            };
            let index = (0..offered.memory_type_count)
                .find(fits)
                .context("no suitable memory")?;
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(index);
            *memory = self.device.allocate_memory(&info, None)?;
            Ok(self.device.bind_buffer_memory(*buffer, *memory, 0)?)
        }
    }

    /// Binding 0 is the weights and 1 the arena, with eight words of push constants.
    unsafe fn describe_buffers(&mut self) -> Result<()> {
        let (device, kind) = (&self.device, vk::DescriptorType::STORAGE_BUFFER);
        let binding = vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(kind)
            .descriptor_count(1)
            .stage_flags(COMPUTE);
        let bindings = [binding.binding(0), binding.binding(1)];
        let sizes = [vk::DescriptorPoolSize::default()
            .ty(kind)
            .descriptor_count(2)];
        let constants = [vk::PushConstantRange::default()
            .stage_flags(COMPUTE)
            .size(32)];
        let buffers = [WEIGHTS, ARENA].map(|slot| {
            vk::DescriptorBufferInfo::default()
                .buffer(self.buffers[slot].0)
                .range(vk::WHOLE_SIZE)
        });
        // SAFETY: the layout, the pool and the update all describe the same two buffers.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            self.set_layout = device.create_descriptor_set_layout(&info, None)?;
            let layouts = [self.set_layout];
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&layouts)
                .push_constant_ranges(&constants);
            self.layout = device.create_pipeline_layout(&info, None)?;
            let info = vk::DescriptorPoolCreateInfo::default()
                .max_sets(1)
                .pool_sizes(&sizes);
            self.set_pool = device.create_descriptor_pool(&info, None)?;
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(self.set_pool)
                .set_layouts(&layouts);
            self.set = device.allocate_descriptor_sets(&info)?[0];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.set)
                .descriptor_type(kind);
            device.update_descriptor_sets(&[write.buffer_info(&buffers)], &[]);
        }
        Ok(())
    }

    unsafe fn add_pipeline(&mut self, code: &[u8], entry_point: &str) -> Result<()> {
        let code = ash::util::read_spv(&mut Cursor::new(code))?;
        let name = CString::new(entry_point)?;
        // SAFETY: the module is our own valid SPIR-V, written for this layout.
        unsafe {
            let module = self
                .device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(COMPUTE)
                .module(module)
                .name(&name);
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage)
                .layout(self.layout);
            let pipelines = self
                .device
                .create_compute_pipelines(Default::default(), &[info], None);
            self.device.destroy_shader_module(module, None);
            self.pipelines
                .extend(pipelines.map_err(|(_, error)| error)?);
        }
        Ok(())
    }

    pub fn arena(&self) -> vk::Buffer {
        self.buffers[ARENA].0
    }

    /// Starts the command buffer afresh. It must be idle.
    pub unsafe fn begin(&self) -> Result<()> {
        let info = vk::CommandBufferBeginInfo::default().flags(Self::USAGE);
        // SAFETY: by this function's contract.
        unsafe {
            self.device
                .reset_command_pool(self.command_pool, Default::default())?;
            self.device.begin_command_buffer(self.commands, &info)?;
            self.barrier();
        }
        Ok(())
    }

    /// Orders everything after it behind everything before it. Only while recording.
    pub unsafe fn barrier(&self) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
        let before = Stage::COMPUTE_SHADER | Stage::TRANSFER;
        let (after, flags) = (before | Stage::HOST, Default::default());
        // SAFETY: by this function's contract.
        unsafe {
            self.device.cmd_pipeline_barrier(
                self.commands,
                before,
                after,
                flags,
                &[barrier],
                &[],
                &[],
            )
        };
    }

    /// Prepares a dispatch of that kernel. Only while recording.
    pub unsafe fn bind(&self, kernel: usize, args: &[u32; 8]) {
        let device = &self.device;
        let commands = self.commands;
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: by this function's contract.
        unsafe {
            device.cmd_bind_pipeline(commands, point, self.pipelines[kernel]);
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[self.set], &[]);
            device.cmd_push_constants(commands, self.layout, COMPUTE, 0, bytemuck::bytes_of(args));
        }
    }

    /// Copies floats from the arena to where [`staged`](Self::staged) reads. Only while recording.
    pub unsafe fn copy_out(&self, start: usize, floats: usize) {
        let region = vk::BufferCopy::default()
            .src_offset(4 * start as u64)
            .size(4 * floats as u64);
        // SAFETY: by this function's contract.
        unsafe {
            self.barrier();
            self.device.cmd_copy_buffer(
                self.commands,
                self.arena(),
                self.buffers[STAGING].0,
                &[region],
            );
            self.barrier();
        }
    }

    /// What `copy_out` copied. Only once the queue is idle.
    pub unsafe fn staged(&self, floats: usize) -> Vec<f32> {
        // SAFETY: the staging buffer is mapped and coherent, and the device is not writing it.
        unsafe { std::slice::from_raw_parts(self.staging, floats) }.to_vec()
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let device = &self.device;
        // SAFETY: the queue is idle, and Vulkan ignores the null handles of a failed `open`.
        unsafe {
            for &pipeline in &self.pipelines {
                device.destroy_pipeline(pipeline, None);
            }
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_pool(self.set_pool, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
            for (buffer, memory) in self.buffers {
                device.destroy_buffer(buffer, None);
                device.free_memory(memory, None);
            }
            device.destroy_command_pool(self.command_pool, None);
            device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
