//! A device with the counting shader, and short forms of the calls that the programs share.

use std::ffi::{CStr, CString, c_void};
use std::io::Cursor;
use std::sync::{LazyLock, Mutex};

use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};

pub const PLAIN: &[u8] = include_bytes!("../shaders/plain.spv");
const MAX_QUEUES: u32 = 4;

static ENTRY: LazyLock<ash::Entry> = LazyLock::new(|| unsafe { ash::Entry::load() }.unwrap());

pub fn words(bytes: &[u8]) -> Vec<u32> {
    ash::util::read_spv(&mut Cursor::new(bytes)).unwrap()
}

/// What a program wants of its device.
#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    pub api: u32,
    pub extensions: &'a [&'a CStr],
    /// It goes behind the features of Vulkan 1.2 and 1.3.
    pub chain: *mut c_void,
    pub features: vk::PhysicalDeviceFeatures,
    /// How many times the physical device is listed as a group.
    pub group: usize,
}

impl Default for Wishes<'_> {
    fn default() -> Self {
        Self {
            api: vk::API_VERSION_1_3,
            extensions: &[
                ash::khr::device_group::NAME,
                ash::khr::synchronization2::NAME,
            ],
            chain: std::ptr::null_mut(),
            features: vk::PhysicalDeviceFeatures::default(),
            group: 0,
        }
    }
}

pub struct Gpu {
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub debug: ash::ext::debug_utils::Device,
    /// Some of each family that computes, each with its family. The first is the usual one.
    pub queues: Vec<(u32, vk::Queue)>,
    pub pool: vk::CommandPool,
    pub set_layout: vk::DescriptorSetLayout,
    pub layout: vk::PipelineLayout,
    /// The counter, and from byte 16 the workgroups of an indirect dispatch.
    pub buffer: vk::Buffer,
    /// The kernel `count`.
    pub count: vk::Pipeline,
    set: vk::DescriptorSet,
    memory: vk::DeviceMemory,
    undo: Mutex<Vec<Undo>>,
}

type Undo = Box<dyn FnOnce(&ash::Device) + Send>;

fn open(
    wishes: Wishes,
) -> (
    ash::Instance,
    vk::PhysicalDevice,
    ash::Device,
    Vec<(u32, vk::Queue)>,
) {
    let application = vk::ApplicationInfo::default().api_version(wishes.api);
    let extensions = [ash::ext::debug_utils::NAME, ash::ext::debug_report::NAME].map(CStr::as_ptr);
    let info = vk::InstanceCreateInfo::default()
        .application_info(&application)
        .enabled_extension_names(&extensions);
    let instance = unsafe { ENTRY.create_instance(&info, None) }.unwrap();
    let all = unsafe { instance.enumerate_physical_devices() }.unwrap();
    let kind = |&each: &_| unsafe { instance.get_physical_device_properties(each) }.device_type;
    let physical = all.into_iter();
    let physical = physical.min_by_key(|each| kind(each) == vk::PhysicalDeviceType::CPU);
    let physical = physical.unwrap();

    let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
    let priorities = [1.0; MAX_QUEUES as usize];
    let request = |(index, family): (u32, vk::QueueFamilyProperties)| {
        let count = family.queue_count.min(MAX_QUEUES) as usize;
        let request = vk::DeviceQueueCreateInfo::default()
            .queue_family_index(index)
            .queue_priorities(&priorities[..count]);
        (family.queue_flags.contains(vk::QueueFlags::COMPUTE)).then_some(request)
    };
    let requests = Vec::from_iter((0..).zip(families).filter_map(request));
    let extensions = Vec::from_iter(wishes.extensions.iter().map(|name| name.as_ptr()));
    let mut info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&requests)
        .enabled_extension_names(&extensions);
    info.p_next = wishes.chain;
    let mut first = vk::PhysicalDeviceFeatures2::default().features(wishes.features);
    let mut second = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
    let mut third = vk::PhysicalDeviceVulkan13Features::default()
        .subgroup_size_control(true)
        .synchronization2(true)
        .dynamic_rendering(true);
    if wishes.api >= vk::API_VERSION_1_3 {
        info = (info.push_next(&mut third).push_next(&mut second)).push_next(&mut first);
    }
    let members = vec![physical; wishes.group];
    let mut group = vk::DeviceGroupDeviceCreateInfo::default().physical_devices(&members);
    if wishes.group > 0 {
        info = info.push_next(&mut group);
    }
    let device = unsafe { instance.create_device(physical, &info, None) }.unwrap();
    let mut queues = Vec::new();
    for request in &requests {
        let family = request.queue_family_index;
        let get = |index| (family, unsafe { device.get_device_queue(family, index) });
        queues.extend((0..request.queue_count).map(get));
    }
    (instance, physical, device, queues)
}

