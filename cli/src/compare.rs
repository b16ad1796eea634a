//! `kernelscope compare`: says whether the new runs are slower than the old, and where.

mod estimate;
mod judge;
mod side;
mod tables;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kernelscope::internal::table::Style;

use crate::output::{self, complain};
use crate::statistics::Choice;
use judge::{Comparison, Verdict};
use side::{Names, Side};

const THRESHOLD: f64 = 0.05;

/// The arguments of `compare`.
#[derive(clap::Args)]
pub struct Args {
    /// A statistics file from before the change, or a directory with one for each repeated run
    old: PathBuf,
    /// The same from after the change
    new: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// Exit with status 1 if NEW is slower overall by more than this, such as 5%
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    fail_above: Option<f64>,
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
        Ok(is_slower) => ExitCode::from(u8::from(is_slower && args.fail_above.is_some())),
        Err(error) => {
            complain(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

fn compare(args: &Args) -> Result<bool> {
    let mut names = Names::default();
    let old = Side::read(&args.old, &args.choice, &mut names)?;
    let new = Side::read(&args.new, &args.choice, &mut names)?;
    let comparison = Comparison::new(&old, &new, args.fail_above.unwrap_or(THRESHOLD));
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
        tables::write(&comparison, args.choice.by, style, out)
    })?;
    let mut overall = comparison.overall.iter();
    Ok(overall.any(|clock| clock.verdict == Verdict::Slower))
}
