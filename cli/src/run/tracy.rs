//! The end of Tracy's manual lifetime, which `Profiler::new` began.

use std::thread;
use std::time::{Duration, Instant};

use tracy_client::Client;

/// A viewer that is already waiting tries to connect several times in this period.
const GRACE: Duration = Duration::from_millis(500);
/// How long a viewer has to take the rest. Tracy itself would wait for a stopped one for ever.
const FAREWELL: Duration = Duration::from_secs(7);

/// Sends what is queued to the viewer, if there is one. The process must then end with `status`,
/// which it does in here if the viewer takes too long.
pub fn shut_down(status: u8) {
    if !Client::is_running() {
        return;
    }
    let start = Instant::now();
    while status == 0 && !Client::is_connected() && start.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(5));
    }
    // With no viewer, Tracy waits only if `TRACY_NO_EXIT` asks it to.
    if Client::is_connected() {
        thread::spawn(move || {
            thread::sleep(FAREWELL);
            eprintln!("kernelscope: the Tracy viewer is stopped or slow, and lacks the last zones");
            std::process::exit(status.into());
        });
    }
    // SAFETY: Tracy is running, and this is the last thing that the command does.
    unsafe { tracy_client::sys::___tracy_shutdown_profiler() };
}
