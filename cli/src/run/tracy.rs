//! The end of Tracy's manual lifetime, which `Profiler::new` began.

use std::time::{Duration, Instant};

use tracy_client::Client;

/// A viewer that is already waiting tries to connect several times in this period.
const GRACE: Duration = Duration::from_millis(500);

/// Sends what is queued to the viewer, if there is one. Nothing may use a profiler afterwards.
pub fn shut_down(wait_for_viewer: bool) {
    if !Client::is_running() {
        return;
    }
    let start = Instant::now();
    while wait_for_viewer && !Client::is_connected() && start.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(5));
    }
    // SAFETY: Tracy is running, and this is the last thing that the command does.
    unsafe { tracy_client::sys::___tracy_shutdown_profiler() };
}
