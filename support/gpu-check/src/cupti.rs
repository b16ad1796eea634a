//! Has the checks of `record` on CUDA run. They are in Python, as the programs that it is for are.

use std::io::ErrorKind;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::start::beside;
use crate::tally::{Tally, Verdict};

/// A check's name, whether it holds if it was run, and what was seen.
type Outcome = (String, Option<bool>, String);

/// No CUPTI works with the stand-in for the driver, so there a failure has no meaning.
pub fn all(is_stand_in: bool, tally: &mut Tally) {
    let outcomes = match outcomes() {
        Ok(outcomes) => outcomes,
        Err(error) => return tally.add(Verdict::Failed, "record", &format!("{error:#}")),
    };
    for (check, holds, seen) in outcomes {
        let verdict = match holds {
            None => Verdict::NotRun,
            Some(_) if is_stand_in => Verdict::Meaningless,
            Some(true) => Verdict::Passed,
            Some(false) => Verdict::Failed,
        };
        tally.add(verdict, &check, &seen);
    }
}

fn outcomes() -> Result<Vec<Outcome>> {
    let output = match Command::new("python3").arg(beside("record-cuda")?).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok(vec![("record".into(), None, "there is no python3".into())]);
        }
        output => output?,
    };
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", stderr.trim());
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    Ok(lines.collect::<Result<_, _>>()?)
}
