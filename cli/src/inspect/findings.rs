//! What there is to say about one file.

use std::path::{Path, PathBuf};

use kernelscope::executable::{Executable, Module, ParseError};

use super::extract;

/// What was found in one file.
#[derive(Default)]
pub(super) struct Findings<'a> {
    pub executables: Vec<Listing<'a>>,
    /// What could not be done. These fail the command.
    pub errors: Vec<String>,
    /// What is in good order but has nothing to list, and debug information with gaps.
    pub warnings: Vec<String>,
}

/// One executable that could be read.
pub(super) struct Listing<'a> {
    pub executable: &'a Executable,
    /// Where each source was written. Empty without `--extract-sources`.
    pub extracted: Vec<Option<PathBuf>>,
}

impl<'a> Findings<'a> {
    pub fn of(module: &'a Result<Module, ParseError>) -> Self {
        let mut findings = Self::default();
        let entries = match module {
            Ok(module) => module.entries(),
            Err(error) => {
                findings.note(error);
                return findings;
            }
        };
        if let Ok(module) = module
            && entries.is_empty()
            && let Err(error) = module.clone().into_executable()
        {
            findings.note(&error);
        }
        for entry in entries {
            match entry.executable() {
                Ok(executable) => findings.add(executable),
                Err(error) => findings.note(error),
            }
        }
        findings
    }

    fn add(&mut self, executable: &'a Executable) {
        self.warnings.extend_from_slice(executable.warnings());
        if let Err(fault) = executable.verify() {
            let index = self.executables.len();
            self.warnings.push(format!("executable {index}: {fault}"));
        }
        self.executables.push(Listing {
            executable,
            extracted: Vec::new(),
        });
    }

    fn note(&mut self, error: &ParseError) {
        if error.is_without_metadata() {
            self.warnings.push(error.to_string());
        } else {
            self.errors.push(error.to_string());
        }
    }

    pub fn extract(&mut self, directory: &Path) {
        if let Err(error) = std::fs::create_dir_all(directory) {
            let message = format!(
                "cannot create the directory {}: {error}",
                directory.display()
            );
            return self.errors.push(message);
        }
        for listing in &mut self.executables {
            for source in listing.executable.sources() {
                let written = extract::write(directory, source);
                listing
                    .extracted
                    .push(written.map_err(|e| self.errors.push(format!("{e:#}"))).ok());
            }
        }
        if self
            .executables
            .iter()
            .all(|listing| listing.extracted.is_empty())
            && self.errors.is_empty()
        {
            self.warnings.push("it embeds no sources to extract".into());
        }
    }
}
