//! The calls into libc.

use std::fs::{File, OpenOptions};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

type Handler = Option<unsafe extern "C" fn()>;

/// Registers handlers for before a fork, and for after it in the parent and in the child.
pub(crate) fn on_fork(before: Handler, in_parent: Handler, in_child: Handler) {
    // SAFETY: the handlers are functions of this library, which stays loaded.
    unsafe { libc::pthread_atfork(before, in_parent, in_child) };
}

/// Has `handler` called by `exit`, and so when `main` returns.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    stay_loaded();
    // SAFETY: the handler is a function of this library, which stays loaded.
    unsafe { libc::atexit(handler) };
}

/// In a plug-in, keeps `dlclose` from unmapping the code under our threads and handlers.
pub(crate) fn stay_loaded() {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: `dladdr` fills `found` when it succeeds, and with these flags `dlopen` loads nothing.
    // It fails for the program itself, which needs no pinning, and `dlerror` clears that failure.
    unsafe {
        if libc::dladdr(stay_loaded as *const _, found.as_mut_ptr()) != 0
            && libc::dlopen(found.assume_init().dli_fname, flags).is_null()
        {
            libc::dlerror();
        }
    }
}

/// Restores the calling thread's signal mask when it drops. New threads inherit the mask.
pub(crate) struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    /// Blocks every signal but those that report a thread's own fault.
    pub(crate) fn asynchronous() -> Self {
        let mut set = signal_set(&[]);
        // SAFETY: both calls only change the set.
        unsafe {
            libc::sigfillset(&mut set);
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
                libc::sigdelset(&mut set, fault);
            }
        }
        Self::new(&set)
    }

    fn new(set: &libc::sigset_t) -> Self {
        let mut before = signal_set(&[]);
        // SAFETY: both sets are valid, and only this thread's mask changes.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, set, &mut before) };
        Self(before)
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is valid, and only this thread's mask changes.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}

fn signal_set(signals: &[libc::c_int]) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: `sigemptyset` initialises the set, and `sigaddset` only changes it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for &signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// Runs `write`, so that a closed pipe or a limit on file size gives it an error, and does not end
/// the program with a signal.
pub(crate) fn shielded<R>(write: impl FnOnce() -> R) -> R {
    const FROM_WRITES: [libc::c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
    let is_pending = |signal| {
        let mut pending = signal_set(&[]);
        // SAFETY: the set is valid, and the calls only fill it and read it.
        unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal) == 1 }
    };
    let _blocked = BlockedSignals::new(&signal_set(&FROM_WRITES));
    let were_pending = FROM_WRITES.map(is_pending);
    let result = write();
    for (signal, was_pending) in FROM_WRITES.into_iter().zip(were_pending) {
        if !was_pending && is_pending(signal) {
            // SAFETY: the signal is blocked and pending, so this takes it and returns at once.
            unsafe { libc::sigwait(&signal_set(&[signal]), &mut 0) };
        }
    }
    result
}

/// Standard error without Rust's lock, which a thread that a forked child lacks may hold.
pub(super) fn standard_error() -> impl io::Write {
    struct Unlocked;
    impl io::Write for Unlocked {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let fd = libc::STDERR_FILENO;
            // SAFETY: the pointer and the length are those of a slice.
            let written = unsafe { libc::write(fd, bytes.as_ptr().cast(), bytes.len()) };
            usize::try_from(written).map_err(|_| io::Error::last_os_error())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    Unlocked
}

/// Opens `path` so that neither this nor a later write blocks. `None` means a FIFO with no reader.
pub(crate) fn open_nonblocking(options: &mut OpenOptions, path: &Path) -> io::Result<Option<File>> {
    let is_fifo = || path.metadata().is_ok_and(|it| it.file_type().is_fifo());
    match options.custom_flags(libc::O_NONBLOCK).open(path) {
        Err(error) if error.raw_os_error() == Some(libc::ENXIO) && is_fifo() => Ok(None),
        opened => opened.map(Some),
    }
}

/// Takes the lock that says that this process writes `path`, through `file`, which was opened there.
pub(crate) fn try_lock(file: &File, path: &Path) -> bool {
    let id = |it: std::fs::Metadata| (it.dev(), it.ino());
    // A file system without locks leaves no way to tell, and the holder may have just renamed a new
    // file over this one.
    !matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock))
        && file.metadata().map(id).ok() == path.metadata().map(id).ok()
}

/// How many files the process may have open.
pub(crate) fn open_files_limit() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: this only fills `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}

/// The id of the user called `name`.
pub(super) fn user_id(name: &str) -> Option<u32> {
    let name = std::ffi::CString::new(name).ok()?;
    let (mut entry, mut found) = (MaybeUninit::uninit(), std::ptr::null_mut());
    let mut strings = vec![0; 1 << 16];
    let (to, size) = (strings.as_mut_ptr(), strings.len());
    // SAFETY: the call writes one entry and at most `size` bytes of strings, and leaves `found` null
    // unless it has filled the entry in.
    unsafe {
        libc::getpwnam_r(name.as_ptr(), entry.as_mut_ptr(), to, size, &mut found);
        found.as_ref().map(|entry| entry.pw_uid)
    }
}

/// The process that made the latest fork.
static FORKER: AtomicU32 = AtomicU32::new(0);

/// The descriptors that a forked child closes, each as its [`identity`], with 0 for a free place.
static PRIVATE: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

/// In a forked child, whether its parent has ended, as after daemonising.
pub(crate) fn is_orphan() -> bool {
    std::os::unix::process::parent_id() != FORKER.load(Relaxed)
}

/// Lets children tell who forked them, and has them close what is [`Private`].
pub(crate) fn prepare_for_children() {
    extern "C" fn before() {
        FORKER.store(std::process::id(), Relaxed);
    }
    extern "C" fn in_child() {
        for place in &PRIVATE {
            if let Some(fd) = still_open(place.swap(0, Relaxed)) {
                // SAFETY: the descriptor's owner is state of the parent, which a child never uses.
                unsafe { libc::close(fd) };
            }
        }
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| on_fork(Some(before), None, Some(in_child)));
}

/// Keeps a descriptor from forked children and from the programs that they run, until this drops.
/// It does not own the descriptor, and notices when that has been closed.
pub(crate) struct Private(Option<&'static AtomicU64>);

impl Private {
    pub(crate) fn new(file: &impl AsRawFd) -> Self {
        let fd = file.as_raw_fd();
        prepare_for_children();
        // SAFETY: this only sets a flag of the descriptor.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        let takes = |id, place: &AtomicU64| place.compare_exchange(0, id, Relaxed, Relaxed).is_ok();
        Self(identity(fd).and_then(|id| PRIVATE.iter().find(|place| takes(id, place))))
    }

    /// The descriptor, unless it has been closed.
    #[allow(dead_code, reason = "only Tracy's guard asks, and only with glibc")]
    pub(crate) fn fd(&self) -> Option<RawFd> {
        still_open(self.0?.load(Relaxed))
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        if let Some(place) = self.0 {
            place.store(0, Relaxed);
        }
    }
}

/// The descriptor's number and the low half of its inode's, since numbers are used again.
fn identity(fd: RawFd) -> Option<u64> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `fstat` takes any number, and fills `status` when it succeeds.
    let status =
        unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
    Some((fd as u64) << 32 | u64::from(status?.st_ino as u32))
}

fn still_open(id: u64) -> Option<RawFd> {
    let fd = (id >> 32) as RawFd;
    (id != 0 && identity(fd) == Some(id)).then_some(fd)
}
