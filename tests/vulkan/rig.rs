//! An application with its own device, queue and command buffers, and one kernel: `b += 2a`.

use std::cell::Cell;
use std::ffi::CString;

use ash::prelude::VkResult;
use ash::vk::{self, CommandBufferUsageFlags as Usage};
use kernelscope::device::vulkan::{Recording, VulkanTimer, VulkanTimerBuilder};
use kernelscope::executable::Pipeline;
use kernelscope::{Options, Profiler, Report};

/// Floats in each of `a` and `b`. One buffer holds both, and then an indirect dispatch's counts.
pub const LENGTH: u32 = 1 << 20;
const BYTES: u64 = 4 * LENGTH as u64;
const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;

pub struct Rig {
    pub profiler: Profiler,
    pub device: ash::Device,
    pub queue: vk::Queue,
    physical: vk::PhysicalDevice,
    /// What the timer is given.
    spied: (ash::Instance, ash::Device),
    instance: ash::Instance,
    _entry: ash::Entry,
    pool: vk::CommandPool,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    floats: *mut f32,
    descriptors: (
        vk::DescriptorSetLayout,
        vk::DescriptorPool,
        vk::DescriptorSet,
    ),
    pipeline: (vk::PipelineLayout, vk::Pipeline),
    /// Submissions wait until it reaches `gate_value`.
    gate: vk::Semaphore,
    gate_value: Cell<u64>,
}

/// A command buffer and its recording.
pub struct Commands {
    pub buffer: vk::CommandBuffer,
    pub recording: Recording,
}

impl Rig {
    /// With calibrated timestamps and pipeline statistics enabled.
    pub fn new() -> Self {
        Self::open(true)
    }

    pub fn open(extras: bool) -> Self {
        // SAFETY: each object is made from those before it, and the validation layer checks the rest.
        unsafe { Self::create(extras) }.unwrap()
    }

    #[allow(unsafe_op_in_unsafe_fn)]
    unsafe fn create(extras: bool) -> VkResult<Self> {
        let entry = ash::Entry::load().unwrap();
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = entry.create_instance(&info, None)?;
        let physical = instance.enumerate_physical_devices()?[0];
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let features = vk::PhysicalDeviceFeatures::default().pipeline_statistics_query(extras);
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
            .timeline_semaphore(true)
            .host_query_reset(true);
        let extension = extras.then_some(ash::ext::calibrated_timestamps::NAME.as_ptr());
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&features)
            .enabled_extension_names(extension.as_slice())
            .push_next(&mut v12);
        let device = instance.create_device(physical, &info, None)?;

        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::INDIRECT_BUFFER;
        let info = vk::BufferCreateInfo::default()
            .size(2 * BYTES + 12)
            .usage(usage);
        let buffer = device.create_buffer(&info, None)?;
        let visible =
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let kinds = instance
            .get_physical_device_memory_properties(physical)
            .memory_types;
        let kind = kinds
            .iter()
            .position(|kind| kind.property_flags.contains(visible));
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(device.get_buffer_memory_requirements(buffer).size)
            .memory_type_index(kind.unwrap() as u32);
        let memory = device.allocate_memory(&info, None)?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        let floats: *mut f32 = device
            .map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?
            .cast();
        let length = LENGTH as usize;
        std::slice::from_raw_parts_mut(floats, length).fill(0.5);
        floats.add(length).write_bytes(0, length);
        floats.add(2 * length).cast::<[u32; 3]>().write([3, 1, 1]);

        let storage = vk::DescriptorType::STORAGE_BUFFER;
        let stage = vk::ShaderStageFlags::COMPUTE;
        let binding = vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(storage)
            .stage_flags(stage);
        let bindings = [0, 1, 2].map(|index| binding.binding(index).descriptor_count(1));
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let layouts = [device.create_descriptor_set_layout(&info, None)?];
        let sizes = [vk::DescriptorPoolSize::default()
            .ty(storage)
            .descriptor_count(3)];
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(1)
            .pool_sizes(&sizes);
        let descriptor_pool = device.create_descriptor_pool(&info, None)?;
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(descriptor_pool)
            .set_layouts(&layouts);
        let set = device.allocate_descriptor_sets(&info)?[0];
        let part = vk::DescriptorBufferInfo::default()
            .buffer(buffer)
            .range(BYTES);
        let parts = [0, BYTES, BYTES].map(|offset| part.offset(offset));
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .descriptor_type(storage);
        device.update_descriptor_sets(&[write.buffer_info(&parts)], &[]);

