"""Runs six dispatches of two kernels in one pass of wgpu-py, three times, and prints the result."""

import importlib

SHADER = """
@group(0) @binding(0) var<storage, read_write> values: array<u32>;

@compute @workgroup_size(4)
fn increment(@builtin(global_invocation_id) id: vec3<u32>) { values[id.x] += 1u; }

@compute @workgroup_size(4)
fn twice(@builtin(global_invocation_id) id: vec3<u32>) { values[id.x] *= 2u; }
"""


def compute() -> list[int]:
    # It is installed only where this runs.
    wgpu = importlib.import_module("wgpu")
    adapters = wgpu.gpu.enumerate_adapters_sync()
    adapter = next(each for each in adapters if each.info["backend_type"] == "Vulkan")
    device = adapter.request_device_sync()
    module = device.create_shader_module(code=SHADER)
    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    values = device.create_buffer(size=32, usage=usage)

    kernels = {}
    for name in ["increment", "twice"]:
        stage = {"module": module, "entry_point": name}
        pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
        entries = [{"binding": 0, "resource": {"buffer": values}}]
        layout = pipeline.get_bind_group_layout(0)
        group = device.create_bind_group(layout=layout, entries=entries)
        kernels[name] = (pipeline, group)

    for _ in range(3):
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        for name in ["increment", "increment", "twice"] * 2:
            compute.set_pipeline(kernels[name][0])
            compute.set_bind_group(0, kernels[name][1])
            compute.dispatch_workgroups(2)
        compute.end()
        device.queue.submit([encoder.finish()])
    return list(device.queue.read_buffer(values).cast("I"))


if __name__ == "__main__":
    print(compute())
