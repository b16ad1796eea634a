//! Merges the statistics of the program's processes, and puts them where they were asked for.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use kernelscope::internal::statistics::Format;
use kernelscope::sink::Statistics;

use crate::output::{complain, style_for};
use crate::report;
use crate::statistics::{self, files_at};

/// Where the statistics go.
pub enum Target {
    Table,
    File(MergedFile),
    /// Each process writes a file of its own, as the library does.
    Separate,
}

pub struct MergedFile {
    path: PathBuf,
    /// The file as it was last seen. A program that links kernelscope may write the same one.
    stamp: Option<(u64, SystemTime)>,
}

impl Target {
    pub fn of(stats: Option<&Path>) -> Self {
        let Some(path) = stats.filter(|&path| path != "-") else {
            return Self::Table;
        };
        let is_json = (path.extension()).is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        if !is_json || path.to_string_lossy().contains("%p") {
            return Self::Separate;
        }
        let (path, stamp) = (path.to_owned(), stamp(path));
        Self::File(MergedFile { path, stamp })
    }

    /// Brings a file up to date while the program runs. What goes wrong is told at the end.
    pub fn update(&mut self, parts: &Path) {
        if let Self::File(file) = self
            && let Ok(mut run) = merged(parts)
        {
            run.header.complete = false;
            let _ = file.replace(&run);
        }
    }

    pub fn finish(self, parts: &Path, has_dispatches: bool) -> Result<()> {
        let run = merged(parts)?;
        let is_delivered = match self {
            Self::Table => false,
            Self::File(mut file) => (file.finish(&run))
                .with_context(|| format!("cannot write {:?}", file.path))
                .inspect_err(|error| complain(&format!("{error:#}")))
                .is_ok(),
            Self::Separate => true,
        };
        if has_dispatches && !is_delivered {
            let style = style_for(&io::stderr());
            // There is nowhere left to report a failure to report.
            let _ = report::print(&run, style, &mut BufWriter::new(io::stderr()));
        }
        Ok(())
    }
}

fn merged(parts: &Path) -> Result<Statistics> {
    // A process makes its file just before it fills it, and may be killed in between.
    let mut files = files_at(parts).unwrap_or_default();
    files.retain(|file| file.metadata().is_ok_and(|file| file.len() > 0));
    statistics::merged(&files)
}

/// `None` for anything but an ordinary file.
fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let file = path.metadata().ok().filter(fs::Metadata::is_file)?;
    Some((file.ino(), file.modified().ok()?))
}

fn write(run: &Statistics, file: &File) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    run.write(Format::Json, &mut out)?;
    out.flush()
}

impl MergedFile {
    fn check_is_ours(&self) -> Result<()> {
        let now = stamp(&self.path);
        ensure!(
            now.is_none() || now == self.stamp,
            "the program has written it; --stats can name another file"
        );
        Ok(())
    }

    /// A reader sees all of the new content, or none.
    fn replace(&mut self, run: &Statistics) -> Result<()> {
        self.check_is_ours()?;
        ensure!(self.path.is_file() || self.path.symlink_metadata().is_err());
        // A link is followed, so that the rename does not replace it.
        let path = self.path.canonicalize().unwrap_or(self.path.clone());
        let kept = path.metadata().map(|file| file.permissions());
        let draft = tempfile::Builder::new()
            .permissions(kept.unwrap_or(Permissions::from_mode(0o666)))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        write(run, draft.as_file())?;
        draft.persist(path)?;
        self.stamp = stamp(&self.path);
        Ok(())
    }

    /// What cannot be renamed over, such as a pipe, is written in place.
    fn finish(&mut self, run: &Statistics) -> Result<()> {
        self.check_is_ours()?;
        let replaced = self.replace(run);
        replaced.or_else(|_| Ok(write(run, &File::create(&self.path)?)?))
    }
}
