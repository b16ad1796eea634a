//! The program's streams, signals and end are its own, and what was measured outlives it.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::time::SystemTime;

use testkit::Scenario;

use crate::rig::{alone, files_in, record, send, shell, started, validated};

#[test]
fn an_exit_collects_the_work_in_flight() {
    // Debian's validation layer can time out when one thread signals a semaphore while another waits.
    for (scenario, program) in [
        (alone(), "exit-in-flight 3"),
        (validated(), "exit-at-once 3"),
    ] {
        let recorded = record(scenario.may_fail(), "", program);
        assert_eq!(recorded.run.status.code(), Some(3));
        recorded.expect(8, &[]);
        assert_eq!(recorded.stats["complete"], true);
    }
}

#[test]
fn an_exit_does_not_wait_for_ever() {
    let recorded = record(alone().may_fail(), "", "exit-stuck 4");
    assert_eq!(recorded.run.status.code(), Some(4));
    recorded.expect(3, &[("unfinished", 5)]);
}

#[test]
fn an_exit_beside_a_thread_that_still_submits() {
    let recorded = record(Scenario::new().may_fail(), "--tracy", "exit-while-busy 5");
    assert_eq!(recorded.run.status.code(), Some(5));
    let in_tracy = recorded.run.capture.gpu_launches().count();
    assert_eq!(recorded.kernels(), [("count", in_tracy as u64)]);
}

#[test]
fn a_device_may_be_used_and_destroyed_after_the_probes_exit() {
    // The validation layer itself cannot take a submission so late.
    for (scenario, times) in [(validated(), 0), (alone(), 1)] {
        let recorded = record(scenario, "--tracy", &format!("late-destructor {times}"));
        assert_eq!(recorded.executed(), 3 + 5 * times);
        recorded.expect(3 + 5 * times, &[]);
    }
}

#[test]
fn a_killed_program_leaves_what_had_finished() {
    for signal in [libc::SIGKILL, libc::SIGTERM] {
        let recorded = record(alone().may_fail(), "", &format!("killed {signal}"));
        assert_eq!(recorded.run.status.signal(), Some(signal));
        assert_eq!(recorded.kernels(), [("count", 8)]);
        assert_eq!(recorded.stats["launched"], 10);
        assert_eq!(recorded.stats["complete"], false);
    }
}

#[test]
fn a_forked_child_exits_and_counts_nothing_again() {
    let recorded = record(alone(), "", "fork");
    assert_eq!(recorded.executed(), 8);
    recorded.expect(8, &[]);
}

#[test]
fn with_a_file_for_the_statistics_the_output_is_the_programs_alone() {
    let run = record(alone(), "", "complain").run;
    assert_eq!(run.stdout, "");
    assert_eq!(run.stderr, "vulkan-programs: a complaint\n");
}

#[test]
fn input_and_signals_reach_the_program_and_nothing_is_left_behind() {
    let scenario = alone();
    let line = "trap 'echo user' USR1; trap 'exit 9' INT; vulkan-programs plain 1 >/dev/null; \
                echo ready; read word; echo $word; while :; do sleep 0.05; done";
    let (mut child, mut lines) = started(&scenario, "", line);
    assert_eq!(files_in(scenario.dir()).len(), 1);
    writeln!(child.stdin.take().unwrap(), "hello").unwrap();
    assert_eq!(lines.next().unwrap(), "hello");
    send(child.id() as _, libc::SIGUSR1);
    assert_eq!(lines.next().unwrap(), "user");
    send(child.id() as _, libc::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(9));
    assert_eq!(files_in(scenario.dir()).len(), 0);
}

#[test]
fn a_signal_that_ends_record_ends_the_program() {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let scenario = alone();
        let (mut child, mut lines) = started(&scenario, "", "echo ready; read word; echo survived");
        let input = child.stdin.take();
        send(child.id() as _, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        drop(input);
        assert_eq!(lines.next(), None);
    }
}

#[test]
fn the_directory_of_a_killed_record_is_removed_by_the_next_and_a_living_ones_is_not() {
    let scenario = alone();
    let [(mut killed, _), (mut living, _)] =
        [(); 2].map(|()| started(&scenario, "", "echo ready; read word"));
    send(killed.id() as _, libc::SIGKILL);
    killed.wait().unwrap();
    for directory in files_in(scenario.dir()) {
        let settings = File::open(directory.join("settings")).unwrap();
        settings.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    assert_eq!(files_in(scenario.dir()).len(), 2);

    let (mut next, _) = started(&scenario, "", "echo ready");
    assert!(next.wait().unwrap().success());
    assert_eq!(files_in(scenario.dir()).len(), 1);
    living.wait().unwrap();
    assert_eq!(files_in(scenario.dir()).len(), 0);
}

#[test]
fn no_socket_is_opened_without_tracy_and_none_in_the_program() {
    let line = "vulkan-programs paced & until grep -qs /rings/ /proc/$!/maps; do sleep 0.05; done; \
                ls -l /proc/$!/fd; echo record; ls -l /proc/$PPID/fd; kill $!";
    for (flags, has_socket) in [("", false), ("--tracy", true)] {
        let stdout = shell(alone().env("KERNELSCOPE_TRACY", "on"), flags, line).stdout;
        let (program, record) = stdout.split_once("\nrecord\n").unwrap();
        assert!(!program.contains("socket:"), "{stdout}");
        assert_eq!(record.contains("socket:"), has_socket, "{stdout}");
    }
}
