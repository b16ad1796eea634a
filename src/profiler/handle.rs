//! The profiler, as a runtime holds it.

#![cfg_attr(not(feature = "measure"), allow(unused_variables))]

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::Context;
#[cfg(feature = "measure")]
use super::engine::{self, ContextData, Engine, KernelData, Recorder, Role, SubmissionData};
use super::kernel::{Kernel, Kernels};
use super::memory::Memory;
use super::options::Options;
use super::report::Report;
use super::submission::Submission;
#[cfg(feature = "measure")]
use crate::clock::{self, Anchor};
use crate::error::SetupError;
use crate::event::{Counter, Loss};
use crate::executable::Executable;
use crate::live::{live, state, unwind_safe};
use crate::sink::Statistics;

#[cfg(feature = "measure")]
static GLOBAL: once_cell::sync::OnceCell<Profiler> = once_cell::sync::OnceCell::new();

/// The process's profiler. Unless [`Profiler::install`] came first, the first call sets it up from
/// the `KERNELSCOPE_` variables, and a bad value costs one warning and that option.
///
/// On Unix it finishes when the process exits. Elsewhere, hold [`Profiler::finish_on_drop`] in `main`.
#[inline]
pub fn global() -> &'static Profiler {
    live!(
        GLOBAL.get_or_init(|| Profiler::of(Engine::start_leniently(Options::new().with_env()))),
        &Profiler(std::marker::PhantomData),
    )
}

/// Records kernel launches, for the outputs that its [`Options`] name.
///
/// Clones share everything. When the last one drops, the profiler [finishes](Self::finish). A
/// [`Kernel`] is `'static`, so a profiler's kernels and statistics are never freed: make one for
/// the process or for a run, and not one per request.
#[derive(Clone)]
pub struct Profiler(state!(Arc<Owner>));

#[cfg(feature = "measure")]
struct Owner(&'static Engine);

#[cfg(feature = "measure")]
impl Drop for Owner {
    fn drop(&mut self) {
        self.0.close();
    }
}

#[cfg(feature = "measure")]
impl Profiler {
    fn of(engine: &'static Engine) -> Self {
        Self(Arc::new(Owner(engine)))
    }

    #[inline]
    fn engine(&self) -> &'static Engine {
        self.0.0
    }

    /// For `kernelscope record`, which must call it before it loads anything: a kernel keeps the name
    /// that it has when a [`Batch`](crate::past::Batch) gets its first launch. All outputs then agree.
    #[doc(hidden)]
    pub fn fix_names_at_first_launch(&self) {
        self.engine().catalog.fix_names_late();
    }

    /// For `kernelscope record`: like [`load`](Self::load) with no identifier. A kernel that has a
    /// namesake is called `name (variant)`.
    #[doc(hidden)]
    pub fn load_variant(&self, variant: &str, executable: &Executable) -> Kernels {
        Kernels(
            self.engine()
                .catalog
                .load_variant("", Some(variant), executable),
        )
    }

    #[inline]
    pub(crate) fn fix_name(&self, kernel: &'static KernelData) {
        self.engine().catalog.fix_name(kernel);
    }

    #[inline]
    pub(crate) fn recorder(&self) -> &'static Recorder {
        self.engine().recorder
    }
}

impl Profiler {
    /// Checks the options and opens the output files. With `profile` it starts Tracy, if that is not
    /// running.
    ///
    /// # Errors
    ///
    /// An option has a bad value, an output file cannot be written, or a counter is not available.
    /// Without `measure` or `profile` nothing is checked.
    pub fn new(options: Options) -> Result<Self, SetupError> {
        live!(Engine::start(options).map(Self::of), Ok(global().clone()))
    }

    /// Checks options that are meant for later, or for another process, and gives the warnings that
    /// they would cause. No file is opened, and nothing is started or printed.
    ///
    /// # Errors
    ///
    /// An option has a bad value, or a counter is not available.
    pub fn check(options: Options) -> Result<Vec<String>, SetupError> {
        live!(Engine::check(options), Ok(Vec::new()))
    }

