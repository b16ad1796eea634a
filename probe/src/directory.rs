//! The private directory through which `record` and the probes of its processes talk.
//!
//! ```text
//! settings    what `record` asks for. It holds a lock on this file for as long as it lives
//! starting    present until `record` is ready for the first launch
//! rings/      a ring for each process that has launched anything, until `record` has opened it
//! code/       each piece of device code, by its hash
//! marks/      how far any process has come
//! notes/      messages for the user
//! ```
//!
//! Marks and notes are symbolic links, which take no descriptor and no part of `ulimit -f`.

use std::ffi::OsString;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::process;

/// The longest text that a symbolic link holds on every file system.
const MAX_NOTE: usize = 1000;

/// What `record` asks of the probes.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Settings {
    /// How long a process may be held for `record` to become ready.
    pub start_limit: Duration,
    /// Whether to count each Vulkan dispatch's invocations.
    pub counts_invocations: bool,
    /// Whether to put a barrier before each Vulkan dispatch or copy that has none.
    pub isolates: bool,
    /// The libcupti that the user has chosen.
    pub cupti: Option<OsString>,
    /// The directory above `record`'s own `bin`, which may be a Python environment with a libcupti.
    pub own_prefix: Option<OsString>,
}

/// Something that has happened in at least one process. Marks explain a recording that is empty.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// The Vulkan loader took the probe as a layer.
    VulkanInstance,
    /// A Vulkan device was made.
    VulkanDevice,
    /// NVIDIA's driver loaded the probe.
    CudaDriver,
    /// CUPTI agreed to report to it.
    CudaTraced,
    /// Work was launched on a device.
    Launch,
}

/// Identifies a piece of device code, such as a SPIR-V module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct CodeHash(pub u128);

impl CodeHash {
    /// The hash of `code`.
    pub fn of(code: &[u8]) -> Self {
        Self(xxh3_128(code))
    }
}

/// The directory, from either side.
#[derive(Debug)]
pub struct Directory {
    path: PathBuf,
    /// On the side of `record`, its sign of life.
    _lock: Option<File>,
}

/// The side of `record`.
impl Directory {
    /// The variable that tells a process where the directory is. It lacks the prefix of the options,
    /// which a program that links kernelscope would read as its own.
    pub const VARIABLE: &str = "VK_KERNELSCOPE_DIR";

    /// Fills the empty directory `path`. Probes wait until [`set_ready`](Self::set_ready).
    ///
    /// # Errors
    ///
    /// The directory cannot be written.
    pub fn create(path: &Path, settings: &Settings) -> io::Result<Self> {
        for part in ["rings", "code", "marks", "notes"] {
            fs::create_dir(path.join(part))?;
        }
        File::create_new(path.join("starting"))?;
        let mut file = File::create_new(path.join("settings"))?;
        file.write_all(&postcard::to_allocvec(settings).map_err(io::Error::other)?)?;
        file.lock()?;
        Ok(Self {
            path: path.to_owned(),
            _lock: Some(file),
        })
    }

    /// Whether `path` is the directory of a `record` that was killed before it could remove it.
    pub fn is_left_over(path: &Path) -> bool {
        /// A younger one may not have been locked yet.
        const MIN_AGE: Duration = Duration::from_secs(10);
        let written = fs::metadata(path.join("settings")).and_then(|file| file.modified());
        let is_old = written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > MIN_AGE));
        is_old && Self::at(path).is_abandoned()
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Lets the processes go on to their first launch.
    pub fn set_ready(&self) {
        // If this fails, they go on after `Settings::start_limit`.
        let _ = fs::remove_file(self.path.join("starting"));
    }

    /// The rings that no [`Reader`](crate::Reader) has opened yet, the oldest first.
    pub fn new_rings(&self) -> Vec<PathBuf> {
        let mut rings = Vec::from_iter(self.entries("rings"));
        rings.retain(|path| path.extension().is_none());
        rings.sort();
        rings
    }

    /// The code that some process has stored under `hash`, if it is whole.
    pub fn code(&self, hash: CodeHash) -> Option<Vec<u8>> {
        let path = Some(self.code_path(hash)).filter(|path| path.is_file())?;
        let code = fs::read(path).ok()?;
        (CodeHash::of(&code) == hash).then_some(code)
    }

    /// Whether it has happened.
    pub fn has(&self, mark: Mark) -> bool {
        self.mark_path(mark).is_symlink()
    }

    /// Every message that the probes have left so far, each once.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let texts = self.entries("notes").filter_map(|it| it.read_link().ok());
        texts.map(|text| text.to_string_lossy().into_owned())
    }

    fn entries(&self, part: &str) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(self.path.join(part)).into_iter().flatten();
        entries.map_while(Result::ok).map(|entry| entry.path())
    }

    fn code_path(&self, hash: CodeHash) -> PathBuf {
        self.path.join(format!("code/{:032x}", hash.0))
    }

    fn mark_path(&self, mark: Mark) -> PathBuf {
        self.path.join(format!("marks/{mark:?}"))
    }
}

/// The side of a probe.
impl Directory {
    /// The directory of the `record` that started this process.
    pub fn inherited() -> Option<Self> {
        std::env::var_os(Self::VARIABLE).map(|path| Self::at(path.as_ref()))
    }

    pub(crate) fn at(path: &Path) -> Self {
        let path = path.to_owned();
        Self { path, _lock: None }
    }

    pub(crate) fn settings(&self) -> Option<Settings> {
        postcard::from_bytes(&fs::read(self.path.join("settings")).ok()?).ok()
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.path.join("starting").exists()
    }

    /// Whether `record` has ended. One that is stopped has not.
    pub(crate) fn is_abandoned(&self) -> bool {
        match File::open(self.path.join("settings")) {
            Ok(file) => file.try_lock_shared().is_ok(),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
    }

    /// A path for a new ring. Paths sort by age, and a process id alone would come again after `exec`.
    pub(crate) fn ring_path(&self) -> PathBuf {
        let (now, pid) = (process::now_ns(), std::process::id());
        self.path.join(format!("rings/{now:020}-{pid}"))
    }

    /// Notes that something has happened.
    pub fn mark(&self, mark: Mark) {
        // It fails if another process came first.
        let _ = symlink("yes", self.mark_path(mark));
    }

    /// Leaves a message for `record` to show. The same text from several processes is shown once.
    pub fn note(&self, message: impl fmt::Display) {
        let text = message.to_string().replace('\0', " ");
        let text = &text[..text.floor_char_boundary(MAX_NOTE)];
        let name = format!("notes/{:016x}", xxh3_64(text.as_bytes()));
        // There is nowhere left to report a failure to report.
        let _ = symlink(text, self.path.join(name));
    }

    /// Stores device code for `record`, unless some process has done so. A failure leaves a note.
    pub fn store_code(&self, code: &[u8]) -> CodeHash {
        let hash = CodeHash::of(code);
        let path = self.code_path(hash);
        let write = || {
            if code.len() as u64 > process::file_size_limit() {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let draft = path.with_extension(process::thread_id().to_string());
            let written = fs::write(&draft, code).and_then(|()| fs::rename(&draft, &path));
            written.inspect_err(|_| drop(fs::remove_file(&draft)))
        };
        if !path.exists()
            && let Err(error) = write()
        {
            self.note(format_args!(
                "some kernels lack their names or source, since their code cannot be stored: {error}"
            ));
        }
        hash
    }
}
