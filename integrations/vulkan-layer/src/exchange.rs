//! The private directory through which `record` and the layers of its processes talk.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const LAYER: &str = "VK_LAYER_KERNELSCOPE_record";
/// It lacks the prefix of the options, which a program that links kernelscope would read as its own.
const VARIABLE: &str = "VK_KERNELSCOPE_DIR";

/// What `record` asks of the layer. Every path is absolute.
#[derive(Debug, Deserialize, Serialize)]
pub struct Settings {
    /// The profiler's options by name, as `Options::set` takes them. Without `stats`, statistics go
    /// to [`Exchange::statistics`].
    pub options: BTreeMap<String, OsString>,
    /// Whether to start Tracy.
    pub tracy: bool,
    /// The files whose exports name pipelines.
    pub executables: Vec<OsString>,
    /// How long after the first dispatch to begin.
    pub delay: Duration,
    /// How long to go on from there.
    pub duration: Option<Duration>,
}

/// Something that happened in at least one process.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// The loader took the layer.
    Instance,
    /// A device was made.
    Device,
    /// A dispatch was submitted.
    Dispatch,
    /// The executable at this index of [`Settings::executables`] named a pipeline.
    Match(usize),
}

/// The directory.
#[derive(Debug)]
pub struct Exchange(PathBuf);

impl Exchange {
    /// Fills the empty directory `path`, for the layer in the file `library`.
    ///
    /// # Errors
    ///
    /// The directory cannot be written, or the path of `library` is not UTF-8.
    pub fn create(path: &Path, library: &Path, settings: &Settings) -> io::Result<Self> {
        let exchange = Self(path.to_owned());
        let manifest = serde_json::json!({
            "file_format_version": "1.1.2",
            "layer": {
                "name": LAYER,
                "type": "GLOBAL",
                "library_path": serde_json::to_value(library)?,
                "api_version": "1.4.0",
                "implementation_version": "1",
                "description": "Times compute dispatches for kernelscope record",
            },
        });
        fs::write(path.join("layer.json"), manifest.to_string())?;
        fs::write(path.join("settings"), serde_json::to_vec(settings)?)?;
        fs::create_dir(exchange.statistics())?;
        Ok(exchange)
    }

    /// The variables that put the layer into a program, beside any layers that it has already.
    pub fn variables(&self) -> [(&'static str, OsString); 3] {
        let given = |name| std::env::var_os(name).filter(|list| !list.is_empty());
        // The loader ignores the second of these when the first is set, even to nothing.
        let search = match std::env::var_os("VK_LAYER_PATH") {
            Some(_) => "VK_LAYER_PATH",
            None => "VK_ADD_LAYER_PATH",
        };
        // First in the list is nearest to the program, so that the others see what this layer adds.
        let ahead = |name, mut list: OsString| {
            if let Some(others) = given(name) {
                list.extend([":".into(), others]);
            }
            (name, list)
        };
        [
            ahead(search, self.0.clone().into()),
            ahead("VK_INSTANCE_LAYERS", LAYER.into()),
            (VARIABLE, self.0.clone().into()),
        ]
    }

    /// The directory of the `record` that started this process, and what it asks.
    pub(crate) fn inherited() -> io::Result<(Self, Settings)> {
        let missing = || io::Error::other("`kernelscope record` did not start this program");
        let path = PathBuf::from(std::env::var_os(VARIABLE).ok_or_else(missing)?);
        let settings = serde_json::from_slice(&fs::read(path.join("settings"))?)?;
        Ok((Self(path), settings))
    }

    /// The directory in which each process keeps a statistics file.
    pub fn statistics(&self) -> PathBuf {
        self.0.join("statistics")
    }

    /// Says whether this is the first time.
    pub(crate) fn mark(&self, mark: Mark) -> bool {
        File::create_new(self.path_of(mark)).is_ok()
    }

    /// Whether it has happened.
    pub fn has(&self, mark: Mark) -> bool {
        self.path_of(mark).exists()
    }

    fn path_of(&self, mark: Mark) -> PathBuf {
        self.0.join(format!("{mark:?}"))
    }
}
