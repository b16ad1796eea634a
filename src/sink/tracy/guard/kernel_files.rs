//! Keeps two files that Tracy opens from subprocesses: the kernel's memory, and the kernel's symbols.

use std::fs;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::process::Private;

const MEMORY: &str = "/proc/kcore";
const SYMBOLS: &str = "/proc/kallsyms";

/// One of Tracy's threads opens the symbols soon after its start, and reads them for a while.
const MAX_WAIT: Duration = Duration::from_millis(500);

/// The descriptors through which the process has either file open, each with the file's path.
pub(super) type Open = Vec<(RawFd, PathBuf)>;

pub(super) fn open() -> Open {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten();
    let descriptor = |entry: fs::DirEntry| {
        let path = fs::read_link(entry.path()).ok()?;
        let fd = entry.file_name().to_str()?.parse().ok()?;
        (path == *MEMORY || path == *SYMBOLS).then_some((fd, path))
    };
    entries.flatten().filter_map(descriptor).collect()
}

/// Hides those that were opened while Tracy started. `before` is what [`open`] gave before that.
pub(super) fn hide(before: &Open) {
    let new = || open().into_iter().filter(|file| !before.contains(file));
    let has_symbols = || new().any(|(_, path)| path == *SYMBOLS);
    let start = Instant::now();
    while !has_symbols() && !is_symbol_thread_idle() && start.elapsed() < MAX_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
    new().for_each(|(fd, _)| std::mem::forget(Private::new(&fd)));
}

fn is_symbol_thread_idle() -> bool {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten();
    let mut states = (threads.flatten()).flat_map(|it| fs::read_to_string(it.path().join("stat")));
    states.any(|state| state.contains("(Tracy Symbol Wo) S"))
}
