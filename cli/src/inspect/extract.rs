//! Writes embedded sources to a directory, and never over anything.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use kernelscope::executable::SourceFile;
use sha2::{Digest, Sha256};

/// Writes a source under its file name, or with a hash before the extension if that is taken.
///
/// A file that already holds the same bytes is used as it is, so running twice adds nothing.
pub(super) fn write(directory: &Path, source: &SourceFile) -> anyhow::Result<PathBuf> {
    let name = source.file_name();
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let hash = sha256(source);
    let hashed = |digits: usize| format!("{stem}-{}{extension}", &hash[..digits]);
    for name in [name.clone(), hashed(8), hashed(hash.len())] {
        let path = directory.join(name);
        match create(&path, source.content()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if holds(&path, source.content()) {
                    return Ok(path);
                }
            }
            created => {
                created.with_context(|| format!("cannot write {}", path.display()))?;
                return Ok(path);
            }
        }
    }
    bail!(
        "cannot write {name}: other files in {} have each name that it could take",
        directory.display()
    )
}

/// Creating a new file follows no link, not even a dangling one.
fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    let written = File::create_new(path)?.write_all(content);
    if written.is_err() {
        fs::remove_file(path)?;
    }
    written
}

fn holds(path: &Path, content: &[u8]) -> bool {
    let metadata = fs::symlink_metadata(path);
    metadata.is_ok_and(|file| file.is_file() && file.len() == content.len() as u64)
        && fs::read(path).is_ok_and(|bytes| bytes == content)
}

pub(super) fn sha256(source: &SourceFile) -> String {
    hex::encode(Sha256::digest(source.content()))
}
