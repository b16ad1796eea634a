//! Collects the work that the program never comes back for: while it idles, and when it exits.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use tracy_client::Client;

use crate::guard::{GUARD, say};
use crate::session::Session;
use crate::state::device::{DEVICES, Device};

const PERIOD: Duration = Duration::from_millis(100);
/// How long the exit waits for work in flight, which may depend on something that will never come.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
/// A viewer that is already waiting tries to connect several times in this period.
const VIEWER_GRACE: Duration = Duration::from_millis(500);
/// How long a viewer has to take the rest. Tracy itself would wait for a stopped one for ever.
const VIEWER_LIMIT: Duration = Duration::from_secs(7);

/// The process that has the thread. A forked child leaves its parent's devices alone.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Call it for each new device.
pub fn start() {
    // Handlers run last first. Each device may have loaded a driver or a layer whose own handlers
    // must come after this one.
    // SAFETY: the layer is linked so that it is never unloaded.
    unsafe { libc::atexit(at_exit) };
    let this = std::process::id();
    if OWNER.swap(this, Relaxed) != this {
        // Without the thread, results only come later.
        spawn(collect_for_ever);
    }
}

fn own_devices() -> impl Iterator<Item = std::sync::Arc<Device>> {
    let all = DEVICES.all().into_iter();
    all.filter(|device| device.process == std::process::id())
}

fn collect_for_ever() {
    let collect = || {
        own_devices().for_each(|device| device.collect(&[]));
        Some(())
    };
    while GUARD.enter(collect).is_some() {
        std::thread::sleep(PERIOD);
    }
}

/// Starts a thread that never takes a signal that is meant for the program, if it can.
fn spawn(work: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().name("kernelscope-vk".into());
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let _ = thread.spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
    }
}

extern "C" fn at_exit() {
    if OWNER.swap(0, Relaxed) != std::process::id() {
        return;
    }
    // The exiting thread has lost its thread-locals by now, which Tracy and other layers need.
    let (ending, ended) = mpsc::channel();
    spawn(move || {
        GUARD.clean_up(|| {
            finish()?;
            let _ = ending.send(await_viewer()?);
            // SAFETY: Tracy is running, and the guard lets nothing reach it from here on.
            Some(unsafe { tracy_client::sys::___tracy_shutdown_profiler() })
        });
    });
    if let Ok(limit) = ended.recv()
        && ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout)
    {
        say("the Tracy viewer is stopped or slow, and lacks the last zones");
    }
}

/// Completes the outputs. `None` means that some thread may still be using them.
fn finish() -> Option<()> {
    let deadline = Instant::now() + EXIT_LIMIT;
    let is_alone = GUARD.stop(deadline);
    if is_alone {
        own_devices().for_each(|device| device.drain(deadline));
    }
    Session::get()?.profiler.finish();
    is_alone.then_some(())
}

/// If Tracy is running, gives a viewer a moment to connect, and says how long Tracy may take to end.
fn await_viewer() -> Option<Duration> {
    Client::running()?;
    let start = Instant::now();
    while !Client::is_connected() && start.elapsed() < VIEWER_GRACE {
        std::thread::sleep(Duration::from_millis(5));
    }
    // With no viewer, Tracy waits only if `TRACY_NO_EXIT` asks it to.
    Some(match Client::is_connected() {
        true => VIEWER_LIMIT,
        false => Duration::MAX,
    })
}
