//! Looks at the paths that a command is to write, without changing them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// A shell leaves `~/` alone after `=` and in quotes.
pub fn expand_home(path: &Path) -> PathBuf {
    let inside = path.strip_prefix("~").ok().zip(std::env::home_dir());
    inside.map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}

/// Whether two paths lead to one ordinary file, which need not exist yet.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    if a.exists() || b.exists() {
        // The comparison opens both, which on a pipe would wait.
        return a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false);
    }
    let directory = |path| {
        std::path::absolute(path)
            .ok()?
            .parent()?
            .canonicalize()
            .ok()
    };
    a.file_name() == b.file_name() && directory(a).is_some_and(|a| Some(a) == directory(b))
}

/// Fails as writing would on a bad path, but leaves the path as it is.
pub fn check_writable(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        File::options().append(true).create(true).open(path)?;
        return Ok(());
    }
    File::create_new(path)?;
    fs::remove_file(path)
}
