//! The CUDA device, on cudarc.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg, sys,
};
use encoder::{ARENA_LEN, Allocation, Device, Op, Plan, RESULT, Weights};
use kernelscope::device::cuda::CudaTimer;
use kernelscope::executable::Executable;
use kernelscope::{Kernel, Profiler};

const PTX: &str = include_str!("../kernels/kernels.ptx");
const SOURCE: &str = include_str!("../kernels/kernels.cu");

pub struct Cuda {
    stream: Arc<CudaStream>,
    functions: Vec<CudaFunction>,
    weights: CudaSlice<f32>,
    arena: CudaSlice<f32>,
    kernels: [Kernel; 6],
    timer: CudaTimer,
    _buffers: [Allocation; 2],
}

#[repr(transparent)]
struct Args([u32; 8]);

// SAFETY: plain words, laid out as the kernels' `Args`.
unsafe impl DeviceRepr for Args {}

impl Cuda {
    pub fn new(profiler: &Profiler, weights: &Weights) -> Result<Self> {
        // SAFETY: loads NVIDIA's driver library, as cudarc is about to.
        let has_driver = unsafe { sys::is_culib_present() };
        ensure!(has_driver, "no CUDA driver is installed");
        let context = CudaContext::new(0).context("no CUDA device")?;
        let module = context.load_module(PTX.into())?;
        let functions = Op::NAMES.iter().map(|name| module.load_function(name));
        let stream = context.default_stream();

        // The PTX names each kernel's line, but does not hold the CUDA C.
        let kernels = profiler.load_with("encoder", || {
            Executable::parse(PTX.as_bytes()).map(|ptx| ptx.with_source("kernels.cu", SOURCE))
        });
        Ok(Self {
            functions: functions.collect::<Result<_, _>>()?,
            weights: stream.clone_htod(weights.data())?,
            arena: stream.alloc_zeros(ARENA_LEN)?,
            kernels: Op::NAMES.map(|name| kernels.by_name(name)),
            timer: CudaTimer::new(profiler, &stream),
            _buffers: [weights.data().len(), ARENA_LEN]
                .map(|floats| Allocation::new(profiler, "device memory", floats)),
            stream,
        })
    }
}

impl Device for Cuda {
    fn run(&mut self, input: &[f32], plan: &Plan) -> Result<Vec<f32>> {
        self.stream.memcpy_htod(input, &mut self.arena)?;
        plan.launch(|step| {
            let (args, workgroups) = (Args(step.args.words()), step.workgroups());
            let config = LaunchConfig {
                grid_dim: workgroups.into(),
                block_dim: (64, 1, 1),
                shared_mem_bytes: 0,
            };
            let mut builder = self
                .stream
                .launch_builder(&self.functions[step.op as usize]);
            builder.arg(&self.weights).arg(&mut self.arena).arg(&args);
            let zone = step.zone(&self.kernels).workgroups(workgroups);
            // SAFETY: these are the kernel's parameters, and the plan keeps it inside both buffers.
            let launch = || unsafe { builder.launch(config) };
            self.timer.launch(zone, launch)?;
            Ok(())
        })?;
        let embedding = self.stream.clone_dtoh(&self.arena.slice(RESULT..))?;
        self.stream.synchronize()?;
        self.timer.collect();
        Ok(embedding)
    }
}
