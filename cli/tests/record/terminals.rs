//! At a shell's prompt, the keys reach a program as they do without `record`.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null_mut;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::rig::KERNELSCOPE;

const LIMIT: Timespec = Timespec {
    tv_sec: 60,
    tv_nsec: 0,
};
const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

/// An interactive shell on a terminal of its own.
struct Prompt {
    shell: Child,
    terminal: File,
}

impl Prompt {
    fn new() -> Self {
        let (mut ours, mut theirs) = (0, 0);
        let mut command = Command::new("bash");
        command
            .args(["--norc", "--noediting", "-i"])
            .env("PS1", "prompt> ")
            .env("HISTFILE", "/dev/null");
        // SAFETY: `openpty` makes both descriptors, and the closure only calls into the kernel.
        let (terminal, _theirs) = unsafe {
            assert_eq!(
                libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()),
                0
            );
            for descriptor in [ours, theirs] {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            command.pre_exec(move || {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::login_tty(theirs);
                Ok(())
            });
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let shell = command.spawn().unwrap();
        let mut prompt = Self { shell, terminal };
        prompt.type_until("", "prompt> ");
        prompt
    }

    /// Gives what was shown before `expected`. It fails if the prompt comes first, or nothing for a minute.
    #[track_caller]
    fn type_until(&mut self, keys: &str, expected: &str) -> String {
        self.terminal.write_all(keys.as_bytes()).unwrap();
        let (mut shown, mut byte) = (String::new(), [0]);
        while !shown.ends_with(expected) {
            assert!(!shown.ends_with("prompt> "), "no `{expected}` in {shown}");
            let ready = poll(
                &mut [PollFd::new(&self.terminal, PollFlags::IN)],
                Some(&LIMIT),
            );
            assert_eq!(ready, Ok(1), "no `{expected}` in {shown}");
            self.terminal.read_exact(&mut byte).unwrap();
            shown.push(byte[0].into());
        }
        shown[..shown.len() - expected.len()].to_owned()
    }

    #[track_caller]
    fn expect_ctrl_c_to_end_it(&mut self) {
        self.type_until(CTRL_C, "prompt> ");
        self.type_until("echo status $?\n", "status 130");
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}

/// A shell prompts once its own child has stopped. Until a grandchild has too, it takes what is typed.
fn await_stop(pid: &str) {
    let status = || std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    while !status().contains("(stopped)") {
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn the_terminal_reaches_a_program_even_if_it_makes_its_own_group() {
    let echo = "sh -c 'while read word; do echo got-$word-$$.; done'";
    for wrapper in ["timeout --foreground 60", "timeout 60"] {
        let mut prompt = Prompt::new();
        prompt.type_until(
            &format!("'{KERNELSCOPE}' record -- {wrapper} {echo}\none\n"),
            "got-one-",
        );
        let reader = prompt.type_until("", ".");
        prompt.type_until(CTRL_Z, "Stopped");
        prompt.type_until("", "prompt> ");
        await_stop(&reader);
        prompt.type_until("fg\ntwo\n", "got-two");
        prompt.expect_ctrl_c_to_end_it();
    }
}

#[test]
fn the_prompt_comes_back_only_once_the_program_has_stopped() {
    let mut prompt = Prompt::new();
    // Like an editor, it has something to do before it stops.
    let program = "python3 -c 'import os, signal as s, time; \
        s.pthread_sigmask(s.SIG_BLOCK, [s.SIGTSTP]); print(\"READY\".lower()); s.sigwait([s.SIGTSTP]); \
        time.sleep(0.5); print(\"TIDY\".lower()); os.kill(os.getpid(), s.SIGSTOP); print(input().upper())'";
    prompt.type_until(&format!("'{KERNELSCOPE}' record -- {program}\n"), "ready");
    prompt.type_until(CTRL_Z, "tidy");
    prompt.type_until("", "Stopped");
    prompt.type_until("", "prompt> ");
    prompt.type_until("fg\nthree\n", "THREE");
}

#[test]
fn a_program_that_ignores_ctrl_z_keeps_the_terminal() {
    let mut prompt = Prompt::new();
    let program = "sh -c 'trap \"\" TSTP; while read word; do sleep 0.2; echo got-$word; done'";
    prompt.type_until(
        &format!("'{KERNELSCOPE}' record -- {program}\none\n"),
        "got-one",
    );
    prompt.type_until(CTRL_Z, "^Z");
    prompt.type_until("two\n", "got-two");
    prompt.expect_ctrl_c_to_end_it();
}

#[test]
fn a_pager_keeps_the_terminal() {
    let mut prompt = Prompt::new();
    let program = "timeout 60 sh -c 'sleep 1; echo; while sleep 0.1; do echo; done'";
    let pager = "sh -c 'read line; read key </dev/tty; echo got-$key'";
    prompt.type_until(
        &format!("'{KERNELSCOPE}' record -- {program} | {pager}\nq\n"),
        "got-q",
    );
    prompt.type_until("", "prompt> ");
}
