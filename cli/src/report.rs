//! `kernelscope report`: merges statistics files, and shows them by kernel, shape, region or tag.

mod csv;
mod tables;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;
use kernelscope_table::Style;

use crate::output::{self, complain};
use crate::statistics::{By, Choice, Clock, Run, files_at};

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

/// What is shown of a run.
struct View {
    choice: Choice,
    top: Option<usize>,
    /// What shares are of, for each clock. A filter does not change it.
    kernels_ns: [f64; 2],
    regions_ns: [f64; 2],
}

impl View {
    fn new(run: &Run, choice: Choice, top: Option<usize>) -> Self {
        let outermost = run.outermost_regions().collect_vec();
        let in_regions = |clock| {
            let each = outermost.iter().map(|region| match clock {
                Clock::Device => region.device_ns as f64,
                Clock::Host => region.figures.total_ns as f64,
            });
            each.sum()
        };
        Self {
            choice,
            top,
            kernels_ns: Clock::ALL.map(|clock| run.total_ns(clock)),
            regions_ns: Clock::ALL.map(in_regions),
        }
    }

    fn whole_ns(&self, by: By, clock: Clock) -> f64 {
        match by {
            By::Region => self.regions_ns[clock as usize],
            _ => self.kernels_ns[clock as usize],
        }
    }

    /// Says, of each row in turn, whether it is among the top ones on its clock.
    fn is_top(&self) -> impl FnMut(Clock) -> bool + use<> {
        let mut room = [self.top.unwrap_or(usize::MAX); 2];
        move |clock| {
            let room = &mut room[clock as usize];
            room.checked_sub(1).map(|less| *room = less).is_some()
        }
    }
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
#[allow(dead_code)]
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
