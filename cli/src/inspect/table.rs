//! Tables for a person to read.

use std::io::{self, Write};
use std::path::Path;

use comfy_table::{Table, presets};
use kernelscope::executable::{Export, Location, Stage};

use super::findings::{Findings, Listing};

/// The most characters in a cell. Every row is padded to the longest.
const MAX_CELL: usize = 240;
const EXPORT_HEADINGS: [&str; 8] = [
    "Export",
    "Name",
    "Location",
    "Stages",
    "Tag",
    "Bindings",
    "Constants",
    "Workgroup size",
];

pub(super) fn print(out: &mut dyn Write, path: &Path, findings: &Findings<'_>) -> io::Result<()> {
    for listing in &findings.executables {
        let executable = listing.executable;
        let name = executable.identifier().map(|name| format!(" {name}"));
        let heading = format!(
            "{}: {} executable{}, {}, {}",
            path.display(),
            executable.format(),
            name.unwrap_or_default(),
            count(executable.exports().len(), "export"),
            count(executable.sources().len(), "embedded source"),
        );
        writeln!(out, "{}\n", printable(&heading))?;
        let exports = executable.exports().iter().map(export);
        table(out, &EXPORT_HEADINGS, exports.collect())?;
        table(out, &["Bytes", "Source", "Extracted to"], sources(listing))?;
    }
    Ok(())
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn export(export: &Export) -> Vec<String> {
    let place = |location: &Location| format!("{}:{}", location.file(), location.line());
    let stages: Vec<_> = export.stages().iter().map(Stage::name).collect();
    let number = |count: Option<u32>| count.map(|n| n.to_string()).unwrap_or_default();
    let size = export
        .workgroup_size()
        .map(|[x, y, z]| format!("{x}x{y}x{z}"));
    vec![
        export.ordinal().to_string(),
        export.name().unwrap_or("-").into(),
        export.location().map_or("-".into(), place),
        stages.join(" "),
        export.tag().unwrap_or_default().into(),
        number(export.binding_count()),
        number(export.constant_count()),
        size.unwrap_or_default(),
    ]
}

fn sources(listing: &Listing<'_>) -> Vec<Vec<String>> {
    let rows = listing
        .executable
        .sources()
        .iter()
        .enumerate()
        .map(|(index, source)| {
            let extracted = listing.extracted.get(index).and_then(Option::as_ref);
            vec![
                source.content().len().to_string(),
                source.path().into(),
                extracted
                    .map(|path| path.display().to_string())
                    .unwrap_or_default(),
            ]
        });
    rows.collect()
}

/// Prints the columns that have something in them.
fn table(out: &mut dyn Write, headings: &[&str], rows: Vec<Vec<String>>) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let used = |&column: &usize| rows.iter().any(|row| !row[column].is_empty());
    let columns: Vec<_> = (0..headings.len()).filter(used).collect();
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(columns.iter().map(|&column| headings[column]));
    for row in &rows {
        table.add_row(columns.iter().map(|&column| cell(&row[column])));
    }
    writeln!(out, "{}\n", table.trim_fmt())
}

/// Keeps both ends of long text, since a path's name and line come last.
fn cell(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    if characters.len() <= MAX_CELL {
        return characters.into_iter().collect();
    }
    let head = &characters[..MAX_CELL / 2];
    let tail = &characters[characters.len() - MAX_CELL / 2 + 1..];
    head.iter().chain(&['…']).chain(tail).collect()
}

/// Text from a file, with whatever a terminal would act on spelled out.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '\\' | '\'' | '"' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}
