//! Checks the command line, and turns it into what a recording needs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kernelscope::{Counter, Options, Profiler};

use super::args::Args;
use super::cuda::check_cupti;
use super::vulkan::Namer;
use crate::files::{check_writable, expand_home, is_same_file};
use crate::output::complain;
use crate::profiling::{explain, flag};
use crate::seconds::parse_seconds;

/// A recording that can begin.
pub struct Plan {
    /// The profiler's options, without those that have a field here. Tracy is off in them.
    pub options: Options,
    /// The file for the statistics, which may hold `%p`. Without one, they go to a table.
    pub stats: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    /// How long to wait for a Tracy viewer.
    pub wait: Duration,
    pub counts_invocations: bool,
    pub cupti: Option<OsString>,
    pub namer: Namer,
}

/// Writes nothing.
pub fn plan(args: &Args) -> Result<Plan> {
    ensure!(
        args.frames.is_none(),
        "--frames: nothing marks the frames of a recorded program; --delay and --duration count \
         seconds from its first dispatch"
    );
    ensure!(
        args.tracy || args.profiling.wait.is_none(),
        "--wait is for a Tracy viewer, so it needs --tracy"
    );
    let mut values = args.profiling.values()?;
    check_options(args, &mut values)?;
    let counts_invocations = check_counters(values.get("counters"))?;

    let mut path = |name| values.remove(name).map(|path| expand_home(path.as_ref()));
    let stats = path("stats").filter(|path| path.to_string_lossy().trim() != "-");
    let trace = path("trace");
    check_outputs(args, [("stats", &stats), ("trace", &trace)])?;

    // The library has checked the text, so one that fails here is too long to represent.
    let seconds = |text: OsString| parse_seconds(&text.to_string_lossy()).unwrap_or(Duration::MAX);
    let wait = values.remove("wait").filter(|_| args.tracy).map(seconds);
    let options = Options::new().keep_statistics().tracy(false);
    Ok(Plan {
        options: (values.iter()).fold(options, |all, (name, value)| all.set(name, value)),
        stats,
        trace,
        wait: wait.unwrap_or_default(),
        counts_invocations,
        cupti: args.cupti.as_deref().map(check_cupti).transpose()?,
        namer: Namer::new(&args.executables, args.tracy)?,
    })
}

fn check_options(args: &Args, values: &mut BTreeMap<&str, OsString>) -> Result<()> {
    // These two variables are left to a program that links kernelscope.
    let options = args.profiling.options().set("frames", "..");
    let checked = Profiler::check(options.set("tracy", "off"));
    for warning in checked.map_err(|error| anyhow!(explain(&error)))? {
        if warning.starts_with("TRACE: ignoring") {
            values.remove("trace");
        }
        complain(&warning);
    }
    Ok(())
}

/// Says whether `sets` ask for the one counter that there is.
fn check_counters(sets: Option<&OsString>) -> Result<bool> {
    let sets = sets.cloned().unwrap_or_default();
    let sets = sets.to_string_lossy().to_lowercase();
    let names = (sets.split([',', ';'])).filter_map(|item| Some(item.rsplit('=').next()?.trim()));
    let mut names = names.filter(|name| !name.is_empty());
    if let Some(refused) = names.clone().find(|&it| it != Counter::Invocations.name()) {
        let flag = flag("counters");
        bail!("{flag}: `{refused}` is not available on Vulkan, which has only `invocations`");
    }
    Ok(names.next().is_some())
}

/// Refuses an output that cannot be written, or that would replace an input or the other output.
fn check_outputs(args: &Args, outputs: [(&str, &Option<PathBuf>); 2]) -> Result<()> {
    let mut taken = Vec::from_iter(args.executables.iter().map(PathBuf::as_path));
    taken.push(Path::new(&args.command[0]));
    for (name, path) in outputs {
        let (Some(path), flag) = (path, flag(name)) else {
            continue;
        };
        if let Some(other) = taken.iter().find(|other| is_same_file(path, other)) {
            bail!("{flag}: {path:?} would replace {other:?}");
        }
        // Opening a pipe would wait for its reader, and closing it would end that reader's input.
        if path.is_file() || path.is_dir() || !path.exists() {
            check_writable(path).with_context(|| format!("{flag}: cannot write {path:?}"))?;
        }
        taken.push(path);
    }
    Ok(())
}
