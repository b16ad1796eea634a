//! The host's cost of a timed wgpu dispatch, beside wgpu-profiler's and an untimed one's.
//!
//! Each case records, submits, waits and takes in its times. It is charged this thread's CPU time,
//! which leaves out the wait, and the driver's threads that stand in for a GPU.

use std::time::Duration;

use benches::compare;
use kernelscope::{Kernel, Options, Profiler};
use kernelscope_wgpu::v30::Timer;
use pollster::block_on;
use rustix::time::{ClockId, clock_gettime};
use wgpu_profiler::{GpuProfiler, GpuProfilerSettings};

const WGSL: &str = "@compute @workgroup_size(1) fn idle() {}";
const ROUNDS: usize = 200;
/// In each round of each case.
const DISPATCHES: u32 = 1024;

struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
}

fn main() {
    let gpu = Gpu::open();
    let profiler = Profiler::new(Options::new().keep_statistics()).unwrap();
    let timer = Timer::new(&profiler, &gpu.device, &gpu.queue);
    let kernel = kernelscope_wgpu::load(&profiler, "idle.wgsl", WGSL).by_name("idle");
    // Without its debug groups it does the least that it can.
    let settings = GpuProfilerSettings {
        enable_debug_groups: false,
        ..Default::default()
    };
    let mut peer = GpuProfiler::new(&gpu.device, settings).unwrap();

    for batch in [256, 16] {
        let submissions = DISPATCHES / batch;
        let [ours, theirs, untimed] = compare::alternate(
            ROUNDS,
            DISPATCHES,
            [
                &mut || cpu_time(submissions, || gpu.with_timer(batch, &timer, kernel)),
                &mut || cpu_time(submissions, || gpu.with_peer(batch, &mut peer)),
                &mut || cpu_time(submissions, || gpu.untimed(batch)),
            ],
        );
        ours.report(&format!("wgpu_{batch}/wgpu_profiler"), &theirs);
        ours.explain(&format!("wgpu_{batch}/untimed"), &untimed);
    }
    let report = profiler.finish();
    assert!(report.recorded() > 0 && report.lost() == 0, "{report}");
}

fn cpu_time(repeats: u32, mut work: impl FnMut()) -> Duration {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = now();
    (0..repeats).for_each(|_| work());
    now() - start
}

impl Gpu {
    fn open() -> Self {
        let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default()));
        let adapter = adapter.unwrap();
        let descriptor = wgpu::DeviceDescriptor {
            required_features: GpuProfiler::ALL_WGPU_TIMER_FEATURES,
            ..Default::default()
        };
        let (device, queue) = block_on(adapter.request_device(&descriptor)).unwrap();
        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(WGSL.into()),
        });
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        Self {
            device,
            queue,
            pipeline,
        }
    }

    fn untimed(&self, dispatches: u32) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        (0..dispatches).for_each(|_| pass.dispatch_workgroups(1, 1, 1));
        drop(pass);
        self.queue.submit([encoder.finish()]);
        self.wait();
    }

    fn with_timer(&self, dispatches: u32, timer: &Timer, kernel: Kernel) {
        let mut encoder = timer.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        (0..dispatches).for_each(|_| pass.dispatch(kernel, [1, 1, 1]));
        drop(pass);
        timer.submit([encoder.finish()]);
        self.wait();
    }

    fn with_peer(&self, dispatches: u32, peer: &mut GpuProfiler) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        (0..dispatches).for_each(|_| peer.scope("idle", &mut pass).dispatch_workgroups(1, 1, 1));
        drop(pass);
        peer.resolve_queries(&mut encoder);
        self.queue.submit([encoder.finish()]);
        peer.end_frame().unwrap();
        self.wait();
        let times = peer.process_finished_frame(self.queue.get_timestamp_period());
        assert_eq!(times.unwrap().len(), dispatches as usize);
    }

    fn wait(&self) {
        self.device
            .poll(wgpu::PollType::wait_indefinitely())
            .unwrap();
    }
}
