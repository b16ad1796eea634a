//! `kernelscope report`: merges statistics files and traces, and shows them in one of several views.

mod csv;
mod rows;
mod steps;
mod tables;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use kernelscope::internal::statistics;
use kernelscope::internal::table::Style;
use kernelscope::sink::Statistics;

use crate::output::{self, complain};
use crate::statistics::{By, Choice, caveats, each_run_once, files_at, merged, read};
use rows::View;

/// The arguments of `report`.
#[derive(clap::Args)]
pub struct Args {
    /// Statistics files, traces of kernelscope or of PyTorch's profiler, or directories of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    /// Show only what happened after this earlier snapshot of the same process
    #[arg(long, value_name = "OLD")]
    since: Option<PathBuf>,
    /// `json` writes a statistics file again
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    #[value(alias = "md")]
    Markdown,
    Csv,
    Json,
}

/// Runs `report`.
pub fn main(args: Args) -> ExitCode {
    match report(args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            complain(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Writes all the tables of `run`, as `report` does with no arguments.
#[cfg(target_os = "linux")]
pub fn print(run: &Statistics, style: Style, out: &mut dyn Write) -> io::Result<()> {
    tables::write(run, &View::new(run, Choice::default()), style, out)
}

fn report(args: Args) -> Result<()> {
    let files = args.files.iter().map(|path| files_at(path));
    let files = each_run_once(files.flatten_ok().try_collect()?, args.choice.wants_trace());
    let mut run = merged(&files, &args.choice.of_trace)?;
    if let Some(path) = &args.since {
        let since = run.since(read(path, &args.choice.of_trace)?);
        run = since.map_err(|why| anyhow!("cannot subtract {}: {why}", path.display()))?;
    }
    if let Some(by) = args.choice.by.filter(|by| by.is_of_steps()) {
        steps::check(&run.rhythm, by, files.len() > 1 || args.since.is_some())?;
    }
    let mut view = View::new(&run, args.choice);
    let any_left = view.choice.apply(&mut run);
    if matches!(args.format, Format::Json) {
        // A statistics file has the same rows whatever the view.
        view.choice.by = None;
    }
    run.group(|kernel| view.choice.group_of(kernel).map(str::to_owned));
    view.choice.check(any_left)?;
    if matches!(args.format, Format::Csv | Format::Json) {
        let notes = caveats([("", &run.header)].into_iter());
        notes.iter().for_each(|note| complain(note));
    } else if view.choice.filter.is_some() && view.choice.by.is_none() {
        // These cover the kernels that the filter left out too.
        (run.regions, run.queues, run.memory, run.rhythm) = Default::default();
    }
    output::print(|out| match args.format {
        Format::Table => tables::write(&run, &view, output::style_for(&io::stdout()), out),
        Format::Markdown => tables::write(&run, &view, Style::Markdown, out),
        Format::Csv if view.choice.by.is_some_and(By::is_of_steps) => {
            csv::write_steps(&run, &view, out)
        }
        Format::Csv => csv::write(&run, &view, out),
        Format::Json => {
            let mut is_top = view.is_top();
            run.kernels.retain(|kernel| is_top(kernel.clock()));
            run.write(statistics::Format::Json, out)
        }
    })
}
