//! A small runtime for all-MiniLM-L6-v2, as a worked example of kernelscope.
//!
//! An inference is a list of [`Step`]s over two buffers of floats: the [`Weights`], and an arena of
//! activations. A [`Device`] has six kernels, and runs the list.

mod cpu;
mod plan;
mod weights;

use anyhow::{Result, ensure};
use kernelscope::Profiler;

pub use cpu::Cpu;
pub use plan::{ARENA_LEN, Args, Op, RESULT, Step};
pub use weights::Weights;

/// The width of an embedding.
pub const HIDDEN: usize = 384;
/// The longest input, as in sentence-transformers.
pub const MAX_TOKENS: usize = 256;
/// How many tokens there are.
pub const VOCABULARY: usize = 30522;
const HEADS: usize = 12;
const INTERMEDIATE: usize = 1536;
const POSITIONS: usize = 512;

/// Something that holds the weights and an arena, and has a kernel for each [`Op`].
pub trait Device {
    /// Copies `input` to the arena's start, runs `steps`, and returns the embedding at [`RESULT`].
    fn run(&mut self, input: &[f32], steps: &[Step]) -> Result<Vec<f32>>;
}

/// Embeds one sentence at a time.
#[expect(missing_debug_implementations, reason = "a device is opaque")]
pub struct Encoder<'a> {
    profiler: &'a Profiler,
    weights: &'a Weights,
    device: Box<dyn Device + 'a>,
}

impl<'a> Encoder<'a> {
    /// `device` must have been made with the same weights.
    pub fn new(profiler: &'a Profiler, weights: &'a Weights, device: impl Device + 'a) -> Self {
        Self {
            profiler,
            weights,
            device: Box::new(device),
        }
    }

    /// The unit-length embedding of a sentence's token ids. Each call is a Tracy frame.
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
        let embedding = self.device.run(&input, &plan::plan(self.weights, count))?;
        self.profiler.frame();
        Ok(embedding)
    }
}
