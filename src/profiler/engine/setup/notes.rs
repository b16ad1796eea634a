//! What the user is told at the end of a run, about what its outputs lack and how to get it.

use crate::event::{Counter, Loss};
use crate::profiler::engine::kernels::catalog::Catalog;
use crate::profiler::report::Report;

pub(super) fn on_launches(catalog: &Catalog, report: &Report) -> Vec<String> {
    let (recorder, mut notes) = (catalog.recorder, Vec::new());
    let mut note = |count: u64, text: &dyn Fn(u64) -> String| {
        notes.extend((count > 0).then(|| text(count)));
    };
    // A program that has no Tracy and was asked for no output is meant to be silent.
    let unasked = report.lost_to(Loss::NoViewer) * u64::from(recorder.tracy.is_none());
    note(report.lost() - unasked, &|_| report.to_string());
    note(report.lost_to(Loss::NoViewer) - unasked, &|_| {
        "no_viewer: connect Tracy sooner (KERNELSCOPE_WAIT=10 waits for it), or set \
         KERNELSCOPE_STATS=- to get a table without it"
            .into()
    });
    note(report.lost_to(Loss::SlowViewer), &|_| {
        "slow_viewer: Tracy's viewer did not keep up; KERNELSCOPE_FILTER sends it less, and \
         KERNELSCOPE_BACKLOG lets more wait for it"
            .into()
    });
    note(report.not_in_tracy(), &|count| {
        format!(
            "{count} recorded launches are not in Tracy, which had no viewer that kept up, or no \
             GPU track for them"
        )
    });
    note(report.not_in_trace(), &|count| {
        format!("TRACE: {count} events are not in the file (not_in_trace)")
    });
    note(report.uncounted(), &|count| {
        format!("COUNTERS: totals leave out {count} launches, during which a set was not counting")
    });

    for pattern in catalog.filter.unmatched() {
        notes.push(format!(
            "FILTER: `{pattern}` matched nothing; a pattern must match a kernel's full name"
        ));
    }
    let first = recorder.listeners.window.start;
    let ended = recorder.listeners.frame_number();
    if ended < first {
        notes.push(format!(
            "FRAMES: frame {first} was never reached, since the program ended {ended} frames"
        ));
    } else if report.launched() == 0 {
        let places = recorder.places.given();
        let places = match places.is_empty() {
            true => String::new(),
            false => format!(" ({})", places.join(", ")),
        };
        notes.push(format!(
            "the filter{places} matched nothing, of {} launches",
            report.filtered()
        ));
    }
    for counter in (recorder.counters.never_read()).filter(|_| report.recorded() > 0) {
        let source = match counter {
            Counter::Invocations => "Vulkan dispatches",
            _ => "host zones",
        };
        notes.push(format!(
            "COUNTERS: `{counter}` was never read; only {source} have it"
        ));
    }
    notes
}

pub(super) fn on_kernels(catalog: &Catalog) -> Vec<String> {
    let mut notes = Vec::from_iter(catalog.stage.complaint());
    notes.extend(catalog.census.notes());
    notes
}
