//! The end of a profiler's run: closing its outputs, and telling the user what they lack.

use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;

use super::engine::Engine;
use super::report::Report;
use super::settings::StatsTarget;
use super::warnings;
use crate::event::{Counter, Loss};

impl Engine {
    /// A forked child shares the parent's files, and may hold copies of locks that never open.
    fn is_forked(&self) -> bool {
        std::process::id() != self.pid
    }

    pub(super) fn finish(&self) -> Report {
        if self.is_forked() {
            return Report::default();
        }
        self.close();
        self.report()
    }

    fn report(&self) -> Report {
        Report {
            tally: self.slots.tally(),
            overflowed_kernels: self.kernels.census.lock().overflowed,
            warnings: self.warnings.all(),
        }
    }

    pub(super) fn close(&self) {
        if self.is_forked() {
            return;
        }
        let queues: Vec<_> = self
            .queues
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .collect();
        queues.iter().for_each(|queue| queue.flush());
        if self.closed.swap(true, Relaxed) {
            return;
        }
        self.call_sinks(&mut self.take_sinks(), |sink| sink.finish());
        let report = self.report();
        // A program that fails before its first launch has its own error to show.
        let has_launched = report.launched() + report.filtered() > 0;
        match &self.stats {
            None => {}
            Some(StatsTarget::Table) if !has_launched => {}
            Some(StatsTarget::Table) => warnings::print(&self.statistics().to_string()),
            Some(StatsTarget::Json(path)) => {
                if let Err(error) = std::fs::write(path, self.statistics().to_json()) {
                    let path = path.display();
                    self.warnings.add(format_args!(
                        "STATS: cannot write {path}, so here is the table: {error}"
                    ));
                    warnings::print(&self.statistics().to_string());
                }
            }
        }
        if has_launched {
            let notes = self
                .notes_on_launches(&report)
                .into_iter()
                .chain(self.notes_on_kernels());
            notes.for_each(|note| self.warnings.add_final(note));
        }
    }

    fn notes_on_launches(&self, report: &Report) -> Vec<String> {
        let mut notes = Vec::new();
        if report.lost() > 0 {
            notes.push(report.to_string());
        }
        if report.lost_to(Loss::NoViewer) > 0 {
            notes.push(
                "no_viewer: connect Tracy sooner (KERNELSCOPE_WAIT=10 waits for it), or set \
                 KERNELSCOPE_STATS=- to get a table without it"
                    .to_owned(),
            );
        }
        if report.not_in_tracy() > 0 {
            notes.push(format!(
                "{} recorded launches are not in Tracy, which had no viewer or no GPU track for them",
                report.not_in_tracy()
            ));
        }
        for pattern in self.names.unmatched() {
            notes.push(format!(
                "FILTER: `{pattern}` matched nothing; a pattern must match a kernel's full name"
            ));
        }
        if report.launched() == 0 && report.filtered() > 0 {
            let places = self.places.given().join(", ");
            let places = if places.is_empty() {
                places
            } else {
                format!(" ({places})")
            };
            notes.push(format!(
                "the filter{places} matched nothing, of {} launches",
                report.filtered()
            ));
        }
        let unsampled = self
            .counters
            .all()
            .filter(|&counter| !self.sampled[counter as usize].load(Relaxed));
        for counter in unsampled.filter(|_| report.recorded() > 0) {
            let source = if counter == Counter::Invocations {
                "Vulkan dispatches"
            } else {
                "host zones"
            };
            notes.push(format!(
                "COUNTERS: `{counter}` was never read; only {source} have it"
            ));
        }
        let uncounted = self.slots.sum(|slot| &slot.uncounted);
        if uncounted > 0 {
            notes.push(format!("COUNTERS: totals leave out {uncounted} launches, during which a set was not counting"));
        }
        notes
    }

    fn notes_on_kernels(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(self.stage.complaint());
        let census = self.kernels.census.lock();
        if census.overflowed > 0 {
            notes.push(format!(
                "{} kernels came after Tracy's source locations ran out, and share one there; \
                 statistics tell them apart, and KERNELSCOPE_FILTER saves locations",
                census.overflowed
            ));
        }
        if census.without_text > 0 {
            notes.push(format!(
                "{} kernels have no source, because {} is not embedded: set KERNELSCOPE_SOURCE_DIR \
                 to the directory that holds it, or embed sources (see docs/sources.md)",
                census.without_text, census.missing_file
            ));
        }
        if census.without_location > 0 {
            notes.push(format!(
                "{} kernels have no source, because they name no file: compile them with debug info \
                 (see docs/sources.md)",
                census.without_location
            ));
        }
        notes
    }
}