        let axpy =
            Pipeline::parse(crate::fixture("small-vulkan-g0").entries()[0].bytes(), 0).unwrap();
        let code = ash::util::read_spv(&mut std::io::Cursor::new(axpy.code())).unwrap();
        let module = device
            .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
        let push = [vk::PushConstantRange::default().stage_flags(stage).size(16)];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&layouts)
            .push_constant_ranges(&push);
        let layout = device.create_pipeline_layout(&info, None)?;
        let name = CString::new(axpy.entry_point()).unwrap();
        let shader = vk::PipelineShaderStageCreateInfo::default()
            .stage(stage)
            .module(module)
            .name(&name);
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(shader)
            .layout(layout);
        let pipeline = device
            .create_compute_pipelines(Default::default(), &[info], None)
            .unwrap()[0];
        device.destroy_shader_module(module, None);

        let mut counting =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let gate = vk::SemaphoreCreateInfo::default().push_next(&mut counting);
        let pool = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        Ok(Self {
            profiler: Profiler::new(Options::new().keep_statistics().with_env()).unwrap(),
            queue: device.get_device_queue(0, 0),
            spied: crate::spy::wrap(&entry, &instance, &device),
            pool: device.create_command_pool(&pool, None)?,
            descriptors: (layouts[0], descriptor_pool, set),
            pipeline: (layout, pipeline),
            gate: device.create_semaphore(&gate, None)?,
            gate_value: Cell::new(0),
            _entry: entry,
            device,
            physical,
            instance,
            buffer,
            memory,
            floats,
        })
    }

    pub fn builder(&self) -> VulkanTimerBuilder<'_> {
        VulkanTimer::builder(&self.spied.0, self.physical, &self.spied.1, 0, self.queue)
    }

    pub fn build(&self, builder: VulkanTimerBuilder) -> VulkanTimer {
        // SAFETY: the handles are the rig's, and tests use no timer after their rig.
        unsafe { builder.build(&self.profiler) }.unwrap()
    }

    pub fn timer(&self) -> VulkanTimer {
        self.build(
            self.builder()
                .calibrated_timestamps(true)
                .pipeline_statistics(true),
        )
    }

    /// The device's timestamp counter.
    pub fn ticks(&self) -> u64 {
        let clock = ash::ext::calibrated_timestamps::Device::new(&self.instance, &self.device);
        // SAFETY: tests call this with the extension enabled. The default domain is the device's.
        unsafe { clock.get_calibrated_timestamps(&[Default::default()]) }
            .unwrap()
            .0[0]
    }

    pub fn allocate(&self) -> vk::CommandBuffer {
        self.allocate_at(vk::CommandBufferLevel::PRIMARY)
    }

    pub fn allocate_at(&self, level: vk::CommandBufferLevel) -> vk::CommandBuffer {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .level(level);
        // SAFETY: the pool is this thread's.
        unsafe {
            self.device
                .allocate_command_buffers(&info.command_buffer_count(1))
        }
        .unwrap()[0]
    }

    /// Records `buffer` afresh, with the kernel bound while `body` runs.
    pub fn record_into(
        &self,
        timer: &VulkanTimer,
        buffer: vk::CommandBuffer,
        usage: Usage,
        body: impl FnOnce(Commands) -> Commands,
    ) -> Commands {
        let device = &self.device;
        let inherited = vk::CommandBufferInheritanceInfo::default();
        let info = vk::CommandBufferBeginInfo::default()
            .flags(usage)
            .inheritance_info(&inherited);
        // SAFETY: tests give it a command buffer that is not pending.
        unsafe {
            device.begin_command_buffer(buffer, &info).unwrap();
            device.cmd_bind_pipeline(buffer, COMPUTE, self.pipeline.1);
            device.cmd_bind_descriptor_sets(
                buffer,
                COMPUTE,
                self.pipeline.0,
                0,
                &[self.descriptors.2],
                &[],
            );
            let recording = timer.begin(buffer, usage);
            let commands = body(Commands { buffer, recording });
            device.end_command_buffer(buffer).unwrap();
            commands
        }
    }

    /// A new command buffer with one small dispatch for each name.
    pub fn record(&self, timer: &VulkanTimer, names: &[&str]) -> Commands {
        self.record_into(timer, self.allocate(), Usage::empty(), |commands| {
            self.steps(commands, names)
        })
    }

    pub fn steps(&self, mut commands: Commands, names: &[&str]) -> Commands {
        for name in names {
            self.dispatch(&mut commands, self.profiler.kernel(name), Some(64));
        }
        commands
    }

    /// Adds 1 to that many elements of `b`, or with `None` to 192 by an indirect dispatch.
    pub fn dispatch(
        &self,
        commands: &mut Commands,
        kernel: kernelscope::Kernel,
        length: Option<u32>,
    ) {
        let (device, buffer) = (&self.device, commands.buffer);
        let elements = length.unwrap_or(192);
        let (layout, stage) = (self.pipeline.0, vk::ShaderStageFlags::COMPUTE);
        let compute = vk::PipelineStageFlags::COMPUTE_SHADER;
        let access = vk::AccessFlags::SHADER_WRITE;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(access)
            .dst_access_mask(access | vk::AccessFlags::SHADER_READ);
        // SAFETY: the command buffer is recording with the kernel bound, and the length fits.
        unsafe {
            device.cmd_pipeline_barrier(
                buffer,
                compute,
                compute,
                Default::default(),
                &[barrier],
                &[],
                &[],
            );
            device.cmd_push_constants(
                buffer,
                layout,
                stage,
                0,
                bytemuck::bytes_of(&[elements, 0, elements, 0]),
            );
            commands.recording.dispatch(kernel, || match length {
                Some(length) => device.cmd_dispatch(buffer, length.div_ceil(64), 1, 1),
                None => device.cmd_dispatch_indirect(buffer, self.buffer, 2 * BYTES),
            });
        }
    }

    /// One `vkQueueSubmit`, with no timer involved.
    pub fn enqueue(&self, buffers: &[vk::CommandBuffer]) -> VkResult<()> {
        let gate = [self.gate];
        let value = [self.gate_value.get()];
        let stage = [vk::PipelineStageFlags::ALL_COMMANDS];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&value);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&gate)
            .wait_dst_stage_mask(&stage)
            .command_buffers(buffers)
            .push_next(&mut values);
        // SAFETY: the queue is this thread's, and the command buffers are ended.
        unsafe {
            self.device
                .queue_submit(self.queue, &[info], vk::Fence::null())
        }
    }

    pub fn submit(&self, commands: &Commands) {
        // SAFETY: tests wait before they submit again, unless the usage allows otherwise.
        unsafe {
            commands
                .recording
                .submit(|| self.enqueue(&[commands.buffer]))
        }
        .unwrap();
    }

    /// Holds back what `submit` submits until it has returned.
    pub fn gated(&self, submit: impl FnOnce()) {
        self.gate_value.set(self.gate_value.get() + 1);
        submit();
        let info = vk::SemaphoreSignalInfo::default()
            .semaphore(self.gate)
            .value(self.gate_value.get());
        // SAFETY: the value is higher than the semaphore's.
        unsafe { self.device.signal_semaphore(&info) }.unwrap();
    }

    pub fn wait(&self) {
        // SAFETY: the queue is this thread's.
        unsafe { self.device.queue_wait_idle(self.queue) }.unwrap();
    }

    /// Waits, and collects.
    pub fn complete(&self, commands: &Commands) {
        self.wait();
        // SAFETY: the queue is idle.
        unsafe { commands.recording.completed() };
    }

    /// How many dispatches have run.
    pub fn executed(&self) -> u32 {
        self.wait();
        // SAFETY: this is `b[0]`, and the device is idle.
        unsafe { self.floats.add(LENGTH as usize).read() as u32 }
    }

    /// Destroys the timer, finishes, and checks how many launches were recorded and lost.
    #[track_caller]
    pub fn expect(&self, timer: &VulkanTimer, recorded: u64, lost: u64) -> Report {
        // SAFETY: the queue is this thread's, and this is a test's last use of the timer.
        unsafe { timer.destroy() };
        let report = self.profiler.finish();
        assert_eq!(
            (report.recorded(), report.lost()),
            (recorded, lost),
            "{report:?}"
        );
        report
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let device = &self.device;
        // SAFETY: the device is idle, and these are the rig's.
        unsafe {
            device.device_wait_idle().unwrap();
            device.destroy_command_pool(self.pool, None);
            device.destroy_semaphore(self.gate, None);
            device.destroy_pipeline(self.pipeline.1, None);
            device.destroy_pipeline_layout(self.pipeline.0, None);
            device.destroy_descriptor_pool(self.descriptors.1, None);
            device.destroy_descriptor_set_layout(self.descriptors.0, None);
            device.destroy_buffer(self.buffer, None);
            device.free_memory(self.memory, None);
            device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
