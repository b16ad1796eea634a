//! The model that the GPU examples run: `tests/fixtures/mlp.mlir`, with made-up weights.
//!
//! It has four kernels: a matmul, bias and ReLU, a second matmul, and a softmax.

/// Elements in each buffer: the input, `w0`, `b0`, `w1`, and then each kernel's output.
const LENGTHS: [usize; 8] = [
    64 * 128,
    128 * 256,
    256,
    256 * 32,
    64 * 256,
    64 * 256,
    64 * 32,
    64 * 32,
];

/// The buffers that each kernel binds.
pub const BINDINGS: [&[usize]; 4] = [&[0, 1, 4], &[4, 2, 5], &[5, 3, 6], &[6, 7]];

/// The floating-point operations in each kernel.
pub const FLOPS: [u64; 4] = [
    2 * 64 * 128 * 256,
    2 * 64 * 256,
    2 * 64 * 256 * 32,
    5 * 64 * 32,
];

/// The first contents of the buffers. The last is the output.
pub fn buffers() -> [Vec<f32>; 8] {
    std::array::from_fn(|buffer| {
        let value =
            |index: usize| ((index * index + 31 * index + 7 * buffer) % 251) as f32 / 500.0 - 0.25;
        (0..LENGTHS[buffer]).map(value).collect()
    })
}

/// The largest difference between `output` and what the host computes. A NaN counts as infinite.
pub fn error(output: &[f32]) -> f32 {
    let [x, w0, b0, w1, ..] = buffers();
    let dense = |row: &[f32], weights: &[f32]| -> Vec<f32> {
        let width = weights.len() / row.len();
        let column = |j| {
            row.iter()
                .zip(weights[j..].iter().step_by(width))
                .map(|(a, b)| a * b)
                .sum()
        };
        (0..width).map(column).collect()
    };
    let expected = x.chunks(128).flat_map(|row| {
        let hidden = dense(row, &w0).into_iter().zip(&b0);
        let hidden: Vec<_> = hidden
            .map(|(value, bias)| (value + bias).max(0.0))
            .collect();
        let powers: Vec<_> = dense(&hidden, &w1).into_iter().map(f32::exp).collect();
        let sum: f32 = powers.iter().sum();
        powers.into_iter().map(move |power| power / sum)
    });
    assert_eq!(output.len(), LENGTHS[7]);
    let errors = expected
        .zip(output)
        .map(|(expected, got)| (expected - got).abs());
    errors
        .map(|error| error.min(f32::INFINITY))
        .fold(0.0, f32::max)
}
