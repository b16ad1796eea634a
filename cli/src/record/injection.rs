//! The private directory of one recording, and the variables that put the probe into its programs.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use kernelscope_probe::{Directory, Settings};
use rustix::fs::{Access, access, statvfs};
use rustix::process::geteuid;
use tempfile::TempDir;

use super::{cuda, vulkan};

const PROBE_FILE: &str = "libkernelscope_layer";
const PREFIX: &str = "kernelscope-record-";
const SHARED_MEMORY: &str = "/dev/shm";
/// With less room than this in shared memory, as in a container, it is left to the program.
const MIN_ROOM: u64 = 1 << 30;

/// The directory is removed when this drops.
pub struct Injection {
    pub directory: Rc<Directory>,
    pub variables: Vec<(&'static str, OsString)>,
    _temporary: TempDir,
}

impl Injection {
    pub fn new(settings: &Settings) -> Result<Self> {
        let probe = find_probe()?;
        let parent = parent();
        remove_left_overs(&parent);
        let temporary = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .context("cannot make a temporary directory")?;
        let path = temporary.path();
        let failure = || format!("cannot set up the probe in {path:?}");
        let directory = Directory::create(path, settings).with_context(failure)?;
        let mut variables = vec![(Directory::VARIABLE, path.into())];
        variables.extend(cuda::injection_variables(&probe));
        variables.extend(vulkan::publish_layer(path, &probe).with_context(failure)?);
        Ok(Self {
            directory: Rc::new(directory),
            variables,
            _temporary: temporary,
        })
    }
}

/// On a disk, a ring is several times as slow to write, since its pages keep being written back.
fn parent() -> PathBuf {
    let shared = Path::new(SHARED_MEMORY);
    let room = statvfs(shared).map_or(0, |it| it.f_bavail.saturating_mul(it.f_frsize));
    let is_usable = room >= MIN_ROOM && access(shared, Access::WRITE_OK).is_ok();
    match std::env::var_os("TMPDIR") {
        None if is_usable => shared.to_owned(),
        _ => std::env::temp_dir(),
    }
}

/// A `record` that gets SIGKILL leaves its directory, and in shared memory that is held in RAM.
fn remove_left_overs(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = |it: fs::Metadata| it.is_dir() && it.uid() == geteuid().as_raw();
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(is_ours)
            && Directory::is_left_over(&entry.path())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn find_probe() -> Result<PathBuf> {
    let command = std::env::current_exe().context("cannot find the probe's file")?;
    let probe = command.with_file_name(PROBE_FILE);
    ensure!(
        probe.is_file(),
        "the probe {probe:?} is missing: it belongs beside the command, where `cargo install` and \
         `cargo build -p kernelscope-cli` put it"
    );
    Ok(probe)
}
