//! The command, and a new crate that depends on the library, do the main job outside the checkout.
//! The git test sees what is committed, and nothing else.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use testkit::Scenario;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const MAIN_JOB: &str = "run mlp-cpu-g3.vmfb --export 3 --workgroups 8 --binding 64x32xf32=1 --binding 64x32xf32 --repeat 100";

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .canonicalize()
        .unwrap()
}

/// One directory for all these builds, so that they share their dependencies.
fn target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("shipping")
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn cargo(dir: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(dir).args(args.split(' '));
    command
        .env("CARGO_TARGET_DIR", target())
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    command
}

fn assert_main_job(command: &mut Command) {
    let scenario = Scenario::new();
    fs::copy(
        checkout().join("tests/fixtures/mlp-cpu-g3.vmfb"),
        scenario.dir().join("mlp-cpu-g3.vmfb"),
    )
    .unwrap();
    command.current_dir(scenario.dir());
    let capture = scenario.command(command).capture;
    let zones = capture.zones_of("mlp_dispatch_3_softmax_64x32xf32_dispatch_tensor_store");
    assert_eq!((zones.len(), capture.sources.len()), (100, 12));
    assert!(
        capture
            .source_line(zones[0])
            .unwrap()
            .contains("func.func @mlp_dispatch_3")
    );
}

fn assert_record_finds_its_layer(bin: &Path) {
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("kernelscope");
    (command.env("PATH", path).current_dir("/"))
        .args(["record", "--", "iree-run-module", "--device=vulkan"])
        .args(["64x128", "128x256", "256", "256x32"].map(|shape| format!("--input={shape}xf32")))
        .arg(format!(
            "--module={}/tests/fixtures/mlp-vulkan-g3.vmfb",
            checkout().display()
        ));
    let table = Scenario::new()
        .without_server()
        .command(&mut command)
        .stderr;
    assert!(table.contains("mlp_dispatch_3_softmax"), "{table}");
}

/// Installs the command with `install`, builds a crate on `dependency`, and runs both.
fn assert_both_work(dir: &Path, name: &str, install: &mut Command, dependency: &str) {
    succeed(install.args(["--debug", "--root"]).arg(dir));
    assert_main_job(Command::new(dir.join("bin/kernelscope")).args(MAIN_JOB.split(' ')));
    assert_record_finds_its_layer(&dir.join("bin"));

    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2024'\n\
         [features]\nprofile = ['kernelscope/profile']\n\
         [dependencies]\nkernelscope = {{ {dependency}, features = ['run'] }}\n"
    );
    let consumer = dir.join(name);
    fs::create_dir_all(consumer.join("src")).unwrap();
    fs::write(consumer.join("Cargo.toml"), manifest).unwrap();
    fs::write(
        consumer.join("src/main.rs"),
        include_str!("../examples/consumer.rs"),
    )
    .unwrap();
    succeed(&mut cargo(&consumer, "build --features profile"));
    assert_main_job(&mut Command::new(target().join("debug").join(name)));
}

#[test]
fn the_packages_are_small_and_work() {
    let dir = tempfile::tempdir().unwrap();
    // What follows builds both, which is more than cargo's own verification does.
    let names = [
        "kernelscope-vulkan-queries",
        "kernelscope-probe",
        "kernelscope",
        "kernelscope-cli",
    ];
    let packages = names.join(" -p ");
    let package = format!("package --allow-dirty --no-verify -p {packages}");
    succeed(&mut cargo(&checkout(), &package));
    let [queries, probe, library, cli] = names.map(|name| {
        let package = target().join(format!("package/{name}-{VERSION}.crate"));
        assert!(
            fs::metadata(&package).unwrap().len() < 1 << 20,
            "{name} is over 1 MiB"
        );
        succeed(
            Command::new("tar")
                .arg("-xmf")
                .arg(package)
                .current_dir(dir.path()),
        );
        dir.path().join(format!("{name}-{VERSION}"))
    });
    let patch = format!(
        "[patch.crates-io]\nkernelscope-vulkan-queries.path = '{}'\nkernelscope-probe.path = '{}'",
        queries.display(),
        probe.display()
    );
    fs::create_dir(dir.path().join(".cargo")).unwrap();
    fs::write(dir.path().join(".cargo/config.toml"), patch).unwrap();
    let path = format!("path = '{}'", library.display());
    let mut install = cargo(&cli, "install --path . --config");
    install.arg(format!("patch.crates-io.kernelscope.{path}"));
    assert_both_work(dir.path(), "from-package", &mut install, &path);
}

#[test]
fn a_git_url_works() {
    let dir = tempfile::tempdir().unwrap();
    let url = format!("file://{}", checkout().display());
    let mut install = cargo(dir.path(), "install --locked kernelscope-cli --git");
    assert_both_work(
        dir.path(),
        "from-git",
        install.arg(&url),
        &format!("git = '{url}'"),
    );
}
