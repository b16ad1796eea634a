//! A small runtime for all-MiniLM-L6-v2, as a worked example of kernelscope.
//!
//! An inference is a [`Plan`] of launches over two buffers of floats: the [`Weights`], and an arena of
//! activations. A [`Device`] has six kernels, and runs the plan.

mod cpu;
mod device;
mod plan;
mod sizes;
mod weights;

use anyhow::{Result, ensure};
use kernelscope::{Kernel, Profiler};

pub use cpu::Cpu;
pub use device::{Allocation, Device};
pub use plan::{ARENA_LEN, Args, Op, Plan, RESULT, Step};
pub use sizes::{HIDDEN, MAX_TOKENS, VOCABULARY};
pub use weights::Weights;

/// Embeds one sentence at a time.
#[expect(missing_debug_implementations, reason = "a device is opaque")]
pub struct Encoder<'a> {
    profiler: &'a Profiler,
    weights: &'a Weights,
    device: Box<dyn Device + 'a>,
    /// The regions of an inference and of each layer.
    inference: Kernel,
    layers: Vec<Kernel>,
}

impl<'a> Encoder<'a> {
    /// `device` must have been made with the same weights.
    pub fn new(profiler: &'a Profiler, weights: &'a Weights, device: impl Device + 'a) -> Self {
        let layer = |index| profiler.region(&format!("layer {index}"));
        Self {
            profiler,
            weights,
            device: Box::new(device),
            inference: profiler.region("inference"),
            layers: (0..weights.layers.len()).map(layer).collect(),
        }
    }

    /// The unit-length embedding of a sentence's token ids. Each call is a frame and a region.
    pub fn embed(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        let count = tokens.len();
        ensure!(
            (1..=MAX_TOKENS).contains(&count),
            "{count} tokens: the range is 1 to {MAX_TOKENS}"
        );
        let known = |&id: &u32| (id as usize) < VOCABULARY;
        ensure!(
            tokens.iter().all(known),
            "a token id is outside the vocabulary"
        );

        // Floats hold these ids exactly, so one buffer serves for everything.
        let input: Vec<f32> = tokens.iter().map(|&id| id as f32).collect();
        let plan = Plan::new(self.weights, &self.layers, count);
        let inference = self.inference.zone();
        let embedding = inference.run(|| self.device.run(&input, &plan))?;
        self.profiler.frame();
        Ok(embedding)
    }
}
