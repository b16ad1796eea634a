//! The file that `--stats` names.
//!
//! The library's own writer would lock it. But a program that links kernelscope may have been given the
//! same path through `KERNELSCOPE_STATS`, and must then find the file as it would alone.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use kernelscope::internal::statistics::Format;
use kernelscope::sink::Statistics;

/// How long the reader of a pipe has to come, and to take the statistics.
const PIPE_LIMIT: Duration = Duration::from_secs(3);

pub struct StatisticsFile {
    path: PathBuf,
    format: Format,
    /// The file as it was last seen, which shows whether the program has written it.
    stamp: Option<(u64, SystemTime)>,
    holds_this_run: bool,
}

/// `None` for anything but an ordinary file.
fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let file = path.metadata().ok().filter(fs::Metadata::is_file)?;
    Some((file.ino(), file.modified().ok()?))
}

impl StatisticsFile {
    /// Writes nothing yet.
    pub fn new(path: PathBuf) -> Self {
        let is_json = (path.extension()).is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        Self {
            format: if is_json {
                Format::Json
            } else {
                Format::Prometheus
            },
            stamp: stamp(&path),
            path,
            holds_this_run: false,
        }
    }

    /// Brings the file up to date while the program runs. What goes wrong is told at the end.
    pub fn update(&mut self, statistics: &Statistics) {
        if !self.is_ours() {
            return;
        }
        let replaced = self.content(statistics).and_then(|it| self.replace(&it));
        // An earlier run's figures must not pass for this one's, even if `record` is killed.
        if replaced.is_err() && !self.holds_this_run && self.path.is_file() {
            let _ = File::create(&self.path);
        }
        (self.stamp, self.holds_this_run) = (stamp(&self.path), true);
    }

    pub fn finish(&self, statistics: &Statistics) -> Result<()> {
        let write = || {
            ensure!(
                self.is_ours(),
                "the program has written it; --stats can name another file"
            );
            let content = self.content(statistics)?;
            self.replace(&content)
                .or_else(|_| self.write_in_place(content))
        };
        write().with_context(|| format!("cannot write {:?}", self.path))
    }

    fn is_ours(&self) -> bool {
        stamp(&self.path).is_none_or(|now| Some(now) == self.stamp)
    }

    fn content(&self, statistics: &Statistics) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        statistics.write(self.format, &mut content)?;
        Ok(content)
    }

    /// A reader sees all of the new content, or none.
    fn replace(&self, content: &[u8]) -> Result<()> {
        ensure!(self.path.is_file() || self.path.symlink_metadata().is_err());
        // A link is followed, so that the rename does not replace it.
        let path = (self.path.canonicalize()).or_else(|_| std::path::absolute(&self.path))?;
        let kept = path.metadata().map(|file| file.permissions());
        let mut draft = tempfile::Builder::new()
            .permissions(kept.unwrap_or(Permissions::from_mode(0o666)))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        draft.write_all(content)?;
        draft.persist(path)?;
        Ok(())
    }

    /// For what cannot be renamed over. A pipe may block for ever, so a thread is left to it.
    fn write_in_place(&self, content: Vec<u8>) -> Result<()> {
        let (path, (done, result)) = (self.path.clone(), mpsc::channel::<io::Result<()>>());
        let write = move || {
            let mut file = File::create(path)?;
            file.write_all(&content)
                .inspect_err(|_| drop(file.set_len(0)))
        };
        std::thread::Builder::new().spawn(move || done.send(write()))?;
        Ok(result
            .recv_timeout(PIPE_LIMIT)
            .ok()
            .context("nothing reads it")??)
    }
}
