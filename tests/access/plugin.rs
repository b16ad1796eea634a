//! The profiled program of the tests in this directory, as a shared object that `host.py` loads.

mod steps;

/// What the host calls.
#[unsafe(no_mangle)]
pub extern "C" fn run() {
    steps::follow_steps();
}
