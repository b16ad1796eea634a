//! The profiler: its options, its kernels and their zones.

mod admission;
mod brief_lock;
mod counters;
mod detailed;
mod engine;
mod filter;
mod finish;
mod kernel;
mod launch;
mod load;
mod options;
mod report;
mod settings;
mod slot;
mod source_dir;
mod warnings;
mod zone;

use std::fmt;
use std::sync::{Arc, Weak};

use once_cell::sync::OnceCell;

pub use kernel::{Kernel, Kernels};
pub use options::Options;
pub use report::Report;
pub use zone::{Zone, ZoneGuard};

pub(crate) use brief_lock::BriefLock;
pub(crate) use engine::Flush;
pub(crate) use launch::DeviceLaunch;

use crate::error::SetupError;
use crate::event::Counter;
use crate::executable::Executable;
use crate::live::Live;
use crate::sink::Statistics;
use crate::tracy;
use engine::Engine;
use settings::Settings;

static GLOBAL: OnceCell<Profiler> = OnceCell::new();

/// The process's profiler. Unless [`Profiler::install`] came first, the first call sets it up from
/// the `KERNELSCOPE_` variables, and a bad value costs one warning and that option.
///
/// It never drops, so hold [`Profiler::finish_on_drop`] in `main`.
#[inline]
pub fn global() -> &'static Profiler {
    #[cfg(not(feature = "profile"))]
    return &Profiler(Live::OFF);
    #[cfg(feature = "profile")]
    GLOBAL.get_or_init(|| {
        let (settings, errors) = Settings::lenient(&Options::new().with_env());
        Profiler(Live::new(|| Owner::start(settings, &errors)))
    })
}

/// Records kernel launches, for Tracy and for the sinks in its [`Options`].
///
/// Clones share everything. When the last one drops, the profiler [finishes](Self::finish). A
/// [`Kernel`] is `'static`, so a profiler's kernels and statistics are never freed: make one for
/// the process or for a run, and not one per request.
#[derive(Clone)]
pub struct Profiler(Live<Arc<Owner>>);

struct Owner(&'static Engine);

impl Owner {
    fn start(settings: Settings, ignored: &[SetupError]) -> Arc<Self> {
        Arc::new(Self(Engine::start(settings, ignored)))
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Profiler {
    /// Checks the options, opens the output files, and starts Tracy if it is not running.
    ///
    /// # Errors
    ///
    /// An option has a bad value, an output file cannot be written, or a counter is not available.
    /// Without the `profile` feature nothing is checked.
    pub fn new(options: Options) -> Result<Self, SetupError> {
        Live::try_new(|| Ok(Owner::start(Settings::strict(&options)?, &[]))).map(Self)
    }

    /// Sets up the profiler that [`global`] returns.
    ///
    /// # Errors
    ///
    /// Those of [`new`](Self::new), or the global profiler exists already.
    pub fn install(options: Options) -> Result<&'static Self, SetupError> {
        if !crate::ENABLED {
            return Ok(global());
        }
        let mut options = Some(options);
        let installed = GLOBAL.get_or_try_init(|| Self::new(options.take().unwrap_or_default()))?;
        match options {
            None => Ok(installed),
            Some(_) => Err(SetupError::new(
                "Profiler::install",
                "the global profiler is set up already; install it before anything calls `global`",
            )),
        }
    }

    #[inline]
    fn engine(&self) -> Option<&'static Engine> {
        self.0.get().map(|owner| owner.0)
    }

    /// Copies the exports' names and locations, and publishes the sources, so that `executable` may
    /// be dropped afterwards. `identifier` stands in for whatever it lacks, unless it came from a
    /// `.vmfb` and has a name of its own.
    pub fn load(&self, identifier: &str, executable: &Executable) -> Kernels {
        Kernels(
            self.0
                .map(|owner| load::load(owner.0, identifier, executable)),
        )
    }

    /// Like [`load`](Self::load), but `parse` runs only with the `profile` feature. If it fails, that
    /// is a warning, and every kernel gets its fallback.
    #[inline]
    pub fn load_with<E: fmt::Display>(
        &self,
        identifier: &str,
        parse: impl FnOnce() -> Result<Executable, E>,
    ) -> Kernels {
        Kernels(self.0.map(|owner| match parse() {
            Ok(executable) => load::load(owner.0, identifier, &executable),
            Err(error) => {
                self.warn(format_args!(
                    "{identifier}: its kernels have no debug info: {error}"
                ));
                Arc::new(kernel::Loaded::empty(owner.0, identifier))
            }
        }))
    }

    /// Names work that has no executable, such as a call into cuBLAS. This takes a shared lock, so
    /// keep the result where launches are frequent.
    #[inline]
    pub fn kernel(&self, name: &str) -> Kernel {
        Kernel(self.0.map(|owner| owner.0.named_kernel(name)))
    }

    /// Names host work that is no kernel, such as a submission. Its zones go to Tracy alone: they are
    /// never filtered, and no sink or report counts them.
    #[inline]
    pub fn region(&self, name: &str) -> Kernel {
        Kernel(self.0.map(|owner| owner.0.named_region(name)))
    }

    /// Ends a frame in Tracy. One inference makes a good frame.
    #[inline]
    pub fn frame(&self) {
        if let Some(engine) = self.engine().filter(|engine| engine.slot().admit(engine)) {
            engine.tracy.frame();
        }
    }

    /// The counters that the options ask for.
    pub fn counters(&self) -> Vec<Counter> {
        self.engine()
            .map(|engine| engine.counters.all().collect())
            .unwrap_or_default()
    }

    /// The statistics so far. They are empty unless [`Options::keep_statistics`] or
    /// [`Options::stats`] asked for them.
    pub fn statistics(&self) -> Statistics {
        self.engine().map(Engine::statistics).unwrap_or_default()
    }

    /// Closes the sinks, writes the statistics, and prints what was lost, and why.
    ///
    /// Finish the timers first: device work that is still outstanding counts as lost. Later calls
    /// only bring the report up to date. Later launches reach Tracy and
    /// [`statistics`](Self::statistics), but no sink. In a forked child this does nothing.
    pub fn finish(&self) -> Report {
        self.engine().map(Engine::finish).unwrap_or_default()
    }

    /// A guard that calls [`finish`](Self::finish) when it drops.
    pub fn finish_on_drop(&self) -> FinishGuard {
        FinishGuard(self.clone())
    }

    /// Tells the user once, on standard error and in the report.
    pub(crate) fn warn(&self, message: impl fmt::Display) {
        if let Some(engine) = self.engine() {
            engine.warnings.add(message);
        }
    }

    pub(crate) fn tracy(&self) -> Option<tracy::Client> {
        self.engine().map(|engine| engine.tracy)
    }

    /// Has `queue` flushed by `finish`, if it still exists then.
    pub(crate) fn flush_at_finish(&self, queue: Weak<dyn Flush>) {
        if let Some(engine) = self.engine() {
            engine.flush_at_finish(queue);
        }
    }
}

impl fmt::Debug for Profiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profiler").finish_non_exhaustive()
    }
}

/// Finishes a profiler when it drops. See [`Profiler::finish_on_drop`].
#[derive(Debug)]
#[must_use = "the profiler finishes as soon as this drops"]
pub struct FinishGuard(Profiler);

impl Drop for FinishGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some(engine) = self.0.engine() {
            engine.close();
        }
    }
}
