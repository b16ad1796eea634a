//! The runs of the two sides, as their files have them.

use std::path::Path;

use anyhow::{Result, ensure};
use kernelscope::internal::statistics::RunHeader;
use kernelscope::sink::Statistics;

use crate::statistics::{By, Choice, each_run_once, files_at, read};

/// Something of the old side, and the same of the new.
pub(super) type Both<T> = [T; 2];

pub(super) const SIDES: Both<&str> = ["old", "new"];

pub(super) struct RunFile {
    pub(super) file: String,
    pub(super) statistics: Statistics,
}

impl RunFile {
    /// The run in a file, or those in a directory.
    pub(super) fn read_all(path: &Path, choice: &Choice) -> Result<Vec<Self>> {
        ensure!(
            !choice.by.is_some_and(By::is_of_steps),
            "only `report` has that view; `compare` leads with the steps where both sides have them"
        );
        let runs = each_run_once(files_at(path)?, choice.wants_trace())
            .into_iter()
            .map(|path| {
                let statistics = read(&path, &choice.of_trace)?;
                let file = path.display().to_string();
                // It would otherwise pass for a great improvement.
                ensure!(
                    !statistics.kernels.is_empty() || !statistics.regions.is_empty(),
                    "{file} holds no launches, so there is nothing to compare"
                );
                let statistics = Statistics::merge([statistics]);
                Ok(Self { file, statistics })
            });
        runs.collect()
    }

    pub(super) fn header(&self) -> &RunHeader {
        &self.statistics.header
    }

    /// The number of its steps, of all kinds.
    pub(super) fn steps(&self) -> f64 {
        let kinds = self.statistics.rhythm.steps.iter();
        kinds.map(|kind| kind.count as f64).sum()
    }
}
