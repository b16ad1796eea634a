//! Fetches the results that the program never comes back for: while it idles, and when it exits.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::guard;
use crate::process::{self, PerProcess};

const PERIOD: Duration = Duration::from_millis(100);
/// How long the exit waits for work in flight, which may depend on something that will never come.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
/// How much longer it waits for a driver that does not return.
const EXIT_GRACE: Duration = Duration::from_secs(2);

static SOURCES: PerProcess<Mutex<Sources>> = PerProcess::new();

/// An API that has results to fetch.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    /// Tells it from the others.
    pub name: &'static str,
    /// Appends what has finished. It is called every 100 ms, on the polling thread.
    pub poll: fn(),
    /// Appends what finishes by the deadline. It is called once, during `exit`, after the last `poll`.
    pub finish: fn(Instant),
}

/// The lock is held while any of them is called.
#[derive(Default)]
struct Sources {
    all: Vec<Source>,
    has_exited: bool,
}

/// Starts to poll `source` in this process.
///
/// Exit handlers run last first. So call this again whenever a driver may have registered one of its
/// own, after which it could no longer be asked.
pub fn watch(source: Source) {
    let mut sources = SOURCES.get_or_init(Mutex::default).lock();
    // SAFETY: the probe is linked so that it is never unloaded.
    unsafe { libc::atexit(at_exit) };
    if sources.all.is_empty() {
        // Without the thread, results only come later.
        let _ = process::spawn(poll_until_exit);
    }
    if sources.all.iter().all(|known| known.name != source.name) {
        sources.all.push(source);
    }
}

fn poll_until_exit() {
    let poll = || {
        let sources = SOURCES.get()?.lock();
        (!sources.has_exited).then(|| sources.all.iter().for_each(|source| (source.poll)()))
    };
    loop {
        std::thread::sleep(PERIOD);
        if process::is_last_thread() || guard::attempt(poll).is_none() {
            return;
        }
    }
}

extern "C" fn at_exit() {
    let Some(sources) = SOURCES.get() else { return };
    let deadline = Instant::now() + EXIT_LIMIT;
    let Some(mut sources) = sources.try_lock_until(deadline) else {
        return guard::stop();
    };
    if std::mem::replace(&mut sources.has_exited, true) {
        return;
    }
    // The exiting thread has lost its thread-locals, which other layers need. A new one can also be
    // left behind if it gets stuck.
    let (all, (running, ended)) = (sources.all.clone(), mpsc::channel::<()>());
    drop(sources);
    let _ = process::spawn(move || {
        for source in all {
            guard::attempt(|| Some((source.finish)(deadline)));
        }
        drop(running);
    });
    let _ = ended.recv_timeout(EXIT_LIMIT + EXIT_GRACE);
}
