//! What the real Tracy server holds after a run.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use kernelscope::executable::Module;
use testkit::Port;

use crate::*;

#[test]
fn the_main_job_shows_each_launch_with_its_name_line_and_source() {
    let line = format!("{SOFTMAX} --repeat 100 --output 1=softmax.npy");
    let run = run_in(Scenario::new(), &line);

    let (shape, values) = read_npy::<f32>(&run, "softmax.npy");
    assert_eq!((shape, values), (vec![64, 32], vec![1.0 / 32.0; 2048]));
    assert!(
        run.stdout
            .starts_with("binding 1: 64x32xf32=0.03125 0.03125 "),
        "{}",
        run.stdout
    );
    let row = run
        .stderr
        .lines()
        .find(|row| row.contains("softmax"))
        .expect("the table");
    assert!(row.split_whitespace().any(|cell| cell == "100"), "{row}");

    let module = Module::open(format!("{FIXTURES}/mlp-cpu-g3.vmfb")).unwrap();
    let executable = module.into_executable().unwrap();
    let location = executable.exports()[3].stages()[0].location().unwrap();
    assert!(location.file().contains("dispatch_3") && location.file().ends_with(".0.source.mlir"));
    let zones = run.capture.zones_of(SOFTMAX_NAME);
    assert_eq!(zones.len(), 100);
    for zone in zones {
        assert!(zone.name.starts_with("softmax"), "{zone:?}");
        assert!(zone.file.ends_with(location.file()), "{zone:?}");
        assert_eq!(zone.line, location.line());
        let text = run.capture.source_line(zone).unwrap();
        assert!(
            text.contains(&format!("func.func @{SOFTMAX_NAME}(")),
            "{text}"
        );
    }

    assert_eq!(executable.sources().len(), 12);
    let captured: BTreeSet<_> = run.capture.sources.values().map(Vec::as_slice).collect();
    for source in executable.sources() {
        assert!(captured.contains(source.content()), "{}", source.path());
    }
}

/// An empty variable is unset, so neither Tracy nor the profiler has been told to wait.
#[test]
fn a_viewer_that_is_already_waiting_gets_a_short_run() {
    let scenario = Scenario::new()
        .env("KERNELSCOPE_WAIT", "")
        .env("TRACY_NO_EXIT", "");
    let short_run = command(&scenario, SOFTMAX);
    // The server gets a head start.
    let mut later = Command::new("sh");
    later.args(["-c", "sleep 2 && exec \"$@\"", "sh"]);
    later
        .arg(short_run.get_program())
        .args(short_run.get_args());
    let run = scenario
        .time_limit(Duration::from_secs(60))
        .command(&mut later);
    assert_eq!(run.capture.zones_of(SOFTMAX_NAME).len(), 1);
}

#[test]
fn the_stage_flag_moves_the_zone() {
    let run = run_in(Scenario::new(), &format!("{SOFTMAX} --stage configured"));
    let [zone] = run.capture.zones_of(SOFTMAX_NAME)[..] else {
        panic!("{:?}", run.capture.zones);
    };
    assert!(zone.file.ends_with(".1.configured.mlir"), "{zone:?}");
    assert!(
        run.capture
            .source_line(zone)
            .unwrap()
            .contains(SOFTMAX_NAME)
    );
}

#[test]
fn a_source_directory_supplies_what_is_not_embedded() {
    let scenario = Scenario::new();
    let mut command = command(&scenario, &SOFTMAX.replace("g3", "g2"));
    command.args([
        "--source-dir",
        ".",
        "--source-dir",
        FIXTURES,
        "--cache-dir",
        "elsewhere",
    ]);
    let run = scenario.command(&mut command);
    let zone = run.capture.zones_of(SOFTMAX_NAME)[0];
    assert!(zone.file.contains("/elsewhere/kernelscope/"), "{zone:?}");
    assert!(
        run.capture
            .source_line(zone)
            .unwrap()
            .contains("func.func @mlp(")
    );
}

#[test]
fn trial_dispatches_make_no_zones_and_leave_no_mark() {
    let scenario = Scenario::new();
    compile_library(&scenario, &["-DVERSION=6"]);
    let line = "library.so --export visit --workgroups 2 --binding 3xi32=5 --repeat 3";
    let run = run_in(scenario, line);
    assert_eq!(run.stdout, "binding 0: 3xi32=3005 3008 5\n");
    assert_eq!(run.capture.zones_of("visit").len(), 3);
}

#[test]
fn a_failed_run_still_delivers_its_zone() {
    let scenario = Scenario::new();
    compile_library(&scenario, &["-DVERSION=6"]);
    let line = "library.so --export fail --workgroups 4 --constant 2,-9 --repeat 5";
    let run = assert_fails_in(scenario, line, 1, "failed with code -9 in workgroup 2,0,0");
    assert_eq!(run.capture.zones_of("fail").len(), 1);
}

#[test]
fn a_stopped_viewer_does_not_keep_the_command_from_ending() {
    let port = Port::reserve();
    let address = ("127.0.0.1", port.number);
    // It greets the program as Tracy 0.15.0 does, and then reads nothing.
    let viewer = std::thread::spawn(move || {
        loop {
            if let Ok(mut socket) = TcpStream::connect(address) {
                socket.write_all(b"TracyPrf\x53\0\0\0").unwrap();
                return socket;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    let scenario = alone().env("TRACY_PORT", port.number.to_string());
    let scenario = scenario.time_limit(Duration::from_secs(60));
    let run = run_in(scenario, &format!("{SOFTMAX} --wait 30"));
    assert!(run.stderr.contains("viewer is stopped"), "{}", run.stderr);
    assert!(run.stdout.starts_with("binding 1"), "{}", run.stdout);
    drop(viewer.join());
}
