//! Stands in for `unix` on systems that have no forks, signals or FIFOs.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

type Handler = Option<unsafe extern "C" fn()>;

pub(crate) fn on_fork(_: Handler, _: Handler, _: Handler) {}

/// On Windows, `process::exit` runs no handler.
pub(crate) fn at_exit(_: extern "C" fn()) {}

pub(crate) struct BlockedSignals;

impl BlockedSignals {
    pub(crate) fn asynchronous() -> Self {
        Self
    }
}

pub(crate) fn shielded<R>(write: impl FnOnce() -> R) -> R {
    write()
}

pub(super) fn standard_error() -> impl io::Write {
    io::stderr()
}

pub(crate) fn open_nonblocking(options: &mut OpenOptions, path: &Path) -> io::Result<Option<File>> {
    options.open(path).map(Some)
}

/// A lock on Windows would keep readers out too.
pub(crate) fn try_lock(_: &File, _: &Path) -> bool {
    true
}

pub(crate) fn open_files_limit() -> usize {
    usize::MAX
}

pub(super) fn user_id(_name: &str) -> Option<u32> {
    None
}

pub(crate) fn is_orphan() -> bool {
    false
}

pub(crate) fn prepare_for_children() {}

pub(crate) struct Private;

impl Private {
    pub(crate) fn new(_: &File) -> Self {
        Self
    }
}
