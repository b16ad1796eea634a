//! Only a program's owner can connect to its Tracy, and the check leaves the program's own sockets and
//! pipes alone.

mod rig;

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::process::Command;
use std::time::Duration;

use rig::Who::{Owner, Stranger};
use rig::{Program, executable, plugin_in_python, strangers_id};
use testkit::Scenario;

fn set_up(command: &mut Command) -> Program {
    let mut program = Program::start(command);
    program.step("set up");
    program
}

#[track_caller]
fn assert_one_warning(lines: &[String], part: &str) {
    assert!(matches!(lines, [line] if line.contains(part)), "{lines:?}");
}

fn only_the_owner_gets_in(mut command: Command) {
    let program = set_up(&mut command);
    program.viewer(Stranger).assert_refused();
    program.viewer(Stranger).assert_refused();
    let viewer = program.viewer(Owner);
    let remedy = format!("KERNELSCOPE_TRACY_USER={} ", strangers_id());
    assert_one_warning(&program.finish_before(viewer), &remedy);
}

#[test]
fn a_stranger_is_refused_with_one_warning_and_the_owner_still_gets_a_capture() {
    only_the_owner_gets_in(executable());
}

#[test]
fn so_it_is_in_a_shared_object_whose_host_keeps_its_own_pipes_and_listener() {
    only_the_owner_gets_in(plugin_in_python());
}

#[test]
fn a_forwarded_port_counts_as_the_user_who_forwards_it() {
    let program = set_up(&mut executable());
    program.viewer_forwarded_by(Stranger).assert_refused();
    let viewer = program.viewer_forwarded_by(Owner);
    assert_one_warning(&program.finish_before(viewer), "refused");
}

#[test]
fn the_user_of_sudo_and_one_who_is_named_get_in() {
    let id = strangers_id().to_string();
    // A container's user may have no name but its number.
    let name = format!("id -un {id} >/dev/null && id -un {id} || echo {id}");
    let name = Command::new("sh").args(["-c", &name]).output().unwrap();
    let name = String::from_utf8(name.stdout).unwrap();
    for (variable, value) in [
        ("SUDO_UID", &*id),
        ("KERNELSCOPE_TRACY_USER", &id),
        ("KERNELSCOPE_TRACY_USER", &name),
        ("KERNELSCOPE_TRACY_USER", "*"),
    ] {
        let program = set_up(executable().env(variable, value));
        let viewer = program.viewer(Stranger);
        assert_eq!(program.finish_before(viewer), [""; 0]);
    }
}

#[test]
fn naming_one_user_lets_no_other_in() {
    let program = set_up(executable().env("KERNELSCOPE_TRACY_USER", "4000000"));
    program.viewer(Stranger).assert_refused();
    assert_one_warning(&program.finish(), "refused");
}

#[test]
fn a_named_user_who_comes_before_the_options_are_read_waits_for_them() {
    let id = strangers_id().to_string();
    let mut program = Program::start(executable().env("KERNELSCOPE_TRACY_USER", id));
    let viewer = program.viewer_forwarded_by(Stranger);
    std::thread::sleep(Duration::from_millis(200));
    program.step("set up");
    assert_eq!(program.finish_before(viewer), [""; 0]);
}

#[test]
fn a_waiting_stranger_holds_up_neither_the_owner_nor_the_exit() {
    let mut program = Program::start(&mut executable());
    let [mut first, _second] = [(); 2].map(|()| program.connect(Stranger));
    assert_eq!(first.read(&mut [0]).unwrap(), 0);
    let _viewer = program.viewer(Owner);
    program.step("wait for a viewer");

    let program = Program::start(&mut executable());
    let _waiting = program.connect(Stranger);
    std::thread::sleep(Duration::from_millis(200));
    program.finish();
}

#[test]
fn with_tracy_off_even_an_owner_who_comes_first_is_refused() {
    let mut program =
        Program::start(executable().envs([("KERNELSCOPE_TRACY", "off"), ("TRACY_NO_EXIT", "1")]));
    let early = program.viewer_forwarded_by(Owner);
    std::thread::sleep(Duration::from_millis(200));
    program.step("set up");
    early.assert_refused();
    program.viewer(Owner).assert_refused();
    assert_one_warning(&program.finish(), "TRACY is off");
}

#[test]
fn turning_tracy_off_in_code_cuts_off_a_viewer_that_came_before() {
    let mut program = Program::start(&mut executable());
    let _viewer = program.viewer(Owner);
    program.step("wait for a viewer");
    program.step("set up without Tracy");
    program.step("wait for it to leave");
    program.finish();
}

#[test]
fn the_programs_own_calls_do_what_libcs_do() {
    Scenario::new().without_server().run(|| {
        kernelscope::global();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let _client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut ends, null) = ([0; 2], std::ptr::null_mut());
        // SAFETY: `pipe` has room for both ends, `accept` takes null for an address that is not
        // wanted, and the other calls take no pointer.
        unsafe {
            assert_eq!(libc::pipe(ends.as_mut_ptr()), 0);
            let accepted = libc::accept(listener.as_raw_fd(), null, null.cast());
            let flags = [ends[0], ends[1], accepted].map(|fd| libc::fcntl(fd, libc::F_GETFD));
            assert_eq!(flags, [0; 3]);
            assert_eq!(libc::listen(ends[0], 1), -1);
        }
        let error = std::io::Error::last_os_error();
        assert_eq!(error.raw_os_error(), Some(libc::ENOTSOCK));
    });
}
