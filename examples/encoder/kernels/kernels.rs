//! The CPU kernels.

use crate::plan::Args;
use crate::sizes::{HEADS, HIDDEN};
use crate::weights::PANEL;

const HEAD: usize = HIDDEN / HEADS;

pub fn embedding(weights: &[f32], arena: &mut [f32], args: Args) {
    let (ids, output) = split(arena, args, args.rows);
    let positions = weights[args.bias as usize..].chunks(HIDDEN);
    for ((row, &id), position) in output.chunks_mut(HIDDEN).zip(ids).zip(positions) {
        let word = &weights[args.weight as usize + id as usize * HIDDEN..];
        for ((value, word), position) in row.iter_mut().zip(word).zip(position) {
            *value = word + position;
        }
    }
}

pub fn layer_norm(weights: &[f32], arena: &mut [f32], args: Args) {
    let scale = &weights[args.weight as usize..];
    let shift = &weights[args.bias as usize..];
    for row in in_place(arena, args).chunks_mut(HIDDEN) {
        let mean = dot(row, &[1.0; HIDDEN]) / HIDDEN as f32;
        row.iter_mut().for_each(|value| *value -= mean);
        let deviation = (dot(row, row) / HIDDEN as f32 + 1e-12).sqrt();
        for ((value, scale), shift) in row.iter_mut().zip(scale).zip(shift) {
            *value = *value / deviation * scale + shift;
        }
    }
}

pub fn matmul(weights: &[f32], arena: &mut [f32], args: Args) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(weights: &[f32], arena: &mut [f32], args: Args) {
            multiply::<true>(weights, arena, args);
        }
        // SAFETY: the processor has both features.
        return unsafe { with_avx2(weights, arena, args) };
    }
    multiply::<{ cfg!(target_arch = "aarch64") }>(weights, arena, args);
}

/// One panel of the matrix at a time, and four rows at a time, whose sums stay in registers.
#[inline(always)]
fn multiply<const FUSED: bool>(weights: &[f32], arena: &mut [f32], args: Args) {
    let (rows, k, n) = (args.rows as usize, args.k as usize, args.n as usize);
    let (input, output) = split(arena, args, args.rows);
    for column in (0..n).step_by(PANEL) {
        let panel = &weights[args.weight as usize + column * k..][..PANEL * k];
        let bias = &weights[args.bias as usize + column..][..PANEL];
        for top in (0..rows).step_by(4) {
            // Past the last row, that row is computed again and not stored.
            let row = |offset: usize| &input[(top + offset).min(rows - 1) * k..][..k];
            let sums = tile::<FUSED>([row(0), row(1), row(2), row(3)], panel.as_chunks().0);
            for (row, sums) in (top..rows).zip(sums) {
                let values = output[row * n + column..].iter_mut();
                for ((value, sum), bias) in values.zip(sums).zip(bias) {
                    *value = sum + bias + if args.accumulate == 1 { *value } else { 0.0 };
                }
            }
        }
    }
}

#[inline(always)]
fn tile<const FUSED: bool>(rows: [&[f32]; 4], panel: &[[f32; PANEL]]) -> [[f32; PANEL]; 4] {
    #[inline(always)]
    fn add<const FUSED: bool>(sums: &mut [f32; PANEL], x: f32, weights: &[f32; PANEL]) {
        for i in 0..PANEL {
            sums[i] = if FUSED {
                x.mul_add(weights[i], sums[i])
            } else {
                x * weights[i] + sums[i]
            };
        }
    }
    let [mut a, mut b, mut c, mut d] = [[0.0; PANEL]; 4];
    for (i, weights) in panel.iter().enumerate() {
        add::<FUSED>(&mut a, rows[0][i], weights);
        add::<FUSED>(&mut b, rows[1][i], weights);
        add::<FUSED>(&mut c, rows[2][i], weights);
        add::<FUSED>(&mut d, rows[3][i], weights);
    }
    [a, b, c, d]
}

pub fn attention(_: &[f32], arena: &mut [f32], args: Args) {
    let (qkv, output) = split(arena, args, args.rows);
    let mut scores = [0.0; crate::MAX_TOKENS];
    let scores = &mut scores[..args.rows as usize];
    for (index, result) in output.as_chunks_mut::<HEAD>().0.iter_mut().enumerate() {
        // Part 0 of a row is its queries, 1 its keys and 2 its values.
        let head = |row, part| &qkv[(3 * row + part) * HIDDEN + index % HEADS * HEAD..][..HEAD];
        let query = head(index / HEADS, 0);
        for (row, score) in scores.iter_mut().enumerate() {
            *score = dot(query, head(row, 1)) / (HEAD as f32).sqrt();
        }
        let largest = scores.iter().copied().fold(f32::MIN, f32::max);
        scores.iter_mut().for_each(|s| *s = (*s - largest).exp());
        let total: f32 = scores.iter().sum();
        let mut sums = [0.0; HEAD];
        for (row, score) in scores.iter().enumerate() {
            for (sum, value) in sums.iter_mut().zip(head(row, 2)) {
                *sum += score * value;
            }
        }
        *result = sums.map(|sum| sum / total);
    }
}

pub fn gelu(_: &[f32], arena: &mut [f32], args: Args) {
    for x in in_place(arena, args) {
        // The error function, to 3e-7 (Abramowitz and Stegun, 7.1.28).
        let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
        let terms = [
            4.30638e-5,
            2.765672e-4,
            1.520143e-4,
            9.270527e-3,
            4.228201e-2,
            7.052308e-2,
            1.0,
        ];
        let erf = 1.0
            - terms
                .iter()
                .fold(0.0, |sum, term| sum * z + term)
                .recip()
                .powi(16);
        *x = 0.5 * (*x + x.abs() * erf);
    }
}

pub fn pooling(_: &[f32], arena: &mut [f32], args: Args) {
    let (input, output) = split(arena, args, 1);
    output.fill(0.0);
    for row in input.chunks(HIDDEN) {
        output.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
    }
    let length = dot(output, output).sqrt();
    output.iter_mut().for_each(|value| *value /= length);
}

/// In eight lanes, which the compiler can vectorise.
#[inline]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut lanes = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        lanes = std::array::from_fn(|i| lanes[i] + a[i] * b[i]);
    }
    lanes.iter().sum()
}

fn split(arena: &mut [f32], args: Args, output_rows: u32) -> (&[f32], &mut [f32]) {
    let input = args.source as usize..(args.source + args.rows * args.k) as usize;
    let output = args.target as usize..(args.target + output_rows * args.n) as usize;
    let [input, output] = arena
        .get_disjoint_mut([input, output])
        .expect("a valid plan");
    (input, output)
}

fn in_place(arena: &mut [f32], args: Args) -> &mut [f32] {
    &mut arena[args.target as usize..][..(args.rows * args.n) as usize]
}