impl Gpu {
    pub fn new() -> Self {
        Self::with(Wishes::default())
    }

    pub fn with(wishes: Wishes) -> Self {
        let (instance, physical, device, queues) = open(wishes);
        let mut gpu = Self {
            debug: ash::ext::debug_utils::Device::new(&instance, &device),
            instance,
            physical,
            device,
            queues,
            pool: Default::default(),
            set_layout: Default::default(),
            layout: Default::default(),
            buffer: Default::default(),
            count: Default::default(),
            set: Default::default(),
            memory: Default::default(),
            undo: Mutex::default(),
        };
        gpu.pool = gpu.new_pool(gpu.queues[0].0, Default::default());
        gpu.make_buffer();
        gpu.make_set();
        gpu.count = gpu.pipeline(gpu.module(&words(PLAIN)), c"main", 1);
        gpu.name(gpu.count, "count");
        gpu
    }

    fn make_buffer(&mut self) {
        let device = &self.device;
        let mut families = Vec::from_iter(self.queues.iter().map(|&(family, _)| family));
        families.dedup();
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER
            | vk::BufferUsageFlags::INDIRECT_BUFFER
            | vk::BufferUsageFlags::TRANSFER_SRC
            | vk::BufferUsageFlags::TRANSFER_DST;
        let mut info = vk::BufferCreateInfo::default().size(256).usage(usage);
        if families.len() > 1 {
            info = (info.sharing_mode(vk::SharingMode::CONCURRENT)).queue_family_indices(&families);
        }
        unsafe {
            let buffer = device.create_buffer(&info, None).unwrap();
            let needs = device.get_buffer_memory_requirements(buffer);
            let all = (self.instance).get_physical_device_memory_properties(self.physical);
            let host =
                vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let fits = |&index: &u32| {
                needs.memory_type_bits >> index & 1 == 1
                    && all.memory_types[index as usize]
                        .property_flags
                        .contains(host)
            };
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(4096)
                .memory_type_index((0..all.memory_type_count).find(fits).unwrap());
            let memory = device.allocate_memory(&info, None).unwrap();
            device.bind_buffer_memory(buffer, memory, 0).unwrap();
            (self.buffer, self.memory) = (buffer, memory);
            self.mapped(|words| *words = [0, 0, 0, 0, 1, 1, 1]);
            self.defer(move |device| {
                device.destroy_buffer(buffer, None);
                device.free_memory(memory, None);
            });
        }
    }

