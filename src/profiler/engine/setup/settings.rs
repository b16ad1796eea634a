//! Checks options, and turns their text into values.

use std::ffi::OsStr;
use std::io::IsTerminal;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use crate::filter::NameFilter;

use crate::error::SetupError;
use crate::process::User;
use crate::profiler::engine::kernels::source_dir::SourceDirs;
use crate::profiler::engine::launch::counters::CounterSets;
use crate::profiler::engine::launch::place_filter::PlaceFilter;
use crate::profiler::options::{Given, NAMES, PREFIX};
use crate::sink::Sink;
use crate::sink::files::{Destination, Destinations};
use crate::sink::statistics::Format;

const DEFAULT_BACKLOG: u64 = 250_000;
const MAX_LABEL: usize = 4096;

pub(super) struct Settings {
    pub(super) names: NameFilter,
    pub(super) places: PlaceFilter,
    pub(super) frames: Range<u64>,
    pub(super) stage: Option<String>,
    pub(super) source_dirs: SourceDirs,
    pub(super) counters: CounterSets,
    pub(super) keeps_statistics: bool,
    pub(super) prints_table: bool,
    pub(super) label: Option<String>,
    pub(super) destinations: Destinations,
    pub(super) sinks: Vec<Arc<dyn Sink>>,
    pub(super) wants_tracy: bool,
    pub(super) tracy_user: Option<User>,
    pub(super) wait: Duration,
    pub(super) backlog: u64,
    pub(super) cache_dir: Option<PathBuf>,
    /// The options that were given, as `NAME=value`.
    pub(super) given: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl Settings {
    /// Leaves out each bad option, and gives its error. No file is touched.
    pub(super) fn check(given: &Given) -> (Self, Vec<SetupError>) {
        let unknown = (given.values.keys()).filter(|name| !NAMES.contains(&name.as_str()));
        let errors = unknown.map(|name| SetupError::new(name, unknown_option(name)));
        let errors = errors.collect();
        let mut check = Checker { given, errors };
        let unknown = given.unknown_variables.iter();
        let mut warnings: Vec<_> = unknown
            .map(|name| format!("{name}: {}", unknown_option(name)))
            .collect();
        let mut source_dirs = SourceDirs::default();
        for dir in &given.source_dirs {
            check.note("SOURCE_DIR", source_dirs.add(&with_home(dir)));
        }
        let names = check.text("FILTER", NameFilter::parse).unwrap_or_default();
        let stats = check.value("STATS", stats_file);
        let statistics = stats.clone().flatten();
        let trace = check.value("TRACE", |path| match not_a_trace_file(path) {
            Some(warning) => {
                warnings.push(warning);
                Ok(None)
            }
            None => trace_file(path, statistics.as_ref().map(|(to, _)| to)).map(Some),
        });
        let places = PlaceFilter {
            device_ordinal: check.text("DEVICE_ORDINAL", whole_number),
            queue: check.text("QUEUE", whole_number),
            command_buffer: check.text("COMMAND_BUFFER", whole_number),
            command_index: check.text("COMMAND_INDEX", whole_number),
        };
        let is_filtered = !names.is_empty() || places.divides_devices();
        let settings = Self {
            names,
            places,
            frames: check.text("FRAMES", frames).unwrap_or(0..u64::MAX),
            stage: check.text("STAGE", stage),
            source_dirs,
            counters: (check.text("COUNTERS", CounterSets::parse)).unwrap_or_default(),
            keeps_statistics: given.keep_statistics || stats.is_some(),
            prints_table: stats.is_some() && statistics.is_none(),
            label: check.text("LABEL", label).flatten(),
            destinations: Destinations {
                statistics,
                trace: trace.flatten(),
                is_filtered,
            },
            sinks: given.sinks.clone(),
            wants_tracy: check.text("TRACY", switch).unwrap_or(true),
            tracy_user: check.text("TRACY_USER", User::parse),
            wait: check.text("WAIT", seconds).unwrap_or_default(),
            backlog: (check.text("BACKLOG", whole_number)).unwrap_or(DEFAULT_BACKLOG),
            cache_dir: check.value("CACHE_DIR", absolute),
            given: (given.values.iter())
                .map(|(name, value)| format!("{name}={}", value.display()))
                .collect(),
            warnings,
        };
        (settings, check.errors)
    }
}

/// How a table is laid out for standard error.
pub(super) fn table_format() -> Format {
    let terminal = std::io::stderr().is_terminal();
    Format::Table { terminal }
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

fn label(text: &str) -> Result<Option<String>, String> {
    if text.len() > MAX_LABEL {
        return Err(format!("it is longer than {MAX_LABEL} bytes"));
    }
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "1" | "true" | "yes" => Ok(true),
        "off" | "0" | "false" | "no" => Ok(false),
        _ => Err(format!("`{text}` is neither `on` nor `off`")),
    }
}

fn frames(text: &str) -> Result<Range<u64>, String> {
    let number = |text: &str, missing| match text.trim() {
        "" => Some(missing),
        text => whole_number::<u64>(text).ok(),
    };
    let range = text.split_once("..").and_then(|(first, end)| {
        let (end, is_included) = end.strip_prefix('=').map_or((end, 0), |last| (last, 1));
        Some(number(first, 0)?..number(end, u64::MAX)?.saturating_add(is_included))
    });
    range.filter(|range| !range.is_empty()).ok_or_else(|| {
        format!("`{text}` is not a range of frames, such as `5..`, or `5..8` for frames 5, 6 and 7")
    })
}

/// A shell expands `~/` only where it is not quoted, and a service's configuration never does.
fn with_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

fn absolute(path: &OsStr) -> Result<PathBuf, String> {
    std::path::absolute(with_home(path))
        .map_err(|error| format!("`{}` is not a path: {error}", path.display()))
}

fn destination(option: &'static str, path: &OsStr) -> Result<Destination, String> {
    absolute(path)?;
    Destination::new(option, with_home(path)).map_err(|error| error.to_string())
}

fn ends_in(path: &OsStr, wanted: &str) -> bool {
    let ending = Path::new(path).extension();
    ending.is_some_and(|ending| ending.eq_ignore_ascii_case(wanted))
}

/// `None` stands for the table.
fn stats_file(value: &OsStr) -> Result<Option<(Destination, Format)>, String> {
    let format = if value.to_string_lossy().trim() == "-" {
        return Ok(None);
    } else if ends_in(value, "json") {
        Format::Json
    } else if ends_in(value, "prom") {
        Format::Prometheus
    } else {
        return Err(format!(
            "`{}` is neither `-`, for a table on standard error, nor a path that ends in .json or .prom",
            value.display()
        ));
    };
    Ok(Some((destination("STATS", value)?, format)))
}

/// The warning for a value that was surely meant as a switch, or for Tracy.
fn not_a_trace_file(value: &OsStr) -> Option<String> {
    let text = value.to_string_lossy();
    let hint = if ends_in(value, "tracy") {
        "; a .tracy file is saved by Tracy's viewer, or by `tracy-capture -o`"
    } else if text.trim() == "-" || switch(text.trim()).is_ok() {
        ""
    } else {
        return None;
    };
    Some(format!(
        "TRACE: ignoring `{text}`: the option takes the path of a Chrome trace file, such as \
         trace.json, which Perfetto opens{hint}"
    ))
}

pub(super) fn trace_file(path: &OsStr, stats: Option<&Destination>) -> Result<Destination, String> {
    let trace = destination("TRACE", path)?;
    if stats.is_some_and(|stats| stats.path() == trace.path()) {
        return Err(format!(
            "STATS writes {} too; give each a file of its own",
            trace.path().display()
        ));
    }
    Ok(trace)
}

/// What to say about a name, with or without our prefix, that is no option's.
fn unknown_option(name: &str) -> String {
    let name = name.to_ascii_uppercase();
    let (prefix, name) = name
        .strip_prefix(PREFIX)
        .map_or(("", &*name), |name| (PREFIX, name));
    let distances = NAMES
        .iter()
        .map(|known| (strsim::damerau_levenshtein(name, known), known));
    match distances.min() {
        Some((..=2, nearest)) => {
            format!("there is no such option; did you mean {prefix}{nearest}?")
        }
        _ => format!(
            "there is no such option; the options are {}",
            NAMES.join(", ")
        ),
    }
}
