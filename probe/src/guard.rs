//! Keeps the probe's own work from harming the program.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::directory::Directory;

static IS_STOPPED: AtomicBool = AtomicBool::new(false);

/// Runs `work`, unless the probe has stopped. A panic in it stops the probe, and goes no further.
#[inline]
pub fn attempt<R>(work: impl FnOnce() -> Option<R>) -> Option<R> {
    match IS_STOPPED.load(Relaxed) {
        true => None,
        false => clean_up(work),
    }
}

/// Like [`attempt`], but runs `work` even if the probe has stopped.
#[inline]
pub fn clean_up<R>(work: impl FnOnce() -> Option<R>) -> Option<R> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        stop();
        None
    })
}

/// From here on, the hooks only pass calls on.
pub(crate) fn stop() {
    IS_STOPPED.store(true, Relaxed);
}

/// Sends the message of a panic to `record`. The program's standard error may be a broken pipe.
///
/// The probe's file has a standard library of its own, so a Rust program keeps its own hook.
pub(crate) fn report_panics() {
    panic::set_hook(Box::new(|panic| {
        if let Some(directory) = Directory::inherited() {
            directory.note(format_args!(
                "the probe only passes calls on from here, because it {panic}"
            ));
        }
    }));
}
