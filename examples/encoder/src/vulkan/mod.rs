//! The Vulkan device, on ash: one command buffer per inference.

mod gpu;

use anyhow::Result;
use ash::vk;
use encoder::{ARENA_LEN, Allocation, Device, HIDDEN, Op, Plan, RESULT, Weights};
use kernelscope::device::vulkan::VulkanTimer;
use kernelscope::executable::Executable;
use kernelscope::{Counter, Kernel, Profiler};

use gpu::Gpu;

/// In the order of [`Op::NAMES`]. Each holds its GLSL source.
const MODULES: [&[u8]; 6] = [
    include_bytes!("../../kernels/embedding.spv"),
    include_bytes!("../../kernels/layer_norm.spv"),
    include_bytes!("../../kernels/matmul.spv"),
    include_bytes!("../../kernels/attention.spv"),
    include_bytes!("../../kernels/gelu.spv"),
    include_bytes!("../../kernels/pooling.spv"),
];

pub struct Vulkan {
    gpu: Gpu,
    kernels: [Kernel; 6],
    timer: VulkanTimer,
    _buffers: [Allocation; 3],
}

impl Vulkan {
    pub fn new(profiler: &Profiler, weights: &Weights) -> Result<Self> {
        let statistics = profiler.counters().contains(&Counter::Invocations);
        let gpu = Gpu::open(weights.data(), ARENA_LEN, &MODULES, statistics)?;
        let kernels = std::array::from_fn(|op| {
            let parse = || Executable::parse(MODULES[op]);
            profiler.load_with(Op::NAMES[op], parse).by_ordinal(0)
        });
        // SAFETY: the handles belong together, and `drop` destroys the timer before the device.
        let timer = unsafe {
            VulkanTimer::builder(
                &gpu.instance,
                gpu.physical,
                &gpu.device,
                gpu.family,
                gpu.queue,
            )
            .pipeline_statistics(statistics)
            .build(profiler)?
        };
        Ok(Self {
            gpu,
            kernels,
            timer,
            _buffers: [
                Allocation::new(profiler, "device memory", weights.data().len()),
                Allocation::new(profiler, "device memory", ARENA_LEN),
                Allocation::new(profiler, "staging memory", weights.data().len()),
            ],
        })
    }
}

impl Device for Vulkan {
    fn run(&mut self, input: &[f32], plan: &Plan) -> Result<Vec<f32>> {
        let gpu = &self.gpu;
        let (device, commands) = (&gpu.device, gpu.commands);
        // SAFETY: the command buffer is idle, because each call waits for its own work. The plan
        // keeps the kernels inside both buffers.
        unsafe {
            gpu.begin()?;
            let mut recording = self.timer.begin(commands, Gpu::USAGE);
            device.cmd_update_buffer(commands, gpu.arena(), 0, bytemuck::cast_slice(input));
            plan.launch(|step| {
                gpu.barrier();
                gpu.bind(step.op as usize, &step.args.words());
                let [x, y, z] = step.workgroups();
                let zone = step.zone(&self.kernels).workgroups([x, y, z]);
                recording.dispatch(zone, || device.cmd_dispatch(commands, x, y, z));
                Ok(())
            })?;
            gpu.copy_out(RESULT, HIDDEN);
            device.end_command_buffer(commands)?;

            let submission =
                vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
            recording
                .submit(|| device.queue_submit(gpu.queue, &[submission], vk::Fence::null()))?;
            device.queue_wait_idle(gpu.queue)?;
            recording.completed();
            Ok(gpu.staged(HIDDEN))
        }
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        // SAFETY: the queue is idle, and `gpu` is dropped after this.
        unsafe { self.timer.destroy() };
    }
}
