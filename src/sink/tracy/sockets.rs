//! Finds the descriptors that Tracy opens and does not tell us, and looks at its viewer's socket.

use std::fs;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{FromRawFd, RawFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::process::Private;

/// Tracy's thread listens within about 20 ms of its start, or never if its port is taken.
const MAX_WAIT: Duration = Duration::from_millis(500);

const SYMBOLS: &str = "/proc/kallsyms";

/// Without `TRACY_PORT`, Tracy takes the first of these that is free.
const DEFAULT_PORTS: std::ops::Range<u16> = 8086..8106;

pub(super) fn open_descriptors() -> Vec<RawFd> {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten();
    let numbers = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let numbers: Vec<_> = numbers.collect();
    // The directory's own descriptor was among them.
    let is_open = |&fd: &RawFd| flags(fd, libc::F_GETFD) >= 0;
    numbers.into_iter().filter(is_open).collect()
}

/// Those that a subprocess would inherit, apart from `foreign`. Rust opens none of that kind.
fn inheritable(foreign: &[RawFd]) -> Vec<RawFd> {
    let mut all = open_descriptors();
    all.retain(|fd| !foreign.contains(fd) && flags(*fd, libc::F_GETFD) == 0);
    all
}

fn flags(fd: RawFd, which: libc::c_int) -> libc::c_int {
    // SAFETY: both callers' commands only read flags, and fail for a number that is not open.
    unsafe { libc::fcntl(fd, which) }
}

/// Keeps what Tracy opens besides its sockets from subprocesses: a pipe that does not block, the kernel's
/// memory, and the kernel's symbols, which one of its threads reads for a while soon after its start.
pub(super) fn hide_helpers(foreign: &[RawFd]) {
    let target = |fd| fs::read_link(format!("/proc/self/fd/{fd}")).unwrap_or_default();
    let has_symbols = || {
        inheritable(foreign)
            .into_iter()
            .any(|fd| target(fd) == *SYMBOLS)
    };
    let start = Instant::now();
    while !has_symbols() && !is_symbol_thread_idle() && start.elapsed() < MAX_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
    let is_nonblocking = |fd| flags(fd, libc::F_GETFL) == libc::O_WRONLY | libc::O_NONBLOCK;
    let candidates = inheritable(foreign);
    let pipes = candidates.iter().filter(|&&fd| is_nonblocking(fd));
    let mut tracys: Vec<_> = pipes.map(|&fd| target(fd)).collect();
    tracys.retain(|pipe| pipe.to_string_lossy().starts_with("pipe:"));
    tracys.extend(["/proc/kcore", SYMBOLS].map(PathBuf::from));
    for fd in candidates {
        if tracys.contains(&target(fd)) {
            std::mem::forget(Private::new(&fd));
        }
    }
}

fn is_symbol_thread_idle() -> bool {
    let threads = fs::read_dir("/proc/self/task")
        .into_iter()
        .flatten()
        .flatten();
    let mut states = threads.flat_map(|thread| fs::read_to_string(thread.path().join("stat")));
    states.any(|state| state.contains("(Tracy Symbol Wo) S"))
}

/// Lets the standard library call the socket functions on a descriptor that is not ours.
fn borrow(fd: RawFd) -> ManuallyDrop<TcpStream> {
    // SAFETY: the stream is never dropped, and its calls fail on anything but an open socket.
    ManuallyDrop::new(unsafe { TcpStream::from_raw_fd(fd) })
}

fn local_port(fd: RawFd) -> Option<u16> {
    Some(borrow(fd).local_addr().ok()?.port())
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

fn is_listening(fd: RawFd) -> bool {
    const TCP_LISTEN: u8 = 10;
    tcp_info(fd).is_some_and(|info| info.tcpi_state == TCP_LISTEN)
}

/// The socket on which Tracy waits for a viewer.
pub(super) struct Listener {
    socket: Private,
    port: u16,
}

impl Listener {
    pub(super) fn wait_for(foreign: &[RawFd]) -> Option<Self> {
        let given = std::env::var("TRACY_PORT").ok();
        let given = given.and_then(|port| port.trim().parse::<u16>().ok());
        let given = given.filter(|&port| port != 0);
        let is_tracys = |port: &u16| given.map_or(DEFAULT_PORTS.contains(port), |it| it == *port);
        let start = Instant::now();
        while start.elapsed() < MAX_WAIT {
            let mut listeners = inheritable(foreign)
                .into_iter()
                .filter(|&fd| is_listening(fd));
            let found = listeners.find_map(|fd| Some((fd, local_port(fd).filter(is_tracys)?)));
            if let Some((fd, port)) = found {
                let socket = Private::new(&fd);
                return Some(Self { socket, port });
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        None
    }

    pub(super) fn is_open(&self) -> bool {
        self.socket.fd().is_some()
    }

    pub(super) fn find_viewer(&self) -> Option<Viewer> {
        let is_it = |&fd: &RawFd| local_port(fd) == Some(self.port) && !is_listening(fd);
        let fd = inheritable(&[]).into_iter().find(is_it)?;
        Some(Viewer(Private::new(&fd)))
    }
}

/// The socket through which Tracy talks to its viewer. Tracy may close it at any time.
pub(super) struct Viewer(Private);

impl Viewer {
    pub(super) fn is_open(&self) -> bool {
        self.0.fd().is_some()
    }

    pub(super) fn is_writable(&self) -> bool {
        let mut wanted = libc::pollfd {
            fd: self.0.fd().unwrap_or(-1),
            events: libc::POLLOUT,
            revents: 0,
        };
        // SAFETY: this is one valid entry, and the call does not wait.
        unsafe { libc::poll(&mut wanted, 1, 0) != 0 }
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
