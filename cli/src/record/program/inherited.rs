//! What `record` was started with, and has changed since.
//!
//! Before `main`, Rust's runtime ignores `SIGPIPE`, and opens `/dev/null` on each standard descriptor that
//! is closed. `record` itself changes the actions of two more signals. The program must find them all as
//! they were.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::signals;

const CHANGED: [libc::c_int; 3] = [libc::SIGPIPE, libc::SIGCHLD, libc::SIGXFSZ];

static WAS_IGNORED: [AtomicBool; CHANGED.len()] = [const { AtomicBool::new(false) }; _];
static WAS_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

#[used]
// SAFETY: the section holds pointers to C functions, and this one needs no Rust runtime.
#[unsafe(link_section = ".init_array")]
static REMEMBER: extern "C" fn() = {
    extern "C" fn remember() {
        for (signal, was_ignored) in CHANGED.into_iter().zip(&WAS_IGNORED) {
            was_ignored.store(signals::is_ignored(signal), Relaxed);
        }
        for (descriptor, was_closed) in (0..).zip(&WAS_CLOSED) {
            // SAFETY: this only asks for the flags of a descriptor, and fails if there is none.
            was_closed.store(
                unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0,
                Relaxed,
            );
        }
    }
    remember
};

/// # Safety
///
/// This is a forked child, which uses no standard descriptor before its `exec`.
pub unsafe fn restore() {
    for (signal, was_ignored) in CHANGED.into_iter().zip(&WAS_IGNORED) {
        signals::set_ignored(signal, was_ignored.load(Relaxed));
    }
    for (descriptor, _) in (0..).zip(&WAS_CLOSED).filter(|(_, it)| it.load(Relaxed)) {
        // SAFETY: nothing in this process uses it again.
        unsafe { libc::close(descriptor) };
    }
}
