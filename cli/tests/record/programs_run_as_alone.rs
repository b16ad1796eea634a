//! What a program inherits, and how signals reach it, are as without `record`.

use std::process::Command;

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
