//! Reads statistics files and traces, and says what is wrong with one that cannot be read.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use kernelscope::internal::statistics::VERSION;
use kernelscope::sink::Statistics;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::traces::{self, NEITHER, Stream, TraceChoice};

/// Enough of a file to tell a damaged one of ours from a later one, and from another kind.
#[derive(Deserialize)]
struct Outline {
    version: Value,
    #[serde(rename = "kernels")]
    _kernels: IgnoredAny,
    launched: Option<IgnoredAny>,
}

/// `path` itself, or the plain and gzipped JSON files in the directory that it names, by name.
pub fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs::read_dir(path)
        .and_then(|entries| {
            entries
                .map_ok(|entry| entry.path())
                .try_collect::<_, Vec<_>, _>()
        })
        .with_context(|| format!("cannot list {}", path.display()))?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.')
            && name
                .to_lowercase()
                .trim_end_matches(".gz")
                .ends_with(".json")
    });
    ensure!(!files.is_empty(), "{} holds no .json file", path.display());
    files.sort();
    Ok(files)
}

/// `files` with each run once. Where a directory has both a run's statistics and its trace, the trace is
/// kept if that is wanted, and otherwise the statistics are.
pub fn each_run_once(mut files: Vec<PathBuf>, is_trace_wanted: bool) -> Vec<PathBuf> {
    // A file that cannot be read stays, and is reported when its turn comes. A pipe can be read only once.
    let open = |path: &PathBuf| path.is_file().then(|| Stream::open(path).ok())?;
    let (mut statistics, mut traces) = (Vec::new(), Vec::new());
    for path in files.iter().filter(|_| files.len() > 1) {
        match open(path) {
            Some(stream) if stream.is_trace() => {
                traces.extend(traces::program_id(stream).map(|pid| (path.clone(), pid)));
            }
            Some(stream) => {
                let pid = stream.header("job_pid").or(stream.header("pid"));
                statistics.push((path.clone(), pid.and_then(Value::as_u64)));
            }
            None => {}
        }
    }
    for (trace, traced) in traces {
        // The first release's statistics name no process.
        let twins = statistics.iter().filter(|(path, pid)| {
            path.parent() == trace.parent() && pid.is_none_or(|pid| pid == traced)
        });
        let twins = Vec::from_iter(twins.map(|(path, _)| path));
        match is_trace_wanted {
            true => files.retain(|path| !twins.contains(&path)),
            false => files.retain(|path| twins.is_empty() || *path != trace),
        }
    }
    files
}

/// The run in the statistics file or the trace at `path`. Every command reads through this function.
pub fn read(path: &Path, choice: &TraceChoice) -> Result<Statistics> {
    let read = || {
        let stream = Stream::open(path)?;
        if stream.is_trace() {
            return traces::read(stream, choice);
        }
        let text = stream.into_text()?;
        let statistics = serde_json::from_str(&text).map_err(|error| diagnose(&text, error))?;
        match choice.flag() {
            Some(flag) => {
                bail!("it holds statistics, and {flag} needs a trace; `--trace FILE` writes one")
            }
            None => Ok(statistics),
        }
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The sum of the files at `paths`. Only one of them is in memory at a time.
pub fn merged(paths: &[PathBuf], choice: &TraceChoice) -> Result<Statistics> {
    let runs = paths.iter().map(|path| read(path, choice));
    runs.process_results(|runs| Statistics::merge(runs))
}

fn check_version(version: u64) -> Result<()> {
    ensure!(
        version <= VERSION,
        "it has version {version}, from a later kernelscope; this one reads version {VERSION}"
    );
    ensure!(version == VERSION, NEITHER);
    Ok(())
}

fn diagnose(text: &str, error: serde_json::Error) -> anyhow::Error {
    match serde_json::from_str::<Outline>(text) {
        Ok(outline) => match outline.version.as_u64().map(check_version) {
            Some(Err(error)) => error,
            _ if outline.launched.is_some() => anyhow!("it is damaged: {error}"),
            _ => anyhow!(NEITHER),
        },
        Err(error) if error.is_eof() => anyhow!("it is cut short, at line {}", error.line()),
        Err(error) if error.is_syntax() => anyhow!("it is not valid JSON: {error}"),
        Err(_) => anyhow!(NEITHER),
    }
}
