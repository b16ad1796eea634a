//! Which file an output goes to, when several processes have the same options.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::process::{self, Private};
use crate::sink::trace::PATIENCE;

/// How many names are tried for a path that others are writing.
const MAX_ATTEMPTS: u32 = 100;

/// The path of an output, as its option gives it.
#[derive(Clone)]
pub(crate) struct Destination {
    pub(super) option: &'static str,
    /// The working directory at set-up, since the program may change it.
    base: PathBuf,
    given: PathBuf,
    generation: u32,
}

/// The right to write one file. If it drops before it is used, it leaves nothing behind.
pub(super) struct Claim {
    pub(super) file: File,
    pub(super) path: PathBuf,
    /// Whether it is a file on a disk, and not a pipe or a device.
    pub(super) is_regular: bool,
    is_unused_and_new: bool,
    /// A forked child must not keep the lock.
    _private: Private,
}

impl Destination {
    pub(crate) fn new(option: &'static str, given: PathBuf) -> io::Result<Self> {
        let base = match given.is_absolute() {
            true => PathBuf::new(),
            false => std::env::current_dir()?,
        };
        Ok(Self {
            option,
            base,
            given,
            generation: process::generation(),
        })
    }

    fn pattern(&self) -> Option<&str> {
        self.given.to_str().filter(|given| given.contains("%p"))
    }

    /// The path, with the program's id for `%p`.
    pub(crate) fn path(&self) -> PathBuf {
        let with_id = |pattern: &str| pattern.replace("%p", &process::program_id().to_string());
        let given = self.pattern().map(with_id).map(PathBuf::from);
        let path = self.base.join(given.as_ref().unwrap_or(&self.given));
        path.components().collect()
    }

    /// Whether this is a forked child, and the path is that of its parent.
    pub(super) fn is_the_parents(&self) -> bool {
        self.generation != process::generation() && self.pattern().is_none()
    }

    pub(super) fn unwritable(&self, error: &io::Error) -> String {
        format!("cannot write {}: {error}", self.path().display())
    }

    /// Opens the file without changing it. `None` means not yet: it is a FIFO with no reader, or the
    /// file of a parent that is still there.
    pub(super) fn claim(&self, warn: &dyn Fn(String)) -> io::Result<Option<Claim>> {
        let (wanted, pid) = (self.path(), std::process::id());
        if self.is_the_parents() && !process::is_orphan() {
            return Ok(None);
        }
        for attempt in 0..MAX_ATTEMPTS {
            let path = match attempt {
                0 => wanted.clone(),
                1 => with_infix(&wanted, &pid.to_string()),
                _ => with_infix(&wanted, &format!("{pid}-{attempt}")),
            };
            let is_new = !path.exists();
            let opened = process::open_nonblocking(File::options().write(true).create(true), &path);
            let Some(file) = opened? else {
                return Ok(None);
            };
            let is_regular = file.metadata()?.is_file();
            if !is_regular || process::try_lock(&file, &path) {
                if attempt > 0 {
                    warn(format!(
                        "{}: another profiler is writing {}, so this one writes {}; `%p` in the \
                         path gives each process a file of its own",
                        self.option,
                        wanted.display(),
                        path.display()
                    ));
                }
                return Ok(Some(Claim {
                    _private: Private::new(&file),
                    file,
                    // A link is followed, so that a rename does not replace it.
                    path: path.canonicalize().unwrap_or(path),
                    is_regular,
                    is_unused_and_new: is_new,
                }));
            }
            if self.is_the_parents() {
                return Ok(None);
            }
        }
        Err(io::Error::other("other profilers are writing it"))
    }

    /// Why [`claim`](Self::claim) gives `None`.
    pub(super) fn obstacle(&self) -> String {
        let (option, path) = (self.option, self.path());
        match self.is_the_parents() {
            true => format!(
                "{option}: {} is the parent's, so it lacks the launches of forked process {}; \
                 `%p` in the path gives each process a file of its own",
                path.display(),
                std::process::id()
            ),
            false => format!(
                "{option}: the FIFO {} has no reader, and gets nothing until it has one",
                path.display()
            ),
        }
    }
}

/// `trace.json` becomes `trace.<infix>.json`.
fn with_infix(path: &Path, infix: &str) -> PathBuf {
    let ending = path.extension().unwrap_or_default();
    path.with_extension(infix).with_added_extension(ending)
}

impl Claim {
    /// Empties the file, which from now on is this run's.
    pub(super) fn empty(&mut self) -> io::Result<()> {
        self.is_unused_and_new = false;
        if self.is_regular {
            self.file.set_len(0)?;
            io::Seek::rewind(&mut self.file)?;
        }
        Ok(())
    }

    /// Puts what `write` writes in the file's place, so that a reader sees all of it or none.
    pub(super) fn replace(
        &mut self,
        write: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        // Only the holder of the lock uses this name, so a killed run leaves at most one such file.
        let mut name = std::ffi::OsString::from(".");
        name.push(self.path.file_name().unwrap_or_default());
        let draft = self.path.with_file_name(name).with_added_extension("tmp");
        let _ = fs::remove_file(&draft);
        let file = File::create_new(&draft)?;
        let private = Private::new(&file);
        process::try_lock(&file, &draft);
        // Some file systems have no permissions to set.
        let _ = file.set_permissions(self.file.metadata()?.permissions());
        write(&file)
            .and_then(|()| fs::rename(&draft, &self.path))
            .inspect_err(|_| drop(fs::remove_file(&draft)))?;
        (self._private, self.file, self.is_unused_and_new) = (private, file, false);
        Ok(())
    }
}

/// Waits for a full pipe, but not for one whose reader has stopped.
impl Write for Claim {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let start = Instant::now();
        loop {
            match self.file.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return written,
            }
            if start.elapsed() > PATIENCE {
                return Err(io::Error::other("its reader has stopped reading"));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.is_unused_and_new {
            let _ = fs::remove_file(&self.path);
        }
    }
}
