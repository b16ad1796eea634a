//! `kernelscope run`: dispatches one export of an IREE executable, under the profiler.

mod args;
mod binding;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod cpu;
mod element;
mod gpu;
mod job;
mod npy;
mod outputs;
mod select;
mod tensor;

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use kernelscope::executable::Module;
use kernelscope::run::ErrorKind;
use kernelscope::{Counter, Options, Profiler};

use crate::profiling::explain;
pub use args::Args;
use job::{Device, Job, WrongCall};

/// Runs `run`.
pub fn main(args: Args) -> ExitCode {
    let outcome = run(&args);
    if let Err(error) = &outcome {
        let text = format!("{error:#}");
        let is_hidden = |c: char| c.is_control() && c != '\n';
        eprintln!("kernelscope: {}", text.replace(is_hidden, "\u{fffd}"));
    }
    let status = outcome.map_or_else(|error| exit_status(&error), |()| 0);
    crate::tracy::shut_down(status == 0, move || status);
    ExitCode::from(status)
}

fn exit_status(error: &anyhow::Error) -> u8 {
    let kind = error.downcast_ref().map(kernelscope::run::Error::kind);
    match error.is::<WrongCall>() || kind == Some(ErrorKind::InvalidArgument) {
        true => 2,
        false => 1,
    }
}

fn run(args: &Args) -> Result<()> {
    outputs::check(args)?;
    let in_file = || format!("{:?}", args.file);
    let module = Module::open(&args.file).with_context(in_file)?;
    let choice = select::export(&module, args.device, &args.export).with_context(in_file)?;
    let read = |(index, binding): (usize, &binding::BindingSpec)| {
        binding.read().with_context(|| format!("binding {index}"))
    };
    let buffers = args.bindings.iter().enumerate().map(read);
    let mut buffers = buffers.collect::<Result<Vec<_>>>()?;

    let stem = args.file.file_stem().unwrap_or_default().to_string_lossy();
    let job = Job {
        device: choice.device,
        identifier: choice.entry.name().unwrap_or(&stem),
        bytes: choice.entry.bytes(),
        ordinal: choice.ordinal,
        workgroups: args.workgroups,
        constants: &args.constants,
        repeat: args.repeat,
        verify: !args.no_verify,
        has_frames: args.has_frames(),
    };

    // A profiler replaces its files as it is set up, but only the device can tell whether the call
    // fits the kernel. So a profiler without files tries the call first, with no dispatch.
    if args.profiling.files().next().is_some() {
        let placeholders = &mut vec![vec![0; 4]; buffers.len()];
        let check = Job { repeat: 0, ..job };
        let options = args.profiling.without_outputs().tracy(false);
        profile(options, &check, placeholders)?;
    }
    profile(args.options(), &job, &mut buffers)?;
    deliver(args, &buffers)
}

/// Runs the job under a profiler of its own, and leaves each binding's last contents in `buffers`.
fn profile(options: Options, job: &Job, buffers: &mut [Vec<u8>]) -> Result<()> {
    let profiler = &Profiler::new(options).map_err(|error| WrongCall(explain(&error)))?;
    let outcome = check_counters(profiler, job.device).and_then(|()| match job.device {
        Device::Cpu => cpu::run(profiler, job, buffers),
        // A software driver runs the kernel in this process.
        Device::Vulkan => cpu::reporting_crashes(|| gpu::vulkan(profiler, job, buffers)),
        Device::Cuda => gpu::cuda(profiler, job, buffers),
    });
    profiler.finish();
    outcome
}

fn check_counters(profiler: &Profiler, device: Device) -> Result<()> {
    let gives = |counter: &Counter| match counter {
        Counter::Invocations => device == Device::Vulkan,
        _ => device == Device::Cpu,
    };
    let Some(refused) = profiler.counters().into_iter().find(|c| !gives(c)) else {
        return Ok(());
    };
    let available = Counter::available().into_iter().filter(gives);
    let mut names: Vec<_> = available.map(|counter| counter.name()).collect();
    names.extend(names.is_empty().then_some("none"));
    bail!(WrongCall(format!(
        "--counters or KERNELSCOPE_COUNTERS: `{refused}` is not available on {device}. \
         Available there: {}",
        names.join(", ")
    )))
}

/// Writes the outputs, and shows the last binding, which is where IREE puts a result.
fn deliver(args: &Args, buffers: &[Vec<u8>]) -> Result<()> {
    for args::Output { binding, path } in &args.outputs {
        npy::write(path, &args.bindings[*binding].ty, &buffers[*binding])
            .with_context(|| format!("cannot write {path:?}"))?;
    }
    if let Some((index, (binding, data))) =
        args.bindings.iter().zip(buffers).enumerate().next_back()
    {
        // A closed pipe loses only this preview.
        let _ = writeln!(
            stdout(),
            "binding {index}: {}={}",
            binding.ty,
            binding.ty.preview(data)
        );
    }
    Ok(())
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod cpu {
    use super::{Job, Profiler, Result, bail};

    pub fn run(_: &Profiler, _: &Job, _: &mut [Vec<u8>]) -> Result<()> {
        bail!("CPU libraries run only on 64-bit Linux")
    }

    pub fn reporting_crashes<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}
