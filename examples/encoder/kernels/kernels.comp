// The Vulkan kernels. `scripts/encoder-check --write` compiles each to its own SPIR-V module, by
// defining its name as `main`.
#version 450

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Weights { float weights[]; };
layout(binding = 1) buffer Arena { float arena[]; };
layout(push_constant) uniform Args { uint rows, k, n, source, target, weight, bias, accumulate; };

const uint HIDDEN = 384, HEAD = 32, PANEL = 16, THREADS = 64;

shared float partial[THREADS];

float workgroup_sum(float value) {
    partial[gl_LocalInvocationID.x] = value;
    barrier();
    float sum = 0.0;
    for (uint i = 0; i < THREADS; i++) sum += partial[i];
    barrier();
    return sum;
}

// A thread per element.
void embedding() {
    uint column = gl_GlobalInvocationID.x, row = gl_WorkGroupID.y;
    uint word = weight + uint(arena[source + row]) * n;
    arena[target + row * n + column] = weights[word + column] + weights[bias + row * n + column];
}

// A workgroup per row.
void layer_norm() {
    uint row = target + gl_WorkGroupID.x * HIDDEN, first = gl_LocalInvocationID.x;
    float sum = 0.0, squares = 0.0;
    for (uint i = first; i < HIDDEN; i += THREADS) sum += arena[row + i];
    float mean = workgroup_sum(sum) / HIDDEN;
    for (uint i = first; i < HIDDEN; i += THREADS) {
        squares += (arena[row + i] - mean) * (arena[row + i] - mean);
    }
    float deviation = sqrt(workgroup_sum(squares) / HIDDEN + 1e-12);
    for (uint i = first; i < HIDDEN; i += THREADS) {
        arena[row + i] = (arena[row + i] - mean) / deviation * weights[weight + i] + weights[bias + i];
    }
}

// A thread per column of four rows. Past the last row, that row is computed again and not stored.
void matmul() {
    uint column = gl_GlobalInvocationID.x, top = gl_WorkGroupID.y * 4;
    uint panel = weight + column / PANEL * PANEL * k + column % PANEL;
    uvec4 row = source + min(top + uvec4(0, 1, 2, 3), rows - 1) * k;
    vec4 sums = vec4(weights[bias + column]);
    for (uint i = 0; i < k; i++) {
        vec4 x = vec4(arena[row.x + i], arena[row.y + i], arena[row.z + i], arena[row.w + i]);
        sums += x * weights[panel + i * PANEL];
    }
    for (uint i = 0; i < 4 && top + i < rows; i++) {
        uint at = target + (top + i) * n + column;
        arena[at] = sums[i] + (accumulate == 1 ? arena[at] : 0.0);
    }
}

// A thread per query and head. The softmax is rescaled whenever a larger score appears.
void attention() {
    uint row = gl_GlobalInvocationID.x, head = gl_WorkGroupID.y * HEAD;
    if (row >= rows) return;
    float query[HEAD], sums[HEAD], largest = -1e30, total = 0.0;
    for (uint i = 0; i < HEAD; i++) {
        query[i] = arena[source + row * k + head + i] / sqrt(float(HEAD));
        sums[i] = 0.0;
    }
    for (uint other = 0; other < rows; other++) {
        uint key = source + other * k + HIDDEN + head, value = key + HIDDEN;
        float score = 0.0;
        for (uint i = 0; i < HEAD; i++) score += query[i] * arena[key + i];
        float larger = max(largest, score), keep = exp(largest - larger), share = exp(score - larger);
        for (uint i = 0; i < HEAD; i++) sums[i] = sums[i] * keep + share * arena[value + i];
        total = total * keep + share;
        largest = larger;
    }
    for (uint i = 0; i < HEAD; i++) arena[target + row * n + head + i] = sums[i] / total;
}

// A thread per element.
void gelu() {
    uint at = target + gl_WorkGroupID.y * n + gl_GlobalInvocationID.x;
    float x = arena[at], z = abs(x) * 0.70710678;
    // The error function, to 3e-7 (Abramowitz and Stegun, 7.1.28).
    float tail = 1.520143e-4 + z * (2.765672e-4 + z * 4.30638e-5);
    float rest = 1.0 / (1.0 + z * (7.052308e-2 + z * (4.228201e-2 + z * (9.270527e-3 + z * tail))));
    for (uint i = 0; i < 4; i++) rest *= rest;
    arena[at] = 0.5 * (x + abs(x) * (1.0 - rest));
}

// One workgroup.
void pooling() {
    uint first = gl_LocalInvocationID.x;
    float squares = 0.0;
    for (uint i = first; i < HIDDEN; i += THREADS) {
        float sum = 0.0;
        for (uint row = 0; row < rows; row++) sum += arena[source + row * HIDDEN + i];
        arena[target + i] = sum;
        squares += sum * sum;
    }
    float norm = sqrt(workgroup_sum(squares));
    for (uint i = first; i < HIDDEN; i += THREADS) arena[target + i] /= norm;
}
