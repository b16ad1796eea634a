//! Launches as a runtime writes them.

use std::hint::black_box;
use std::time::Duration;

use kernelscope::executable::{Executable, Export};
use kernelscope::{Kernel, Kernels, Options, Profiler, Zone};

use crate::compare::time;

/// 60 bytes, as IREE's names often are.
pub const NAME: &str = "main_dispatch_12_batch_matmul_transpose_b_12x128x128x32_f32_";
/// The kernel's file.
pub const FILE: &str = "model.mlir";

/// A profiler with one kernel. Its backlog has no limit, so that no case gains by being skipped.
pub fn load(options: Options) -> (Profiler, Kernels) {
    load_with_backlog(options, u64::MAX)
}

/// The same with this backlog.
pub fn load_with_backlog(options: Options, backlog: u64) -> (Profiler, Kernels) {
    let executable = Executable::builder()
        .source(FILE, "text")
        .export(Export::new(NAME).at(FILE, 1))
        .build();
    let profiler = Profiler::new(options.backlog(backlog)).unwrap();
    let kernels = profiler.load("model", &executable);
    (profiler, kernels)
}

/// How long `count` calls of `launch` take. Each is given its number.
#[inline(never)]
pub fn repeat(count: u32, mut launch: impl FnMut(u32)) -> Duration {
    time(|| {
        for at in 0..count {
            launch(at);
        }
    })
}

/// Stands for a kernel: the compiler must assume that it changes any memory.
#[inline(always)]
pub fn work() {
    black_box(());
}

/// The extents of a matrix product, which the compiler does not know. As in a real model, they differ
/// from one launch to the next: there are eight in turn, each with a workgroup count of its own.
#[inline(always)]
pub fn extents(launch: u32) -> [usize; 3] {
    black_box([128 + 32 * (launch as usize % 8), 384, 1536])
}

/// A matrix product's FLOPs and bytes.
#[inline(always)]
pub fn cost([m, n, k]: [usize; 3]) -> (u64, u64) {
    ((2 * m * n * k) as u64, (4 * (m * k + k * n + m * n)) as u64)
}

/// A launch with its facts: workgroups, FLOPs and bytes.
#[inline(always)]
pub fn with_facts<'a>(kernel: Kernel, extents: [usize; 3]) -> Zone<'a> {
    let (flops, bytes) = cost(extents);
    let zone = black_box(kernel).zone().flops(flops).bytes(bytes);
    zone.workgroups([extents[0] as u32 / 8, extents[1] as u32 / 8, 1])
}

/// Runs `launches` in a layer of an inference.
pub fn in_regions<R>(profiler: &Profiler, launches: impl FnOnce() -> R) -> R {
    let _inference = profiler.region("inference").zone().enter();
    profiler.region("layer 0").zone().run(launches)
}
