//! The kernels of a one-layer classifier. Matrices are row-major.

/// `out = a * b`, where `b` and `out` have `columns` columns.
pub fn matmul(a: &[f32], b: &[f32], out: &mut [f32], columns: usize) {
    let depth = b.len() / columns;
    for (a_row, out_row) in a.chunks(depth).zip(out.chunks_mut(columns)) {
        out_row.fill(0.0);
        for (a, b_row) in a_row.iter().zip(b.chunks(columns)) {
            for (sum, b) in out_row.iter_mut().zip(b_row) {
                *sum += a * b;
            }
        }
    }
}

/// Adds `bias` to each row, and clamps at zero.
pub fn bias_relu(x: &mut [f32], bias: &[f32]) {
    for row in x.chunks_mut(bias.len()) {
        for (value, bias) in row.iter_mut().zip(bias) {
            *value = (*value + bias).max(0.0);
        }
    }
}

/// Turns each row into probabilities.
pub fn softmax(x: &mut [f32], columns: usize) {
    for row in x.chunks_mut(columns) {
        let largest = row.iter().copied().fold(f32::MIN, f32::max);
        row.iter_mut().for_each(|x| *x = (*x - largest).exp());
        let total: f32 = row.iter().sum();
        row.iter_mut().for_each(|x| *x /= total);
    }
}
