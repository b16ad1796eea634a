//! One line of JSON for each file.

use std::io::{self, Write};
use std::path::Path;

use kernelscope::executable::{Export, Location};
use serde_json::{Value, json};

use super::extract::sha256;
use super::findings::{Findings, Listing};

pub(super) fn print(out: &mut dyn Write, path: &Path, findings: &Findings<'_>) -> io::Result<()> {
    let line = json!({
        "file": path.to_string_lossy(),
        "executables": findings.executables.iter().map(executable).collect::<Value>(),
        "errors": findings.errors,
        "warnings": findings.warnings,
    });
    writeln!(out, "{line}")
}

fn executable(listing: &Listing<'_>) -> Value {
    let executable = listing.executable;
    let sources = executable
        .sources()
        .iter()
        .enumerate()
        .map(|(index, source)| {
            let mut object = json!({
                "path": source.path(),
                "size": source.content().len(),
                "sha256": sha256(source),
            });
            if let Some(Some(path)) = listing.extracted.get(index) {
                object["extracted_to"] = json!(path.to_string_lossy());
            }
            object
        });
    json!({
        "name": executable.identifier(),
        "format": executable.format().name(),
        "exports": executable.exports().iter().map(export).collect::<Value>(),
        "sources": sources.collect::<Value>(),
    })
}

fn export(export: &Export) -> Value {
    let stages = export.stages().iter().map(|stage| {
        json!({
            "stage": stage.name(),
            "file": stage.location().map(Location::file),
            "line": stage.location().map(Location::line),
        })
    });
    json!({
        "ordinal": export.ordinal(),
        "name": export.name(),
        "entry_point": export.entry_point(),
        "tag": export.tag(),
        "location": export.location().map(|l| json!({"file": l.file(), "line": l.line()})),
        "stages": stages.collect::<Value>(),
        "bindings": export.binding_count(),
        "constants": export.constant_count(),
        "workgroup_size": export.workgroup_size(),
    })
}
