//! One recording, from its private directory to its last word.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kernelscope::device::vulkan::ash;
use kernelscope_vulkan_layer::{Exchange, Mark, Settings};

use super::args::Args;
use super::plan::plan;
use super::program::{Program, end_as};
use super::results::Target;
use crate::output::complain;

const LAYER_FILE: &str = "libkernelscope_layer";
const UPDATE_EVERY: Duration = Duration::from_millis(500);
/// Statistics that take long to merge are merged less often, in at most one part in this many.
const UPDATE_DUTY: u32 = 20;

/// The program could not be started.
#[derive(Debug)]
struct NotStarted(String);

impl std::fmt::Display for NotStarted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cannot run `{}`", self.0)
    }
}

/// Runs `record`. Its own failures have the statuses that `env` and `timeout` give theirs.
pub fn main(args: Args) -> ExitCode {
    let failure = |status: u8, error: anyhow::Error| {
        complain(&format!("{error:#}"));
        ExitCode::from(status)
    };
    let (settings, target) = match plan(&args) {
        Ok(planned) => planned,
        Err(error) => return failure(2, error),
    };
    match record(&args, &settings, target) {
        Ok(status) => end_as(status),
        Err(error) if !error.is::<NotStarted>() => failure(125, error),
        Err(error) => match error.downcast_ref().map(std::io::Error::kind) {
            Some(ErrorKind::NotFound) => failure(127, error),
            _ => failure(126, error),
        },
    }
}

fn record(args: &Args, settings: &Settings, mut target: Target) -> Result<ExitStatus> {
    let layer = find_layer()?;
    let dir = tempfile::Builder::new()
        .prefix("kernelscope-record-")
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir()
        .context("cannot make a temporary directory")?;
    let path = dir.path();
    ensure!(
        !path.to_string_lossy().contains(':'),
        "the Vulkan loader cannot take {path:?}, which has a colon; TMPDIR moves it"
    );
    let exchange = Exchange::create(path, &layer, settings)
        .with_context(|| format!("cannot set up the layer in {path:?}"))?;
    let parts = exchange.statistics();

    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).envs(exchange.variables());
    let name = args.command[0].to_string_lossy();
    let mut program = Program::start(command).context(NotStarted(name.into()))?;
    let mut due = Instant::now();
    let status = loop {
        let now = Instant::now();
        if now >= due {
            target.update(&parts);
            due = now + UPDATE_EVERY.max(now.elapsed() * UPDATE_DUTY);
        }
        if let Some(status) = program.wait(due.saturating_duration_since(Instant::now()))? {
            break status;
        }
    };

    if let Err(error) = target.finish(&parts, exchange.has(Mark::Dispatch)) {
        complain(&format!("{error:#}"));
    }
    if let Err(error) = explain_gaps(args, &exchange) {
        // A program that has failed keeps its own status.
        ensure!(!status.success(), error);
        complain(&format!("{error:#}"));
    }
    Ok(status)
}

fn find_layer() -> Result<PathBuf> {
    let command = std::env::current_exe().context("cannot find the layer's file")?;
    let layer = command.with_file_name(LAYER_FILE);
    ensure!(
        layer.is_file(),
        "the Vulkan layer {layer:?} is missing: it belongs beside the command, where `cargo install` \
         and `cargo build -p kernelscope-cli` put it"
    );
    Ok(layer)
}

/// Says why the results are empty, or lack names. A missing loader is an error.
fn explain_gaps(args: &Args, exchange: &Exchange) -> Result<()> {
    let causes = if exchange.has(Mark::Dispatch) {
        let files = args.executables.iter().enumerate();
        for (_, path) in files.filter(|&(index, _)| !exchange.has(Mark::Match(index))) {
            complain(&format!(
                "--executable {}: the program dispatched none of its code",
                path.display()
            ));
        }
        return Ok(());
    } else if exchange.has(Mark::Device) {
        "the program made a Vulkan device, but submitted no compute work. It may only draw, or its \
         model may have stayed on the CPU"
    } else if exchange.has(Mark::Instance) {
        "the program started Vulkan, but made no device. There may be no driver (`vulkaninfo \
         --summary` lists them), or none that it accepts: some programs pass over software drivers"
    } else {
        // A program may bring a loader of its own, so the lack of one shows only now.
        // SAFETY: the system's loader is as safe to load here as it is in the program.
        unsafe { ash::Entry::load() }.context(
            "no dispatch was seen, and the Vulkan loader is missing (on Debian, it is libvulkan1)",
        )?;
        "the layer was never loaded. The program may not use Vulkan, or only when asked to; there \
         may be no driver; the program may clear its environment, or be setuid, 32-bit or in a \
         container; or its Vulkan loader may be too old for VK_ADD_LAYER_PATH"
    };
    complain(&format!("no dispatch was seen: {causes}"));
    Ok(())
}
