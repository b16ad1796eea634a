//! Checks options, and opens what they name.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use super::counters::CounterSets;
use super::filter::{NameFilter, PlaceFilter};
use super::options::{Given, NAMES, Options, unknown_option};
use super::source_dir::SourceDirs;
use crate::error::SetupError;
use crate::sink::{Sink, TraceFile};

const DEFAULT_BACKLOG: u64 = 250_000;

/// Where statistics go at the end.
pub(super) enum StatsTarget {
    Table,
    /// An absolute path, since the program may change its directory.
    Json(PathBuf),
}

pub(super) struct Settings {
    pub(super) names: NameFilter,
    pub(super) places: PlaceFilter,
    pub(super) stage: Option<String>,
    pub(super) source_dirs: SourceDirs,
    pub(super) counters: CounterSets,
    pub(super) stats: Option<StatsTarget>,
    pub(super) keeps_statistics: bool,
    pub(super) sinks: Vec<Arc<dyn Sink>>,
    pub(super) wait: Duration,
    pub(super) backlog: u64,
    pub(super) cache_dir: Option<PathBuf>,
    pub(super) warnings: Vec<String>,
}

impl Settings {
    /// Stops at the first bad option, before any output file is made or emptied.
    pub(super) fn strict(options: &Options) -> Result<Self, SetupError> {
        let (settings, errors) = Self::check(options, true);
        errors.into_iter().next().map_or(Ok(settings), Err)
    }

    /// Leaves out each bad option.
    #[cfg(feature = "profile")]
    pub(super) fn lenient(options: &Options) -> (Self, Vec<SetupError>) {
        Self::check(options, false)
    }

    fn check(options: &Options, strict: bool) -> (Self, Vec<SetupError>) {
        let given = options.0.get().cloned().unwrap_or_default();
        let mut check = Checker {
            given: &given,
            errors: Vec::new(),
        };
        for name in given
            .values
            .keys()
            .filter(|name| !NAMES.contains(&name.as_str()))
        {
            check
                .errors
                .push(SetupError::new(name, unknown_option(name)));
        }
        let mut source_dirs = SourceDirs::default();
        for dir in &given.source_dirs {
            check.note("SOURCE_DIR", source_dirs.add(dir));
        }
        let unknown = given.unknown_variables.iter();
        let mut settings = Self {
            names: check.text("FILTER", NameFilter::parse).unwrap_or_default(),
            places: PlaceFilter {
                device_ordinal: check.text("DEVICE_ORDINAL", whole_number),
                queue: check.text("QUEUE", whole_number),
                command_buffer: check.text("COMMAND_BUFFER", whole_number),
                command_index: check.text("COMMAND_INDEX", whole_number),
            },
            stage: check.text("STAGE", stage),
            source_dirs,
            counters: check
                .text("COUNTERS", CounterSets::parse)
                .unwrap_or_default(),
            stats: check.value("STATS", stats_target),
            keeps_statistics: given.keep_statistics,
            sinks: given.sinks.clone(),
            wait: check.text("WAIT", seconds).unwrap_or_default(),
            backlog: check
                .text("BACKLOG", whole_number)
                .unwrap_or(DEFAULT_BACKLOG),
            cache_dir: check.value("CACHE_DIR", absolute),
            warnings: unknown
                .map(|name| format!("{name}: {}", unknown_option(name)))
                .collect(),
        };
        settings.keeps_statistics |= settings.stats.is_some();
        if check.errors.is_empty() || !strict {
            let trace = check.value("TRACE", |path| trace_file(path, settings.stats.as_ref()));
            settings.sinks.extend(trace);
        }
        (settings, check.errors)
    }
}

struct Checker<'a> {
    given: &'a Given,
    errors: Vec<SetupError>,
}

impl Checker<'_> {
    fn note<T>(&mut self, name: &str, result: Result<T, String>) -> Option<T> {
        result
            .map_err(|message| self.errors.push(SetupError::new(name, message)))
            .ok()
    }

    fn value<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&OsStr) -> Result<T, String>,
    ) -> Option<T> {
        let value = self.given.values.get(name)?;
        self.note(name, parse(value))
    }

    fn text<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        self.value(name, |value| parse(value.to_string_lossy().trim()))
    }
}

fn whole_number<T: FromStr>(text: &str) -> Result<T, String> {
    let bits = 8 * size_of::<T>();
    text.replace('_', "")
        .parse()
        .map_err(|_| format!("`{text}` is not a whole number from 0 to 2^{bits} - 1"))
}

fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.trim_end_matches(['s', 'S']).trim_end().parse().ok();
    // A wait too long to represent is one without end.
    let limit = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let seconds = number.filter(|&seconds: &f64| seconds >= 0.0).map(limit);
    seconds.ok_or_else(|| format!("`{text}` is not a number of seconds, such as 10 or 0.5"))
}

fn stage(text: &str) -> Result<String, String> {
    if text.is_empty() {
        return Err(
            "it is empty; give a stage, such as `1.configured` or `configured`, or `main`".into(),
        );
    }
    Ok(text.to_owned())
}

fn absolute(path: &OsStr) -> Result<PathBuf, String> {
    std::path::absolute(path)
        .map_err(|error| format!("`{}` is not a path: {error}", path.display()))
}

fn unwritable(path: &Path, error: &std::io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

fn stats_target(value: &OsStr) -> Result<StatsTarget, String> {
    if value.to_string_lossy().trim() == "-" {
        return Ok(StatsTarget::Table);
    }
    if !Path::new(value)
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
    {
        return Err(format!(
            "`{}` is neither `-`, for a table on standard error, nor a path that ends in .json",
            value.display()
        ));
    }
    // An earlier file is kept until there is something to replace it with, and none is left empty.
    let path = absolute(value)?;
    let probe = match File::create_new(&path) {
        Ok(_) => std::fs::remove_file(&path),
        Err(_) => File::options()
            .append(true)
            .create(true)
            .open(&path)
            .map(drop),
    };
    probe.map_err(|error| unwritable(&path, &error))?;
    Ok(StatsTarget::Json(path))
}

fn trace_file(path: &OsStr, stats: Option<&StatsTarget>) -> Result<Arc<dyn Sink>, String> {
    let path = absolute(path)?;
    if matches!(stats, Some(StatsTarget::Json(other)) if *other == path) {
        return Err(format!(
            "STATS writes {} too; give each a file of its own",
            path.display()
        ));
    }
    Ok(Arc::new(
        TraceFile::create(&path).map_err(|error| unwritable(&path, &error))?,
    ))
}
