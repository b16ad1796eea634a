//! What tests use to steer and question the stand-in.

use std::ffi::{CStr, c_char};

use crate::state::{ILLEGAL_ADDRESS, driver};

/// How often a function was called. `waits` counts all those that may wait, and `all` every one.
#[unsafe(no_mangle)]
unsafe extern "C" fn standInCalls(name: *const c_char) -> u64 {
    // SAFETY: the name must end in NUL.
    match &*unsafe { CStr::from_ptr(name) }.to_string_lossy() {
        "all" => driver().calls.values().sum(),
        name => driver().calls.get(name).copied().unwrap_or(0),
    }
}

/// While the device is paused no event is ready, and a call that would wait aborts the process.
#[unsafe(no_mangle)]
extern "C" fn standInPause(paused: bool) {
    driver().paused = paused;
}

/// Makes a kernel that was launched earlier fault now. With `only_next_wait`, no other call sees it.
#[unsafe(no_mangle)]
extern "C" fn standInFault(only_next_wait: bool) {
    match only_next_wait {
        true => driver().next_wait_error = Some(ILLEGAL_ADDRESS),
        false => driver().sticky = Some(ILLEGAL_ADDRESS),
    }
}

/// Makes the next event that is recorded happen that much later, or seem to have happened earlier.
#[unsafe(no_mangle)]
extern "C" fn standInShiftNextEvent(nanoseconds: i64) {
    driver().next_event_error = nanoseconds;
}
