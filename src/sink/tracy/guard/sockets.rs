//! Tracy's two sockets: the one that it listens on, and its viewer's.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{FromRawFd, RawFd};
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::process::Private;

/// Tracy's thread listens within about 20 ms of its start, or never if its port is taken.
const MAX_WAIT: Duration = Duration::from_millis(500);

static LISTENER: OnceCell<Private> = OnceCell::new();
static VIEWER: Mutex<Option<Viewer>> = Mutex::new(None);

pub(super) fn set_listener(fd: RawFd) {
    let _ = LISTENER.set(Private::new(&fd));
}

pub(super) fn is_listening() -> bool {
    LISTENER.get().and_then(Private::fd).is_some()
}

/// Whether Tracy listens, now or soon.
pub(super) fn wait_for_listener() -> bool {
    let start = Instant::now();
    while LISTENER.get().is_none() && start.elapsed() < MAX_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
    is_listening()
}

pub(super) fn set_viewer(fd: RawFd) {
    *VIEWER.lock() = Some(Viewer(Private::new(&fd)));
}

pub(super) fn has_had_viewer() -> bool {
    VIEWER.lock().is_some()
}

/// Calls `look` with the viewer, if its socket is open.
pub(super) fn with_viewer(look: impl FnOnce(&Viewer)) {
    if let Some(viewer) = VIEWER.lock().as_ref().filter(|it| it.0.fd().is_some()) {
        look(viewer);
    }
}

/// Whether one of `events`, or an error, has happened on `fd`.
pub(super) fn is_ready(fd: RawFd, events: libc::c_short) -> bool {
    let mut wanted = libc::pollfd {
        fd,
        events,
        revents: 0,
    };
    // SAFETY: this is one valid entry, and the call does not wait.
    unsafe { libc::poll(&mut wanted, 1, 0) != 0 }
}

/// Lets the standard library call the socket functions on a descriptor that is not ours.
fn borrow(fd: RawFd) -> ManuallyDrop<TcpStream> {
    // SAFETY: the stream is never dropped, and its calls fail on anything but an open socket.
    ManuallyDrop::new(unsafe { TcpStream::from_raw_fd(fd) })
}

fn tcp_info(fd: RawFd) -> Option<libc::tcp_info> {
    let mut info = MaybeUninit::<libc::tcp_info>::zeroed();
    let (to, mut size) = (
        info.as_mut_ptr().cast::<libc::c_void>(),
        size_of_val(&info) as libc::socklen_t,
    );
    // SAFETY: the call writes at most `size` bytes, and zero is a valid value of every field.
    unsafe {
        let status = libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, to, &mut size);
        (status == 0).then(|| info.assume_init())
    }
}

/// The socket through which Tracy talks to its viewer. Tracy may close it at any time.
pub(super) struct Viewer(Private);

impl Viewer {
    pub(super) fn is_writable(&self) -> bool {
        self.0.fd().is_some_and(|fd| is_ready(fd, libc::POLLOUT))
    }

    /// Whether the viewer's side has taken every byte that was sent.
    pub(super) fn is_clear(&self) -> bool {
        let mut unsent: libc::c_int = 0;
        // SAFETY: the request writes one integer, or fails.
        unsafe { libc::ioctl(self.0.fd().unwrap_or(-1), libc::TIOCOUTQ, &mut unsent) };
        unsent == 0
    }

    /// The time since data last went either way.
    pub(super) fn silence(&self) -> Duration {
        let info = self.0.fd().and_then(tcp_info);
        let ms = info.map_or(0, |it| it.tcpi_last_data_sent.min(it.tcpi_last_data_recv));
        Duration::from_millis(ms.into())
    }

    /// Makes Tracy take the viewer for gone.
    pub(super) fn cut_off(&self) {
        if let Some(fd) = self.0.fd() {
            let _ = borrow(fd).shutdown(Shutdown::Both);
        }
    }
}
