//! Where there are no perf events, no group of CPU counters opens.

use std::io;

use super::counts::Counts;
use crate::event::Counter;

pub(super) enum Group {}

impl Group {
    pub(super) fn open(_: &[Counter]) -> io::Result<Self> {
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "CPU counters need Linux",
        ))
    }

    pub(super) fn read(&self) -> io::Result<Counts> {
        match *self {}
    }
}
