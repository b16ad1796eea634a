//! Runs the program so that its signals, its terminal and its end are as they would be without `record`.
//!
//! The program stays in the process group of `record`. In a new one, it would miss a `SIGKILL` to the
//! group, and would have to take the terminal from the rest of a pipeline.

mod inherited;
mod signals;
mod terminal;
pub mod witness;

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{fs, io};

use libc::c_int;
use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use signals::{Arrival, Signals};
use terminal::Terminal;
use witness::Witness;

/// The signals that are sent to a program to ask something of it. The real-time ones are added.
const REQUESTS: [c_int; 10] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGABRT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGTERM,
    libc::SIGWINCH,
    libc::SIGCONT,
];
const STOPS: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// A running program. Until this drops, `record` takes no signal but through [`wait`](Self::wait).
pub struct Program {
    pid: Pid,
    status: Option<ExitStatus>,
    watched: Signals,
    mask_before: Signals,
    witness: Option<Witness>,
    /// Whether the program has left a group that, without `record`, it would have led itself.
    has_left_group: bool,
    /// Present while the program, having left the group, has a claim to the terminal.
    terminal: Option<Terminal>,
    /// A signal such as Ctrl-Z's, which stops `record` only once the program has stopped too.
    stop_request: Option<c_int>,
}

impl Program {
    /// Call it before any other thread is started, so that each inherits the mask.
    pub fn start(arguments: &[OsString], variables: Vec<(&str, OsString)>) -> io::Result<Self> {
        // The witness must be in the group by the time that the program can handle a signal.
        let witness = Witness::start(arguments).ok();
        let real_time = libc::SIGRTMIN()..=libc::SIGRTMAX();
        let watched = Signals::of(
            real_time
                .chain(REQUESTS)
                .chain(STOPS)
                .chain([libc::SIGCHLD]),
        );
        let mask_before = watched.mask(libc::SIG_BLOCK);
        // Where SIGCHLD is ignored, a child leaves no status.
        signals::set_ignored(libc::SIGCHLD, false);
        // Orphans come to `record`, which can then name those that outlive the program.
        let _ = process::set_child_subreaper(Some(process::getpid()));

        let restore = move || {
            mask_before.mask(libc::SIG_SETMASK);
            // SAFETY: this is the child, just before its `exec`.
            unsafe { inherited::restore() };
            // SIGKILL cannot be forwarded, but it can be followed.
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            Ok(())
        };
        let mut command = Command::new(&arguments[0]);
        command.args(&arguments[1..]).envs(variables);
        // SAFETY: the closure makes only calls that are safe after a fork.
        let child = unsafe { command.pre_exec(restore) }.spawn()?;
        Ok(Self {
            pid: Pid::from_child(&child),
            status: None,
            watched,
            mask_before,
            witness,
            has_left_group: false,
            terminal: None,
            stop_request: None,
        })
    }

    pub fn id(&self) -> u32 {
        self.pid.as_raw_pid().cast_unsigned()
    }

    /// Waits until a child ends, a signal comes, or `limit` has passed. Gives the program's status if
    /// it has ended.
    pub fn wait(&mut self, limit: Duration) -> Option<ExitStatus> {
        let arrival = self.watched.take(limit);
        if self.status.is_none() {
            self.follow_group();
            if let Some(arrival) = arrival.filter(|it| it.signal != libc::SIGCHLD) {
                self.handle(&arrival);
            }
            self.follow_stop();
        }
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if pid == self.pid && self.status.is_none() {
                self.terminal.iter().for_each(Terminal::take_back);
                self.status = Some(ExitStatus::from_raw(status.as_raw()));
            }
        }
        self.status
    }

    /// The ids and names of the program's processes whose parents have ended, and that still run.
    pub fn orphans(&self) -> Vec<(u32, String)> {
        let list = fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
        let pids = list.split_whitespace().filter_map(|pid| pid.parse().ok());
        let named = |pid| {
            let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
            Some((pid, name.trim_end().to_owned()))
        };
        let witness = self.witness.as_ref().map(Witness::id);
        pids.filter(|&pid| Some(pid) != witness)
            .filter_map(named)
            .collect()
    }

    fn follow_group(&mut self) {
        let is_leader = |pid| process::getpgid(Some(pid)) == Ok(pid);
        if !self.has_left_group && is_leader(self.pid) && is_leader(process::getpid()) {
            self.has_left_group = true;
            self.terminal = Terminal::open(self.pid);
            self.terminal.iter().for_each(Terminal::lend);
        }
    }

    fn handle(&mut self, arrival: &Arrival) {
        let (signal, pid) = (arrival.signal, self.pid.as_raw_pid());
        let seen = self.witness.as_mut().and_then(|it| it.has_seen(signal));
        self.witness.take_if(|_| seen.is_none());
        // A terminal signals its whole group, but tells only the leader that it has hung up.
        let was_for_group = seen.unwrap_or(arrival.sender.is_none() && signal != libc::SIGHUP);

        let wants_terminal = matches!(signal, libc::SIGTTIN | libc::SIGTTOU);
        if let Some(terminal) = self.terminal.take_if(|it| wants_terminal && it.is_lent()) {
            // Another member of the pipeline, such as a pager, has the older claim.
            terminal.take_back();
            return signals::send(0, libc::SIGCONT);
        }
        if STOPS.contains(&signal) {
            self.stop_request = Some(signal);
        } else if signal == libc::SIGCONT {
            self.stop_request = None;
            self.terminal.iter().for_each(Terminal::lend);
        }
        match was_for_group {
            true if self.has_left_group => signals::send(-pid, signal),
            false if arrival.sender != Some(pid) => signals::send(pid, signal),
            _ => {}
        }
    }

    /// The shell takes the terminal as soon as `record` stops. A program may first tidy the screen, or
    /// not stop at all, so `record` waits for it.
    fn follow_stop(&mut self) {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let Ok(Some(stop)) = process::waitid(WaitId::Pid(self.pid), options) else {
            return;
        };
        let lent = self.terminal.as_ref().filter(|it| it.is_lent());
        if let Some(terminal) = lent.filter(|_| stop.stopping_signal() == Some(libc::SIGTSTP)) {
            // Ctrl-Z has reached only the program's group, but the shell is waiting for this one.
            terminal.take_back();
            signals::send(0, libc::SIGTSTP);
        } else if let Some(signal) = self.stop_request.take() {
            signals::suffer(signal);
        }
    }
}

/// Signals that came too late for the program are dropped. Later ones act on `record` as usual.
impl Drop for Program {
    fn drop(&mut self) {
        while self.watched.take(Duration::ZERO).is_some() {}
        self.mask_before.mask(libc::SIG_SETMASK);
    }
}

/// Makes a write beyond `ulimit -f` an error for `record`, and not its end. The program is not affected.
pub fn survive_file_limit() {
    signals::set_ignored(libc::SIGXFSZ, true);
}

/// Ends `record` by the signal that ended the program, if one did. Otherwise gives its status.
pub fn end_as(status: ExitStatus) -> u8 {
    let Some(signal) = status.signal() else {
        return status.code().unwrap_or(1) as u8;
    };
    // The program's core dump must not be replaced by one of `record`.
    let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    signals::set_ignored(signal, false);
    signals::suffer(signal);
    // The first process of a container cannot signal itself.
    128 + signal as u8
}
