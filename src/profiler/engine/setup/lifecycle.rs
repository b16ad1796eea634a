//! The start and the end of a profiler's run.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, Weak};
use std::time::{Duration, Instant};

use super::notes;
use super::settings::{Settings, table_format};
use crate::error::SetupError;
use crate::process::{self, Inherited, PerProcess};
use crate::profiler::engine::kernels::catalog::Catalog;
use crate::profiler::engine::kernels::stage::StageChoice;
use crate::profiler::engine::launch::listeners::{
    COUNTERS, Listeners, PLACES, SINKS, STATISTICS, TRACE,
};
use crate::profiler::engine::launch::provenance::Provenance;
use crate::profiler::engine::launch::recorder::{Recorder, Run};
use crate::profiler::engine::launch::warnings::Warnings;
use crate::profiler::options::Options;
use crate::profiler::report::Report;
use crate::sink::files::Files;
use crate::sink::outlet::Outlets;
use crate::sink::tracy::{self, Tracy};

/// How long the end of the process waits for the outputs, which a stuck sink or pipe can hold up.
const MAX_EXIT_DELAY: Duration = Duration::from_secs(8);

/// Every profiler that has been set up.
static ENGINES: Inherited<Vec<&'static Engine>> = Inherited::new(Vec::new());

/// A profiler's state.
pub(crate) struct Engine {
    pub(crate) recorder: &'static Recorder,
    pub(crate) catalog: Catalog,
    prints_table: bool,
    /// Tells the process that set it up from that one's children.
    generation: u32,
}

