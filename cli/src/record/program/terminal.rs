//! Lends the terminal to a program that has made a process group of its own, as `timeout` does.
//!
//! Started from a shell's prompt, the program would have led its group already, and the call would have
//! changed nothing. Under `record` it puts the program in the background, with no input and no Ctrl-C.

use std::fs::File;

use rustix::process::{Pid, getpgrp};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use super::signals;

/// The terminal that controls `record`. Changing its group needs `SIGTTOU` to be blocked.
pub struct Terminal {
    file: File,
    program: Pid,
}

impl Terminal {
    pub fn open(program: Pid) -> Option<Self> {
        let file = File::open("/dev/tty").ok()?;
        Some(Self { file, program })
    }

    pub fn is_lent(&self) -> bool {
        tcgetpgrp(&self.file) == Ok(self.program)
    }

    /// Does nothing unless the group of `record` is in the foreground.
    pub fn lend(&self) {
        if tcgetpgrp(&self.file) == Ok(getpgrp()) && tcsetpgrp(&self.file, self.program).is_ok() {
            // Whatever has tried to read in the meantime has been stopped.
            signals::send(-self.program.as_raw_pid(), libc::SIGCONT);
        }
    }

    pub fn take_back(&self) {
        if self.is_lent() {
            let _ = tcsetpgrp(&self.file, getpgrp());
        }
    }
}
