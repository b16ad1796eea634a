//! Keeps the layer's own work from harming the program.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// The one guard of the process.
pub static GUARD: Guard = Guard::new();

/// Runs work until a panic or the exit stops it, and none after that.
pub struct Guard {
    is_stopped: AtomicBool,
    has_failed: AtomicBool,
    /// The threads that are in [`enter`](Self::enter).
    inside: AtomicUsize,
}

impl Guard {
    const fn new() -> Self {
        Self {
            is_stopped: AtomicBool::new(false),
            has_failed: AtomicBool::new(false),
            inside: AtomicUsize::new(0),
        }
    }

    /// Runs work that hands nothing to the profiler's outputs, and so may go on during the exit.
    #[inline]
    pub fn attempt<R>(&self, work: impl FnOnce() -> Option<R>) -> Option<R> {
        match self.is_stopped.load(SeqCst) {
            true => None,
            false => self.clean_up(work),
        }
    }

    /// Runs work that the exit must wait for.
    pub fn enter<R>(&self, work: impl FnOnce() -> Option<R>) -> Option<R> {
        self.inside.fetch_add(1, SeqCst);
        let result = self.attempt(work);
        self.inside.fetch_sub(1, SeqCst);
        result
    }

    /// Runs work even if the guard has stopped.
    #[inline]
    pub fn clean_up<R>(&self, work: impl FnOnce() -> Option<R>) -> Option<R> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            self.fail("it has panicked");
            None
        })
    }

    /// Stops, and says why the first time.
    #[cold]
    pub fn fail(&self, reason: impl std::fmt::Display) {
        self.is_stopped.store(true, SeqCst);
        if !self.has_failed.swap(true, Relaxed) {
            say(format_args!(
                "the Vulkan layer only passes calls on from here, because {reason}"
            ));
        }
    }

    /// Stops, and says whether every thread had left by `deadline`.
    pub fn stop(&self, deadline: Instant) -> bool {
        self.is_stopped.store(true, SeqCst);
        while self.inside.load(SeqCst) > 0 {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }
}

/// Writes a line to the program's standard error, which may be closed.
pub fn say(message: impl std::fmt::Display) {
    let line = format!("kernelscope: {message}\n");
    let _ = std::io::stderr().write_all(line.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_panic_only_cleaning_up_runs() {
        let guard = Guard::new();
        assert_eq!(guard.enter(|| Some(1)), Some(1));
        assert_eq!(guard.enter(|| -> Option<u8> { panic!() }), None);
        assert_eq!(guard.attempt(|| Some(2)), None);
        assert_eq!(guard.enter(|| Some(3)), None);
        assert_eq!(guard.clean_up(|| Some(4)), Some(4));
        assert!(guard.stop(Instant::now()));
    }

    #[test]
    fn an_exit_from_inside_gives_up_waiting() {
        let guard = Guard::new();
        let deadline = Instant::now() + Duration::from_millis(5);
        assert_eq!(guard.enter(|| Some(guard.stop(deadline))), Some(false));
    }
}
