//! Gets source text into the capture, through files in our cache and zones that point at them.
//!
//! These zones use Tracy's allocated locations, whose pool is apart from the kernels' static ones.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use once_cell::sync::Lazy;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::cache::{Cache, entry_name};
use super::colour::Palette;
use super::excerpt::{MAX_TRANSFER, excerpts};
use super::gate::Tracy;
use super::host::HostZone;
use super::location::{Location, MAX_NAME, shortened};
use super::program_path;
use super::state::{ON_DEMAND, State};
use crate::event::KernelInfo;
use crate::text::printable;

/// The first load under each of this many identifiers is exempt from the backlog.
const MAX_FIRST_LOADS: usize = 4_000;
/// The capture stops at 32,767 allocated locations, of which the application may have some.
const MAX_FILE_ZONES: usize = 20_000;

#[derive(Default)]
struct Registry {
    caches: HashMap<PathBuf, Cache>,
    /// By the path of the whole file in its cache.
    published: HashMap<PathBuf, &'static Published>,
    /// The hashes of the identifiers that were loaded.
    loaded: HashSet<u64>,
    /// The files that a zone has pointed at.
    announced: HashSet<&'static str>,
}

/// A forked child must not take this lock.
static REGISTRY: Lazy<Mutex<Registry>> = Lazy::new(Mutex::default);

/// A source file that Tracy can open.
pub(crate) struct Published {
    name: String,
    whole: String,
    /// Empty unless the file is too large to transfer.
    excerpts: Vec<StoredExcerpt>,
}

struct StoredExcerpt {
    first_line: u32,
    shift: u32,
    path: String,
}

impl Published {
    /// The path and line at which every server finds the text of `line`.
    fn locate(&self, line: u32) -> (&str, u32) {
        let later = (self.excerpts).partition_point(|excerpt| excerpt.first_line <= line);
        match self.excerpts.get(later.saturating_sub(1)) {
            Some(excerpt) => (&excerpt.path, line - excerpt.shift),
            None => (&self.whole, line),
        }
    }

    fn store(cache: &Cache, name: &str, content: &[u8]) -> io::Result<Self> {
        let store = |content: &[u8]| {
            let path = cache.store(&entry_name(content), name, content)?;
            let path = path.into_os_string().into_string();
            path.map_err(|_| io::Error::other("its path is not UTF-8"))
        };
        let mut published = Self {
            name: name.to_owned(),
            whole: store(content)?,
            excerpts: Vec::new(),
        };
        if content.len() > MAX_TRANSFER {
            for excerpt in excerpts(content) {
                published.excerpts.push(StoredExcerpt {
                    first_line: excerpt.first_line,
                    shift: excerpt.shift,
                    path: store(&excerpt.text)?,
                });
            }
        }
        Ok(published)
    }
}

impl Tracy {
    /// Where a kernel's zones point. `source` is the copy of `file`, if it has one.
    pub(crate) fn location(
        self,
        kernel: &KernelInfo,
        source: Option<&Published>,
        file: &str,
        line: u32,
    ) -> Location {
        let (file, line) = match source.map(|source| source.locate(line)) {
            Some((path, line)) => (path.to_owned(), line),
            None => (format!("<{}>", printable(file, MAX_NAME)), line),
        };
        let palette = match kernel.is_region || kernel.is_call {
            true => Palette::Regions,
            false => Palette::Kernels,
        };
        self.intern(kernel.label(), palette, file, line)
    }

    /// Opens the zone `load`, whose text is the identifier.
    pub(crate) fn begin_load(self, identifier: &str) -> Option<HostZone> {
        static LOAD: Lazy<Location> = Lazy::new(|| Location::of_our_own("load"));
        if State::get().is_final() {
            return None;
        }
        let mut registry = REGISTRY.lock();
        let is_first = registry.loaded.len() < MAX_FIRST_LOADS
            && registry.loaded.insert(xxh3_64(identifier.as_bytes()));
        drop(registry);
        let exemption = is_first.then(|| self.exempt()).flatten();
        let pass = exemption.or_else(|| self.admit().ok())?;
        Some(pass.open_with_text(*LOAD, None, &shortened(identifier)))
    }

    /// Stores `content` as a file called `name`, under `cache_dir` or the user's cache directory.
    /// `None` means that no viewer will ever ask for it.
    pub(crate) fn publish(
        self,
        cache_dir: Option<&Path>,
        name: &str,
        content: &[u8],
        warn: &dyn Fn(String),
    ) -> Option<io::Result<&'static Published>> {
        if State::get().is_final() {
            return None;
        }
        let published = crate::process::shielded(|| store(cache_dir, name, content));
        if published.is_ok() && content.len() > MAX_TRANSFER {
            warn(format!(
                "{name} has {} bytes, and Tracy transfers {MAX_TRANSFER} at most: zones point at excerpts of it",
                content.len()
            ));
        }
        if published.is_ok() && program_path::is_unknown_to_tracy() {
            warn(
                "this program was started through PATH, so Tracy sends no source to a viewer on \
                 another machine: start it by its path, or turn on kernelscope's \
                 `resolve-program-path` feature"
                    .to_owned(),
            );
        }
        Some(published)
    }

    /// Points a zone at `line` of a file, since Tracy fetches only the files that some zone points at.
    pub(crate) fn announce(self, file: &'static Published, line: u32, warn: &dyn Fn(String)) {
        // A server on this file system reads the whole of a large one by itself.
        let excerpts = file.excerpts.iter().map(|excerpt| (&*excerpt.path, 1));
        let paths = [file.locate(line), (&file.whole, line)].into_iter();
        for (path, line) in paths.chain(excerpts) {
            let mut registry = REGISTRY.lock();
            if registry.announced.len() >= MAX_FILE_ZONES {
                drop(registry);
                return warn(format!(
                    "after {MAX_FILE_ZONES} source files, only those that a launch points at reach Tracy"
                ));
            }
            if !registry.announced.contains(path)
                && let Some(_pass) = self.exempt().filter(|_| !ON_DEMAND || self.is_flowing())
            {
                registry.announced.insert(path);
                let client = tracy_client::Client::start();
                drop(client.span_alloc(Some(&file.name), &file.name, path, line.max(1), 0));
            }
        }
    }
}

fn store(cache_dir: Option<&Path>, name: &str, content: &[u8]) -> io::Result<&'static Published> {
    let parent = cache_dir.map(Path::to_owned).or_else(dirs::cache_dir);
    let parent = parent.ok_or_else(|| io::Error::other("this user has no cache directory"))?;
    let root = std::path::absolute(parent.join("kernelscope"))?;
    let in_root = |error: io::Error| {
        // The kind alone, since the details name a different temporary file each time.
        let cause = match error.kind() {
            io::ErrorKind::Other | io::ErrorKind::TimedOut => error.to_string(),
            kind => kind.to_string(),
        };
        io::Error::new(error.kind(), format!("{}: {cause}", root.display()))
    };
    let path = root.join(entry_name(content)).join(name);
    let registry = &mut *REGISTRY.lock();
    let new = match registry.published.entry(path) {
        Entry::Occupied(known) => return Ok(known.get()),
        Entry::Vacant(new) => new,
    };
    let cache = match registry.caches.entry(root.clone()) {
        Entry::Occupied(open) => open.into_mut(),
        Entry::Vacant(closed) => closed.insert(Cache::open(&root).map_err(in_root)?),
    };
    let stored = Published::store(cache, name, content).map_err(in_root)?;
    Ok(new.insert(Box::leak(Box::new(stored))))
}
