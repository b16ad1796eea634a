//! Stands in for the guard, which needs Linux and glibc.

pub(super) fn start_tracy() {
    tracy_client::Client::start();
}

pub(super) fn greet_viewer() {}

pub(super) fn release_thread() {}

pub(super) fn has_manual_lifetime() -> bool {
    false
}

pub(super) fn is_tracy_running() -> bool {
    true
}
