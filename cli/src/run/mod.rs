//! `kernelscope run`: dispatches one export of an IREE executable, under the profiler.

mod args;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod cpu;
mod element;
mod gpu;
mod npy;
mod select;
mod tensor;
mod tracy;

use std::fmt;
use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use kernelscope::executable::Module;
use kernelscope::run::ErrorKind;
use kernelscope::{Counter, Profiler};

pub use args::Args;
use args::Device;

/// What to dispatch, on any device.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
struct Job<'a> {
    /// The executable's name, or else the file's.
    identifier: &'a str,
    /// One executable, and the export's ordinal in it.
    bytes: &'a [u8],
    ordinal: usize,
    workgroups: [u32; 3],
    constants: &'a [u32],
    repeat: u64,
}

/// An error that changing the command line mends. Its exit status is 2.
#[derive(Debug)]
struct WrongCall(String);

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}

/// Runs `run`.
pub fn main(args: Args) -> ExitCode {
    let outcome = run(&args);
    if let Err(error) = &outcome {
        let text = format!("{error:#}");
        let is_hidden = |c: char| c.is_control() && c != '\n';
        eprintln!("kernelscope: {}", text.replace(is_hidden, "\u{fffd}"));
    }
    tracy::shut_down(outcome.is_ok());
    outcome.map_or_else(|error| exit_status(&error), |()| ExitCode::SUCCESS)
}

fn exit_status(error: &anyhow::Error) -> ExitCode {
    let kind = error.downcast_ref().map(kernelscope::run::Error::kind);
    match error.is::<WrongCall>() || kind == Some(ErrorKind::InvalidArgument) {
        true => ExitCode::from(2),
        false => ExitCode::FAILURE,
    }
}

fn run(args: &Args) -> Result<()> {
    check_outputs(args)?;
    let in_file = || format!("{:?}", args.file);
    let module = Module::open(&args.file).with_context(in_file)?;
    let choice = select::export(&module, args.device, &args.export).with_context(in_file)?;
    let read = |(index, binding): (usize, &tensor::BindingSpec)| {
        binding.read().with_context(|| format!("binding {index}"))
    };
    let buffers = args.bindings.iter().enumerate().map(read);
    let mut buffers = buffers.collect::<Result<Vec<_>>>()?;

    let profiler = Profiler::new(args.profiling.options()).map_err(|error| {
        let (name, text) = (error.subject(), error.to_string());
        let flag = name.to_lowercase().replace('_', "-");
        WrongCall(text.replacen(name, &format!("--{flag} or KERNELSCOPE_{name}"), 1))
    })?;
    let stem = args.file.file_stem().unwrap_or_default().to_string_lossy();
    let job = Job {
        identifier: choice.entry.name().unwrap_or(&stem),
        bytes: choice.entry.bytes(),
        ordinal: choice.ordinal,
        workgroups: args.workgroups,
        constants: &args.constants,
        repeat: args.repeat,
    };
    let outcome = check_counters(&profiler, choice.device).and_then(|()| match choice.device {
        Device::Cpu => cpu::run(&profiler, &job, &mut buffers, !args.no_verify),
        // A software driver runs the kernel in this process.
        Device::Vulkan => cpu::reporting_crashes(|| gpu::vulkan(&profiler, &job, &mut buffers)),
        Device::Cuda => gpu::cuda(&profiler, &job, &mut buffers),
    });
    profiler.finish();
    outcome?;
    deliver(args, &buffers)
}

/// A bad `--output` is reported before the run, and not after it.
fn check_outputs(args: &Args) -> Result<()> {
    for (index, output) in args.outputs.iter().enumerate() {
        let (binding, path, count) = (output.binding, &output.path, args.bindings.len());
        let earlier = &args.outputs[..index];
        let problem = if binding >= count {
            format!("there is no such binding; {count} were given, numbered from 0")
        } else if earlier.iter().any(|other| other.path == *path) {
            format!("{path:?} is named twice")
        } else if let Err(error) = npy::check_writable(path) {
            format!("cannot write {path:?}: {error}")
        } else {
            continue;
        };
        bail!(WrongCall(format!("--output {binding}: {problem}")));
    }
    Ok(())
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

    pub fn run(_: &Profiler, _: &Job, _: &mut [Vec<u8>], _: bool) -> Result<()> {
        bail!("CPU libraries run only on 64-bit Linux")
    }

    pub fn reporting_crashes<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}
