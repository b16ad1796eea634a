//! The CPU device: Rust functions on the calling thread.

#[path = "../kernels/kernels.rs"]
mod kernels;

use anyhow::Result;
use kernelscope::executable::{Executable, Export};
use kernelscope::{Kernel, Profiler};

use crate::{ARENA_LEN, Device, Op, RESULT, Step, Weights};

/// Runs the kernels on the calling thread.
#[derive(Debug)]
pub struct Cpu<'a> {
    weights: &'a [f32],
    arena: Vec<f32>,
    kernels: [Kernel; 6],
}

impl<'a> Cpu<'a> {
    /// Tells the profiler about the kernels and their source.
    pub fn new(profiler: &Profiler, weights: &'a Weights) -> Self {
        let source = include_str!("../kernels/kernels.rs");
        let mut executable = Executable::builder().source("kernels.rs", source);
        for name in Op::NAMES {
            executable = executable.export(Export::new(name).in_file("kernels.rs"));
        }
        let kernels = profiler.load("encoder", &executable.build());
        Self {
            weights: weights.data(),
            arena: vec![0.0; ARENA_LEN],
            kernels: Op::NAMES.map(|name| kernels.by_name(name)),
        }
    }
}

impl Device for Cpu<'_> {
    fn run(&mut self, input: &[f32], steps: &[Step]) -> Result<Vec<f32>> {
        self.arena[..input.len()].copy_from_slice(input);
        for step in steps {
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
        }
        Ok(self.arena[RESULT..].to_vec())
    }
}
