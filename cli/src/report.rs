//! `kernelscope report`: merges statistics files, and shows them by kernel, shape, region or tag.

mod csv;
mod tables;
mod view;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;
use kernelscope::internal::table::Style;

use crate::output::{self, complain};
use crate::statistics::{Choice, Run, files_at};
use view::View;

/// The arguments of `report`.
#[derive(clap::Args)]
pub struct Args {
    /// Files from KERNELSCOPE_STATS=FILE.json, or directories of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    choice: Choice,
    /// Show this many rows of each table [default: 20 on a terminal, and else all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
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
pub fn print(run: &Run, style: Style, out: &mut dyn Write) -> io::Result<()> {
    tables::write(run, &View::new(run, Choice::default(), None), style, out)
}

fn report(args: Args) -> Result<()> {
    let files = args.files.iter().map(|path| files_at(path));
    let mut run = Run::merged(&files.flatten_ok().collect::<Result<Vec<_>>>()?)?;
    let view = View::new(&run, args.choice, args.top.map(|top| top as usize));
    view.choice.check(view.choice.apply(&mut run))?;
    if matches!(args.format, Format::Csv | Format::Json) {
        run.caveats().iter().for_each(|caveat| complain(caveat));
    }
    output::print(|out| match args.format {
        Format::Table => tables::write(&run, &view, output::style_for(&io::stdout()), out),
        Format::Markdown => tables::write(&run, &view, Style::Markdown, out),
        Format::Csv => csv::write(&run, &view, out),
        Format::Json => {
            let mut is_top = view.is_top();
            run.kernels.retain(|kernel| is_top(kernel.clock));
            run.write_json(out)
        }
    })
}
