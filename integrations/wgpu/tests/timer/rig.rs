//! A device with two kernels: `count`, which adds one to a cell, and the much slower `churn`.

use kernelscope::{Kernels, Options, Profiler, Report};
use pollster::block_on;
use testkit::{Capture, Scenario};

use super::api::wgpu::{self, BufferUsages, Features};
use super::api::{CommandEncoder, ComputePass, ComputePipeline, Timer};

pub const WGSL: &str = include_str!("kernels.wgsl");
pub const EVERY_FEATURE: Features = Features::all();

pub struct Rig {
    pub profiler: Profiler,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub timer: Timer,
    pub kernels: Kernels,
    pub count: Step,
    pub churn: Step,
    cells: wgpu::Buffer,
}

pub struct Step(pub ComputePipeline, pub wgpu::BindGroup);

impl Step {
    pub fn bind(&self, pass: &mut ComputePass<'_>) {
        pass.set_pipeline(&self.0);
        pass.set_bind_group(0, &self.1, &[]);
    }

    pub fn dispatch(&self, pass: &mut ComputePass<'_>) {
        self.bind(pass);
        pass.dispatch(self.0.kernel(), [1, 1, 1]);
    }
}

impl Rig {
    /// The device gets those of the timer's features that are `allowed`.
    pub fn new(allowed: Features, options: Options) -> Self {
        let profiler = Profiler::new(options.keep_statistics().with_env()).unwrap();
        let mut instance = wgpu::InstanceDescriptor::new_without_display_handle();
        instance.flags = wgpu::InstanceFlags::empty();
        let adapter = wgpu::Instance::new(instance).request_adapter(&Default::default());
        let adapter = block_on(adapter).expect("there is no adapter: scripts/setup installs one");
        let descriptor = wgpu::DeviceDescriptor {
            required_features: Timer::features(&adapter) & allowed,
            ..Default::default()
        };
        let (device, queue) = block_on(adapter.request_device(&descriptor)).unwrap();
        let module = device.create_shader_module(wgpu::include_wgsl!("kernels.wgsl"));
        let kernels = kernelscope_wgpu::load(&profiler, "shaders/churn.wgsl", WGSL);
        let cells = buffer(&device, 8, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        let [count, churn] = ["count", "main"].map(|name| {
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: Some(name),
                compilation_options: Default::default(),
                cache: None,
            });
            let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.get_bind_group_layout(0),
                entries: &[wgpu::BindGroupEntry {
                    binding: 0,
                    resource: cells.as_entire_binding(),
                }],
            });
            Step(
                ComputePipeline::new(pipeline, kernels.by_name(name)),
                bindings,
            )
        });
        Self {
            timer: Timer::new(&profiler, &device, &queue),
            profiler,
            device,
            queue,
            kernels,
            count,
            churn,
            cells,
        }
    }

    pub fn plain() -> Self {
        Self::new(EVERY_FEATURE, Options::new())
    }

    pub fn encoder(&self) -> CommandEncoder {
        self.timer.create_command_encoder(&Default::default())
    }

    /// An encoder with one pass, in which the step is dispatched so many times.
    pub fn record(&self, step: &Step, times: usize) -> CommandEncoder {
        let mut encoder = self.encoder();
        let mut pass = encoder.begin_compute_pass(&Default::default());
        (0..times).for_each(|_| step.dispatch(&mut pass));
        drop(pass);
        encoder
    }

    /// An encoder with so many passes, in each of which the step is dispatched once.
    pub fn record_passes(&self, step: &Step, passes: usize) -> CommandEncoder {
        let mut encoder = self.encoder();
        for _ in 0..passes {
            step.dispatch(&mut encoder.begin_compute_pass(&Default::default()));
        }
        encoder
    }

    pub fn submit(&self, step: &Step, times: usize) {
        self.timer.submit([self.record(step, times).finish()]);
    }

    /// How many times `count` has run. It waits for the device, and leaves the timer alone.
    pub fn counted(&self) -> u32 {
        let copy = buffer(
            &self.device,
            4,
            BufferUsages::COPY_DST | BufferUsages::MAP_READ,
        );
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(&self.cells, 0, &copy, 0, 4);
        self.queue.submit([encoder.finish()]);
        copy.map_async(wgpu::MapMode::Read, .., drop);
        self.device
            .poll(wgpu::PollType::wait_indefinitely())
            .unwrap();
        *bytemuck::from_bytes(&copy.get_mapped_range(..).unwrap())
    }

    pub fn finish(&self) -> Report {
        self.timer.finish();
        self.profiler.finish()
    }
}

pub fn buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

/// Runs `part` with a server, under Vulkan's validation layer, which must have nothing to say.
#[track_caller]
pub fn capture(part: impl FnOnce()) -> Capture {
    let run = Scenario::new()
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .run(part);
    assert!(!run.stdout.contains("Validation"), "{}", run.stdout);
    run.capture
}

/// The report has this many launches recorded, and this many lost.
#[track_caller]
pub fn assert_counts(report: &Report, recorded: u64, lost: u64) {
    assert_eq!(
        (report.recorded(), report.lost()),
        (recorded, lost),
        "{report}"
    );
}

/// The names of the GPU zones, in the order in which they ran.
pub fn names(capture: &Capture) -> Vec<&str> {
    let mut zones = Vec::from_iter(capture.gpu_zones());
    zones.sort_by_key(|zone| zone.start);
    zones.iter().map(|zone| &*zone.function).collect()
}
