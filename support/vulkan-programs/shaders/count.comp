#version 450
// Counts the workgroups that ran.

layout(local_size_x = 1) in;
layout(constant_id = 0) const uint STEP = 1;
layout(binding = 0) buffer Counter { uint workgroups; };

void main() {
    atomicAdd(workgroups, min(STEP, 1));
}
