//! The work behind each check. It runs in a process of its own.

use std::time::{Duration, Instant};

use anyhow::Result;
use bytemuck::{cast_slice, cast_slice_mut};
use kernelscope::device::cuda::CudaTimer;
use kernelscope::device::cuda::cudarc::driver::CudaContext;
use kernelscope::executable::Module;
use kernelscope::run::{cuda, vulkan};
use kernelscope::{Loss, Options, Profiler};
use serde_json::{Value, json};

use crate::axpy::with_axpy;
use crate::kernels::{Kernels, capture};
use crate::{costs, mlp};

pub const INFERENCES: usize = 100;
pub const ROUNDS: usize = 21;
pub const SPIN: Duration = Duration::from_millis(5);

const MLP_CUDA: &[u8] = include_bytes!("../../../tests/fixtures/mlp-cuda-g3.vmfb");
const MLP_VULKAN: &[u8] = include_bytes!("../../../tests/fixtures/mlp-vulkan-g3.vmfb");
const MLP_ADDRESSES: &[u8] = include_bytes!("../../../tests/fixtures/mlp-vulkan_bda-g3.vmfb");

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Api {
    Cuda,
    Vulkan,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    Name,
    Model,
    Addresses,
    Length,
    Graph,
    Cost,
}

/// Runs the model, and gives its error. The two runners have one shape but no common trait.
macro_rules! run_model {
    ($runner:ident, $device:expr, $functions:expr, $workgroups:expr) => {{
        let mut contents = mlp::buffers();
        let buffers = contents.iter().map(|values| $device.buffer(cast_slice(values)));
        let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
        let bindings = mlp::BINDINGS.map(|list| Vec::from_iter(list.iter().map(|&i| &buffers[i])));
        let dispatches = [0, 1, 2, 3].map(|kernel| {
            $runner::Dispatch::new(&$functions[kernel], [$workgroups[kernel], 1, 1])
                .bindings(&bindings[kernel])
                .flops(mlp::FLOPS[kernel])
        });
        // SAFETY: these are the shapes and workgroup counts that the model was compiled for.
        unsafe { $device.run(&dispatches, INFERENCES as u64) }?;
        buffers[7].read(cast_slice_mut(&mut contents[7]))?;
        Ok(json!({ "error": mlp::error(&contents[7]).min(f32::MAX) }))
    }};
}

impl Part {
    pub fn run(self, api: Api) -> Result<Value> {
        let profiler = &Profiler::new(Options::new().keep_statistics().with_env())?;
        let mut facts = match (self, api) {
            (Self::Name, Api::Cuda) => json!({ "name": cuda::Device::open(profiler, 0)?.name() }),
            (Self::Name, Api::Vulkan) => {
                json!({ "name": vulkan::Device::open(profiler, 0)?.name() })
            }
            (Self::Model, Api::Cuda) => cuda_model(profiler)?,
            (Self::Model, Api::Vulkan) => vulkan_model(profiler, MLP_VULKAN)?,
            (Self::Addresses, _) => vulkan_model(profiler, MLP_ADDRESSES)?,
            (Self::Length, Api::Cuda) => cuda_length(profiler)?,
            (Self::Length, Api::Vulkan) => vulkan_length(profiler)?,
            (Self::Graph, _) => graph(profiler)?,
            (Self::Cost, Api::Cuda) => costs::cuda(profiler)?,
            (Self::Cost, Api::Vulkan) => costs::vulkan(profiler)?,
        };
        let report = profiler.finish();
        facts["captured"] = report.lost_to(Loss::GraphCapture).into();
        facts["lost"] = (report.lost() - report.lost_to(Loss::GraphCapture)).into();
        Ok(facts)
    }
}

fn cuda_model(profiler: &Profiler) -> Result<Value> {
    let (device, module) = (cuda::Device::open(profiler, 0)?, Module::parse(MLP_CUDA)?);
    let functions = (0..4).map(|ordinal| device.load("mlp", module.entries()[0].bytes(), ordinal));
    let functions = functions.collect::<Result<Vec<_>, _>>()?;
    run_model!(cuda, device, functions, [4, 128, 8, 64])
}

fn vulkan_model(profiler: &Profiler, model: &[u8]) -> Result<Value> {
    let (device, module) = (vulkan::Device::open(profiler, 0)?, Module::parse(model)?);
    // SAFETY: the model is the IREE compiler's output.
    let load = |index: usize| unsafe { device.load("mlp", module.entries()[index].bytes(), 0) };
    let functions = (0..4).map(load).collect::<Result<Vec<_>, _>>()?;
    run_model!(vulkan, device, functions, [4, 64, 1, 1])
}

/// Each round launches a kernel of known length, and waits for it.
fn cuda_length(profiler: &Profiler) -> Result<Value> {
    let context = CudaContext::new(0)?;
    let (kernels, stream) = (Kernels::load(&context)?, context.new_stream()?);
    let timer = CudaTimer::new(profiler, &stream);
    for _ in 0..ROUNDS {
        profiler.region("round").zone().run(|| {
            timer.launch(profiler.kernel("spin"), || kernels.spin(&stream, SPIN))?;
            stream.synchronize()
        })?;
        std::thread::sleep(4 * SPIN);
    }
    timer.finish();
    Ok(json!({}))
}

/// SPIR-V has no portable clock, so this is work whose length the host can see: each submission
/// holds enough dispatches to dwarf the cost of submitting it.
fn vulkan_length(profiler: &Profiler) -> Result<Value> {
    let device = vulkan::Device::open(profiler, 0)?;
    with_axpy(&device, 1 << 22, |dispatch| {
        // SAFETY: the bindings have the length that the constants give.
        let run = |count, repeat| unsafe { device.run(&vec![dispatch; count], repeat) };
        let mut count = 1;
        run(count, 1)?;
        while count < 4096 {
            let start = Instant::now();
            run(count, 1)?;
            if start.elapsed() > 4 * SPIN {
                break;
            }
            count *= 2;
        }
        run(count, ROUNDS as u64)?;
        Ok(json!({ "dispatches": count }))
    })
}

/// On a stream of its own and on the per-thread one: captures three launches, while another thread
/// times and collects 100 more, and replays the graph ten times.
fn graph(profiler: &Profiler) -> Result<Value> {
    let context = CudaContext::new(0)?;
    let (kernels, other) = (Kernels::load(&context)?, context.new_stream()?);
    let other_timer = CudaTimer::new(profiler, &other);
    let increment = |timer: &CudaTimer, stream: &_, times| {
        let kernel = profiler.kernel("increment");
        (0..times).try_for_each(|_| timer.launch(kernel, || kernels.increment(stream)))
    };
    for stream in [context.new_stream()?, context.per_thread_stream()] {
        let timer = CudaTimer::new(profiler, &stream);
        increment(&timer, &stream, 1)?;
        let graph = capture(&stream, || {
            increment(&timer, &stream, 3)?;
            timer.collect();
            let busy = || increment(&other_timer, &other, 100).map(|()| other_timer.finish());
            std::thread::scope(|scope| scope.spawn(busy).join().expect("it does not panic"))
        })?;
        for _ in 0..10 {
            timer.launch(profiler.kernel("graph"), || graph.launch())?;
        }
        timer.finish();
    }
    Ok(json!({ "count": kernels.count()? }))
}
