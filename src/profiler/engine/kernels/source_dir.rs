//! Finds files that an executable names but does not embed, under the user's directories only.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

const MAX_BYTES: u64 = 256 << 20;

/// Only this many trailing parts of a recorded path are tried.
const MAX_DEPTH: usize = 64;

/// Directories, with their links resolved.
#[derive(Default)]
pub(crate) struct SourceDirs(Vec<PathBuf>);

impl SourceDirs {
    pub(crate) fn add(&mut self, dir: &Path) -> Result<(), String> {
        let resolved = dir.canonicalize().and_then(|dir| match dir.is_dir() {
            true => Ok(dir),
            false => Err(io::ErrorKind::NotADirectory.into()),
        });
        let error = |error| format!("{}: {error}; give directories that exist", dir.display());
        self.0.push(resolved.map_err(error)?);
        Ok(())
    }

    /// Reads the regular file that matches the longest tail of `recorded`, which may be a path from
    /// another machine.
    pub(crate) fn read(&self, recorded: &str) -> Option<io::Result<Vec<u8>>> {
        let parts = recorded
            .rsplit(['/', '\\'])
            .filter(|part| !matches!(*part, "" | "."));
        let mut parts: Vec<_> = parts
            .take_while(|&part| part != "..")
            .take(MAX_DEPTH)
            .collect();
        parts.reverse();
        let found = (0..parts.len()).find_map(|from| {
            let tail: PathBuf = parts[from..].iter().collect();
            self.0.iter().find_map(|dir| {
                let path = dir.join(&tail).canonicalize().ok()?;
                (self.0.iter().any(|dir| path.starts_with(dir)) && path.is_file()).then_some(path)
            })
        })?;
        Some(read_limited(&found))
    }
}

fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    let mut content = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut content)?;
    Ok(content)
}
