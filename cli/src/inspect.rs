//! `kernelscope inspect`: lists the kernels and sources in compiled files.

mod extract;
mod findings;
mod json;
mod table;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use kernelscope::executable::Module;

use findings::Findings;
use table::printable;

/// The arguments of `inspect`.
#[derive(clap::Args)]
pub struct Args {
    /// Print one line of JSON for each file, not tables
    #[arg(long)]
    json: bool,
    /// Write the embedded source files to this directory; nothing is overwritten
    #[arg(long, value_name = "DIR")]
    extract_sources: Option<PathBuf>,
    /// IREE modules (.vmfb) or executables, SPIR-V, WGSL, PTX, cubin, fatbin, or programs and
    /// libraries with CUDA code; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// Runs `inspect`.
pub fn main(args: Args) -> ExitCode {
    let mut failed = false;
    let mut out = BufWriter::new(io::stdout().lock());
    for path in &args.files {
        let module = if path.as_os_str() == "-" {
            Module::from_reader(io::stdin())
        } else {
            Module::open(path)
        };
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

fn complain(message: &str) {
    // There is nowhere left to report a failure to report.
    let _ = writeln!(io::stderr(), "kernelscope: {}", printable(message));
}
