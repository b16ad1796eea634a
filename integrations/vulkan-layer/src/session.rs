//! The process's profiler, as `record` asked for it.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Instant, SystemTime};

use kernelscope::{Kernel, Options, Profiler};
use parking_lot::Mutex;

use crate::catalogue::Catalogue;
use crate::exchange::{Exchange, Mark, Settings};
use crate::guard::{GUARD, say};
use crate::program_name;

static SESSION: OnceLock<Option<Session>> = OnceLock::new();

pub struct Session {
    pub profiler: Profiler,
    exchange: Exchange,
    settings: Settings,
    catalogue: Catalogue,
    first_dispatch: OnceLock<Instant>,
    is_paused: Mutex<bool>,
}

impl Session {
    /// Tells `record` that the loader has taken the layer.
    pub fn announce() {
        let inherited = Exchange::inherited();
        if let Ok((exchange, _)) = &inherited {
            exchange.mark(Mark::Instance);
        }
        if !inherited.is_ok_and(|(_, settings)| settings.tracy) {
            program_name::restore();
        }
    }

    /// The session, which starts with the first device. If it cannot, the layer stops.
    pub fn get_or_start() -> Option<&'static Self> {
        let start = || Self::start().map_err(|error| GUARD.fail(error)).ok();
        SESSION.get_or_init(start).as_ref()
    }

    pub fn get() -> Option<&'static Self> {
        SESSION.get()?.as_ref()
    }

    fn start() -> Result<Self, String> {
        let (exchange, settings) = Exchange::inherited()
            .map_err(|error| format!("it cannot read its settings: {error}"))?;
        let is_first = exchange.mark(Mark::Device);
        // A process id alone comes again after `exec`, and in another namespace.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let statistics = format!("{}-%p.json", now.as_nanos());
        let mut options = Options::new()
            .stats(exchange.statistics().join(statistics))
            .set("tracy", if settings.tracy { "on" } else { "off" });
        for (name, value) in &settings.options {
            options = match name.as_str() {
                "stats" | "trace" if !is_first => options.set(name, own_file(value.into())),
                _ => options.set(name, value),
            };
        }
        Ok(Self {
            catalogue: Catalogue::open(&settings.executables)?,
            profiler: Profiler::new(options).map_err(|error| format!("of {error}"))?,
            exchange,
            settings,
            first_dispatch: OnceLock::new(),
            is_paused: Mutex::new(false),
        })
    }

    /// The export of an `--executable` file that has this code and entry point.
    pub fn listed(&self, code: &[u8], entry_point: &str) -> Option<Kernel> {
        let (kernel, file) = self.catalogue.find(&self.profiler, code, entry_point)?;
        self.exchange.mark(Mark::Match(file));
        Some(kernel)
    }

    /// Pauses or resumes the profiler for `--delay` and `--duration`, as dispatches are submitted.
    pub fn before_dispatches(&self) {
        let first = self.first_dispatch.get_or_init(|| {
            self.exchange.mark(Mark::Dispatch);
            Instant::now()
        });
        let (delay, duration) = (self.settings.delay, self.settings.duration);
        if delay.is_zero() && duration.is_none() {
            return;
        }
        let mut is_paused = self.is_paused.lock();
        let is_outside = match first.elapsed().checked_sub(delay) {
            Some(since) => duration.is_some_and(|duration| since >= duration),
            None => true,
        };
        match (std::mem::replace(&mut *is_paused, is_outside), is_outside) {
            (false, true) => self.profiler.pause(),
            (true, false) => self.profiler.resume(),
            _ => {}
        }
    }
}

/// Keeps a later process from replacing the first one's file: `trace.json` becomes `trace.PID.json`.
fn own_file(path: PathBuf) -> PathBuf {
    if path.to_string_lossy().contains("%p") || !path.is_file() {
        return path;
    }
    let ending = path.extension().unwrap_or_default();
    let own = path.with_extension(std::process::id().to_string());
    let own = own.with_added_extension(ending);
    let (path, shown) = (path.display(), own.display());
    say(format_args!(
        "{path} is an earlier process's, so this one writes {shown}"
    ));
    own
}
