//! One inference as a list of kernel launches, the same on every device.

use anyhow::Result;
use kernelscope::{Kernel, Zone};

use crate::sizes::{HEADS, HIDDEN, INTERMEDIATE, MAX_TOKENS};
use crate::weights::{Layer, Offsets, Weights};

// Where each activation starts in the arena.
const TOKENS: usize = 0;
const STATE: usize = TOKENS + MAX_TOKENS;
const QKV: usize = STATE + MAX_TOKENS * HIDDEN;
const CONTEXT: usize = QKV + MAX_TOKENS * 3 * HIDDEN;
const WIDE: usize = CONTEXT + MAX_TOKENS * HIDDEN;
/// Where an inference leaves its embedding.
pub const RESULT: usize = WIDE + MAX_TOKENS * INTERMEDIATE;
/// How many floats the arena holds.
pub const ARENA_LEN: usize = RESULT + HIDDEN;

/// The kernels.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// Looks up each token, and adds its position.
    Embedding,
    /// Normalises each row of the output in place.
    LayerNorm,
    /// A linear layer.
    Matmul,
    /// Self-attention over rows that hold a query, a key and a value.
    Attention,
    /// The activation function, in place.
    Gelu,
    /// The mean of the rows, scaled to unit length.
    Pooling,
}

impl Op {
    /// Each kernel's name in the three source files, indexed by `op as usize`.
    pub const NAMES: [&str; 6] = [
        "embedding",
        "layer_norm",
        "matmul",
        "attention",
        "gelu",
        "pooling",
    ];

    /// Each kernel's kind, in the same order.
    pub(crate) const KINDS: [&str; 6] = [
        "lookup",
        "reduction",
        "contraction",
        "contraction",
        "elementwise",
        "reduction",
    ];
}

/// What every kernel receives. The GPU sources declare the same struct.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Args {
    pub(crate) rows: u32,
    /// The widths of an input and an output row.
    pub(crate) k: u32,
    pub(crate) n: u32,
    /// Offsets into the arena.
    pub(crate) source: u32,
    pub(crate) target: u32,
    /// Offsets into the weights.
    pub(crate) weight: u32,
    pub(crate) bias: u32,
    /// 1 if a matmul adds to its output, which makes the residual connection.
    pub(crate) accumulate: u32,
}

impl Args {
    /// As the words that a GPU kernel takes.
    pub fn words(self) -> [u32; 8] {
        let Self {
            rows,
            k,
            n,
            source,
            target,
            weight,
            bias,
            accumulate,
        } = self;
        [rows, k, n, source, target, weight, bias, accumulate]
    }
}

/// One launch.
#[derive(Debug)]
pub struct Step {
    /// Which kernel.
    pub op: Op,
    /// Its arguments.
    pub args: Args,
    /// Its part in the model.
    role: &'static str,
}

impl Step {
    /// This launch's zone, given a device's kernels in the order of [`Op::NAMES`].
    pub fn zone(&self, kernels: &[Kernel; 6]) -> Zone<'_> {
        let [rows, k, n] = [self.args.rows, self.args.k, self.args.n].map(|n| n as usize);
        // Nominal costs: the arithmetic of the formula, and each float read or written once.
        let (flops, floats) = match self.op {
            Op::Embedding => (rows * n, 3 * rows * n),
            Op::LayerNorm => (8 * rows * n, 2 * rows * n + 2 * n),
            Op::Matmul => (2 * rows * k * n, rows * k + k * n + n + rows * n),
            Op::Attention => (4 * rows * rows * n, rows * k + rows * n),
            Op::Gelu => (20 * rows * n, 2 * rows * n),
            Op::Pooling => (rows * n + 3 * n, rows * n + n),
        };
        let zone = kernels[self.op as usize].zone();
        let zone = match self.op {
            Op::Matmul => zone.shape(&[rows, k, n]),
            _ => zone.shape(&[rows, n]),
        };
        let zone = zone.flops(flops as u64).bytes(4 * floats as u64);
        zone.text(&self.role)
    }

    /// The grid on a GPU, where every workgroup has 64 threads.
    pub fn workgroups(&self) -> [u32; 3] {
        let Args { rows, n, .. } = self.args;
        match self.op {
            Op::Embedding | Op::Gelu => [n / 64, rows, 1],
            Op::LayerNorm => [rows, 1, 1],
            Op::Matmul => [n / 64, rows.div_ceil(4), 1],
            Op::Attention => [rows.div_ceil(64), HEADS as u32, 1],
            Op::Pooling => [1, 1, 1],
        }
    }
}

/// The launches of one inference: BERT's encoder, then mean pooling.
#[derive(Debug)]
pub struct Plan {
    first: [Step; 2],
    /// Each layer's region, and its launches.
    layers: Vec<(Kernel, [Step; 8])>,
    last: Step,
}

impl Plan {
    /// The plan for `tokens` rows, given a region for each layer.
    #[rustfmt::skip] // One launch a line.
    pub(crate) fn new(weights: &Weights, regions: &[Kernel], tokens: usize) -> Self {
        // Each activation, and the width of its rows.
        let (ids, state, qkv) = ((TOKENS, 1), (STATE, HIDDEN), (QKV, 3 * HIDDEN));
        let (context, wide, result) = ((CONTEXT, HIDDEN), (WIDE, INTERMEDIATE), (RESULT, HIDDEN));
        let none = Offsets::default();

        let step = |op, role, (source, k), (target, n), at: Offsets| {
            let args = Args {
                rows: tokens as u32,
                k: k as u32,
                n: n as u32,
                source: source as u32,
                target: target as u32,
                weight: at.weight as u32,
                bias: at.bias as u32,
                accumulate: (target == STATE).into(),
            };
            Step { op, args, role }
        };
        let layer = |layer: &Layer| [
            step(Op::Matmul, "query, key, value", state, qkv, layer.qkv),
            step(Op::Attention, "12 heads", qkv, context, none),
            step(Op::Matmul, "attention output", context, state, layer.attention_out),
            step(Op::LayerNorm, "after attention", state, state, layer.attention_norm),
            step(Op::Matmul, "feed-forward up", state, wide, layer.up),
            step(Op::Gelu, "feed-forward", wide, wide, none),
            step(Op::Matmul, "feed-forward down", wide, state, layer.down),
            step(Op::LayerNorm, "after feed-forward", state, state, layer.output_norm),
        ];
        Self {
            first: [
                step(Op::Embedding, "words and positions", ids, state, weights.embedding),
                step(Op::LayerNorm, "after embedding", state, state, weights.embedding_norm),
            ],
            layers: regions.iter().copied().zip(weights.layers.iter().map(layer)).collect(),
            last: step(Op::Pooling, "mean", state, result, none),
        }
    }

    /// Calls `launch` for each step in order. A layer's steps are launched inside its region, which
    /// is all that the profiler needs to add their times to it, on any device.
    pub fn launch(&self, mut launch: impl FnMut(&Step) -> Result<()>) -> Result<()> {
        self.first.iter().try_for_each(&mut launch)?;
        for (region, steps) in &self.layers {
            let layer = region.zone();
            layer.run(|| steps.iter().try_for_each(&mut launch))?;
        }
        launch(&self.last)
    }
}
