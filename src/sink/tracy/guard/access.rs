//! Decides who may connect to Tracy, whose viewer can read the process's memory.
//!
//! Tracy listens before `main`, and so before any option has been read. A viewer that an option could
//! let in or keep out is therefore kept waiting until the first profiler is set up.

use std::net::TcpStream;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use once_cell::sync::OnceCell;

use super::peer::Peer;
use super::sockets;
use crate::process::{self, Inherited, User};
use crate::sink::tracy::state::State;

const POLL_PERIOD: Duration = Duration::from_millis(10);

/// What the profilers that have been set up ask for, together.
struct Wishes {
    is_set_up: bool,
    wants_tracy: bool,
    guests: Vec<User>,
}

static WISHES: Inherited<Wishes> = Inherited::new(Wishes {
    is_set_up: false,
    wants_tracy: false,
    guests: Vec::new(),
});

impl Wishes {
    fn is_off(&self) -> bool {
        self.is_set_up && !self.wants_tracy
    }
}

/// What the environment said before Tracy started. Tracy's thread cannot read it, since the program may
/// be changing it.
struct Environment {
    sudo_user: Option<u32>,
    may_turn_tracy_off: bool,
    can_keep_waiting: bool,
    exit_waits_for_viewer: bool,
}

static ENVIRONMENT: OnceCell<Environment> = OnceCell::new();

type Warn = Box<dyn Fn(&str) + Send + Sync>;
static WARN: OnceCell<Warn> = OnceCell::new();

/// To be called before Tracy starts. A program that stops Tracy itself would wait for a waiting viewer.
pub(super) fn prepare(has_manual_lifetime: bool) {
    // SAFETY: this only reads a number that the kernel gave the process.
    let is_set_user_id = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    let sudo_user = std::env::var("SUDO_UID").ok().filter(|_| !is_set_user_id);
    let mut names = std::env::vars_os().map(|(name, _)| name);
    ENVIRONMENT.get_or_init(|| Environment {
        sudo_user: sudo_user.and_then(|id| id.parse().ok()),
        may_turn_tracy_off: names.any(|name| name.eq_ignore_ascii_case("KERNELSCOPE_TRACY")),
        can_keep_waiting: !has_manual_lifetime,
        exit_waits_for_viewer: std::env::var("TRACY_NO_EXIT").is_ok_and(|it| it.starts_with('1')),
    });
}

/// Takes a profiler's options `TRACY` and `TRACY_USER`. Viewers are refused, and one that came early is
/// cut off, as long as no profiler wants Tracy.
pub(crate) fn set_access(wants_tracy: bool, guest: Option<User>) {
    let is_open = WISHES.write(|wishes| {
        wishes.is_set_up = true;
        wishes.wants_tracy |= wants_tracy;
        wishes.guests.extend(guest.filter(|_| wants_tracy));
        wishes.wants_tracy
    });
    if !is_open && !State::get().is_final() {
        sockets::with_viewer(sockets::Viewer::cut_off);
    }
}

/// Has the first profiler give the warnings about viewers. Until then they are only printed.
pub(crate) fn warn_through(warn: impl Fn(&str) + Send + Sync + 'static) {
    let _ = WARN.set(Box::new(warn));
}

/// Whether Tracy may have `socket`, which it has accepted from `listener`.
pub(super) fn admits(socket: &TcpStream, listener: RawFd) -> bool {
    let peer = Peer::of(socket);
    let is_trusted = is_trusted(peer);
    let needs_options = ENVIRONMENT.get().is_some_and(|environment| {
        environment.can_keep_waiting && (environment.may_turn_tracy_off || !is_trusted)
    });
    if needs_options && !wait_for_options(listener) {
        return false;
    }
    let is_peer = |guest: &User| match *guest {
        User::Any => true,
        User::Id(id) => peer == Peer::Local(id),
    };
    let (is_off, is_guest) =
        WISHES.read(|wishes| (wishes.is_off(), wishes.guests.iter().any(is_peer)));
    let refusal = match peer {
        _ if is_off => "refused a Tracy viewer, since TRACY is off".to_owned(),
        _ if is_trusted || is_guest => return true,
        Peer::Local(id) => format!(
            "refused a Tracy viewer of user {id}, who could have read this program's memory; \
             KERNELSCOPE_TRACY_USER={id} lets that user in"
        ),
        _ => "refused a Tracy viewer whose user /proc/net/tcp does not show; \
              KERNELSCOPE_TRACY_USER='*' lets in anyone who can reach the port"
            .to_owned(),
    };
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        warn(refusal);
    }
    false
}

/// Whether Tracy's destructor would wait for ever, for a viewer that cannot get in.
pub(super) fn would_hang_at_exit() -> bool {
    ENVIRONMENT.get().is_some_and(|it| it.exit_waits_for_viewer) && WISHES.read(Wishes::is_off)
}

/// A remote peer can only reach a Tracy that was built to listen beyond loopback.
fn is_trusted(peer: Peer) -> bool {
    // SAFETY: this takes no argument, and cannot fail.
    let owner = unsafe { libc::geteuid() };
    let sudo_user = ENVIRONMENT.get().and_then(|it| it.sudo_user);
    match peer {
        Peer::Local(id) => id == owner || id == 0 || Some(id) == sudo_user,
        Peer::Unknown => false,
        Peer::Remote => true,
    }
}

/// Whether a profiler is set up before the program ends, and before another viewer is next in line.
fn wait_for_options(listener: RawFd) -> bool {
    while !WISHES.read(|wishes| wishes.is_set_up) {
        if State::get().is_final() || sockets::is_ready(listener, libc::POLLIN) {
            return false;
        }
        std::thread::sleep(POLL_PERIOD);
    }
    true
}

/// Warns if the viewer that has just connected did not come through our `accept`.
pub(in crate::sink::tracy) fn greet_viewer() {
    if !sockets::has_had_viewer() {
        print(
            "a Tracy viewer has connected, and its user could not be checked: Tracy is linked as a \
             shared library, or this program defines `accept` itself",
        );
    }
}

/// A warning also goes to Tracy, whose own thread must not send it anything.
fn warn(message: String) {
    match WARN.get() {
        Some(warn) => {
            drop(process::spawn("kernelscope", move || warn(&message)).map(|it| it.join()))
        }
        None => print(&message),
    }
}

fn print(message: &str) {
    process::print(|out| writeln!(out, "kernelscope: {message}"));
}
