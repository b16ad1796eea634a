//! A profiler's shared state. It is never freed, because every `Kernel` points at it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::counters::CounterSets;
use super::filter::{NameFilter, PlaceFilter};
use super::kernel::Registry;
use super::load::StageChoice;
use super::settings::{Settings, StatsTarget};
use super::slot::{Slot, Slots};
use super::source_dir::SourceDirs;
use super::warnings::Warnings;
use crate::clock::Ratio;
use crate::error::SetupError;
use crate::event::{Counter, Interval};
use crate::sink::{Accumulator, Outlet, Sink, Statistics};
use crate::tracy;

/// Holds finished intervals that the sinks have not seen yet.
pub(crate) trait Flush: Send + Sync {
    fn flush(&self);
}

pub(super) struct Engine {
    pub(super) tracy: tracy::Client,
    pub(super) backlog: u64,
    pub(super) keeps_statistics: bool,
    /// Measured only if statistics are kept.
    pub(super) ns_per_tick: Ratio,
    pub(super) names: NameFilter,
    pub(super) places: PlaceFilter,
    pub(super) stage: StageChoice,
    pub(super) source_dirs: SourceDirs,
    pub(super) cache_dir: Option<PathBuf>,
    pub(super) counters: CounterSets,
    /// Which counters were ever read.
    pub(super) sampled: [AtomicBool; Counter::ALL.len()],
    pub(super) stats: Option<StatsTarget>,
    /// Whether `outlets` holds any.
    has_sinks: AtomicBool,
    pub(super) outlets: Mutex<Vec<Arc<Outlet>>>,
    pub(super) kernels: Registry,
    pub(super) slots: Slots,
    pub(super) queues: Mutex<Vec<Weak<dyn Flush>>>,
    pub(super) warnings: Warnings,
    pub(super) pid: u32,
    pub(super) closed: AtomicBool,
}

impl Engine {
    pub(super) fn start(settings: Settings, ignored: &[SetupError]) -> &'static Self {
        let warnings = Warnings::default();
        settings
            .warnings
            .iter()
            .for_each(|warning| warnings.add(warning));
        for error in ignored {
            warnings.add(format_args!("ignoring KERNELSCOPE_{error}"));
        }
        let tracy = tracy::Client::start();
        if !settings.wait.is_zero() && !tracy.wait_for_viewer(settings.wait) {
            let waited = settings.wait.as_secs_f64();
            warnings.add(format_args!(
                "no Tracy viewer connected within {waited} s; going on"
            ));
        }
        let outlets = settings
            .sinks
            .into_iter()
            .map(|sink| Arc::new(Outlet::new(sink)));
        Box::leak(Box::new(Self {
            tracy,
            backlog: settings.backlog,
            keeps_statistics: settings.keeps_statistics,
            ns_per_tick: if settings.keeps_statistics {
                Ratio::new(tracy.ns_per_tick())
            } else {
                Ratio::default()
            },
            names: settings.names,
            places: settings.places,
            stage: StageChoice::new(settings.stage),
            source_dirs: settings.source_dirs,
            cache_dir: settings.cache_dir,
            counters: settings.counters,
            sampled: Default::default(),
            stats: settings.stats,
            has_sinks: AtomicBool::new(outlets.len() > 0),
            outlets: Mutex::new(outlets.collect()),
            kernels: Registry::default(),
            slots: Slots::default(),
            queues: Mutex::default(),
            warnings,
            pid: std::process::id(),
            closed: AtomicBool::new(false),
        }))
    }

    #[inline]
    pub(super) fn has_sinks(&self) -> bool {
        self.has_sinks.load(Relaxed)
    }

    /// Whether anything but Tracy wants a launch's times.
    #[inline]
    pub(super) fn measures(&self) -> bool {
        self.keeps_statistics || self.has_sinks()
    }

    /// Hands a finished interval to the statistics and the sinks, and says whether any took it.
    pub(super) fn deliver(&self, slot: &Slot, interval: &Interval<'_>) -> bool {
        let mut taken = self.keeps_statistics;
        if taken {
            slot.statistics.lock().record(&interval.0);
        }
        // The lock is busy only while the sinks are being closed, or if a sink launches a kernel.
        if self.has_sinks()
            && let Some(mut outlets) = slot.outlets.try_lock()
        {
            taken |= self.call_sinks(&mut outlets, |sink| sink.interval(interval));
        }
        taken
    }

    /// Calls each of `outlets`, drops those that fail, and says whether any is left.
    pub(super) fn call_sinks(
        &self,
        outlets: &mut Vec<Arc<Outlet>>,
        call: impl Fn(&dyn Sink) -> std::io::Result<()>,
    ) -> bool {
        let before = outlets.len();
        outlets.retain(|outlet| outlet.call(&call, |warning| self.warnings.add(warning)));
        if outlets.len() < before {
            let mut all = self.outlets.lock();
            all.retain(|outlet| !outlet.has_failed());
            self.has_sinks.store(!all.is_empty(), Relaxed);
        }
        !outlets.is_empty()
    }

    /// Takes the sinks away from every thread, which waits for the calls that are under way.
    pub(super) fn take_sinks(&self) -> Vec<Arc<Outlet>> {
        let outlets = std::mem::take(&mut *self.outlets.lock());
        self.has_sinks.store(false, Relaxed);
        for slot in self.slots.all() {
            slot.outlets.lock().clear();
        }
        outlets
    }

    #[inline]
    pub(super) fn mark_sampled(&self, counter: Counter) {
        let sampled = &self.sampled[counter as usize];
        if !sampled.load(Relaxed) {
            sampled.store(true, Relaxed);
        }
    }

    pub(super) fn statistics(&self) -> Statistics {
        let mut merged = Accumulator::default();
        for slot in self.slots.all() {
            merged.merge(&slot.statistics.lock());
        }
        merged.into_statistics(crate::sink::statistics::Overview {
            tally: self.slots.tally(),
            complete: self.closed.load(Relaxed),
            ..Default::default()
        })
    }

    pub(super) fn flush_at_finish(&self, queue: Weak<dyn Flush>) {
        let mut queues = self.queues.lock();
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() > 0);
        }
        queues.push(queue);
    }
}

pub(super) fn record_plain(
    statistics: &mut Accumulator,
    kernel: &'static crate::event::KernelInfo,
    clock: crate::Clock,
    ns: u64,
    work: crate::event::Work,
) {
    static TRACK: crate::event::Track = crate::event::Track {
        id: 0,
        name: String::new(),
        queue: None,
    };
    statistics.record(&crate::event::Event {
        kernel,
        region: None,
        facts: &crate::event::Facts {
            work,
            ..Default::default()
        },
        track: &TRACK,
        clock,
        start_ns: 0,
        duration_ns: ns,
        own_ns: ns,
        launch_id: 0,
        text: "",
        counters: crate::event::CounterValues::NONE,
    });
}
