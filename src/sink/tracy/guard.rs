//! Keeps Tracy from harming the program, and keeps other users from connecting to it.
//!
//! Tracy starts threads and opens sockets before `main`, and is destroyed at exit under the program's
//! running threads. Its queue is built at `.init_array` priority 103 and its profiler at 105, so the
//! hooks at 100, 104 and 106 enclose them. Exit handlers run in the reverse order:
//! [`before_destruction`], the profiler's destructor, [`between_destructors`], the queue's destructor.

mod access;
mod intercept;
mod kernel_files;
mod peer;
mod sockets;

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use once_cell::sync::Lazy;
use parking_lot::Mutex;
use tracy_client::Client;

pub(super) use self::access::greet_viewer;
pub(crate) use self::access::{set_access, warn_through};
use super::state::{SENDERS, State, is_connected};
use crate::process::{self, BlockedSignals};

/// How often the viewer's socket is looked at. A flood queues about 10 MiB in this time.
const POLL_PERIOD: Duration = Duration::from_millis(5);
const IDLE_POLL_PERIOD: Duration = Duration::from_millis(25);
/// A viewer has caught up once nothing was left to send at this many polls in a row.
const CLEAR_POLLS: u32 = 3;

/// At exit, a viewer is cut off after this long without progress, or after this long if it is behind.
const MAX_SILENCE: Duration = Duration::from_secs(5);
const MAX_FAREWELL: Duration = Duration::from_secs(7);

/// The kernel's files that the program had open before Tracy started.
static PROGRAMS_FILES: Mutex<kernel_files::Open> = Mutex::new(Vec::new());
static BLOCKED: Mutex<Option<BlockedSignals>> = Mutex::new(None);
static IS_MANUAL: AtomicBool = AtomicBool::new(false);
static GUARDED: Once = Once::new();

macro_rules! hook {
    ($section:literal, $function:ident) => {
        const _: () = {
            #[used]
            // SAFETY: the section holds pointers to C functions, and this one needs no Rust runtime.
            #[unsafe(link_section = $section)]
            static HOOK: extern "C" fn() = $function;
        };
    };
}

hook!(".init_array.00100", before_construction);
hook!(".init_array.00104", between_constructors);
hook!(".init_array.00106", after_construction);

/// Tracy's threads inherit the mask, and so never take a signal that the program waits for.
extern "C" fn before_construction() {
    IS_MANUAL.store(!Client::is_running(), SeqCst);
    intercept::prepare();
    access::prepare(has_manual_lifetime());
    *BLOCKED.lock() = Some(BlockedSignals::asynchronous());
}

extern "C" fn between_constructors() {
    if !has_manual_lifetime() {
        on_exit(between_destructors);
        before_start();
    }
}

extern "C" fn after_construction() {
    if !has_manual_lifetime() {
        start_tracy();
        on_exit(before_destruction);
    }
    *BLOCKED.lock() = None;
}

/// From here to the end of [`start_tracy`], what this thread opens is Tracy's.
fn before_start() {
    *PROGRAMS_FILES.lock() = kernel_files::open();
    intercept::set_starting_tracy(true);
}

/// Whether the program starts and stops Tracy itself, as with the feature `manual-lifetime`.
pub(super) fn has_manual_lifetime() -> bool {
    IS_MANUAL.load(SeqCst)
}

/// Whether Tracy can be called. A program that stops it does not tell us, but its socket closes.
pub(super) fn is_tracy_running() -> bool {
    !has_manual_lifetime() || sockets::is_listening()
}

/// Starts Tracy if it is not running, keeps its descriptors from other programs, and watches it.
pub(super) fn start_tracy() {
    extern "C" fn in_child() {
        State::Forked.enter();
    }
    GUARDED.call_once(|| {
        let _blocked = BlockedSignals::asynchronous();
        if has_manual_lifetime() {
            before_start();
        }
        Client::start();
        // With `delayed-init`, any call starts it.
        is_connected();
        intercept::set_starting_tracy(false);
        process::stay_loaded();
        process::on_fork(None, None, Some(in_child));
        let is_listening = sockets::wait_for_listener();
        kernel_files::hide(&PROGRAMS_FILES.lock());
        if is_listening {
            // Without the thread Tracy still works, only unwatched.
            let _ = process::spawn("kernelscope-tcp", watch);
        }
    });
}

/// Tells the gate when the viewer falls behind or catches up, and cuts it off if it holds up the exit.
fn watch() {
    let (mut clear_polls, mut closed_at) = (0, None);
    while is_tracy_running() {
        let state = State::get();
        let mut period = IDLE_POLL_PERIOD;
        sockets::with_viewer(|viewer| {
            period = POLL_PERIOD;
            clear_polls = if viewer.is_clear() {
                clear_polls + 1
            } else {
                0
            }
            .min(CLEAR_POLLS);
            match state {
                State::Flowing if !viewer.is_writable() => _ = state.advance(State::Behind),
                State::Behind if clear_polls == CLEAR_POLLS => _ = state.advance(State::Flowing),
                State::Closed => {
                    let waited = closed_at.get_or_insert_with(Instant::now).elapsed();
                    let is_stuck = viewer.silence().min(waited) > MAX_SILENCE;
                    if is_stuck || (waited > MAX_FAREWELL && !viewer.is_clear()) {
                        viewer.cut_off();
                    }
                }
                _ => {}
            }
        });
        std::thread::sleep(period);
    }
}

/// Has the calling thread, which is ending, hand its heap in Tracy on to a later thread. Tracy does that
/// for its own threads only, and would keep 60 KiB for every other that has sent it a text.
pub(super) fn release_thread() {
    unsafe extern "C" {
        #[link_name = "_ZN5tracy24rpmalloc_thread_finalizeEi"]
        fn rpmalloc_thread_finalize(release_caches: c_int);
    }
    extern "C" fn release(_: *mut c_void) {
        if !State::get().is_final() {
            // SAFETY: a key's destructor runs after every thread-local's, so the thread is done with
            // Tracy, whose allocator is never shut down unless its lifetime is manual.
            unsafe { rpmalloc_thread_finalize(1) };
        }
    }
    static KEY: Lazy<Option<libc::pthread_key_t>> = Lazy::new(|| {
        let mut key = 0;
        // SAFETY: the destructor is a function of this library, which stays loaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(release)) } == 0).then_some(key)
    });
    if let Some(key) = KEY.filter(|_| !has_manual_lifetime()) {
        // SAFETY: the key exists. Its value is never read, and only has to be other than null.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

/// A forked child leaves here, since the destructor would join threads that it does not have. So
/// does a program that refuses every viewer, if `TRACY_NO_EXIT` would make it wait for one.
extern "C" fn before_destruction(status: c_int, _: *mut c_void) {
    State::Closed.enter();
    if State::Forked.is_current() || access::would_hang_at_exit() {
        leave(status);
    }
}

/// The viewer has everything by now. The queue must not be freed under a thread that uses it. Leaving
/// skips the destructors of libraries, so it is done only if there is such a thread.
extern "C" fn between_destructors(status: c_int, _: *mut c_void) {
    if SENDERS.load(SeqCst) > 0 {
        leave(status);
    }
}

fn leave(status: c_int) -> ! {
    // SAFETY: a null stream stands for all of C's streams, and `exit` would have flushed them too.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

fn on_exit(handler: extern "C" fn(c_int, *mut c_void)) {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    // SAFETY: the handler is a function of this library, which stays loaded, and needs no argument.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}
