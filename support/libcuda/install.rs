//! Builds the stand-in for a test, which includes this file as a module.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use testkit::Scenario;

/// Tells a test's child process that the stand-in is built.
const BUILT: &str = "STAND_IN_DIR";

/// A scenario whose program finds the stand-in in place of NVIDIA's driver.
pub fn with_stand_in() -> Scenario {
    static DIR: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::var_os(BUILT).map_or_else(build, PathBuf::from));
    Scenario::new()
        .env("LD_LIBRARY_PATH", &*DIR)
        .env(BUILT, &*DIR)
}

/// A scenario whose program cannot load a CUDA driver, even where one is installed.
pub fn without_driver() -> Scenario {
    let scenario = Scenario::new();
    let dir = scenario.dir().to_owned();
    for name in ["libcuda.so", "libcuda.so.1"] {
        std::fs::write(dir.join(name), "").unwrap();
    }
    scenario.env("LD_LIBRARY_PATH", dir)
}

fn build() -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libcuda");
    let output = Command::new(env!("CARGO"))
        .args([
            "build",
            "--offline",
            "--release",
            "--package",
            "libcuda",
            "--target-dir",
        ])
        .arg(&dir)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    for name in ["libcuda.so", "libcuda.so.1"] {
        let link = dir.join(name);
        let made = std::os::unix::fs::symlink("release/libcuda_stand_in.so", &link);
        assert!(link.exists(), "{made:?}");
    }
    dir
}
