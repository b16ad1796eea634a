//! Profiles a runtime's own Rust kernels, with their source embedded.
//!
//!     cargo run --release --example dispatch_cpu --features profile
//!
//! It prints the per-kernel table. With `KERNELSCOPE_WAIT=30` it first waits for a Tracy viewer.

#[path = "dispatch_cpu/kernels.rs"]
mod kernels;

use kernelscope::executable::{Executable, Export};
use kernelscope::{Options, Profiler, SetupError};

const BATCH: usize = 16;
const INPUTS: usize = 64;
const CLASSES: usize = 32;
const INFERENCES: usize = 200;

fn main() -> Result<(), SetupError> {
    let profiler = Profiler::new(Options::new().stats("-").with_env())?;

    // Load time: each export's line is found in the source.
    let executable = Executable::builder()
        .source("kernels.rs", include_str!("dispatch_cpu/kernels.rs"))
        .export(Export::new("matmul").in_file("kernels.rs"))
        .export(Export::new("bias_relu").in_file("kernels.rs"))
        .export(Export::new("softmax").in_file("kernels.rs"))
        .build();
    let loaded = profiler.load("classifier", &executable);
    let [matmul, bias_relu, softmax] = [0, 1, 2].map(|ordinal| loaded.by_ordinal(ordinal));

    let wave = |length| (0..length).map(|i| (i as f32).sin()).collect::<Vec<_>>();
    let (x, weights, bias) = (wave(BATCH * INPUTS), wave(INPUTS * CLASSES), wave(CLASSES));
    let mut y = vec![0.0; BATCH * CLASSES];
    let (flops, bytes) = (2 * BATCH * INPUTS * CLASSES, size_of_val(&y[..]) as u64);

    // Launch time: one call around each kernel, and a frame per inference.
    for _ in 0..INFERENCES {
        let zone = matmul.zone().flops(flops as u64);
        zone.run(|| kernels::matmul(&x, &weights, &mut y, CLASSES));
        let zone = bias_relu.zone().bytes(2 * bytes);
        zone.run(|| kernels::bias_relu(&mut y, &bias));
        softmax.zone().run(|| kernels::softmax(&mut y, CLASSES));
        profiler.frame();
    }

    let total: f32 = y[..CLASSES].iter().sum();
    println!("{INFERENCES} inferences; the first row's probabilities sum to {total:.4}");
    profiler.finish();
    if !kernelscope::ENABLED {
        eprintln!("Nothing was profiled: add --features profile for the per-kernel table.");
    }
    Ok(())
}
