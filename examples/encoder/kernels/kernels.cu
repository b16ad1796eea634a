// The CUDA kernels. `scripts/encoder-check --write` compiles them to kernels.ptx.

typedef unsigned int uint;

struct Args {
    uint rows, k, n, source, target, weight, bias, accumulate;
};

constexpr uint HIDDEN = 384, HEAD = 32, PANEL = 16, THREADS = 64;

static __device__ float block_sum(float value) {
    __shared__ float partial[THREADS];
    partial[threadIdx.x] = value;
    __syncthreads();
    float sum = 0.0f;
    for (uint i = 0; i < THREADS; i++) sum += partial[i];
    __syncthreads();
    return sum;
}

// A thread per element.
extern "C" __global__ void embedding(const float *weights, float *arena, Args a) {
    uint column = blockIdx.x * THREADS + threadIdx.x, row = blockIdx.y;
    const float *word = weights + a.weight + (uint)arena[a.source + row] * a.n;
    arena[a.target + row * a.n + column] = word[column] + weights[a.bias + row * a.n + column];
}

// A block per row.
extern "C" __global__ void layer_norm(const float *weights, float *arena, Args a) {
    float *row = arena + a.target + blockIdx.x * HIDDEN, sum = 0.0f, squares = 0.0f;
    for (uint i = threadIdx.x; i < HIDDEN; i += THREADS) sum += row[i];
    float mean = block_sum(sum) / HIDDEN;
    for (uint i = threadIdx.x; i < HIDDEN; i += THREADS) squares += (row[i] - mean) * (row[i] - mean);
    float deviation = sqrtf(block_sum(squares) / HIDDEN + 1e-12f);
    for (uint i = threadIdx.x; i < HIDDEN; i += THREADS) {
        row[i] = (row[i] - mean) / deviation * weights[a.weight + i] + weights[a.bias + i];
    }
}

// A thread per column of four rows. Past the last row, that row is computed again and not stored.
extern "C" __global__ void matmul(const float *weights, float *arena, Args a) {
    uint column = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * 4;
    const float *panel = weights + a.weight + column / PANEL * PANEL * a.k + column % PANEL;
    float sums[4] = {};
    for (uint i = 0; i < a.k; i++) {
        for (uint r = 0; r < 4; r++) {
            sums[r] += arena[a.source + min(top + r, a.rows - 1) * a.k + i] * panel[i * PANEL];
        }
    }
    for (uint r = 0; r < 4; r++) {
        if (top + r >= a.rows) break;
        float *out = arena + a.target + (top + r) * a.n + column;
        *out = sums[r] + weights[a.bias + column] + (a.accumulate ? *out : 0.0f);
    }
}

// A thread per query and head. The softmax is rescaled whenever a larger score appears.
extern "C" __global__ void attention(const float *, float *arena, Args a) {
    uint row = blockIdx.x * THREADS + threadIdx.x;
    if (row >= a.rows) return;
    const float *head = arena + a.source + blockIdx.y * HEAD, *query = head + row * a.k;
    float sums[HEAD] = {}, largest = -1e30f, total = 0.0f;
    for (uint other = 0; other < a.rows; other++) {
        const float *key = head + other * a.k + HIDDEN, *value = key + HIDDEN;
        float score = 0.0f;
        for (uint i = 0; i < HEAD; i++) score += query[i] * key[i];
        score /= sqrtf((float)HEAD);
        float larger = fmaxf(largest, score);
        float keep = expf(largest - larger), share = expf(score - larger);
        for (uint i = 0; i < HEAD; i++) sums[i] = sums[i] * keep + share * value[i];
        total = total * keep + share;
        largest = larger;
    }
    float *out = arena + a.target + row * a.n + blockIdx.y * HEAD;
    for (uint i = 0; i < HEAD; i++) out[i] = sums[i] / total;
}

// A thread per element.
extern "C" __global__ void gelu(const float *, float *arena, Args a) {
    float *x = arena + a.target + blockIdx.y * a.n + blockIdx.x * THREADS + threadIdx.x;
    *x *= 0.5f * (1.0f + erff(*x * 0.70710678f));
}

// One block.
extern "C" __global__ void pooling(const float *, float *arena, Args a) {
    float *out = arena + a.target, squares = 0.0f;
    for (uint i = threadIdx.x; i < HIDDEN; i += THREADS) {
        float sum = 0.0f;
        for (uint row = 0; row < a.rows; row++) sum += arena[a.source + row * HIDDEN + i];
        out[i] = sum;
        squares += sum * sum;
    }
    float norm = sqrtf(block_sum(squares));
    for (uint i = threadIdx.x; i < HIDDEN; i += THREADS) out[i] /= norm;
}
