//! Options as the user gives them. `settings` checks them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::live::Live;
use crate::sink::Sink;

pub(super) const PREFIX: &str = "KERNELSCOPE_";

pub(super) const NAMES: [&str; 17] = [
    "FILTER",
    "DEVICE_ORDINAL",
    "QUEUE",
    "COMMAND_BUFFER",
    "COMMAND_INDEX",
    "FRAMES",
    "STAGE",
    "SOURCE_DIR",
    "COUNTERS",
    "STATS",
    "LABEL",
    "TRACE",
    "TRACY",
    "TRACY_USER",
    "WAIT",
    "BACKLOG",
    "CACHE_DIR",
];

/// What a [`Profiler`](crate::Profiler) records, and where that goes. Values are checked when the
/// profiler is set up.
///
/// ```
/// use kernelscope::{Options, Profiler};
///
/// // The table by default, and whatever the environment says over that.
/// let profiler = Profiler::new(Options::new().stats("-").with_env())?;
/// # Ok::<(), kernelscope::SetupError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Options(pub(super) Live<Arc<Given>>);

#[derive(Clone, Default)]
pub(super) struct Given {
    /// By the option's name in capitals.
    pub(super) values: BTreeMap<String, OsString>,
    pub(super) source_dirs: Vec<PathBuf>,
    pub(super) keep_statistics: bool,
    pub(super) sinks: Vec<Arc<dyn Sink>>,
    /// Variables that have our prefix, but name no option.
    pub(super) unknown_variables: Vec<String>,
}

impl Given {
    fn set(&mut self, name: String, value: &OsStr) {
        if name == "SOURCE_DIR" {
            let dirs = std::env::split_paths(value);
            self.source_dirs = dirs.filter(|dir| !dir.as_os_str().is_empty()).collect();
        } else {
            self.values.insert(name, value.to_owned());
        }
    }
}

impl Options {
    /// Records every launch, for Tracy alone if that is built, and else for nobody yet.
    #[inline]
    pub fn new() -> Self {
        Self(Live::new(Arc::default))
    }

    #[inline]
    fn change(mut self, change: impl FnOnce(&mut Given)) -> Self {
        if let Some(given) = self.0.get_mut() {
            change(Arc::make_mut(given));
        }
        self
    }

    #[inline]
    fn set_shown(self, name: &str, value: impl fmt::Display) -> Self {
        self.change(|given| given.set(name.to_owned(), value.to_string().as_ref()))
    }

    /// Takes each `KERNELSCOPE_` variable over what was set so far. An empty variable counts as
    /// unset, except `KERNELSCOPE_FILTER`, for which it is an error.
    pub fn with_env(self) -> Self {
        self.change(|given| {
            for (variable, value) in std::env::vars_os() {
                let variable = variable.to_string_lossy();
                match variable.to_ascii_uppercase().strip_prefix(PREFIX) {
                    None => {}
                    Some(name) if !NAMES.contains(&name) => {
                        given.unknown_variables.push(variable.into_owned());
                    }
                    Some(name) if value.is_empty() && name != "FILTER" => {}
                    Some(name) => given.set(name.to_owned(), &value),
                }
            }
        })
    }

    /// Sets an option by its name (`SOURCE_DIR` or `source-dir`), to the text that its variable
    /// would hold. This serves a program's own flags or configuration.
    pub fn set(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.change(|given| {
            given.set(
                name.trim().to_ascii_uppercase().replace('-', "_"),
                value.as_ref(),
            );
        })
    }

    /// Records only the kernels whose full name matches one of these comma-separated globs, and
    /// none of those that begin with `!`. Case is ignored, and a comma inside `<>` or `()` is part of
    /// its glob.
    pub fn filter(self, globs: &str) -> Self {
        self.set("FILTER", globs)
    }

    /// Records only launches on this device. A launch that names none is on device 0.
    pub fn device_ordinal(self, ordinal: u32) -> Self {
        self.set_shown("DEVICE_ORDINAL", ordinal)
    }

    /// Records only launches on this queue. A launch that names none is on queue 0.
    pub fn queue(self, queue: u32) -> Self {
        self.set_shown("QUEUE", queue)
    }

    /// Records only launches in the command buffer with this id.
    pub fn command_buffer(self, id: u64) -> Self {
        self.set_shown("COMMAND_BUFFER", id)
    }

