//! Kernels: everything that a launch needs, worked out once and interned by content.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use super::engine::Engine;
use super::zone::Zone;
use crate::event::KernelInfo;
use crate::live::Live;
use crate::text::clip;
use crate::tracy::{self, Site};

/// Later kernels of one profiler are all recorded as one.
const MAX_KERNELS: usize = 1_000_000;

/// What a launch of the kernel has to do, if it brings no text. A fourth variant would turn each
/// launch site's match into a jump table, which is slower than two comparisons.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Open a Tracy zone.
    Plain,
    /// Also keep statistics.
    Timed,
    /// Anything else: sinks, counters, a filter, a tag, a shared location.
    Other,
}

pub(super) struct KernelData {
    pub(super) mode: Mode,
    /// Whether the filter on names leaves it out.
    pub(super) is_excluded: bool,
    pub(super) engine: &'static Engine,
    pub(super) location: tracy::Location,
    pub(super) info: KernelInfo,
    pub(super) tag: Box<str>,
    pub(super) is_region: bool,
}

/// A kernel to launch, from [`Kernels`] or [`Profiler::kernel`](crate::Profiler::kernel). It stays
/// valid after its executable and its `Kernels` are dropped.
#[derive(Clone, Copy)]
pub struct Kernel(pub(super) Live<&'static KernelData>);

impl Kernel {
    /// Describes one launch.
    #[inline]
    pub fn zone<'a>(self) -> Zone<'a> {
        self.into()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel")
            .field(&self.0.get().map_or("", |data| &data.info.name))
            .finish()
    }
}

/// A loaded executable's kernels. It clones cheaply.
#[derive(Clone)]
pub struct Kernels(pub(super) Live<Arc<Loaded>>);

pub(super) struct Loaded {
    engine: &'static Engine,
    identifier: String,
    pub(super) by_ordinal: Vec<&'static KernelData>,
    pub(super) by_name: HashMap<Box<str>, &'static KernelData>,
    unknown_ordinals: Memo<usize>,
    unknown_names: Memo<String>,
}

impl Loaded {
    pub(super) fn empty(engine: &'static Engine, identifier: &str) -> Self {
        Self {
            engine,
            identifier: identifier.to_owned(),
            by_ordinal: Vec::new(),
            by_name: HashMap::default(),
            unknown_ordinals: Memo::default(),
            unknown_names: Memo::default(),
        }
    }

    fn fallback(&self, name: &str, line: u32) -> &'static KernelData {
        self.engine.intern(
            Site {
                name,
                source: None,
                file: &self.identifier,
                line,
            },
            "",
            false,
        )
    }

    #[cold]
    fn unknown_ordinal(&self, ordinal: usize) -> &'static KernelData {
        self.unknown_ordinals.get(&ordinal, || {
            self.fallback(
                &fallback_name(&self.identifier, ordinal),
                fallback_line(ordinal),
            )
        })
    }
}

pub(super) fn fallback_name(identifier: &str, ordinal: usize) -> String {
    format!("{identifier}#{ordinal}")
}

pub(super) fn fallback_line(ordinal: usize) -> u32 {
    ordinal.try_into().unwrap_or(u32::MAX)
}

impl Kernels {
    /// The export at `ordinal`. If there is none, this is a kernel called `<identifier>#<ordinal>`.
    #[inline]
    pub fn by_ordinal(&self, ordinal: usize) -> Kernel {
        Kernel(self.0.map(|loaded| match loaded.by_ordinal.get(ordinal) {
            Some(&kernel) => kernel,
            None => loaded.unknown_ordinal(ordinal),
        }))
    }

    /// The first export with this name or entry point, by one hashed look-up. If there is none, this
    /// is a kernel called `name`, with no source.
    #[inline]
    pub fn by_name(&self, name: &str) -> Kernel {
        Kernel(self.0.map(|loaded| match loaded.by_name.get(name) {
            Some(&kernel) => kernel,
            None => loaded.unknown_names.get(name, || loaded.fallback(name, 0)),
        }))
    }
}

impl fmt::Debug for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernels")
            .field(&self.0.get().map_or("", |loaded| &loaded.identifier))
            .finish()
    }
}

