//! What the three devices have in common.

use anyhow::Result;
use kernelscope::{Memory, Profiler};

use crate::plan::Plan;

/// Something that holds the weights and an arena, and has a kernel for each [`Op`](crate::Op).
pub trait Device {
    /// Copies `input` to the arena's start, runs `plan`, and returns the embedding at
    /// [`RESULT`](crate::RESULT).
    fn run(&mut self, input: &[f32], plan: &Plan) -> Result<Vec<f32>>;
}

/// Tells the profiler that a buffer is in use, until this drops.
#[derive(Debug)]
pub struct Allocation {
    memory: Memory,
    bytes: u64,
}

impl Allocation {
    /// A buffer of `floats` floats, in the memory of that name.
    pub fn new(profiler: &Profiler, memory: &str, floats: usize) -> Self {
        let (memory, bytes) = (profiler.memory(memory), 4 * floats as u64);
        memory.allocated(bytes);
        Self { memory, bytes }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.memory.freed(self.bytes);
    }
}