    /// Records only launches at this index of a command buffer.
    pub fn command_index(self, index: u32) -> Self {
        self.set_shown("COMMAND_INDEX", index)
    }

    /// Records only the launches in these frames, such as `5..` to leave out a warm-up. Frames count
    /// from 0, and end at [`Profiler::frame`](crate::Profiler::frame).
    pub fn frames(self, frames: impl RangeBounds<u64>) -> Self {
        let text = fmt::from_fn(|f| {
            match frames.start_bound() {
                Bound::Included(first) => write!(f, "{first}")?,
                Bound::Excluded(before) => write!(f, "{}", before.saturating_add(1))?,
                Bound::Unbounded => {}
            }
            match frames.end_bound() {
                Bound::Included(last) => write!(f, "..={last}"),
                Bound::Excluded(end) => write!(f, "..{end}"),
                Bound::Unbounded => write!(f, ".."),
            }
        });
        self.set_shown("FRAMES", text)
    }

    /// The compilation stage that zones point at: `1.configured`, `configured` or `1`, or `main` for
    /// the main location. The default is each export's first stage.
    pub fn stage(self, stage: &str) -> Self {
        self.set("STAGE", stage)
    }

    /// Adds a directory in which to look for files that are named, but not embedded.
    pub fn source_dir(self, dir: impl AsRef<Path>) -> Self {
        self.change(|given| given.source_dirs.push(dir.as_ref().to_owned()))
    }

    /// Samples [counters](crate::Counter) during each launch: `set=counter,counter;set=counter`, or a
    /// bare list. The counters of one set are read together.
    pub fn counters(self, sets: &str) -> Self {
        self.set("COUNTERS", sets)
    }

    /// Writes statistics. `-` gives a table on standard error at the end. A path that ends in `.json`
    /// gives JSON, and one in `.prom` gives Prometheus's text format. A file is kept current while the
    /// program runs, and `%p` in its path is the process id.
    pub fn stats(self, target: impl AsRef<Path>) -> Self {
        self.set("STATS", target.as_ref())
    }

    /// Names this run in the statistics, as by a commit or a model. `report` and `compare` print it.
    pub fn label(self, text: &str) -> Self {
        self.set("LABEL", text)
    }

    /// Keeps statistics for [`Profiler::statistics`](crate::Profiler::statistics), whether or not
    /// they are written anywhere.
    pub fn keep_statistics(self) -> Self {
        self.change(|given| given.keep_statistics = true)
    }

    /// Writes a Chrome trace file, which Perfetto opens. `%p` in the path is the process id.
    pub fn trace(self, path: impl AsRef<Path>) -> Self {
        self.set("TRACE", path.as_ref())
    }

    /// Whether Tracy gets anything, where it is built. The default is that it does. While no profiler
    /// of the process has it on, every viewer is refused.
    pub fn tracy(self, is_on: bool) -> Self {
        self.set("TRACY", if is_on { "on" } else { "off" })
    }

    /// Lets a further user's Tracy viewer connect, and so read the process's memory: a name, a user id,
    /// or `*` for anyone. The program's own user, root and the user of `sudo` always can.
    pub fn tracy_user(self, user: &str) -> Self {
        self.set("TRACY_USER", user)
    }

    /// Waits this long at most, at set-up, for a Tracy viewer to connect.
    pub fn wait(self, limit: Duration) -> Self {
        self.set_shown("WAIT", limit.as_secs_f64())
    }

    /// How many zones are kept for a viewer that has not connected yet, or has fallen behind. The
    /// default is 250,000, which takes about 16 MiB. A long text counts as several zones. Later zones
    /// are counted, and skipped until the viewer takes them again.
    pub fn backlog(self, zones: u64) -> Self {
        self.set_shown("BACKLOG", zones)
    }

    /// Publishes sources under `dir/kernelscope`, and not under the user's cache directory.
    pub fn cache_dir(self, dir: impl AsRef<Path>) -> Self {
        self.set("CACHE_DIR", dir.as_ref())
    }

    /// Adds a sink. Pass an `Arc` to keep a handle on it.
    pub fn sink(self, sink: impl Sink) -> Self {
        self.change(|given| given.sinks.push(Arc::new(sink)))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Options");
        if let Some(given) = self.0.get() {
            shown
                .field("values", &given.values)
                .field("source_dirs", &given.source_dirs);
        }
        shown.finish_non_exhaustive()
    }
}
