//! Checks that, with `profile` off, an instrumented loop compiles to the machine code of a bare one.
//!
//! It compares the two functions' bytes in its own ELF file, unless the compiler has merged them.
//! With `profile` on they must differ, which shows that the check can fail.

use std::hint::black_box;
use std::process::ExitCode;

use kernelscope::device::Timeline;
use kernelscope::{Kernels, Profiler};
use object::{File, Object, ObjectSection, ObjectSymbol};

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
            .shape(&[step, 4])
            .workgroups([1, 2, 3]);
        sum ^= zone.text(&format_args!("step {step}")).run(|| launch(step));

        let _region = profiler.region("layer").zone().enter();
        profiler.memory("host").allocated(step as u64);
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

/// The machine code of this program's function called `name`.
fn code<'a>(program: &File<'a>, name: &str) -> &'a [u8] {
    let mangled = format!("9same_code{}{name}", name.len());
    let symbol = program
        .symbols()
        .find(|symbol| symbol.name().unwrap().contains(&mangled))
        .unwrap();
    assert!(symbol.size() > 0);
    let section = program
        .section_by_index(symbol.section_index().unwrap())
        .unwrap();
    section
        .data_range(symbol.address(), symbol.size())
        .unwrap()
        .unwrap()
}

fn main() -> ExitCode {
    let bytes = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let program = File::parse(&*bytes).unwrap();
    let same = std::ptr::fn_addr_eq(black_box(bare as Loop), black_box(instrumented as Loop))
        || code(&program, "bare") == code(&program, "instrumented");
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
