//! The file that `STATS` names, which always holds one whole snapshot of this run.

use std::io::{self, BufWriter, Write};

use super::destination::{Claim, Destination};
use crate::sink::statistics::{Format, Statistics};

pub(super) struct StatisticsFile {
    pub(super) destination: Destination,
    format: Format,
    claim: Option<Claim>,
    /// Unknown until the first write. A pipe, a device, or a file that is mounted by itself or lies in
    /// a closed directory cannot be renamed over, and is written in place at the end.
    can_be_replaced: Option<bool>,
}

impl StatisticsFile {
    pub(super) fn new(destination: Destination, format: Format) -> Self {
        Self {
            destination,
            format,
            claim: None,
            can_be_replaced: None,
        }
    }

    /// Says whether the file is ours now.
    pub(super) fn claim(&mut self, warn: &dyn Fn(String)) -> io::Result<bool> {
        if self.claim.is_none() {
            self.claim = self.destination.claim(warn)?;
        }
        Ok(self.claim.is_some())
    }

    /// Writes what `snapshot` gives, if this file can take it before the run has ended.
    pub(super) fn update(
        &mut self,
        is_last: bool,
        snapshot: impl FnOnce() -> Statistics,
    ) -> io::Result<()> {
        let Some(claim) = &mut self.claim else {
            return Ok(());
        };
        if !is_last && (!claim.is_regular || self.can_be_replaced == Some(false)) {
            return Ok(());
        }
        let statistics = snapshot();
        let write = |file: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(64 * 1024, file);
            statistics.write(self.format, &mut out)?;
            out.flush()
        };
        if claim.is_regular && self.can_be_replaced != Some(false) {
            let replaced = claim.replace(|mut file| write(&mut file));
            if *self.can_be_replaced.get_or_insert(replaced.is_ok()) {
                return replaced;
            }
        }
        claim.empty()?;
        write(claim)
    }
}
