//! Gets source text into the capture, through files in our cache and zones that point at them.
//!
//! These zones use Tracy's allocated locations, whose pool is apart from the kernels' static ones.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use once_cell::sync::Lazy;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::cache::{Cache, HASH_DIGITS};
use super::excerpt::{MAX_TRANSFER, excerpts};
use super::location::MAX_NAME;
use super::{Client, program_path};
use crate::text::printable;

/// The capture stops at 32,767 allocated locations, of which the application may have some.
const MAX_LOAD_NAMES: usize = 4_000;
const MAX_FILE_ZONES: usize = 20_000;

#[derive(Default)]
struct Registry {
    caches: HashMap<PathBuf, Cache>,
    /// By the path of the whole file in its cache.
    published: HashMap<PathBuf, &'static Published>,
    load_names: HashSet<String>,
    /// The files that a zone has pointed at.
    announced: HashSet<&'static str>,
}

static REGISTRY: Lazy<Mutex<Registry>> = Lazy::new(Mutex::default);

/// A source file that Tracy can open.
pub(crate) struct Published {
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
    pub(super) fn locate(&self, line: u32) -> (String, u32) {
        let later = self
            .excerpts
            .partition_point(|excerpt| excerpt.first_line <= line);
        match self.excerpts.get(later.saturating_sub(1)) {
            Some(excerpt) => (excerpt.path.clone(), line - excerpt.shift),
            None => (self.whole.clone(), line),
        }
    }

    fn store(cache: &Cache, hash: &str, name: &str, content: &[u8]) -> io::Result<Self> {
        let store = |hash: &str, content: &[u8]| {
            let path = cache
                .store(hash, name, content)?
                .into_os_string()
                .into_string();
            path.map_err(|_| io::Error::other("its path is not UTF-8"))
        };
        let mut published = Self {
            whole: store(hash, content)?,
            excerpts: Vec::new(),
        };
        if content.len() > MAX_TRANSFER {
            for excerpt in excerpts(content) {
                published.excerpts.push(StoredExcerpt {
                    first_line: excerpt.first_line,
                    shift: excerpt.shift,
                    path: store(&content_hash(&excerpt.text), &excerpt.text)?,
                });
            }
        }
        Ok(published)
    }
}

/// The open `load <identifier>` zone. It is exempt from the backlog.
pub(crate) struct LoadZone {
    client: Client,
    _zone: tracy_client::Span,
}

impl Client {
    pub(crate) fn begin_load(self, identifier: &str) -> LoadZone {
        let mut name = format!("load {}", printable(identifier, MAX_NAME));
        let names = &mut REGISTRY.lock().load_names;
        if names.len() < MAX_LOAD_NAMES {
            names.insert(name.clone());
        } else if !names.contains(&name) {
            name = "load".to_owned();
        }
        LoadZone {
            client: self,
            _zone: allocated_zone(&name, "<kernelscope>"),
        }
    }
}

impl LoadZone {
    /// Publishes `content` as a file called `name`, under `cache_dir` or the user's cache directory.
    pub(crate) fn publish(
        &self,
        cache_dir: Option<&Path>,
        name: &str,
        content: &[u8],
        warn: &dyn Fn(String),
    ) -> io::Result<&'static Published> {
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
        let hash = content_hash(content);

        let registry = &mut *REGISTRY.lock();
        let published = match registry.published.entry(root.join(&hash).join(name)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let cache = match registry.caches.entry(root.clone()) {
                    Entry::Occupied(open) => open.into_mut(),
                    Entry::Vacant(closed) => closed.insert(Cache::open(&root).map_err(in_root)?),
                };
                let stored = Published::store(cache, &hash, name, content).map_err(in_root)?;
                *new.insert(Box::leak(Box::new(stored)))
            }
        };

        // Tracy fetches only the files that some zone points at. A server on this file system reads
        // the whole of a large one by itself.
        let excerpts = published.excerpts.iter().map(|excerpt| &excerpt.path);
        for path in excerpts.chain([&published.whole]) {
            if registry.announced.len() >= MAX_FILE_ZONES {
                warn(format!(
                    "after {MAX_FILE_ZONES} source files, only those that a launch points at reach Tracy"
                ));
            } else if self.client.would_admit(u64::MAX) && registry.announced.insert(path) {
                allocated_zone(name, path);
            }
        }
        if !published.excerpts.is_empty() {
            warn(format!(
                "{name} has {} bytes, and Tracy transfers {MAX_TRANSFER} at most: zones point at excerpts of it",
                content.len()
            ));
        }
        if program_path::is_unknown_to_tracy() {
            warn(
                "this program was started through PATH, so Tracy sends no source to a viewer on \
                 another machine: start it by its path, or turn on kernelscope's \
                 `resolve-program-path` feature"
                    .to_owned(),
            );
        }
        Ok(published)
    }
}

fn allocated_zone(name: &str, file: &str) -> tracy_client::Span {
    tracy_client::Client::start().span_alloc(Some(name), name, file, 1, 0)
}

fn content_hash(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..HASH_DIGITS / 2])
}
