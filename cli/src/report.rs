//! `kernelscope report`: merges statistics files, and shows them by kernel, shape, region or tag.

mod csv;
mod rows;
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
use crate::statistics::{Choice, caveats, files_at, merged, read};
use rows::View;

/// The arguments of `report`.
#[derive(clap::Args)]
pub struct Args {
    /// Files from KERNELSCOPE_STATS=FILE.json, or directories of them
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
    let mut run = merged(&files.flatten_ok().collect::<Result<Vec<_>>>()?)?;
    if let Some(path) = &args.since {
        let since = run.since(read(path)?);
        run = since.map_err(|why| anyhow!("cannot subtract {}: {why}", path.display()))?;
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
        (run.regions, run.queues, run.memory) = Default::default();
    }
    output::print(|out| match args.format {
        Format::Table => tables::write(&run, &view, output::style_for(&io::stdout()), out),
        Format::Markdown => tables::write(&run, &view, Style::Markdown, out),
        Format::Csv => csv::write(&run, &view, out),
        Format::Json => {
            let mut is_top = view.is_top();
            run.kernels.retain(|kernel| is_top(kernel.clock()));
            run.write(statistics::Format::Json, out)
        }
    })
}
