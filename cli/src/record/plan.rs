//! Checks the command line, and turns it into settings that hold in any working directory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use kernelscope::{Counter, Profiler};
use kernelscope_vulkan_layer::{Catalogue, Settings};

use super::args::Args;
use super::results::Target;
use crate::files::{check_writable, expand_home, is_same_file};
use crate::output::complain;
use crate::profiling::{explain, flag};

/// Writes nothing.
pub fn plan(args: &Args) -> Result<(Settings, Target)> {
    ensure!(
        args.frames.is_none(),
        "--frames: nothing marks the frames of a recorded program; --delay and --duration count \
         seconds from its first dispatch"
    );
    let mut options = args.profiling.values()?;
    ensure!(
        args.tracy || args.profiling.wait.is_none(),
        "--wait is for a Tracy viewer, so it needs --tracy"
    );
    if !args.tracy {
        options.remove("wait");
    }
    check_options(args, &mut options)?;
    make_absolute(&mut options)?;
    check_outputs(args, &options)?;
    Catalogue::open(&args.executables).map_err(|error| anyhow!(error))?;

    let target = Target::of(options.get("stats").map(Path::new));
    if !matches!(target, Target::Separate) {
        options.remove("stats");
    }
    let executables = args.executables.iter().map(|path| absolute(path));
    let settings = Settings {
        options: (options.into_iter())
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
        tracy: args.tracy,
        executables: executables.map_ok(Into::into).try_collect()?,
        delay: args.delay.unwrap_or_default(),
        duration: args.duration,
    };
    Ok((settings, target))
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
    let sets = values.get("counters").cloned().unwrap_or_default();
    let sets = sets.to_string_lossy().to_lowercase();
    let mut names =
        (sets.split([',', ';'])).filter_map(|item| Some(item.rsplit('=').next()?.trim()));
    if let Some(refused) = names.find(|&name| !["", Counter::Invocations.name()].contains(&name)) {
        let flag = flag("counters");
        bail!("{flag}: `{refused}` is not available on Vulkan, which has only `invocations`");
    }
    Ok(())
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(expand_home(path)).with_context(|| format!("{path:?} is not a path"))
}

fn make_absolute(options: &mut BTreeMap<&str, OsString>) -> Result<()> {
    for (&name, value) in options {
        *value = match name {
            "stats" if value.to_string_lossy().trim() == "-" => "-".into(),
            "stats" | "trace" | "cache_dir" => absolute(value.as_ref())?.into(),
            "source_dir" => {
                let dirs = std::env::split_paths(value).filter(|dir| dir != Path::new(""));
                let dirs: Vec<_> = dirs.map(|dir| absolute(&dir)).try_collect()?;
                std::env::join_paths(dirs).context(flag(name))?
            }
            _ => continue,
        };
    }
    Ok(())
}

/// Refuses an output that cannot be written, or that would replace an input or the other output.
fn check_outputs(args: &Args, options: &BTreeMap<&str, OsString>) -> Result<()> {
    let mut taken = Vec::from_iter(args.executables.iter().map(PathBuf::as_path));
    taken.push(args.command[0].as_ref());
    for name in ["stats", "trace"] {
        let Some(path) = options.get(name).filter(|&path| path != "-") else {
            continue;
        };
        let (path, flag) = (Path::new(path), flag(name));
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
