//! Checks that, with `profile` off, an instrumented loop compiles to the machine code of a bare one.
//!
//! In a release build LLVM merges functions whose code is identical, so the two then have one
//! address. With `profile` on they must not, which shows that the check can fail.

use std::hint::black_box;
use std::process::ExitCode;

use kernelscope::device::Timeline;
use kernelscope::{Kernels, Profiler};

type Loop = fn(&Profiler, &Kernels, &Timeline, fn(usize) -> u64, usize) -> u64;

#[inline(never)]
fn bare(_: &Profiler, _: &Kernels, _: &Timeline, launch: fn(usize) -> u64, count: usize) -> u64 {
    let mut sum = 0;
    for step in 0..count {
        sum ^= launch(step);
        sum ^= launch(step + 1);
        sum ^= launch(step + 2);
    }
    sum
}

#[inline(never)]
fn instrumented(
    profiler: &Profiler,
    kernels: &Kernels,
    timeline: &Timeline,
    launch: fn(usize) -> u64,
    count: usize,
) -> u64 {
    let mut sum = 0;
    for step in 0..count {
        let zone = kernels
            .by_ordinal(step)
            .zone()
            .flops(step as u64)
            .workgroups([1, 2, 3]);
        sum ^= zone.text(&format_args!("step {step}")).run(|| launch(step));

        let guard = kernels.by_name("softmax").zone().enter();
        sum ^= launch(step + 1);
        drop(guard);

        let (result, pending) = timeline.launch(profiler.kernel("gemm"), |_| launch(step + 2));
        sum ^= result;
        if let Some(pending) = pending {
            timeline.complete(pending, 1, 2);
        }
        timeline.flush();
        profiler.frame();
    }
    sum
}

fn main() -> ExitCode {
    let same = std::ptr::fn_addr_eq(black_box(bare as Loop), black_box(instrumented as Loop));
    let state = if kernelscope::ENABLED { "on" } else { "off" };
    let relation = if same {
        "is the same as"
    } else {
        "differs from"
    };
    println!("with profile {state}, the instrumented loop's code {relation} the bare one's");
    if same == kernelscope::ENABLED {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}
