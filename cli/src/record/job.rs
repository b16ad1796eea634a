//! One recording, from its private directory to its last word.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use kernelscope::{Options, Profiler};
use kernelscope_probe::{Directory, Mark, Settings};
use rustix::process::{Resource, getrlimit, setrlimit};
use tracy_client::Client;

use super::args::Args;
use super::cuda;
use super::feed::Target;
use super::injection::Injection;
use super::intake::Intake;
use super::plan::{Plan, plan};
use super::program::{Program, end_as, survive_file_limit};
use super::results::{Destination, Results, print_table};
use super::vulkan::{self, Namer};
use crate::output::complain;
use crate::profiling::explain;
use crate::steps::History;

/// How often the rings are looked at while they are empty.
const TICK: Duration = Duration::from_millis(10);
/// How long a process is held for the profiler to be set up, beside any wait for a viewer.
const START_LIMIT: Duration = Duration::from_secs(10);
/// How long the program's other processes are followed once it has ended. They often end just after it.
const LAST_CALL: Duration = Duration::from_secs(1);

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
        ExitStatus::from_raw(i32::from(status) << 8)
    };
    survive_file_limit();
    let status = match plan(&args).map(|plan| record(&args, plan)) {
        Err(error) => failure(2, error),
        Ok(Ok(status)) => status,
        Ok(Err(error)) if !error.is::<NotStarted>() => failure(125, error),
        Ok(Err(error)) => match error.downcast_ref().map(std::io::Error::kind) {
            Some(ErrorKind::NotFound) => failure(127, error),
            _ => failure(126, error),
        },
    };
    crate::tracy::shut_down(true, move || end_as(status));
    ExitCode::from(end_as(status))
}

fn record(args: &Args, plan: Plan) -> Result<ExitStatus> {
    let mut injection = Injection::new(&Settings {
        start_limit: plan.wait.saturating_add(START_LIMIT),
        counts_invocations: plan.counts_invocations,
        isolates: args.isolate,
        cupti: plan.cupti,
        own_prefix: cuda::own_prefix(),
    })?;
    let (directory, destination) = (injection.directory.clone(), Destination::of(plan.stats));

    // The program comes first, so that it inherits nothing of the profiler's, and so that no output is
    // replaced if it cannot be run. Its probes wait until the directory is ready.
    let name = Path::new(&args.command[0]);
    let started = Program::start(&args.command, std::mem::take(&mut injection.variables));
    let mut program = started.context(NotStarted(name.display().to_string()))?;
    allow_many_rings();
    let short_name = name.file_name().unwrap_or_default().to_string_lossy();
    kernelscope::internal::speak_for(&short_name, program.id());

    let history = Arc::<History>::default();
    let options = plan.options.clone().tracy(args.tracy).sink(history.clone());
    let profiler = start_profiler(options, plan.trace.as_deref())?;
    let delay = args.delay.unwrap_or_default();
    let window = delay..delay.saturating_add(args.duration.unwrap_or(Duration::MAX));
    let target = Rc::new(Target::new(profiler, directory.clone(), window));
    let namer = Rc::new(plan.namer);
    let mut results = Results::new(target.clone(), history, destination, plan.options);
    await_viewer(&target.profiler, &mut program, plan.wait);
    directory.set_ready();

    let intake = Intake::new(target.clone(), namer.clone(), args.profiler_api);
    let (status, survivors) = follow(&mut program, intake, &mut results);
    for note in directory.notes() {
        target.profiler.warn(note);
    }
    let is_complete = status.signal().is_none() && !survivors.have_launched;
    let table = results.finish(is_complete, &args.step_at);
    let has_launches = directory.has(Mark::Launch);
    let gaps = explain_gaps(&directory, &namer);

    // Standard error may block, so by now a signal must be able to end `record` and leave nothing behind.
    drop((injection, program));
    if let Some(table) = table.filter(|_| has_launches) {
        print_table(&table);
    }
    survivors.complain();
    match gaps {
        Ok(gaps) => gaps.iter().for_each(|gap| complain(gap)),
        Err(error) => {
            // A program that has failed keeps its own status.
            ensure!(!status.success(), error);
            complain(&format!("{error:#}"));
        }
    }
    Ok(status)
}

/// Each process that is being read takes a descriptor.
fn allow_many_rings() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
}

/// The program runs already, so a trace that has become unwritable costs only that file.
fn start_profiler(options: Options, trace: Option<&Path>) -> Result<Profiler> {
    let with_trace = trace.into_iter().fold(options.clone(), Options::trace);
    let started = Profiler::new(with_trace).inspect_err(|error| complain(&explain(error)));
    Ok(started.or_else(|_| Profiler::new(options))?)
}

/// The library's own wait would keep the program's signals from it.
fn await_viewer(profiler: &Profiler, program: &mut Program, limit: Duration) {
    let start = Instant::now();
    while !limit.is_zero() && !Client::is_connected() && program.wait(TICK).is_none() {
        if start.elapsed() > limit {
            let waited = limit.as_secs_f64();
            return profiler.warn(format_args!(
                "no Tracy viewer connected within {waited} s; going on"
            ));
        }
    }
}

/// The processes that were still running when the recording ended.
struct Survivors {
    names: BTreeMap<u32, String>,
    have_launched: bool,
}

impl Survivors {
    fn complain(&self) {
        let named = |(pid, name)| format!("{name} (process {pid})");
        if !self.names.is_empty() {
            complain(&format!(
                "the program has ended, so these are no longer recorded, although they still run: {}",
                self.names.iter().map(named).format(", ")
            ));
        }
    }
}

/// Reads the rings until the program has ended, and its other processes have had a moment to do so.
fn follow(
    program: &mut Program,
    mut intake: Intake,
    results: &mut Results,
) -> (ExitStatus, Survivors) {
    let (mut is_behind, mut ended_at) = (false, None);
    loop {
        let status = program.wait(if is_behind { Duration::ZERO } else { TICK });
        // They are listed first, so that a process which ends now has its ring admitted below.
        let orphans = status.map(|_| program.orphans());
        intake.admit(|pid| results.target_of(pid));
        is_behind = intake.read();
        results.update();
        if let Some((status, orphans)) = status.zip(orphans) {
            let survivors = Survivors {
                have_launched: intake.living().next().is_some(),
                names: orphans.into_iter().chain(intake.living()).collect(),
            };
            if survivors.names.is_empty()
                || ended_at.get_or_insert_with(Instant::now).elapsed() > LAST_CALL
            {
                intake.finish();
                return (status, survivors);
            }
        }
    }
}

/// Says why the results are empty, or lack names. A missing loader is an error.
fn explain_gaps(directory: &Directory, namer: &Namer) -> Result<Vec<String>> {
    if directory.has(Mark::Launch) {
        return Ok(namer.complaints().collect());
    }
    let mut gaps = Vec::from_iter(cuda::why_nothing(directory));
    // A CUDA program is not told about Vulkan unless it has used that too.
    if !directory.has(Mark::CudaDriver) || directory.has(Mark::VulkanInstance) {
        let cause = vulkan::why_nothing(directory);
        gaps.push(format!("no dispatch was seen: {}", cause?));
    }
    Ok(gaps)
}
