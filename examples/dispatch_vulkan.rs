//! Runs a small model on a Vulkan device, with a GPU zone for each of its kernels.
//!
//! ```text
//! cargo run --example dispatch_vulkan --features profile,run,vulkan
//! ```
//!
//! It prints each kernel's device time. Set `KERNELSCOPE_WAIT=30` to give a Tracy viewer time to
//! connect. For timing a runtime of your own, see `docs/vulkan.md`.

mod mlp;

use std::error::Error;
use std::process::ExitCode;

use kernelscope::executable::Module;
use kernelscope::run::vulkan::{Device, Dispatch};
use kernelscope::{Options, Profiler};

const MODEL: &[u8] = include_bytes!("../tests/fixtures/mlp-vulkan-g3.vmfb");
/// What the compiler chose for each kernel.
const WORKGROUPS: [u32; 4] = [4, 64, 1, 1];
const INFERENCES: u32 = 100;

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<(), Box<dyn Error>> {
    if !kernelscope::ENABLED {
        eprintln!("Built without the `profile` feature, so nothing is recorded.");
    }
    let profiler = Profiler::install(Options::new().stats("-").with_env())?;
    let device = Device::open(profiler, 0)?;

    let module = Module::parse(MODEL)?;
    let mut functions = Vec::new();
    // For Vulkan, each kernel is an executable of its own.
    for entry in module.entries() {
        // SAFETY: the model is the IREE compiler's output.
        functions.push(unsafe { device.load(entry.name().unwrap_or("mlp"), entry.bytes(), 0) }?);
    }

    let mut contents = mlp::buffers();
    let buffers = contents
        .iter()
        .map(|values| device.buffer(bytemuck::cast_slice(values)));
    let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
    let bindings = mlp::BINDINGS.map(|list| {
        list.iter()
            .map(|&index| &buffers[index])
            .collect::<Vec<_>>()
    });
    let dispatches: [_; 4] = std::array::from_fn(|kernel| {
        Dispatch::new(&functions[kernel], [WORKGROUPS[kernel], 1, 1])
            .bindings(&bindings[kernel])
            .flops(mlp::FLOPS[kernel])
    });

    for _ in 0..INFERENCES {
        // SAFETY: these are the shapes and workgroup counts that the model was compiled for.
        unsafe { device.run(&dispatches, 1) }?;
        profiler.frame();
    }

    let [.., output] = &mut contents;
    buffers[7].read(bytemuck::cast_slice_mut(output))?;
    profiler.finish();
    let error = mlp::error(output);
    println!(
        "{INFERENCES} inferences on {}; largest error {error:.1e}",
        device.name()
    );
    if error > 1e-4 {
        return Err("the device's result differs from the host's".into());
    }
    Ok(())
}
