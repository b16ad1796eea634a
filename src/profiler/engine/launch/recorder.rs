//! Hands each event to the outputs, and keeps count of what became of each launch.
//!
//! A recorder is never freed, because every `Kernel` points at it.

use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::sync::{Lazy, OnceCell};
use parking_lot::Mutex;

use super::counters::CounterSets;
use super::gauge::{Gauge, Gauges};
use super::last_calls::LastCalls;
use super::ledger::{self, Count, Ledger, Ledgers};
use super::listeners::{Listeners, SINKS, STATISTICS, TRACE};
use super::place_filter::PlaceFilter;
use super::provenance::{self, Provenance};
use super::regions::Regions;
use super::warnings::Warnings;
use crate::clock;
use crate::event::{Event, Facts, Interval, KernelInfo, Lane, Loss, NOT_RECORDED, Tally};
use crate::process::{self, PerProcess};
use crate::sink::files::{Destinations, Files, Subject, Writer};
use crate::sink::outlet::Outlets;
use crate::sink::statistics::{Accumulator, Overview, Statistics};
use crate::sink::tracy::{Gap, Pass, Tracy};

/// Holds finished intervals that the outputs have not seen yet.
pub(crate) trait Finish: Send + Sync {
    /// Hands them on, because the run is ending.
    fn finish(&self);
}

pub(crate) struct Recorder {
    pub(crate) listeners: Listeners,
    /// `None` if it is not built, or is turned off.
    pub(crate) tracy: Option<Tracy>,
    pub(crate) places: PlaceFilter,
    pub(crate) counters: CounterSets,
    pub(crate) regions: Regions,
    pub(crate) gauges: Gauges,
    pub(crate) outlets: Outlets,
    pub(crate) warnings: Warnings,
    pub(crate) destinations: Destinations,
    pub(crate) provenance: Provenance,
    pub(crate) gap: Gap,
    pub(crate) run: PerProcess<Run>,
}

/// The part of a recorder that each process has for itself. A forked child starts a new one.
pub(crate) struct Run {
    pub(super) ledgers: Ledgers,
    /// The files, until the writer takes them.
    files: Mutex<Option<Files>>,
    pub(crate) writer: Mutex<Option<Writer>>,
    pub(crate) queues: Mutex<Vec<Weak<dyn Finish>>>,
    pub(crate) last_calls: LastCalls,
    pub(crate) is_closed: AtomicBool,
    /// Held while the run is being closed, so that the process does not end in the middle.
    pub(crate) closing: parking_lot::ReentrantMutex<()>,
    start_ns: u64,
    date: Option<String>,
    taken: Mutex<Taken>,
    frames: OnceCell<Lane>,
    pauses: OnceCell<Lane>,
}

/// All that `take_statistics` has taken out of the ledgers.
#[derive(Default)]
struct Taken {
    accumulator: Accumulator,
    overview: Overview,
}

impl Run {
    pub(crate) fn new(files: Files) -> Self {
        Self {
            ledgers: Ledgers::new(files.trace),
            files: Mutex::new(Some(files)),
            writer: Mutex::default(),
            queues: Mutex::default(),
            last_calls: LastCalls::default(),
            is_closed: AtomicBool::new(false),
            closing: Default::default(),
            start_ns: clock::now_ns(),
            date: provenance::date(),
            taken: Mutex::default(),
            frames: OnceCell::new(),
            pauses: OnceCell::new(),
        }
    }
}

