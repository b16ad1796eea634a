//! What the three devices have in common.

use anyhow::Result;

use crate::plan::Plan;

/// Something that holds the weights and an arena, and has a kernel for each [`Op`](crate::Op).
pub trait Device {
    /// Copies `input` to the arena's start, runs `plan`, and returns the embedding at
    /// [`RESULT`](crate::RESULT).
    fn run(&mut self, input: &[f32], plan: &Plan) -> Result<Vec<f32>>;
}
