//! What a program inherits, and how signals and the terminal reach it, are as without `record`.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null_mut;

use crate::rig::{BUILT, KERNELSCOPE, Recorded, alone, command, record, send, shell, started};

#[test]
fn a_process_ends_with_its_last_thread() {
    record(alone(), "", "main-leaves 5").expect(5, &[]);
}

#[test]
fn ignored_signals_and_closed_descriptors_are_inherited() {
    let show = "sh -c 'ls /proc/$$/fd; ulimit -n; exec grep -E \"^Sig(Ign|Blk)\" /proc/self/status' >>seen";
    for before in ["", "trap '' PIPE XFSZ HUP;", "exec <&- 2>&- 7</dev/null;"] {
        let seen = [
            "",
            &format!("'{KERNELSCOPE}' record --tracy --trace t.json --"),
        ]
        .map(|prefix| {
            let (scenario, line) = (alone(), format!("{before} {prefix} {show}"));
            let mut command = Command::new("sh");
            command.args(["-c", &line]).current_dir(scenario.dir());
            std::fs::read_to_string(scenario.command(&mut command).dir().join("seen")).unwrap()
        });
        assert_eq!(seen[0], seen[1], "{before}");
    }
}

#[test]
fn a_signal_arrives_once_whether_it_is_for_the_group_or_for_record() {
    for sign in [-1, 1] {
        let scenario = alone();
        let (mut child, mut lines) = started(&scenario, "", "exec vulkan-programs count-signals");
        (0..3).for_each(|_| send(sign * child.id() as i32, libc::SIGRTMIN()));
        send(child.id() as _, libc::SIGRTMAX());
        assert_eq!(lines.next().unwrap(), "3");
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn a_limit_on_files_costs_a_message_and_never_the_program() {
    // It leaves room for a small ring, but not for the trace.
    let scenario = alone().env("MESA_SHADER_CACHE_DISABLE", "true");
    let line = format!(
        "(ulimit -f 48; '{KERNELSCOPE}' record --stats stats.json --trace trace.json -- '{}' reused; \
         echo status $?) 2>&1 | cat",
        BUILT.join("vulkan-programs").display()
    );
    let mut command = Command::new("sh");
    command.args(["-c", &line]).current_dir(scenario.dir());
    let run = scenario.command(&mut command);
    for part in ["executed 300\n", "trace.json` is dropped", "status 0\n"] {
        assert!(run.stdout.contains(part), "{}", run.stdout);
    }
    Recorded::of(run).expect(300, &[]);
}

#[test]
fn a_fifo_gets_the_statistics_or_costs_a_message() {
    for has_reader in [false, true] {
        let scenario = alone();
        let fifos = ["stats.json", "trace.json"].map(|name| scenario.dir().join(name));
        assert!(
            Command::new("mkfifo")
                .args(fifos)
                .status()
                .unwrap()
                .success()
        );
        let mut cat = Command::new("cat");
        let cat = cat
            .arg(scenario.dir().join("stats.json"))
            .stdout(std::process::Stdio::piped());
        let cat = has_reader.then(|| cat.spawn().unwrap());
        let run = shell(
            scenario,
            "--stats stats.json --trace trace.json",
            "vulkan-programs plain 2",
        );
        assert_eq!(
            run.stderr.contains("nothing reads it"),
            cat.is_none(),
            "{}",
            run.stderr
        );
        if let Some(cat) = cat {
            let stats = serde_json::from_slice(&cat.wait_with_output().unwrap().stdout).unwrap();
            Recorded { run, stats }.expect(2, &[]);
        }
    }
}

#[test]
fn a_message_to_a_broken_pipe_raises_no_signal() {
    let scenario = alone();
    let mut command = command(scenario.dir(), "--filter nothing");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command
        .args(["vulkan-programs", "exit-stuck", "4"])
        .stderr(writer)
        .output();
    assert_eq!(output.unwrap().status.code(), Some(4));
}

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

    /// The programs here end by themselves within a minute, so this never waits for ever.
    #[track_caller]
    fn type_until(&mut self, keys: &str, expected: &str) {
        self.terminal.write_all(keys.as_bytes()).unwrap();
        let (mut shown, mut byte) = (String::new(), [0]);
        while !shown.ends_with(expected) {
            assert!(!shown.ends_with("prompt> "), "no `{expected}` in {shown}");
            self.terminal.read_exact(&mut byte).unwrap();
            shown.push(byte[0].into());
        }
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}

#[test]
fn the_terminal_reaches_a_program_even_if_it_makes_its_own_group() {
    let echo = "sh -c 'while read word; do echo got-$word; done'";
    for wrapper in ["timeout --foreground 60", "timeout 60"] {
        let mut prompt = Prompt::new();
        prompt.type_until(
            &format!("'{KERNELSCOPE}' record -- {wrapper} {echo}\none\n"),
            "got-one",
        );
        prompt.type_until("\x1a", "Stopped");
        prompt.type_until("", "prompt> ");
        prompt.type_until("fg\ntwo\n", "got-two");
        prompt.type_until("\x03", "prompt> ");
        prompt.type_until("echo status $?\n", "status 130");
    }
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
