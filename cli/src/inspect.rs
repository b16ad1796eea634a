//! `kernelscope inspect`: lists the kernels and sources in compiled files.

mod extract;
mod json;
mod table;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use kernelscope::executable::{Executable, Module, ParseError, SourceFile};
use sha2::{Digest, Sha256};

/// The arguments of `inspect`.
#[derive(clap::Args)]
pub struct Args {
    /// Print one line of JSON for each file, not tables
    #[arg(long)]
    json: bool,
    /// Write the embedded source files to this directory; nothing is overwritten
    #[arg(long, value_name = "DIR")]
    extract_sources: Option<PathBuf>,
    /// IREE modules (.vmfb) or executables, SPIR-V or PTX
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// What was found in one file.
#[derive(Default)]
struct Findings<'a> {
    executables: Vec<Listing<'a>>,
    /// What could not be done. These fail the command.
    errors: Vec<String>,
    /// What is in good order but has nothing to list, and debug information with gaps.
    warnings: Vec<String>,
}

/// One executable that could be read.
struct Listing<'a> {
    executable: &'a Executable,
    /// Where each source was written. Empty without `--extract-sources`.
    extracted: Vec<Option<PathBuf>>,
}

/// Runs `inspect`.
pub fn main(args: Args) -> ExitCode {
    let mut failed = false;
    let mut out = BufWriter::new(io::stdout().lock());
    for path in &args.files {
        let module = Module::open(path);
        let mut findings = Findings::of(&module);
        if let Some(directory) = &args.extract_sources {
            findings.extract(directory);
        }
        let print = if args.json { json::print } else { table::print };
        let printed = print(&mut out, path, &findings).and_then(|()| out.flush());
        for message in findings.errors.iter().chain(&findings.warnings) {
            complain(&format!("{}: {message}", path.display()));
        }
        failed |= !findings.errors.is_empty();
        match printed {
            Ok(()) => {}
            // The reader has seen enough, as `head` has, but sources may remain to be written.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                if args.extract_sources.is_none() {
                    break;
                }
            }
            Err(error) => {
                complain(&format!("cannot write to standard output: {error}"));
                return ExitCode::FAILURE;
            }
        }
    }
    ExitCode::from(u8::from(failed))
}

impl<'a> Findings<'a> {
    fn of(module: &'a Result<Module, ParseError>) -> Self {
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

    fn extract(&mut self, directory: &Path) {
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

fn sha256(source: &SourceFile) -> String {
    hex::encode(Sha256::digest(source.content()))
}

/// Text from a file, with whatever a terminal would act on spelled out.
fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '\\' | '\'' | '"' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

fn complain(message: &str) {
    // There is nowhere left to report a failure to report.
    let _ = writeln!(io::stderr(), "kernelscope: {}", printable(message));
}