impl Engine {
    /// Stops at the first bad option, before any output file is made or emptied.
    pub(crate) fn start(options: Options) -> Result<&'static Self, SetupError> {
        Self::start_with(options, true)
    }

    /// The first bad option, or else the warnings.
    pub(crate) fn check(options: Options) -> Result<Vec<String>, SetupError> {
        let (settings, errors) = Settings::check(&options.0.into_inner().unwrap_or_default());
        errors.into_iter().next().map_or(Ok(settings.warnings), Err)
    }

    /// Leaves out each bad option, with a warning.
    pub(crate) fn start_leniently(options: Options) -> &'static Self {
        Self::start_with(options, false).expect("only a strict start fails")
    }

    fn start_with(options: Options, is_strict: bool) -> Result<&'static Self, SetupError> {
        let (mut settings, mut errors) =
            Settings::check(&options.0.into_inner().unwrap_or_default());
        let mut files = Files::new(&settings.destinations);
        if errors.is_empty() || !is_strict {
            let warnings = std::cell::RefCell::new(&mut settings.warnings);
            errors.extend(files.open(is_strict, &|it| warnings.borrow_mut().push(it)));
        }
        if is_strict && !errors.is_empty() {
            return Err(errors.swap_remove(0));
        }
        files.forget_unwritable(&mut settings.destinations);
        let ignored = errors.iter().map(|it| format!("ignoring KERNELSCOPE_{it}"));
        settings.warnings.extend(ignored);

        let wait = settings.wait;
        let engine = Self::build(settings, files);
        engine.wait_for_viewer(wait);
        static AT_EXIT: Once = Once::new();
        AT_EXIT.call_once(|| process::at_exit(close_all));
        ENGINES.write(|engines| engines.push(engine));
        Ok(engine)
    }

    fn build(settings: Settings, files: Files) -> &'static Self {
        tracy::set_access(settings.wants_tracy, settings.tracy_user);
        // Tracy starts before our clock does, since it cannot show an earlier time.
        let tracy = settings
            .wants_tracy
            .then(|| Tracy::start(settings.backlog))
            .flatten();
        if let Some(tracy) = tracy {
            tracy.describe(concat!("kernelscope ", env!("CARGO_PKG_VERSION")));
            let options = settings.given.iter();
            options.for_each(|it| tracy.describe(&format!("kernelscope option: {it}")));
        }
        let warnings = Warnings::new(tracy);
        settings.warnings.iter().for_each(|it| warnings.add(it));
        let listening = [
            (STATISTICS, settings.keeps_statistics),
            (TRACE, files.has_trace()),
            (SINKS, !settings.sinks.is_empty()),
            (COUNTERS, settings.counters.has_cpu()),
            (PLACES, !settings.places.given().is_empty()),
        ];
        let bits = listening.iter().filter(|(_, is_on)| *is_on).map(|it| it.0);
        let recorder = &*Box::leak(Box::new(Recorder {
            listeners: Listeners::new(bits.sum(), settings.frames),
            tracy,
            places: settings.places,
            counters: settings.counters,
            regions: Default::default(),
            gauges: Default::default(),
            outlets: Outlets::new(&settings.sinks),
            warnings,
            destinations: settings.destinations,
            provenance: Provenance::new(settings.label),
            gap: Default::default(),
            run: PerProcess::new(),
        }));
        recorder.run.get_or_init(|| Run::new(files));
        recorder.run();
        tracy::warn_through(|warning| recorder.warnings.add(warning));
        Box::leak(Box::new(Self {
            recorder,
            catalog: Catalog {
                recorder,
                filter: settings.names,
                stage: StageChoice::new(settings.stage),
                source_dirs: settings.source_dirs,
                cache_dir: settings.cache_dir,
                census: Default::default(),
                entries: Default::default(),
                fixes_names_late: false.into(),
            },
            prints_table: settings.prints_table,
            generation: process::generation(),
        }))
    }

    fn wait_for_viewer(&self, limit: Duration) {
        let warn = |warning: &str| self.recorder.warnings.add(warning);
        match self.recorder.tracy {
            _ if limit.is_zero() => {}
            Some(tracy) if !tracy.wait_for_viewer(limit) => {
                let waited = limit.as_secs_f64();
                warn(&format!(
                    "no Tracy viewer connected within {waited} s; going on"
                ));
            }
            None if !tracy::IS_BUILT => {
                warn(
                    "WAIT: Tracy is not built, so no viewer can connect; the `profile` feature builds it",
                );
            }
            _ => {}
        }
    }

    pub(crate) fn finish(&self) -> Report {
        if let Some(run) = self.recorder.run.get() {
            run.last_calls.make();
        }
        self.close();
        self.report()
    }

    fn report(&self) -> Report {
        Report {
            tally: self.recorder.tally(),
            overflowed_kernels: self.catalog.census.overflowed(),
            warnings: self.recorder.warnings.all(),
        }
    }

    /// Completes the outputs, and tells the user what they lack. A child that recorded nothing has none.
    pub(crate) fn close(&self) {
        let recorder = self.recorder;
        let Some(run) = recorder.run.get() else {
            return;
        };
        let queues = run.queues.lock().clone();
        (queues.iter().filter_map(Weak::upgrade)).for_each(|queue| queue.finish());
        let _closing = run.closing.lock();
        if run.is_closed.swap(true, Relaxed) {
            return;
        }
        recorder.listeners.set(TRACE | SINKS, false);
        recorder.follow_gap(false);
        let writer = run.writer.lock().take();
        let has_failed = writer.is_some_and(|writer| !writer.finish());
        // The sinks are the parent's, and so is standard error for as long as the parent lives.
        let is_child = self.generation != process::generation();
        if !is_child {
            recorder.outlets.finish(|it| recorder.warnings.add(it));
        }
        // A program that fails before its first launch has its own error to show.
        let report = self.report();
        if report.launched() + report.filtered() == 0 || (is_child && !process::is_orphan()) {
            return;
        }
        if self.prints_table || has_failed {
            process::print(|out| recorder.statistics().write(table_format(), out));
        }
        let notes = notes::on_launches(&self.catalog, &report).into_iter();
        (notes.chain(notes::on_kernels(&self.catalog)))
            .for_each(|it| recorder.warnings.add_final(it));
    }

    fn needs_closing(&self) -> bool {
        let run = self.recorder.run.get();
        run.is_some_and(|run| !run.is_closed.load(Relaxed) || run.closing.is_locked())
    }
}

/// Runs at exit. The work is done on a new thread, whose thread-locals are whole, and which can be
/// left behind if it gets stuck.
extern "C" fn close_all() {
    let mut engines = ENGINES.read(Vec::clone);
    engines.retain(|engine| engine.needs_closing());
    if engines.is_empty() {
        return;
    }
    (engines.iter().filter_map(|engine| engine.recorder.tracy)).for_each(Tracy::expect_exit);
    let close = move || engines.iter().for_each(|engine| engine.close());
    let Ok(thread) = process::spawn("kernelscope", close.clone()) else {
        return drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(
            close,
        )));
    };
    let start = Instant::now();
    while !thread.is_finished() && start.elapsed() < MAX_EXIT_DELAY {
        std::thread::sleep(Duration::from_micros(200));
    }
    if thread.is_finished() {
        let _ = thread.join();
    }
}