impl Recorder {
    /// This process's run. A forked child starts its own when it first needs one.
    pub(crate) fn run(&'static self) -> &'static Run {
        let run = (self.run).get_or_init(|| Run::new(Files::new(&self.destinations)));
        let files = run.files.lock().take();
        if let Some(files) = files {
            let _closing = run.closing.lock();
            *run.writer.lock() = Some(Writer::start(files, self));
        }
        run
    }

    /// The calling thread's ledger.
    #[inline]
    pub(super) fn ledger(&'static self) -> &'static Ledger {
        let owner = std::ptr::from_ref(self).addr();
        ledger::latest(owner).unwrap_or_else(|| self.lease_ledger(owner))
    }

    #[cold]
    fn lease_ledger(&'static self, owner: usize) -> &'static Ledger {
        self.run().ledgers.lease(owner)
    }

    /// Hands an event to every output but Tracy, and says whether any took it.
    #[inline]
    pub(super) fn deliver(&self, ledger: &Ledger, event: &Event<'_>) -> bool {
        let listening = self.listeners.get();
        if listening.any(STATISTICS) {
            ledger.statistics.lock().record(event);
        }
        if listening.any(TRACE) {
            ledger.add_to_trace(|chunk| chunk.add_event(event));
        }
        let in_sink = listening.any(SINKS) && self.call_sinks(event);
        in_sink || listening.any(STATISTICS | TRACE)
    }

    #[inline(never)]
    fn call_sinks(&self, event: &Event<'_>) -> bool {
        let interval = Interval(*event);
        let call = |sink: &dyn crate::sink::Sink| match interval.0.kernel.is_region {
            true => sink.region(&interval),
            false => sink.interval(&interval),
        };
        let any_works = self.outlets.call(call, |warning| self.warn(warning));
        if !any_works {
            self.listeners.set(SINKS, false);
        }
        any_works
    }

    /// Counts a finished launch, by whether Tracy took it and whether any other output did.
    #[inline]
    pub(super) fn settle(&self, ledger: &Ledger, in_tracy: Result<(), Loss>, elsewhere: bool) {
        match in_tracy {
            Err(loss) if !elsewhere => return ledger.lose(loss),
            Err(_) if self.tracy.is_some() => ledger.count(Count::NotInTracy),
            _ => {}
        }
        ledger.count(Count::Recorded);
    }

    /// Asks Tracy to take a frame mark or a plot's point. A refusal of those is no gap in the launches.
    pub(super) fn tracy_pass(&self) -> Option<Pass> {
        self.tracy?.admit().ok()
    }

    /// Says whether Tracy refused the latest launch, so that its viewer can be shown what it lacks.
    #[inline]
    pub(crate) fn follow_gap(&self, is_refused: bool) {
        if let Some(tracy) = self.tracy {
            (self.gap).follow(tracy, is_refused, || self.tally().missing_from_tracy());
        }
    }

    #[inline]
    pub(crate) fn has_trace(&self) -> bool {
        self.listeners.get().any(TRACE)
    }

    /// Counts launches that will never be recorded.
    pub(crate) fn lose(&'static self, cause: Loss, launches: u64) {
        self.ledger().lose_many(cause, launches);
    }

    pub(crate) fn end_frame(&'static self) {
        if let Some(pass) = self.tracy_pass() {
            pass.end_frame();
        }
        let Some((frame, end_ns)) = self.listeners.end_frame() else {
            return;
        };
        let ledger = self.ledger();
        ledger.count(Count::Frames);
        if self.listeners.get().any(TRACE) {
            let lane = (self.run().frames).get_or_init(|| Lane::new(|_| "frames".into(), None));
            ledger.add_to_trace(|it| it.add_frame(lane, frame.number, frame.start_ns..end_ns));
        }
    }

    /// Ends a pause. The trace shows one that came after some launch.
    pub(crate) fn resume(&'static self) {
        static CALL: Lazy<KernelInfo> = Lazy::new(|| KernelInfo {
            name: NOT_RECORDED.into(),
            is_call: true,
            ..KernelInfo::default()
        });
        if let Some(times_ns) = self.listeners.resume()
            && self.has_trace()
            && self.tally().launched() > 0
        {
            let lane = (self.run().pauses).get_or_init(|| Lane::new(|_| "pauses".into(), None));
            let facts = Facts::default();
            let pause = Event::on_host(&CALL, &facts, lane, times_ns);
            self.ledger().add_to_trace(|chunk| chunk.add_event(&pause));
        }
    }

    /// Changes the bytes in use. The trace shows the change at `at_ns`, or else at the present.
    pub(crate) fn change_memory(
        &'static self,
        gauge: &'static Gauge,
        at_ns: Option<u64>,
        change: impl Fn(u64) -> u64,
    ) {
        let bytes = gauge.change(change);
        if let Some(pass) = self.tracy_pass() {
            pass.plot_memory(&gauge.plot, &gauge.name, bytes);
        }
        if self.listeners.get().any(TRACE) {
            let at_ns = at_ns.unwrap_or_else(clock::now_ns);
            (self.ledger()).add_to_trace(|chunk| chunk.add_memory(&gauge.name, at_ns, bytes));
        }
    }

    /// Has `queue` finished when the run closes, if it still exists then.
    pub(crate) fn finish_with_run(&'static self, queue: Weak<dyn Finish>) {
        let mut queues = self.run().queues.lock();
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() > 0);
        }
        queues.push(queue);
    }

    pub(crate) fn tally(&self) -> Tally {
        let run = self.run.get();
        run.map(|run| run.ledgers.tally()).unwrap_or_default()
    }

    pub(crate) fn statistics(&'static self) -> Statistics {
        self.snapshot(self.run().is_closed.load(Relaxed))
    }

    pub(crate) fn take_statistics(&'static self) -> Statistics {
        let run = self.run();
        let (mut taken, mut recent) = (run.taken.lock(), Accumulator::default());
        for ledger in run.ledgers.all() {
            let accumulator = std::mem::take(&mut *ledger.statistics.lock());
            recent.merge(&accumulator);
        }
        taken.accumulator.merge(&recent);
        let now = self.overview(run, true);
        let before = std::mem::replace(&mut taken.overview, now.clone());
        recent.into_statistics(Overview {
            tally: now.tally.since(&before.tally),
            wall_ns: now.wall_ns.saturating_sub(before.wall_ns),
            frames: now.frames - before.frames,
            ..now
        })
    }

    fn overview(&self, run: &Run, takes: bool) -> Overview {
        Overview {
            tally: run.ledgers.tally(),
            complete: true,
            program: process::program_name(),
            pid: process::program_id(),
            wall_ns: clock::now_ns().saturating_sub(run.start_ns),
            frames: run.ledgers.total(Count::Frames),
            memory: self.gauges.read(takes),
            label: self.provenance.label.clone(),
            date: run.date.clone(),
            devices: self.provenance.devices(),
        }
    }
}

impl Subject for Recorder {
    fn snapshot(&'static self, is_complete: bool) -> Statistics {
        let (run, mut merged) = (self.run(), Accumulator::default());
        let taken = run.taken.lock();
        merged.merge(&taken.accumulator);
        for ledger in run.ledgers.all() {
            merged.merge_in_pieces(&ledger.statistics);
        }
        drop(taken);
        merged.into_statistics(Overview {
            complete: is_complete,
            ..self.overview(run, false)
        })
    }

    fn warn(&self, message: String) {
        self.warnings.add(message);
    }
}
