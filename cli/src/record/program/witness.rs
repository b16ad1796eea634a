//! Tells a signal that was sent to `record` alone from one that was sent to its whole process group.
//!
//! The program is in that group. So the first kind must be passed on to it, and the second must not, or
//! it would arrive twice. Nothing in a signal shows which it is. The *witness* is an idle process in the
//! same group that blocks every signal, and so can be asked whether it got the same one.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use libc::c_int;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::signals::Signals;

/// A service manager signals each process in turn, and `timeout` its child and then its group.
const SPREAD: Duration = Duration::from_millis(20);
const ANSWER_LIMIT: Timespec = Timespec {
    tv_sec: 5,
    tv_nsec: 0,
};

/// The process ends when this drops, or `record` is killed, since its input closes.
pub struct Witness(Child);

impl Witness {
    /// It gets the program's `arguments`, and not the name of `record`. So a `pkill` that matches the
    /// program matches it too, and one that matches only `record` does not.
    pub fn start(arguments: &[OsString]) -> io::Result<Self> {
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0("signal")
            .args(["witness", "--"])
            .args(arguments);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let all = Signals::of(1..=libc::SIGRTMAX());
        let block_all = move || {
            all.mask(libc::SIG_BLOCK);
            Ok(())
        };
        // SAFETY: a mask may be changed between a fork and an `exec`.
        unsafe { command.pre_exec(block_all) }.spawn().map(Self)
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Whether it has got `signal` too. `None` means that it no longer answers.
    pub fn has_seen(&mut self, signal: c_int) -> Option<bool> {
        self.0.stdin.as_mut()?.write_all(&[signal as u8]).ok()?;
        let (answers, mut answer) = (self.0.stdout.as_mut()?, [0]);
        let ready = poll(
            &mut [PollFd::new(answers, PollFlags::IN)],
            Some(&ANSWER_LIMIT),
        );
        (ready == Ok(1) && answers.read_exact(&mut answer).is_ok()).then_some(answer == [1])
    }
}

/// The witness's own `main`.
pub fn serve() -> ExitCode {
    let answer = || {
        let mut signal = [0];
        io::stdin().read_exact(&mut signal)?;
        let arrival = Signals::of([signal[0].into()]).take(SPREAD);
        io::stdout().write_all(&[arrival.is_some().into()])?;
        io::stdout().flush()
    };
    while answer().is_ok() {}
    ExitCode::SUCCESS
}
