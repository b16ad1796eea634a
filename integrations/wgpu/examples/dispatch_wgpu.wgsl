@group(0) @binding(0) var<storage, read_write> values: array<u32>;

@compute @workgroup_size(64)
fn count_up(@builtin(global_invocation_id) id: vec3u) {
    values[id.x] = id.x;
}

@compute @workgroup_size(64)
fn square(@builtin(global_invocation_id) id: vec3u) {
    values[id.x] *= values[id.x];
}

@compute @workgroup_size(64)
fn count_bits(@builtin(global_invocation_id) id: vec3u) {
    var count = 0u;
    for (var rest = values[id.x]; rest != 0u; rest >>= 1u) {
        count += rest & 1u;
    }
    values[id.x] = count;
}
