//! The calls into libc for signals.

use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::time::Duration;

use libc::{c_int, pid_t};

/// A set of signals.
#[derive(Clone, Copy)]
pub struct Signals(libc::sigset_t);

impl Signals {
    pub fn of(signals: impl IntoIterator<Item = c_int>) -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: `sigemptyset` fills the set.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal);
            }
            Self(set.assume_init())
        }
    }

    /// Changes this thread's mask by `how`, such as `SIG_BLOCK`, and gives the mask as it was.
    pub fn mask(&self, how: c_int) -> Self {
        let mut before = Self::of([]);
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    /// Takes one of these signals, which are blocked, if one comes within `limit`.
    pub fn take(&self, limit: Duration) -> Option<Arrival> {
        let limit = libc::timespec {
            tv_sec: limit.as_secs() as _,
            tv_nsec: limit.subsec_nanos() as _,
        };
        let mut info = MaybeUninit::uninit();
        // SAFETY: `info` is filled if a signal came.
        unsafe {
            let signal = libc::sigtimedwait(&self.0, info.as_mut_ptr(), &limit);
            let info = (signal > 0).then(|| info.assume_init())?;
            let sender = (info.si_code != libc::SI_KERNEL).then(|| info.si_pid());
            Some(Arrival { signal, sender })
        }
    }
}

/// A signal that has come.
pub struct Arrival {
    pub signal: c_int,
    /// `None` stands for the kernel, and so for a terminal.
    pub sender: Option<pid_t>,
}

/// Sends a signal to a process, or to a group if `target` is 0 or less.
pub fn send(target: pid_t, signal: c_int) {
    // SAFETY: this takes no pointer.
    unsafe { libc::kill(target, signal) };
}

/// Has a signal ignored, or gives it its default action.
pub fn set_ignored(signal: c_int, is_ignored: bool) {
    let action = if is_ignored {
        libc::SIG_IGN
    } else {
        libc::SIG_DFL
    };
    // SAFETY: neither action runs any code of ours.
    unsafe { libc::signal(signal, action) };
}

pub fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: this only fills `action`, for which zeros are valid too.
    unsafe {
        libc::sigaction(signal, null_mut(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Lets a signal have its usual effect on `record`, although it is blocked.
pub fn suffer(signal: c_int) {
    let mask = Signals::of([signal]).mask(libc::SIG_UNBLOCK);
    // SAFETY: this takes no pointer.
    unsafe { libc::raise(signal) };
    mask.mask(libc::SIG_SETMASK);
}
