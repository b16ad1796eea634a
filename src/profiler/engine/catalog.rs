//! A profiler's kernels. Each is made once, and found again by a hash of what identifies it.

use std::panic;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use crate::filter::NameFilter;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::kernel_data::{KernelData, Origin, Role};
use super::names::{self, Names};
use super::recorder::Recorder;
use super::regions::{MAX_REGIONS, OTHER};
use super::source_dir::SourceDirs;
use super::stage::StageChoice;
use crate::event::{KernelInfo, MAX_TEXT};
use crate::executable::safe_file_name;
use crate::process::Inherited;
use crate::sink::tracy::Published;
use crate::text::clip;

/// Later kernels of one profiler are all recorded as one.
const MAX_KERNELS: usize = 1_000_000;

/// What makes a kernel the one that it is.
#[derive(Clone, Copy, Default)]
pub(super) struct Identity<'a> {
    /// `None` stands for `<file>#<line>`, which are then an identifier and an ordinal.
    pub(super) name: Option<&'a str>,
    pub(super) file: &'a str,
    pub(super) line: u32,
    pub(super) tag: &'a str,
    pub(super) source_hash: u64,
    pub(super) code_hash: u64,
}

impl<'a> Identity<'a> {
    fn named(name: &'a str) -> Self {
        Self {
            name: Some(name),
            ..Self::default()
        }
    }

    /// It is the same in every run, and on every machine.
    #[inline]
    fn id(&self, role: Role) -> u64 {
        let kind = (role as u64) << 33 | u64::from(self.name.is_none()) << 32;
        let numbers = [
            kind | u64::from(self.line),
            self.source_hash,
            self.code_hash,
        ];
        let numbers = numbers.map(u64::to_le_bytes);
        let texts = [self.name.unwrap_or(""), self.file, self.tag].map(str::as_bytes);
        let parts = texts.into_iter().chain([numbers.as_flattened()]);
        parts.fold(0, |hash, part| xxh3_64_with_seed(part, hash))
    }
}

/// What the final report says about the kernels that were loaded.
#[derive(Clone, Default)]
pub(super) struct Census {
    /// Those that share Tracy's overflow location.
    pub(super) overflowed: u64,
    /// Those that name a file whose text was not found, and the first such file.
    pub(super) without_text: u64,
    pub(super) missing_file: String,
    /// Those from an executable that name no file.
    pub(super) without_location: u64,
}

pub(crate) struct Catalog {
    pub(super) recorder: &'static Recorder,
    pub(super) filter: NameFilter,
    pub(super) stage: StageChoice,
    pub(super) source_dirs: SourceDirs,
    pub(super) cache_dir: Option<PathBuf>,
    pub(super) census: Inherited<Census>,
    pub(super) entries: Inherited<Entries>,
}

#[derive(Default)]
pub(super) struct Entries {
    by_id: HashMap<u64, &'static KernelData>,
    names: Names,
    regions: usize,
}

