//! `kernelscope compare`: says whether the new runs are slower than the old, and where.
//!
//! The runs of each [`side`] are reduced to [`sample`]s. The [`footing`] says whether those are alike.
//! [`steps`] and [`rows`] then each become a [`finding`], by the method in [`estimate`], and the
//! [`gate`] turns the findings into an exit status.

mod comparison;
mod estimate;
mod finding;
mod footing;
mod gate;
mod rows;
mod sample;
mod side;
mod steps;
mod tables;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kernelscope::internal::table::Style;

use crate::output::{self, complain};
use crate::statistics::Choice;
use comparison::{Comparison, Limits};
use gate::Outcome;
use side::RunFile;

/// The arguments of `compare`.
#[derive(clap::Args)]
pub struct Args {
    /// A statistics file or a trace from before the change, or a directory with one for each repeated run
    old: PathBuf,
    /// The same from after the change
    new: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// Exit with status 1 if NEW is slower overall by more than this, such as 5%, and with 3 if the
    /// runs cannot tell
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    fail_above: Option<f64>,
    /// The same if any row with at least 1% of the time is slower by more than this
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    fail_any_above: Option<f64>,
    /// How to write the comparison
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    #[value(alias = "md")]
    Markdown,
    Json,
}

fn fraction(text: &str) -> Result<f64, String> {
    let marked = text.trim().strip_suffix('%');
    match marked.unwrap_or(text).trim().parse::<f64>() {
        Ok(bare) if marked.is_none() && bare > 0.0 && bare < 1.0 => Err(format!(
            "write {bare}% or {}%, whichever you mean",
            (bare * 100.0) as f32
        )),
        Ok(percent @ 0.0..=f64::MAX) => Ok(percent / 100.0),
        _ => Err("give a percentage, such as 5% or 2.5%".to_owned()),
    }
}

/// Runs `compare`. As with `diff`, status 1 is an answer and status 2 a failure.
pub fn main(args: Args) -> ExitCode {
    match compare(&args) {
        Ok(outcome) => ExitCode::from(outcome.status()),
        Err(error) => {
            complain(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

fn compare(args: &Args) -> Result<Outcome> {
    let sides = [
        RunFile::read_all(&args.old, &args.choice)?,
        RunFile::read_all(&args.new, &args.choice)?,
    ];
    let limits = Limits {
        overall: args.fail_above,
        any_row: args.fail_any_above,
    };
    let comparison = Comparison::new(sides, &args.choice, limits);
    let is_empty = comparison.kernels.is_empty();
    args.choice.check(!is_empty)?;
    ensure!(!is_empty, "neither side has regions");
    output::print(|out: &mut dyn Write| {
        let style = match args.format {
            Format::Table => output::style_for(&io::stdout()),
            Format::Markdown => Style::Markdown,
            Format::Json => {
                serde_json::to_writer_pretty(&mut *out, &comparison)?;
                return writeln!(out);
            }
        };
        tables::write(&comparison, &args.choice, style, out)
    })?;
    let Some(gate) = comparison.gate else {
        return Ok(Outcome::Passed);
    };
    // The log of a job should say why it failed, even if the tables went to a file.
    if gate.outcome != Outcome::Passed && !io::stdout().is_terminal() {
        complain(&gate.to_string());
    }
    Ok(gate.outcome)
}
