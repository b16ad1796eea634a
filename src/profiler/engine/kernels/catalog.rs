//! A profiler's kernels. Each is made once, and found again by a hash of what identifies it.

use std::panic;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::filter::NameFilter;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::names::{self, Names};
use super::source_dir::SourceDirs;
use super::stage::StageChoice;
use crate::event::{KernelInfo, MAX_TEXT};
use crate::executable::{display_name, safe_file_name};
use crate::process::Inherited;
use crate::profiler::engine::launch::kernel_data::{KernelData, Origin, Role};
use crate::profiler::engine::launch::recorder::Recorder;
use crate::profiler::engine::launch::regions::{MAX_REGIONS, OTHER};
use crate::sink::tracy::{Census, Published};
use crate::text::clip;

/// Once a profiler has this many kernels, all further ones are recorded as one.
const MAX_KERNELS: usize = 1_000_000;

/// Two exports are the same kernel if all of this is equal.
#[derive(Clone, Copy, Default)]
pub(super) struct Identity<'a> {
    /// Without a name, `file` and `line` hold an identifier and an ordinal, and name it `<file>#<line>`.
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

    /// A hash of the identity, which is the same in every run and on every machine.
    #[inline]
    fn id(&self, role: Role) -> u64 {
        let kind = role.number() << 33 | u64::from(self.name.is_none()) << 32;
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

pub(crate) struct Catalog {
    pub(crate) recorder: &'static Recorder,
    pub(crate) filter: NameFilter,
    pub(crate) stage: StageChoice,
    pub(crate) source_dirs: SourceDirs,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) census: Census,
    pub(crate) entries: Inherited<Entries>,
    /// Whether a kernel's name for Tracy and the trace is chosen at its first launch, and not at load.
    pub(crate) fixes_names_late: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Entries {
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

    /// A kernel that is known only by its symbol and a hash of its code. The hash stands in for its file.
    pub(crate) fn of_symbol(&self, symbol: &str, code_hash: u64) -> &'static KernelData {
        let (name, file) = (display_name(symbol), format!("{code_hash:016x}"));
        let identity = Identity {
            file: &file,
            // Overloads differ only in their symbols.
            code_hash: xxh3_64_with_seed(symbol.as_bytes(), code_hash),
            ..Identity::named(&name)
        };
        self.intern(identity, Role::Launch, Origin::default).0
    }

    pub(crate) fn fix_names_late(&self) {
        self.fixes_names_late.store(true, Relaxed);
    }

    /// If names are fixed late, gives a kernel that is about to be launched the one that it will keep.
    #[inline]
    pub(crate) fn fix_name(&self, kernel: &'static KernelData) {
        if self.awaits_name(kernel) && std::ptr::eq(kernel.recorder, self.recorder) {
            self.entries.write(|_| {
                kernel.info.fix_label();
                self.apply_filter(kernel);
            });
        }
    }

    #[inline]
    fn awaits_name(&self, kernel: &KernelData) -> bool {
        self.fixes_names_late.load(Relaxed)
            && kernel.role == Role::Launch
            && kernel.info.fixed_label().is_none()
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
            has_warned: false.into(),
            info: KernelInfo {
                index: entries.by_id.len() as u32,
                id: identity.id(role),
                name: (identity.name).map_or_else(|| format!("{file}#{line}").into(), Box::from),
                file: file.into(),
                line,
                tag: clip(identity.tag, MAX_TEXT).into(),
                is_region: role == Role::Region,
                is_call: role == Role::Call,
                ..KernelInfo::default()
            },
            origin,
        }));
        entries.by_id.insert(kernel.info.id, kernel);
        entries.regions += usize::from(role == Role::Region);
        if role == Role::Launch {
            let renamed = entries
                .names
                .add(kernel, self.fixes_names_late.load(Relaxed));
            renamed.into_iter().for_each(|it| self.apply_filter(it));
        }
        self.apply_filter(kernel);
        kernel
    }

    /// Decides whether a kernel is recorded, by the names that it has now.
    fn apply_filter(&self, kernel: &'static KernelData) {
        let (info, origin) = (&kernel.info, &kernel.origin);
        // Users copy names from an earlier run's table, so the filter also sees the suffixed names that
        // the kernel will get if a namesake is loaded later.
        let possible = || {
            names::with_identifier(kernel)
                .into_iter()
                .chain([names::with_hash(kernel)])
        };
        let names = [&info.name, info.label(), info.distinct_name()];
        let is_in =
            kernel.role != Role::Launch || self.filter.admits(&names, || possible().collect());
        if let Some(tracy) = (self.recorder.tracy).filter(|_| is_in && !self.awaits_name(kernel)) {
            kernel.location.get_or_init(|| {
                let caller = origin.caller.map(|caller| (caller.file(), caller.line()));
                let (file, line) = caller.unwrap_or((&info.file, info.line));
                let location = tracy.location(info, origin.source, file, line);
                self.census.count_location(location);
                location
            });
        }
        kernel.is_excluded.store(!is_in, Relaxed);
    }

    /// Makes Tracy's copy of a file, or warns the user why it cannot. `None` means that Tracy is not in use.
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

    /// Looks for a file under `SOURCE_DIR`, and makes Tracy's copy of it. `None` means that it is not
    /// there, or that Tracy is not in use.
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

/// Tracy's copy of a file. `Some(Err(()))` means that making it failed, and that the user has been told.
pub(super) type Publication = Option<Result<&'static Published, ()>>;
