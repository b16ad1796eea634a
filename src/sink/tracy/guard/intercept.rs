//! Learns Tracy's descriptors by standing between it and libc.
//!
//! Tracy tells nobody which sockets and pipes it opens. So this library defines `accept`, `listen` and
//! `pipe`, and the linker gives them to all the code in the same executable or shared object. Tracy's
//! calls are told by the thread that makes them, and every other call goes straight on.
//!
//! The symbols are hidden, since libc's would win over exported ones in a shared object. They are weak,
//! so that a program that defines one of them itself still links.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::net::TcpStream;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};

use libc::{sockaddr, socklen_t};
use once_cell::race::OnceBox;

use super::{access, sockets};
use crate::process::Private;

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp {}"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b {}"
    };
}

/// Defines a weak, hidden C function that continues in the Rust function of the same name.
macro_rules! define {
    ($($name:ident),*) => {$(
        std::arch::global_asm!(
            concat!(".pushsection .text.kernelscope_", stringify!($name), ",\"ax\",%progbits"),
            ".balign 4",
            concat!(".weak ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(".type ", stringify!($name), ",%function"),
            concat!(stringify!($name), ":"),
            jump!(),
            ".popsection",
            sym $name,
        );
    )*};
}

define!(accept, listen, pipe);

type Listen = unsafe extern "C" fn(c_int, c_int) -> c_int;

/// The `listen` that the program would have had without ours, which may be a preloaded library's.
static OUTER_LISTEN: OnceBox<Listen> = OnceBox::new();

thread_local! {
    static IS_STARTING_TRACY: Cell<bool> = const { Cell::new(false) };
}

/// To be called before Tracy's thread starts. That thread cannot look a symbol up while a shared object
/// is being loaded, since the loader's lock is held.
pub(super) fn prepare() {
    // Naming our symbols makes the linker take them from this library's archive, before it reads Tracy's.
    std::hint::black_box([
        libc::accept as *const (),
        libc::listen as _,
        libc::pipe as _,
    ]);
    // SAFETY: the name ends in NUL, and a function of that name has this type. A null pointer, which a
    // static program gets, is `None`.
    let outer: Option<Listen> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"listen".as_ptr())) };
    if let Some(outer) = outer {
        OUTER_LISTEN.get_or_init(|| Box::new(outer));
    }
}

/// Says whether the pipes that this thread opens from now on are Tracy's.
pub(super) fn set_starting_tracy(is_starting: bool) {
    IS_STARTING_TRACY.set(is_starting);
}

/// Whether this is the thread that talks to the viewer.
fn is_tracys_thread() -> bool {
    let mut name = [0; 16];
    // SAFETY: the call writes the thread's name, which has at most 16 bytes with its NUL.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name) == Ok(c"Tracy Profiler")
}

/// A thread can be cancelled while it waits here, which unwinds its stack.
unsafe extern "C-unwind" fn accept(
    listener: c_int,
    address: *mut sockaddr,
    size: *mut socklen_t,
) -> c_int {
    unsafe extern "C-unwind" {
        fn accept4(fd: c_int, address: *mut sockaddr, size: *mut socklen_t, flags: c_int) -> c_int;
    }
    let is_tracys = is_tracys_thread();
    let flags = if is_tracys { libc::SOCK_CLOEXEC } else { 0 };
    // SAFETY: the arguments are those of a call of `accept`, and `accept4` asks no more of them.
    let fd = unsafe { accept4(listener, address, size, flags) };
    if !is_tracys || fd < 0 {
        return fd;
    }
    // SAFETY: the descriptor is a new TCP socket, which nothing else has yet.
    let socket = unsafe { TcpStream::from_raw_fd(fd) };
    if !access::admits(&socket, listener) {
        return -1;
    }
    sockets::set_viewer(socket.as_raw_fd());
    socket.into_raw_fd()
}

extern "C" fn listen(fd: c_int, backlog: c_int) -> c_int {
    // SAFETY: either way this is `listen`, which takes no pointer.
    let status = unsafe {
        match OUTER_LISTEN.get() {
            Some(outer) => outer(fd, backlog),
            None => libc::syscall(libc::SYS_listen, fd, backlog) as c_int,
        }
    };
    if status == 0 && is_tracys_thread() {
        sockets::set_listener(fd);
    }
    status
}

unsafe extern "C" fn pipe(ends: *mut [c_int; 2]) -> c_int {
    // SAFETY: the caller of `pipe` gives room for two descriptors.
    let status = unsafe { libc::pipe2(ends.cast(), 0) };
    if status == 0 && IS_STARTING_TRACY.get() {
        // SAFETY: `pipe2` has filled both in.
        for end in unsafe { *ends } {
            std::mem::forget(Private::new(&end));
        }
    }
    status
}
