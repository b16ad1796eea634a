//! Stands in for the guard, which needs Linux and glibc on x86-64 or AArch64.

use crate::process::User;

pub(crate) fn set_access(_wants_tracy: bool, _guest: Option<User>) {}

pub(crate) fn warn_through(_: impl Fn(&str)) {}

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
