//! Prints each check's verdict, and the total.

use std::process::ExitCode;

/// Whether a check's condition holds, and what was seen. An error fails it on any device.
pub type Finding = anyhow::Result<(bool, String)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Passed,
    Failed,
    /// It ran, but on this device its outcome says nothing about a GPU.
    Meaningless,
    NotRun,
}

#[derive(Default)]
pub struct Tally(Vec<Verdict>);

impl Tally {
    pub fn add(&mut self, verdict: Verdict, check: &str, detail: &str) {
        let label = match verdict {
            Verdict::Passed => "pass",
            Verdict::Failed => "FAIL",
            Verdict::Meaningless => "no meaning",
            Verdict::NotRun => "not run",
        };
        println!("  {label:<11} {check:<14} {detail}");
        self.0.push(verdict);
    }

    pub fn finish(self) -> ExitCode {
        let count = |verdict| self.0.iter().filter(|&&each| each == verdict).count();
        println!(
            "{} passed, {} failed, {} with no meaning here, {} not run",
            count(Verdict::Passed),
            count(Verdict::Failed),
            count(Verdict::Meaningless),
            count(Verdict::NotRun),
        );
        ExitCode::from(u8::from(count(Verdict::Failed) > 0))
    }
}
