//! The CPU device: Rust functions on the calling thread.

#[path = "../kernels/kernels.rs"]
mod kernels;

use anyhow::Result;
use kernelscope::executable::{Executable, Export};
use kernelscope::{Kernel, Profiler};

use crate::device::{Allocation, Device};
use crate::plan::{ARENA_LEN, Op, Plan, RESULT};
use crate::weights::Weights;

/// Runs the kernels on the calling thread.
#[derive(Debug)]
pub struct Cpu<'a> {
    weights: &'a [f32],
    arena: Vec<f32>,
    kernels: [Kernel; 6],
    _buffers: [Allocation; 2],
}

impl<'a> Cpu<'a> {
    /// Tells the profiler about the kernels and their source.
    pub fn new(profiler: &Profiler, weights: &'a Weights) -> Self {
        let source = include_str!("../kernels/kernels.rs");
        let mut executable = Executable::builder().source("kernels.rs", source);
        for (name, kind) in Op::NAMES.into_iter().zip(Op::KINDS) {
            executable = executable.export(Export::new(name).in_file("kernels.rs").with_tag(kind));
        }
        let kernels = profiler.load("encoder", &executable.build());
        Self {
            weights: weights.data(),
            arena: vec![0.0; ARENA_LEN],
            kernels: Op::NAMES.map(|name| kernels.by_name(name)),
            _buffers: [weights.data().len(), ARENA_LEN]
                .map(|floats| Allocation::new(profiler, "host memory", floats)),
        }
    }
}

impl Device for Cpu<'_> {
    fn run(&mut self, input: &[f32], plan: &Plan) -> Result<Vec<f32>> {
        self.arena[..input.len()].copy_from_slice(input);
        plan.launch(|step| {
            let kernel = match step.op {
                Op::Embedding => kernels::embedding,
                Op::LayerNorm => kernels::layer_norm,
                Op::Matmul => kernels::matmul,
                Op::Attention => kernels::attention,
                Op::Gelu => kernels::gelu,
                Op::Pooling => kernels::pooling,
            };
            let zone = step.zone(&self.kernels);
            zone.run(|| kernel(self.weights, &mut self.arena, step.args));
            Ok(())
        })?;
        Ok(self.arena[RESULT..].to_vec())
    }
}
