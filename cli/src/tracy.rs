//! What the command tells Tracy by itself: frames, and the end of the lifetime that `Profiler::new` began.

use std::thread;
use std::time::{Duration, Instant};

use tracy_client::Client;

use crate::output::complain;

/// A viewer that is already waiting tries to connect several times in this period.
const GRACE: Duration = Duration::from_millis(500);
/// How long a viewer has to take the rest. Tracy itself would wait for a stopped one for ever.
const FAREWELL: Duration = Duration::from_secs(7);

/// Marks frames for a program that has none, so that the viewer has something to follow.
///
/// The viewer opens on the last three frames, and without any it stays on the time before the program
/// began. So a frame ends only once launches have arrived in it.
#[derive(Default)]
pub struct ViewerFrames {
    /// When the last one ended, and how many launches had arrived by then.
    last_end: Option<Instant>,
    launches: u64,
}

impl ViewerFrames {
    /// Launches arrive late, so a frame is long enough to hold the times of those that arrive in it.
    const MIN_LENGTH: Duration = Duration::from_secs(1);

    /// Takes in how many launches have arrived so far, and whether no more will.
    pub fn follow(&mut self, launches: u64, is_last: bool) {
        let is_due = is_last
            || self
                .last_end
                .is_none_or(|end| end.elapsed() >= Self::MIN_LENGTH);
        if let Some(client) = Client::running().filter(|_| is_due && launches > self.launches) {
            client.frame_mark();
            (self.last_end, self.launches) = (Some(Instant::now()), launches);
        }
    }
}

/// Sends what is queued to the viewer, if there is one. With `expects_viewer`, one gets a moment to
/// connect. If it takes too long, the process ends in here, with the status that `give_up` gives.
pub fn shut_down(expects_viewer: bool, give_up: impl FnOnce() -> u8 + Send + 'static) {
    if !Client::is_running() {
        return;
    }
    let start = Instant::now();
    while expects_viewer && !Client::is_connected() && start.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(5));
    }
    // With no viewer, Tracy waits only if `TRACY_NO_EXIT` asks it to.
    if Client::is_connected() {
        thread::spawn(move || {
            thread::sleep(FAREWELL);
            complain("the Tracy viewer is stopped or slow, and lacks the last zones");
            std::process::exit(give_up().into());
        });
    }
    // SAFETY: Tracy is running, and this is the last thing that the command does.
    unsafe { tracy_client::sys::___tracy_shutdown_profiler() };
}