impl Catalog {
    /// A kernel, region or call that has a name and nothing else.
    #[track_caller]
    pub(crate) fn named(&self, name: &str, role: Role) -> &'static KernelData {
        let caller = panic::Location::caller();
        let origin = || Origin {
            identifier: None,
            source: self.publish_found(caller.file()).and_then(Result::ok),
            caller: Some(caller),
        };
        self.intern(Identity::named(name), role, origin).0
    }

    /// The one kernel of this identity, and whether this call made it.
    pub(super) fn intern(
        &self,
        identity: Identity<'_>,
        role: Role,
        origin: impl FnOnce() -> Origin,
    ) -> (&'static KernelData, bool) {
        let id = identity.id(role);
        if let Some(known) = (self.entries).read(|entries| entries.by_id.get(&id).copied()) {
            return (known, false);
        }
        let origin = origin();
        let (kernel, is_new, is_over_limit) = self.entries.write(|entries| {
            let stand_in = match role {
                _ if entries.by_id.contains_key(&id) => None,
                Role::Region if entries.regions >= MAX_REGIONS => Some(OTHER),
                Role::Launch if entries.by_id.len() >= MAX_KERNELS => Some("(other kernels)"),
                _ => None,
            };
            let identity = stand_in.map_or(identity, Identity::named);
            let origin = stand_in.map_or(origin, |_| Origin::default());
            let known = entries.by_id.get(&identity.id(role)).copied();
            let kernel = known.unwrap_or_else(|| self.add(entries, identity, role, origin));
            (kernel, known.is_none(), stand_in.is_some())
        });
        if is_over_limit && is_new {
            self.recorder.warnings.add(match role {
                Role::Region => format!("after {MAX_REGIONS} regions, new ones are called `other`"),
                _ => format!("after {MAX_KERNELS} kernels, new ones are recorded as one"),
            });
        }
        (kernel, is_new)
    }

    fn add(
        &self,
        entries: &mut Entries,
        identity: Identity<'_>,
        role: Role,
        origin: Origin,
    ) -> &'static KernelData {
        let Identity { file, line, .. } = identity;
        let kernel = &*Box::leak(Box::new(KernelData {
            recorder: self.recorder,
            role,
            is_excluded: true.into(),
            location: Default::default(),
            info: KernelInfo {
                index: entries.by_id.len() as u32,
                id: identity.id(role),
                name: (identity.name).map_or_else(|| format!("{file}#{line}").into(), Box::from),
                file: file.into(),
                line,
                tag: clip(identity.tag, MAX_TEXT).into(),
                is_region: role == Role::Region,
                ..KernelInfo::default()
            },
            origin,
        }));
        entries.by_id.insert(kernel.info.id, kernel);
        entries.regions += usize::from(role == Role::Region);
        if role == Role::Launch {
            let renamed = entries.names.add(kernel);
            renamed.into_iter().for_each(|it| self.apply_filter(it));
        }
        self.apply_filter(kernel);
        kernel
    }

    /// Decides whether a kernel is recorded, by the names that it has now.
    fn apply_filter(&self, kernel: &'static KernelData) {
        let (info, origin) = (&kernel.info, &kernel.origin);
        // A name that the statistics of an earlier run showed may be one that it has yet to get.
        let possible = || {
            names::with_identifier(kernel)
                .into_iter()
                .chain([names::with_hash(kernel)])
        };
        let names = [&info.name, info.label(), info.distinct_name()];
        let is_in =
            kernel.role != Role::Launch || self.filter.admits(&names, || possible().collect());
        if let Some(tracy) = self.recorder.tracy.filter(|_| is_in) {
            kernel.location.get_or_init(|| {
                let caller = origin.caller.map(|caller| (caller.file(), caller.line()));
                let (file, line) = caller.unwrap_or((&info.file, info.line));
                let location = tracy.location(info.label(), origin.source, file, line);
                let overflowed = u64::from(location.is_overflow());
                self.census.write(|census| census.overflowed += overflowed);
                location
            });
        }
        kernel.is_excluded.store(!is_in, Relaxed);
    }

    /// Makes Tracy's copy of a file. `None` means that there is no viewer to make one for, and an error
    /// that the user has been told why there is none.
    pub(super) fn publish(&self, path: &str, content: &[u8]) -> Publication {
        let warn = |warning: String| self.recorder.warnings.add(warning);
        let (name, cache_dir) = (safe_file_name(path), self.cache_dir.as_deref());
        let published = (self.recorder.tracy?).publish(cache_dir, &name, content, &warn)?;
        Some(published.map_err(|error| {
            warn(format!(
                "zones have no source, because the cache cannot be written ({error}); \
                 KERNELSCOPE_CACHE_DIR moves it"
            ));
        }))
    }

    /// The same for a file under `SOURCE_DIR`. `None` may also mean that it is not there.
    pub(super) fn publish_found(&self, path: &str) -> Publication {
        self.recorder.tracy?;
        let warn = |warning: String| self.recorder.warnings.add(warning);
        match self.source_dirs.read(path)? {
            Ok(content) => {
                crate::executable::encoding_warning(path, &content).map(warn);
                self.publish(path, &content)
            }
            Err(error) => {
                warn(format!("SOURCE_DIR: cannot read {path}: {error}"));
                Some(Err(()))
            }
        }
    }
}

pub(super) type Publication = Option<Result<&'static Published, ()>>;
