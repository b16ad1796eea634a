//! The profiler's options as flags, which `run` and `record` share.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use kernelscope::{Options, SetupError};

use crate::files::expand_home;

/// The profiler's options. They stay text here, because the library checks them.
#[derive(clap::Args)]
#[command(next_help_heading = "Profiling (each overrides the KERNELSCOPE_ variable of its name)")]
pub struct Profiling {
    /// Record only kernels whose name matches these comma-separated globs; ! excludes
    #[arg(long, value_name = "GLOBS")]
    filter: Option<String>,
    /// Record only launches on this device
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    device_ordinal: Option<String>,
    /// Record only launches on this queue
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    queue: Option<String>,
    /// Record only launches in this command buffer
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    command_buffer: Option<String>,
    /// Record only launches at this position in their command buffer
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    command_index: Option<String>,
    /// The compilation stage that zones point at, such as `configured`, or `main`
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    /// Where to find source files that are named but not embedded; may be repeated
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
    /// Counters to sample per launch: `counter,counter` or `set=counter,counter;set=counter`
    #[arg(long, value_name = "SETS")]
    counters: Option<String>,
    /// Where the statistics go: - for a table on standard error, or a .json or .prom file [default: -]
    #[arg(long, value_name = "-|FILE")]
    stats: Option<PathBuf>,
    /// Name this run in the statistics, as by a commit or a model
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    label: Option<String>,
    /// Write a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Wait this long for a Tracy viewer before the first zone
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    pub wait: Option<String>,
    /// Let this user's Tracy viewer connect too: a name, a user id, or * for anyone
    #[arg(long, value_name = "USER")]
    tracy_user: Option<String>,
    /// How many zones to keep for a viewer that has not connected yet
    #[arg(long, value_name = "ZONES", allow_negative_numbers = true)]
    backlog: Option<String>,
    /// Where embedded sources are written for Tracy to read
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl Profiling {
    /// Each option but `source_dir`, with its flag's value.
    fn flags(&self) -> [(&'static str, Option<&OsStr>); 14] {
        fn text(flag: &Option<impl AsRef<OsStr>>) -> Option<&OsStr> {
            flag.as_ref().map(AsRef::as_ref)
        }
        [
            ("filter", text(&self.filter)),
            ("device_ordinal", text(&self.device_ordinal)),
            ("queue", text(&self.queue)),
            ("command_buffer", text(&self.command_buffer)),
            ("command_index", text(&self.command_index)),
            ("stage", text(&self.stage)),
            ("counters", text(&self.counters)),
            ("stats", text(&self.stats)),
            ("label", text(&self.label)),
            ("trace", text(&self.trace)),
            ("wait", text(&self.wait)),
            ("tracy_user", text(&self.tracy_user)),
            ("backlog", text(&self.backlog)),
            ("cache_dir", text(&self.cache_dir)),
        ]
    }

    /// The table by default, then the environment, then the flags.
    pub fn options(&self) -> Options {
        let mut options = Options::new().stats("-").with_env();
        for (name, flag) in self.flags() {
            options = flag.iter().fold(options, |all, text| all.set(name, text));
        }
        if !self.source_dir.is_empty() {
            options = options.set("source_dir", "");
        }
        self.source_dir.iter().fold(options, Options::source_dir)
    }

    /// The same as text, for a profiler in another process.
    #[cfg(target_os = "linux")]
    pub fn values(&self) -> anyhow::Result<std::collections::BTreeMap<&'static str, OsString>> {
        let dirs = std::env::join_paths(&self.source_dir)
            .map_err(|error| anyhow::anyhow!("--source-dir: {error}"))?;
        let dirs = ("source_dir", Some(&*dirs).filter(|dirs| !dirs.is_empty()));
        let value = |(name, flag): (_, Option<&OsStr>)| {
            Some((name, flag.map(OsString::from).or_else(|| variable(name))?))
        };
        let flags = self.flags().into_iter().chain([dirs]);
        Ok(flags.filter_map(value).collect())
    }

    /// Options that record nothing. They keep the counters, which a device may refuse.
    pub fn without_outputs(&self) -> Options {
        let counters = self.counters.clone().map(OsString::from);
        let counters = counters.or_else(|| variable("counters"));
        let set = |options: Options, sets| options.set("counters", sets);
        counters.into_iter().fold(Options::new(), set)
    }

    /// The files that the profiler will write, each with its option's name.
    pub fn files(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let options = [("stats", &self.stats), ("trace", &self.trace)];
        options.into_iter().filter_map(|(name, flag)| {
            let path = flag.clone().or_else(|| variable(name).map(PathBuf::from))?;
            (path.as_os_str() != "-").then(|| (name, expand_home(&path)))
        })
    }
}

/// An option's variable, as the library reads it: in any case, and unset if it is empty.
pub fn variable(option: &str) -> Option<OsString> {
    let wanted = format!("KERNELSCOPE_{option}");
    let set = std::env::vars_os().filter(|(name, _)| name.eq_ignore_ascii_case(&wanted));
    set.map(|(_, value)| value)
        .filter(|value| !value.is_empty())
        .last()
}

/// The two ways to give an option, for a message about its value.
pub fn flag(option: &str) -> String {
    let flag = option.to_lowercase().replace('_', "-");
    format!("--{flag} or KERNELSCOPE_{}", option.to_uppercase())
}

/// The library's complaint about an option, in the command's terms.
pub fn explain(error: &SetupError) -> String {
    let option = error.subject();
    error.to_string().replacen(option, &flag(option), 1)
}
