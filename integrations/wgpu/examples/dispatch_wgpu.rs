//! Runs three WGSL kernels 50 times on the default adapter, and checks their results. The lines
//! that profiling adds or changes are marked.
//!
//! `cargo run -p kernelscope-wgpu --example dispatch_wgpu --features profile,wgpu-31`

use std::error::Error;

use kernelscope::{Options, Profiler};
#[cfg(not(feature = "wgpu-31"))]
use kernelscope_wgpu::v30::{Timer, wgpu};
#[cfg(feature = "wgpu-31")]
use kernelscope_wgpu::v31::{Timer, wgpu};
use pollster::block_on;
use wgpu::BufferUsages;

const WGSL: &str = include_str!("dispatch_wgpu.wgsl");
const LENGTH: u32 = 1 << 16;

fn main() -> Result<(), Box<dyn Error>> {
    let profiler = Profiler::new(Options::new().stats("-").with_env())?; // profiling
    let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: Timer::features(&adapter), // profiling
        ..Default::default()
    }))?;
    let timer = Timer::new(&profiler, &device, &queue); // profiling
    let kernels = kernelscope_wgpu::load(&profiler, "dispatch_wgpu.wgsl", WGSL); // profiling

    let module = device.create_shader_module(wgpu::include_wgsl!("dispatch_wgpu.wgsl"));
    let values = buffer(&device, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let results = buffer(&device, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    let steps = ["count_up", "square", "count_bits"];
    let steps = steps.map(|name| (name, pipeline(&device, &module, name, &values)));

    for _ in 0..50 {
        let mut encoder = timer.create_command_encoder(&Default::default()); // profiling
        for (name, (pipeline, bindings)) in &steps {
            // With a pass for each, the kernels keep their names on Apple's GPUs too.
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, bindings, &[]);
            pass.dispatch(kernels.by_name(name), [LENGTH / 64, 1, 1]); // profiling
        }
        encoder.copy_buffer_to_buffer(&values, 0, &results, 0, None);
        timer.submit([encoder.finish()]); // profiling
        check(&device, &results)?;
        profiler.frame(); // profiling
    }
    println!("All results on {} are right.", adapter.get_info().name);
    println!("{}", profiler.finish()); // profiling
    Ok(())
}

fn buffer(device: &wgpu::Device, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: u64::from(4 * LENGTH),
        usage,
        mapped_at_creation: false,
    })
}

fn pipeline(
    device: &wgpu::Device,
    module: &wgpu::ShaderModule,
    entry_point: &str,
    values: &wgpu::Buffer,
) -> (wgpu::ComputePipeline, wgpu::BindGroup) {
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some(entry_point),
        layout: None,
        module,
        entry_point: Some(entry_point),
        compilation_options: Default::default(),
        cache: None,
    });
    let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry {
            binding: 0,
            resource: values.as_entire_binding(),
        }],
    });
    (pipeline, bindings)
}

fn check(device: &wgpu::Device, results: &wgpu::Buffer) -> Result<(), Box<dyn Error>> {
    results.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let actual: Vec<u32> = bytemuck::cast_slice(&results.get_mapped_range(..)?).into();
    results.unmap();
    match (0..LENGTH).find(|&i| actual[i as usize] != (i * i).count_ones()) {
        Some(index) => Err(format!("element {index} is wrong").into()),
        None => Ok(()),
    }
}
