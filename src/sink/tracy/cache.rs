//! The directory from which Tracy reads sources: `<content hash>/<file name>`.
//!
//! Tracy reads files late, even after `main` has returned. So each process lists the entries that
//! it uses in a lease, which it keeps locked until it dies, and only unleased entries are removed.
//! Adding holds `lock` shared, and removing holds it alone.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::NamedTempFile;

/// How much is kept of the entries that no live process uses.
const MAX_UNUSED_BYTES: u64 = 256 << 20;
const MAX_UNUSED_ENTRIES: usize = 10_000;

/// The hex digits in an entry's name. The viewer shows the path, so they are as few as is safe: among
/// the entries that are kept, two agree in one cache out of five million.
const HASH_DIGITS: usize = 12;
/// Entries with names this long may be left from another version, and are removed like ours.
const LONG_HASH_DIGITS: usize = 32;

pub(super) fn entry_name(content: &[u8]) -> String {
    let hash = xxhash_rust::xxh3::xxh3_64(content) >> (64 - 4 * HASH_DIGITS);
    format!("{hash:0HASH_DIGITS$x}")
}

pub(super) struct Cache {
    root: PathBuf,
    lock: File,
    lease: File,
}

impl Cache {
    pub(super) fn open(root: &Path) -> io::Result<Self> {
        make_private_dir(root)?;
        let leases = root.join("leases");
        fs::create_dir_all(&leases)?;
        let lock = File::options()
            .create(true)
            .append(true)
            .read(true)
            .open(root.join("lock"))?;
        if lock.try_lock().is_ok() {
            // What cannot be removed now does no harm, and the next process tries again.
            let _ = remove_unused(root, MAX_UNUSED_BYTES, MAX_UNUSED_ENTRIES);
            lock.unlock()?;
        }
        let lease = while_nothing_is_removed(&lock, || {
            let (lease, _) = NamedTempFile::with_prefix_in("lease-", &leases)?.keep()?;
            lease.lock_shared()?;
            Ok(lease)
        })?;
        Ok(Self {
            root: root.to_owned(),
            lock,
            lease,
        })
    }

    /// Makes sure that the file is there for as long as this process lives, and gives its path.
    pub(super) fn store(&self, hash: &str, name: &str, content: &[u8]) -> io::Result<PathBuf> {
        let entry = self.root.join(hash);
        let path = entry.join(name);
        while_nothing_is_removed(&self.lock, || {
            (&self.lease).write_all(format!("{hash}\n").as_bytes())
        })?;
        fs::create_dir_all(&entry)?;
        // Always writing mends a damaged copy, and dates the entry's directory by its last use.
        let mut file = NamedTempFile::new_in(&entry)?;
        file.write_all(content)?;
        // Tracy takes only files that are older than the program.
        file.as_file().set_modified(SystemTime::UNIX_EPOCH)?;
        file.persist(&path)?;
        Ok(path)
    }
}

/// Waits a few seconds at most, so that a stopped process cannot hang this one.
fn while_nothing_is_removed<T>(lock: &File, act: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..1000 {
        match lock.try_lock_shared() {
            Ok(()) => {
                let result = act();
                lock.unlock()?;
                return result;
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Err(io::Error::new(
        io::ErrorKind::TimedOut,
        "another process keeps it locked",
    ))
}

#[cfg(unix)]
fn make_private_dir(root: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};

    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(root)?;
    let found = fs::symlink_metadata(root)?;
    if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("it is a link, or belongs to another user"));
    }
    fs::set_permissions(root, fs::Permissions::from_mode(0o700))
}

#[cfg(not(unix))]
fn make_private_dir(root: &Path) -> io::Result<()> {
    fs::create_dir_all(root)
}

/// Removes dead processes' leases, and the least recently used of the unleased entries.
fn remove_unused(root: &Path, max_bytes: u64, max_entries: usize) -> io::Result<()> {
    let mut leased = HashSet::new();
    for lease in fs::read_dir(root.join("leases"))? {
        let path = lease?.path();
        if File::open(&path)?.try_lock().is_ok() {
            fs::remove_file(&path)?;
        } else {
            leased.extend(fs::read_to_string(&path)?.lines().map(str::to_owned));
        }
    }

    let mut unused = Vec::new();
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_ours = [HASH_DIGITS, LONG_HASH_DIGITS].contains(&name.len())
            && name.bytes().all(|b| b.is_ascii_hexdigit());
        if is_ours && !leased.contains(&name) && entry.file_type()?.is_dir() {
            let files = fs::read_dir(entry.path())?;
            let size = files
                .map(|file| Ok(file?.metadata()?.len()))
                .sum::<io::Result<u64>>()?;
            unused.push((entry.metadata()?.modified()?, size, entry.path()));
        }
    }
    unused.sort_unstable();
    let mut bytes = 0;
    for (newer, (_, size, path)) in unused.into_iter().rev().enumerate() {
        bytes += size;
        if bytes > max_bytes || newer >= max_entries {
            fs::remove_dir_all(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removal_spares_leased_entries_newer_ones_and_other_peoples_files() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().join("kernelscope");
        let hash = |digit: &str| digit.repeat(HASH_DIGITS);
        let (live, dead) = (Cache::open(&root).unwrap(), Cache::open(&root).unwrap());
        let leased = live.store(&hash("a"), "f", b"in use").unwrap();
        let old = dead.store(&hash("b"), "f", b"older").unwrap();
        let new = dead.store(&hash("c"), "f", b"newer").unwrap();
        for aged in [&leased, &old] {
            let entry = File::open(aged.parent().unwrap()).unwrap();
            entry.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        fs::create_dir(root.join("notes")).unwrap();
        drop(dead);

        remove_unused(&root, 7, 10).unwrap();
        assert_eq!(
            [leased.exists(), old.exists(), new.exists()],
            [true, false, true]
        );
        remove_unused(&root, 7, 0).unwrap();
        assert_eq!([leased.exists(), new.exists()], [true, false]);
        assert!(root.join("notes").exists());
        assert_eq!(fs::read_dir(root.join("leases")).unwrap().count(), 1);
    }
}