    /// Sets up the profiler that [`global`] returns.
    ///
    /// # Errors
    ///
    /// Those of [`new`](Self::new), or the global profiler exists already.
    pub fn install(options: Options) -> Result<&'static Self, SetupError> {
        live!(
            {
                let mut options = Some(options);
                let new = || Self::new(options.take().unwrap_or_default());
                let installed = GLOBAL.get_or_try_init(new)?;
                options.map_or(Ok(installed), |_| Err(SetupError::new(
                    "Profiler::install",
                    "the global profiler is set up already; install it before anything calls `global`",
                )))
            },
            Ok(global()),
        )
    }

    /// Copies the exports' names and locations, and publishes the sources, so that `executable` may
    /// be dropped afterwards. `identifier` stands in for whatever it lacks, unless it came from a
    /// `.vmfb` and has a name of its own.
    pub fn load(&self, identifier: &str, executable: &Executable) -> Kernels {
        Kernels(live!(self.engine().catalog.load(identifier, executable)))
    }

    /// Like [`load`](Self::load), but `parse` runs only with `measure` or `profile`. If it fails, that
    /// is a warning, and every kernel gets its fallback.
    #[inline]
    pub fn load_with<E: fmt::Display>(
        &self,
        identifier: &str,
        parse: impl FnOnce() -> Result<Executable, E>,
    ) -> Kernels {
        Kernels(live!(match parse() {
            Ok(executable) => self.engine().catalog.load(identifier, &executable),
            Err(error) => self.engine().catalog.load_unreadable(identifier, &error),
        }))
    }

    /// Names work that has no executable, such as a call into cuBLAS. Tracy shows the line of the
    /// first call. This takes a shared lock, so keep the result where launches are frequent.
    #[inline]
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        Kernel(live!(self.engine().catalog.named(name, Role::Launch)))
    }

    /// Names a part of the program, such as a layer or a whole inference.
    ///
    /// Regions nest. A launch belongs to those that are open on its thread, and its device time
    /// follows it there. A region is no launch: the filter and the [`Report`] pass over it.
    ///
    /// ```
    /// let profiler = kernelscope::global();
    /// profiler.region("layer 3").zone().run(|| {
    ///     profiler.kernel("matmul").zone().shape(&[8, 384, 384]).run(|| ());
    /// });
    /// ```
    #[inline]
    #[track_caller]
    pub fn region(&self, name: &str) -> Kernel {
        Kernel(live!(self.engine().catalog.named(name, Role::Region)))
    }

    /// The regions that are open on this thread, as a value that other threads can run in.
    #[inline]
    pub fn context(&self) -> Context {
        Context(live!(ContextData::here(self.recorder())))
    }

    /// A kernel that is known only by its symbol, such as `_Z4gemmPf`, and a hash of the code that
    /// holds it. The name is demangled, which is slow, so keep the result. Kernels of one name stay
    /// apart if their symbols or hashes differ.
    pub fn kernel_from_symbol(&self, symbol: &str, code_hash: u64) -> Kernel {
        Kernel(live!(self.engine().catalog.of_symbol(symbol, code_hash)))
    }

    /// Names a call on the host, such as one that submits work or waits for it. It is drawn, but is no
    /// launch, and so has no row in the statistics.
    #[track_caller]
    pub fn call(&self, name: &str) -> Kernel {
        Kernel(live!(self.engine().catalog.named(name, Role::Call)))
    }

    /// The present on the profiler's clock, which counts from the set-up of the process's first profiler.
    #[inline]
    pub fn now(&self) -> Duration {
        live!(Duration::from_nanos(clock::now_ns()))
    }

    /// Where `instant` lies on the profiler's clock. One from before the clock began lies at 0.
    pub fn time_of(&self, instant: Instant) -> Duration {
        live!(Duration::from_nanos(
            Anchor::current().ns_at(instant).max(0).cast_unsigned()
        ))
    }

    /// Describes work that this thread hands over now. It lies in the regions that are open, and the
    /// trace draws its arrows from the innermost open zone.
    #[inline]
    pub fn submission(&self) -> Submission {
        Submission(live!(SubmissionData::here(
            self.recorder(),
            clock::now_ns()
        )))
    }

    /// Describes work that was handed over at `time`, by any thread or process. It lies in no region
    /// yet. The latest 65,536 pauses are remembered.
    pub fn submission_at(&self, time: Duration) -> Submission {
        Submission(live!(SubmissionData::at(
            self.recorder(),
            clock::ns_of(time)
        )))
    }

    /// Counts launches whose times will never be known.
    pub fn lose(&self, cause: Loss, launches: u64) {
        live!(self.recorder().lose(cause, launches))
    }

    /// The account of the memory called `name`, such as a device's. Every call with the same name
    /// gives the same account.
    #[inline]
    pub fn memory(&self, name: &str) -> Memory {
        Memory(live!((self.recorder(), self.recorder().gauges.named(name))))
    }

    /// Puts a kind of device, and its driver's version, into the statistics, so that `compare` can tell
    /// when two runs had different ones. The built-in timers call this themselves.
    pub fn describe_device(&self, name: &str, driver: &str) {
        live!(self.recorder().provenance.add_device(name, driver))
    }

    /// Ends a frame. One inference makes a good frame. Frames count from 0.
    #[inline]
    pub fn frame(&self) {
        live!(self.recorder().end_frame())
    }

    /// Leaves launches out of every output, on every thread, until [`resume`](Self::resume). They count
    /// as filtered. Device work is judged when it is submitted.
    #[inline]
    pub fn pause(&self) {
        live!(self.recorder().listeners.pause())
    }

    /// Undoes any number of calls to [`pause`](Self::pause).
    #[inline]
    pub fn resume(&self) {
        live!(self.recorder().resume())
    }

    /// The counters that the options ask for.
    pub fn counters(&self) -> Vec<Counter> {
        live!(self.recorder().counters.all().collect())
    }

    /// The statistics so far. They are empty unless [`Options::keep_statistics`] or
    /// [`Options::stats`] asked for them.
    pub fn statistics(&self) -> Statistics {
        live!(self.recorder().statistics())
    }

    /// The statistics since the last call of this, such as those of a service's last minute.
    /// [`statistics`](Self::statistics) and the `STATS` file still cover the whole run.
    pub fn take_statistics(&self) -> Statistics {
        live!(self.recorder().take_statistics())
    }

    /// Begins to write a trace to `path`, as [`Options::trace`] does from the start. The statistics go on.
    ///
    /// # Errors
    ///
    /// The file cannot be written, a trace is being written already, or the profiler has finished.
    pub fn start_trace(&self, path: impl AsRef<std::path::Path>) -> Result<(), SetupError> {
        live!(self.engine().start_trace(path.as_ref()), Ok(()))
    }

    /// Completes and closes the trace, however it was begun. Without one it does nothing.
    pub fn stop_trace(&self) {
        live!(self.engine().stop_trace())
    }

    /// Closes the sinks, completes the files, and prints what was lost, and why.
    ///
    /// Finish the timers first: device work that is still outstanding counts as lost. Later calls
    /// only bring the report up to date. Later launches reach Tracy and
    /// [`statistics`](Self::statistics), but no file or sink. A forked child finishes its own counts.
    pub fn finish(&self) -> Report {
        live!(self.engine().finish())
    }

    /// Has [`finish`](Self::finish) first call `finish` with `timer`, unless that has been dropped.
    ///
    /// This is for a timer whose last times need a step that the program would not take. The call is
    /// not made when the process exits, since a driver may be gone by then.
    pub fn before_finish<T: Send + Sync + 'static>(&self, timer: &Arc<T>, finish: fn(&T)) {
        live!(self.recorder().run().last_calls.add(timer, finish))
    }

    /// A guard that calls [`finish`](Self::finish) when it drops.
    pub fn finish_on_drop(&self) -> FinishGuard {
        FinishGuard(self.clone())
    }

    /// Tells the user once, on standard error, in Tracy and in the report.
    pub fn warn(&self, message: impl fmt::Display) {
        live!(self.recorder().warnings.add(message))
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
        live!(self.0.engine().close())
    }
}

unwind_safe!(Profiler);

impl Counter {
    /// The counters that this machine, this user and this build can sample. There are none without
    /// `measure` or `profile`.
    pub fn available() -> Vec<Self> {
        live!(engine::available_counters())
    }
}