/// Remembers kernels that are made on first use, so that asking again allocates nothing.
#[derive(Default)]
struct Memo<K>(RwLock<HashMap<K, &'static KernelData>>);

impl<K: Hash + Eq> Memo<K> {
    fn get<Q>(&self, key: &Q, make: impl FnOnce() -> &'static KernelData) -> &'static KernelData
    where
        K: std::borrow::Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        if let Some(&known) = self.0.read().get(key) {
            return known;
        }
        let kernel = make();
        let mut memo = self.0.write();
        if memo.len() < MAX_KERNELS {
            memo.insert(key.to_owned(), kernel);
        }
        kernel
    }
}

/// What makes two kernels the same. The source goes by its address, which stands for its content.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    name: Box<str>,
    file: Box<str>,
    line: u32,
    source: Option<usize>,
    tag: Box<str>,
    is_region: bool,
}

/// What the final report says about the kernels that were loaded.
#[derive(Default)]
pub(super) struct Census {
    /// Those that share Tracy's overflow location.
    pub(super) overflowed: u64,
    /// Those that name a file whose text was not found, and the first such file.
    pub(super) without_text: u64,
    pub(super) missing_file: String,
    /// Those from an executable that name no file.
    pub(super) without_location: u64,
}

#[derive(Default)]
pub(super) struct Registry {
    interned: Mutex<HashMap<Identity, &'static KernelData>>,
    pub(super) census: Mutex<Census>,
    named: Memo<String>,
    regions: Memo<String>,
}

impl Engine {
    pub(super) fn named_kernel(&'static self, name: &str) -> &'static KernelData {
        self.kernels
            .named
            .get(name, || self.intern(unplaced(name), "", false))
    }

    pub(super) fn named_region(&'static self, name: &str) -> &'static KernelData {
        self.kernels
            .regions
            .get(name, || self.intern(unplaced(name), "", true))
    }

    pub(super) fn intern(
        &'static self,
        site: Site<'_>,
        tag: &str,
        is_region: bool,
    ) -> &'static KernelData {
        self.intern_new(site, tag, is_region).0
    }

    /// The one kernel with this content, and whether this call made it.
    pub(super) fn intern_new(
        &'static self,
        mut site: Site<'_>,
        tag: &str,
        is_region: bool,
    ) -> (&'static KernelData, bool) {
        let identify = |site: Site<'_>, tag: &str| Identity {
            name: site.name.into(),
            file: site.file.into(),
            line: site.line,
            source: site.source.map(|source| std::ptr::from_ref(source).addr()),
            tag: clip(tag, tracy::MAX_TEXT).into(),
            is_region,
        };
        let mut interned = self.kernels.interned.lock();
        let mut identity = identify(site, tag);
        if interned.len() >= MAX_KERNELS && !interned.contains_key(&identity) {
            self.warnings.add(format_args!(
                "after {MAX_KERNELS} kernels, new ones are recorded as one"
            ));
            site = unplaced("(other kernels)");
            identity = identify(site, "");
        }
        if let Some(&known) = interned.get(&identity) {
            return (known, false);
        }

        let admitted = is_region || self.names.admits(site.name);
        // Excluded kernels are never shown, so they share one of Tracy's scarce locations.
        let location = self
            .tracy
            .location(if admitted { site } else { unplaced("") });
        let overflowed = admitted && location.is_overflow();
        self.kernels.census.lock().overflowed += u64::from(overflowed);
        let detailed = is_region
            || overflowed
            || !identity.tag.is_empty()
            || self.has_sinks()
            || self.counters.has_cpu()
            || !self.places.given().is_empty();
        let mode = match (admitted && !detailed, self.keeps_statistics) {
            (true, false) => Mode::Plain,
            (true, true) => Mode::Timed,
            (false, _) => Mode::Other,
        };
        let (id, name, file) = (
            interned.len() as u32,
            identity.name.clone(),
            identity.file.clone(),
        );
        let kernel = Box::leak(Box::new(KernelData {
            mode,
            is_excluded: !admitted,
            engine: self,
            location,
            info: KernelInfo {
                index: id,
                id: id.into(),
                name,
                file,
                line: site.line,
                ..Default::default()
            },
            tag: identity.tag.clone(),
            is_region,
        }));
        interned.insert(identity, kernel);
        (kernel, true)
    }
}

fn unplaced(name: &str) -> Site<'_> {
    Site {
        name,
        source: None,
        file: "",
        line: 0,
    }
}
