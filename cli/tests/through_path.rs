//! An installed command is started through `PATH`, which must not cost a remote viewer the source.

use std::os::unix::process::CommandExt;
use std::process::Command;

use testkit::Scenario;

#[test]
fn a_remote_server_gets_every_source() {
    let scenario = Scenario::new();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernelscope"));
    command
        .arg0("kernelscope")
        .current_dir(scenario.dir())
        .arg("run");
    command.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/fixtures/mlp-cpu-g3.vmfb"
    ));
    command.args("--export 3 --workgroups 8 --binding 64x32xf32=1 --binding 64x32xf32".split(' '));
    // This path leads nowhere in the server's process, so it has to ask the client.
    command.args(["--cache-dir", "/proc/self/cwd/hidden"]);
    let run = scenario.command(&mut command);
    assert_eq!(run.capture.sources.len(), 12, "{}", run.stderr);
    assert!(!run.stderr.contains("PATH"), "{}", run.stderr);
}
