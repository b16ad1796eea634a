//! Runs the program so that its signals and its end are as they would be without `record`.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::ptr::null_mut;
use std::time::Duration;

use libc::{c_int, sigset_t};

/// The signals that are sent to a program to ask something of it. The real-time ones are added.
const FORWARDED: [c_int; 9] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGABRT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGTERM,
    libc::SIGWINCH,
];

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` fills the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

pub struct Program {
    child: Child,
    watched: sigset_t,
}

impl Program {
    /// From here on `record` takes no signal but through [`wait`](Self::wait).
    pub fn start(mut command: Command) -> io::Result<Self> {
        let real_time = libc::SIGRTMIN()..=libc::SIGRTMAX();
        let watched = set_of(real_time.chain(FORWARDED).chain([libc::SIGCHLD]));
        let mut mask = set_of([]);
        // SAFETY: the sets are valid, and the closure makes only calls that are safe after a fork.
        unsafe {
            libc::sigprocmask(libc::SIG_BLOCK, &watched, &mut mask);
            // Where SIGCHLD is ignored, a child leaves no status.
            let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            command.pre_exec(move || {
                libc::signal(libc::SIGCHLD, on_child);
                libc::sigprocmask(libc::SIG_SETMASK, &mask, null_mut());
                // SIGKILL cannot be forwarded, but it can be followed.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let child = command.spawn()?;
        Ok(Self { child, watched })
    }

    /// Waits until the program ends, a signal comes, or `limit` has passed.
    pub fn wait(&mut self, limit: Duration) -> io::Result<Option<ExitStatus>> {
        let limit = libc::timespec {
            tv_sec: limit.as_secs() as _,
            tv_nsec: limit.subsec_nanos() as _,
        };
        let (child, mut info) = (self.child.id().cast_signed(), MaybeUninit::uninit());
        // SAFETY: `info` is filled if a signal came. The child has not been reaped, so its id is its own.
        unsafe {
            let signal = libc::sigtimedwait(&self.watched, info.as_mut_ptr(), &limit);
            if signal > 0 && signal != libc::SIGCHLD {
                let info = info.assume_init();
                // A terminal signals its whole group, but tells only the leader that it has hung up.
                let has_it = info.si_code == libc::SI_KERNEL
                    && matches!(signal, libc::SIGINT | libc::SIGQUIT | libc::SIGWINCH);
                if !has_it && info.si_pid() != child {
                    libc::kill(child, signal);
                }
            }
        }
        self.child.try_wait()
    }
}

/// Ends `record` as the program ended, by the same signal if it was one.
pub fn end_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: these calls take no pointer but that to a valid set.
    unsafe {
        // The program's core dump must not be replaced by one of `record`.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of([signal]), null_mut());
        libc::raise(signal);
    }
    // The first process of a container cannot signal itself.
    ExitCode::from(128 + signal as u8)
}