    fn make_set(&mut self) {
        let (device, kind) = (&self.device, vk::DescriptorType::STORAGE_BUFFER);
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(kind)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let sizes = [vk::DescriptorPoolSize::default()
            .ty(kind)
            .descriptor_count(1)];
        let whole = [vk::DescriptorBufferInfo::default()
            .buffer(self.buffer)
            .range(4)];
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let layouts = [device.create_descriptor_set_layout(&info, None).unwrap()];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts);
            let layout = device.create_pipeline_layout(&info, None).unwrap();
            let info = vk::DescriptorPoolCreateInfo::default()
                .max_sets(1)
                .pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&info, None).unwrap();
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool)
                .set_layouts(&layouts);
            let set = device.allocate_descriptor_sets(&info).unwrap()[0];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .descriptor_type(kind)
                .buffer_info(&whole);
            device.update_descriptor_sets(&[write], &[]);
            (self.set_layout, self.layout, self.set) = (layouts[0], layout, set);
            self.defer(move |device| {
                device.destroy_descriptor_pool(pool, None);
                device.destroy_pipeline_layout(layout, None);
                device.destroy_descriptor_set_layout(layouts[0], None);
            });
        }
    }

    /// Runs `undo` just before the device is destroyed.
    pub fn defer(&self, undo: impl FnOnce(&ash::Device) + Send + 'static) {
        self.undo.lock().unwrap().push(Box::new(undo));
    }

    fn mapped<R>(&self, access: impl FnOnce(&mut [u32; 7]) -> R) -> R {
        unsafe {
            let at = (self.device).map_memory(self.memory, 0, 256, Default::default());
            let result = access(&mut *at.unwrap().cast());
            self.device.unmap_memory(self.memory);
            result
        }
    }

    /// Waits for all work, and prints how many workgroups ran.
    pub fn report(&self) {
        self.wait();
        println!("executed {}", self.mapped(|words| words[0]));
    }

    pub fn new_pool(&self, family: u32, flags: vk::CommandPoolCreateFlags) -> vk::CommandPool {
        let info = vk::CommandPoolCreateInfo::default()
            .queue_family_index(family)
            .flags(flags | vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let pool = unsafe { self.device.create_command_pool(&info, None) }.unwrap();
        self.defer(move |device| unsafe { device.destroy_command_pool(pool, None) });
        pool
    }

    pub fn module(&self, code: &[u32]) -> vk::ShaderModule {
        let info = vk::ShaderModuleCreateInfo::default().code(code);
        let module = unsafe { self.device.create_shader_module(&info, None) }.unwrap();
        self.defer(move |device| unsafe { device.destroy_shader_module(module, None) });
        module
    }

    /// `step` is the shader's specialisation constant.
    pub fn pipeline(&self, module: vk::ShaderModule, entry: &CStr, step: u32) -> vk::Pipeline {
        let entries = [vk::SpecializationMapEntry::default().size(4)];
        let data = step.to_ne_bytes();
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&data);
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .module(module)
            .name(entry)
            .specialization_info(&constants);
        self.pipeline_of(stage)
    }

    pub fn pipeline_of(&self, stage: vk::PipelineShaderStageCreateInfo) -> vk::Pipeline {
        let pipeline = self.pipeline_to_destroy(stage);
        self.defer(move |device| unsafe { device.destroy_pipeline(pipeline, None) });
        pipeline
    }

    pub fn pipeline_to_destroy(&self, stage: vk::PipelineShaderStageCreateInfo) -> vk::Pipeline {
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage.stage(vk::ShaderStageFlags::COMPUTE))
            .layout(self.layout);
        let made =
            unsafe { (self.device).create_compute_pipelines(Default::default(), &[info], None) };
        made.unwrap()[0]
    }

    pub fn name(&self, object: impl vk::Handle, name: &str) {
        let name = CString::new(name).unwrap();
        let info = vk::DebugUtilsObjectNameInfoEXT::default()
            .object_handle(object)
            .object_name(&name);
        unsafe { self.debug.set_debug_utils_object_name(&info) }.unwrap();
    }

    pub fn fence(&self) -> vk::Fence {
        let fence = unsafe { self.device.create_fence(&Default::default(), None) }.unwrap();
        self.defer(move |device| unsafe { device.destroy_fence(fence, None) });
        fence
    }

    pub fn timeline(&self) -> vk::Semaphore {
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        let semaphore = unsafe { self.device.create_semaphore(&info, None) }.unwrap();
        self.defer(move |device| unsafe { device.destroy_semaphore(semaphore, None) });
        semaphore
    }

    pub fn allocate(&self, pool: vk::CommandPool, level: Level) -> vk::CommandBuffer {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .level(level)
            .command_buffer_count(1);
        unsafe { self.device.allocate_command_buffers(&info) }.unwrap()[0]
    }

    /// Records `body`, with the counter and the kernel `count` bound.
    pub fn fill(
        &self,
        commands: vk::CommandBuffer,
        usage: Usage,
        body: impl FnOnce(vk::CommandBuffer),
    ) -> vk::CommandBuffer {
        let inherited = vk::CommandBufferInheritanceInfo::default();
        let info = vk::CommandBufferBeginInfo::default()
            .flags(usage)
            .inheritance_info(&inherited);
        unsafe { self.device.begin_command_buffer(commands, &info) }.unwrap();
        self.bind(commands, self.count);
        body(commands);
        unsafe { self.device.end_command_buffer(commands) }.unwrap();
        commands
    }

    /// The same for a new primary command buffer.
    pub fn record(&self, usage: Usage, body: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        self.fill(self.allocate(self.pool, Level::PRIMARY), usage, body)
    }

    pub fn bind(&self, commands: vk::CommandBuffer, pipeline: vk::Pipeline) {
        let (device, point) = (&self.device, vk::PipelineBindPoint::COMPUTE);
        unsafe {
            device.cmd_bind_pipeline(commands, point, pipeline);
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[self.set], &[]);
        }
    }

    /// Puts what follows after all that came before.
    pub fn barrier(&self, commands: vk::CommandBuffer) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let none = Default::default();
        unsafe {
            (self.device).cmd_pipeline_barrier(commands, all, all, none, &[barrier], &[], &[])
        };
    }

    pub fn dispatch(&self, commands: vk::CommandBuffer, times: u32) {
        for _ in 0..times {
            self.barrier(commands);
            unsafe { self.device.cmd_dispatch(commands, 1, 1, 1) };
        }
    }

    pub fn submit(&self, buffers: &[vk::CommandBuffer], fence: vk::Fence) {
        let info = vk::SubmitInfo::default().command_buffers(buffers);
        unsafe { self.device.queue_submit(self.queues[0].1, &[info], fence) }.unwrap();
    }

    /// Submits work that starts once `gate`, a timeline semaphore, has reached 1.
    pub fn submit_behind(&self, gate: vk::Semaphore, buffers: &[vk::CommandBuffer]) {
        self.submit_at(gate, 1, buffers, vk::Fence::null());
    }

    /// Submits work that starts once `gate` has reached `value`.
    pub fn submit_at(
        &self,
        gate: vk::Semaphore,
        value: u64,
        buffers: &[vk::CommandBuffer],
        fence: vk::Fence,
    ) {
        let value = [value];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&value);
        let info = vk::SubmitInfo::default()
            .command_buffers(buffers)
            .wait_semaphores(std::slice::from_ref(&gate))
            .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
            .push_next(&mut values);
        unsafe { (self.device).queue_submit(self.queues[0].1, &[info], fence) }.unwrap();
    }

    pub fn open_gate(&self, gate: vk::Semaphore) {
        self.signal(gate, 1);
    }

    pub fn signal(&self, gate: vk::Semaphore, value: u64) {
        let info = vk::SemaphoreSignalInfo::default()
            .semaphore(gate)
            .value(value);
        unsafe { self.device.signal_semaphore(&info) }.unwrap();
    }

    /// Waits for `fence`, and resets it.
    pub fn wait_for(&self, fence: vk::Fence) {
        unsafe {
            self.device
                .wait_for_fences(&[fence], true, u64::MAX)
                .unwrap();
            self.device.reset_fences(&[fence]).unwrap();
        }
    }

    pub fn wait(&self) {
        unsafe { self.device.device_wait_idle() }.unwrap();
    }

    /// Records `body`, submits it, and waits.
    pub fn run(&self, body: impl FnOnce(vk::CommandBuffer)) {
        self.submit(
            &[self.record(Usage::ONE_TIME_SUBMIT, body)],
            vk::Fence::null(),
        );
        self.wait();
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        for undo in self.undo.get_mut().unwrap().drain(..).rev() {
            undo(&self.device);
        }
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
