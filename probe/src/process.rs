//! The process that the probe finds itself in: its clock, its threads, its limits and its forks.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::{fmt, fs, io, thread};

use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

/// How many forks lie between this process and the one that loaded the probe.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// The nanoseconds of `CLOCK_MONOTONIC`, which all processes share.
pub fn now_ns() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

pub(crate) fn thread_id() -> u32 {
    rustix::thread::gettid().as_raw_pid().cast_unsigned()
}

/// The program's name, without its directory.
pub(crate) fn name() -> String {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// The size beyond which writing a file would end the program with `SIGXFSZ`.
pub(crate) fn file_size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// Starts a thread that never takes a signal that is meant for the program.
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<thread::JoinHandle<()>> {
    let thread = thread::Builder::new().name("kernelscope".into());
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let spawned = thread.spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
        spawned
    }
}

/// Whether `main` has left through `pthread_exit`, and only the calling thread keeps the process alive.
///
/// It opens no descriptor, whose number the program might be counting on.
pub(crate) fn is_last_thread() -> bool {
    // The directory has two links of its own and one for each thread. A `main` that has left stays
    // listed, but no longer has a program file.
    fs::metadata("/proc/self/task").is_ok_and(|threads| threads.nlink() == 4)
        && fs::read_link("/proc/self/exe").is_err()
}

/// A number that differs between a process and each child that it forks.
pub fn generation() -> u32 {
    FORKS.load(Relaxed)
}

/// A static that each forked child starts afresh.
///
/// A child has a copy of every lock, but none of the threads that held them, and none of the rings.
/// So it never touches its parent's value, not even to drop it.
pub struct PerProcess<T>(AtomicPtr<Slot<T>>, PhantomData<OnceLock<T>>);

struct Slot<T> {
    generation: u32,
    value: OnceLock<T>,
}

impl<T: 'static> PerProcess<T> {
    /// Holds nothing yet.
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()), PhantomData)
    }

    /// This process's value, if it has one.
    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        Self::if_ours(self.0.load(Acquire))?.value.get()
    }

    /// This process's value, which the first call makes.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        let seen = self.0.load(Acquire);
        let slot = Self::if_ours(seen).unwrap_or_else(|| self.replace(seen));
        slot.value.get_or_init(make)
    }

    #[inline]
    fn if_ours(slot: *mut Slot<T>) -> Option<&'static Slot<T>> {
        // SAFETY: the pointer is null, or that of a slot which is never freed.
        unsafe { slot.as_ref() }.filter(|slot| slot.generation == generation())
    }

    #[cold]
    fn replace(&self, stale: *mut Slot<T>) -> &'static Slot<T> {
        count_forks();
        let (generation, value) = (generation(), OnceLock::new());
        let fresh = Box::into_raw(Box::new(Slot { generation, value }));
        let swapped = self.0.compare_exchange(stale, fresh, AcqRel, Acquire);
        Self::if_ours(swapped.err().unwrap_or(fresh)).expect("a thread of this process stored it")
    }
}

impl<T> fmt::Debug for PerProcess<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerProcess").finish_non_exhaustive()
    }
}

fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    static IS_COUNTING: AtomicBool = AtomicBool::new(false);
    if !IS_COUNTING.swap(true, Relaxed) {
        // SAFETY: the probe is linked so that it is never unloaded, and the handler takes no lock.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}
