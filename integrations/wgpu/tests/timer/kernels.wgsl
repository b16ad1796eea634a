override STEP = 1u;
@group(0) @binding(0) var<storage, read_write> cells: array<u32, 2>;

@compute @workgroup_size(1)
fn count() {
    cells[0] += STEP;
}

@compute @workgroup_size(1)
fn main() {
    for (var round = 0u; round < 30000u; round++) {
        cells[1] = cells[1] * 1664525u + 1013904223u;
    }
}
