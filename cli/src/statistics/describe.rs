//! Sentences about runs: what they were, and what a reader must know before trusting their figures.

use std::collections::BTreeMap;
use std::fmt::Display;

use itertools::Itertools;
use kernelscope::internal::statistics::RunHeader;

/// The labels, the earliest date and the devices of some runs, if they have any.
pub fn provenance<'a>(runs: impl Iterator<Item = &'a RunHeader> + Clone) -> Option<String> {
    let labels = runs.clone().filter_map(|run| run.label.as_ref()).unique();
    let labels = some_of(labels.map(|label| format!("\"{label}\"")));
    let date = runs.clone().filter_map(|run| run.date.as_ref()).min();
    let devices = runs.flat_map(|run| &run.devices).sorted().dedup();
    let devices = some_of(devices.map(|device| match &*device.driver {
        "" => format!("on {}", device.name),
        driver => format!("on {} ({driver})", device.name),
    }));
    let parts = [labels, date.cloned().unwrap_or_default(), devices];
    let text = parts.iter().filter(|part| !part.is_empty()).join(", ");
    (!text.is_empty()).then_some(text)
}

/// One note for all the incomplete ones among `files`, and one for all that lost launches.
pub fn caveats<'a>(files: impl Iterator<Item = (&'a str, &'a RunHeader)> + Clone) -> Vec<String> {
    let names = |chosen: fn(&RunHeader) -> bool| {
        let files = files.clone().filter(|(_, header)| chosen(header));
        match some_of(files.map(|(name, _)| name).unique()) {
            names if names.is_empty() => names,
            names => format!(" ({names})"),
        }
    };
    let mut notes = Vec::new();
    if files.clone().any(|(_, header)| !header.complete) {
        notes.push(format!(
            "Incomplete{}: the program was still running, or was killed.",
            names(|header| !header.complete)
        ));
    }
    let mut lost = BTreeMap::<_, u128>::new();
    for (cause, count) in files.clone().flat_map(|(_, header)| header.losses()) {
        *lost.entry(cause).or_default() += u128::from(count);
    }
    if !lost.is_empty() {
        notes.push(format!(
            "The figures leave out launches that were lost{}: {}.",
            names(|header| header.losses().next().is_some()),
            (lost
                .iter()
                .map(|(cause, count)| format!("{count} to {cause}")))
            .join(", ")
        ));
    }
    notes
}

/// The first three of `items`, and the number of the rest.
pub fn some_of(mut items: impl Iterator<Item: Display>) -> String {
    let first = items.by_ref().take(3).join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
