//! Turns an executable into kernels: publishes its sources, and names and places each export.

use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::{Catalog, Identity, Publication};
use crate::executable::{Executable, Export, Location};
use crate::profiler::engine::launch::kernel_data::{KernelData, Origin, Role};
use crate::profiler::engine::launch::listeners::SINKS;

/// One executable's kernels.
pub(crate) struct Loaded {
    catalog: &'static Catalog,
    pub(crate) identifier: Arc<str>,
    /// What is added to the name of a kernel that has a namesake. It is usually the identifier.
    distinction: Arc<str>,
    by_ordinal: Vec<&'static KernelData>,
    by_name: HashMap<Box<str>, &'static KernelData>,
}

impl Loaded {
    fn empty(catalog: &'static Catalog, identifier: &str) -> Self {
        let identifier = Arc::from(identifier);
        Self {
            catalog,
            distinction: Arc::clone(&identifier),
            identifier,
            by_ordinal: Vec::new(),
            by_name: HashMap::default(),
        }
    }

    #[inline]
    pub(crate) fn by_ordinal(&self, ordinal: usize) -> &'static KernelData {
        let known = self.by_ordinal.get(ordinal).copied();
        known.unwrap_or_else(|| self.fallback(None, ordinal))
    }

    #[inline]
    pub(crate) fn by_name(&self, name: &str) -> &'static KernelData {
        let known = self.by_name.get(name).copied();
        known.unwrap_or_else(|| self.fallback(Some(name), 0))
    }

    #[cold]
    fn fallback(&self, name: Option<&str>, ordinal: usize) -> &'static KernelData {
        let identity = self.unplaced(name, ordinal);
        (self
            .catalog
            .intern(identity, Role::Launch, || self.origin()))
        .0
    }

    /// The identifier and the ordinal stand in for a file and a line.
    fn unplaced<'a>(&'a self, name: Option<&'a str>, ordinal: usize) -> Identity<'a> {
        Identity {
            name,
            file: &self.identifier,
            line: ordinal.try_into().unwrap_or(u32::MAX),
            ..Identity::default()
        }
    }

    fn origin(&self) -> Origin {
        Origin {
            identifier: Some(Arc::clone(&self.distinction)),
            ..Origin::default()
        }
    }

    fn add(&mut self, export: &Export, is_alone: bool, place: Option<(&Location, File)>) {
        let identifier = &*self.identifier;
        let name = match export.name() {
            // Nearly every shader's entry point is called this.
            Some("main") if is_alone && !identifier.is_empty() => identifier.to_owned(),
            Some(name) => name.to_owned(),
            None => format!("{identifier}#{}", export.ordinal()),
        };
        let mut identity = Identity {
            tag: export.tag().unwrap_or(""),
            code_hash: export.code_hash(),
            ..self.unplaced(Some(&name), export.ordinal())
        };
        if let Some((at, file)) = place {
            (identity.file, identity.line) = (at.file(), at.line());
            identity.source_hash = file.hash.unwrap_or(0);
        }
        let origin = || Origin {
            source: place.and_then(|(_, file)| file.copy?.ok()),
            ..self.origin()
        };
        let (kernel, is_new) = self.catalog.intern(identity, Role::Launch, origin);
        if is_new && kernel.is_for_tracy() {
            let census = &self.catalog.census;
            match place {
                // A copy is the driver's work, and has no source to miss.
                None if export.tag() == Some("copy") => {}
                None => census.count_without_file(),
                Some((at, file)) if file.is_missing() => census.count_without_text(at.file()),
                Some(_) => {}
            }
        }
        self.by_ordinal.push(kernel);
        let keys = [Some(&*name), export.name(), export.entry_point()];
        for key in keys.into_iter().flatten() {
            self.by_name.entry(key.into()).or_insert(kernel);
        }
    }
}

impl Catalog {
    pub(crate) fn load(&'static self, given: &str, executable: &Executable) -> Arc<Loaded> {
        self.load_variant(given, None, executable)
    }

    /// A `variant` tells the kernels from their namesakes in place of the identifier, and is no part of
    /// their identity.
    pub(crate) fn load_variant(
        &'static self,
        given: &str,
        variant: Option<&str>,
        executable: &Executable,
    ) -> Arc<Loaded> {
        let (recorder, identifier) = (self.recorder, executable.identifier().unwrap_or(given));
        let warn = |warning: String| recorder.warnings.add(warning);
        for warning in executable.warnings() {
            warn(format!("{given}: {warning}"));
        }
        let zone = (recorder.tracy).and_then(|tracy| tracy.begin_load(identifier));
        let mut files = Files::publish(self, executable);
        let mut loaded = Loaded::empty(self, identifier);
        if let Some(variant) = variant {
            loaded.distinction = variant.into();
        }
        for export in executable.exports() {
            loaded.add(
                export,
                executable.exports().len() == 1,
                files.choose(export),
            );
        }
        for file in files.embedded.iter().chain(files.on_disk.values()) {
            if let (Some(tracy), Some(Ok(copy))) = (recorder.tracy, file.copy) {
                tracy.announce(copy, file.first_line.unwrap_or(1), &warn);
            }
        }
        drop(zone);
        if recorder.listeners.get().any(SINKS) {
            (recorder.outlets).call(|sink| sink.executable(identifier, executable), warn);
        }
        Arc::new(loaded)
    }

    /// For an executable that could not be parsed, whose kernels all get their fallbacks.
    pub(crate) fn load_unreadable(
        &'static self,
        identifier: &str,
        error: &dyn fmt::Display,
    ) -> Arc<Loaded> {
        self.recorder.warnings.add(format_args!(
            "{identifier}: its kernels have no debug info: {error}"
        ));
        Arc::new(Loaded::empty(self, identifier))
    }
}

/// A file that an executable embeds or names.
#[derive(Clone, Copy, Default)]
struct File {
    /// The hash of its text, if that is embedded. What is on the disk is no part of a kernel's identity.
    hash: Option<u64>,
    copy: Publication,
    /// The line of the first kernel in it.
    first_line: Option<u32>,
}

impl File {
    fn is_missing(&self) -> bool {
        self.hash.is_none() && self.copy.is_none()
    }
}

/// One executable's files.
struct Files<'a> {
    catalog: &'a Catalog,
    executable: &'a Executable,
    embedded: Vec<File>,
    on_disk: IndexMap<&'a str, File>,
}

impl<'a> Files<'a> {
    fn publish(catalog: &'a Catalog, executable: &'a Executable) -> Self {
        let embedded = executable.sources().iter().map(|source| File {
            hash: Some(xxh3_64(source.content())),
            copy: catalog.publish(source.path(), source.content()),
            first_line: None,
        });
        Self {
            catalog,
            executable,
            embedded: embedded.collect(),
            on_disk: IndexMap::new(),
        }
    }

    fn file_of(&mut self, location: &'a Location) -> File {
        let find = || File {
            copy: self.catalog.publish_found(location.file()),
            ..File::default()
        };
        let file = match self.executable.source_index(location) {
            Some(index) => &mut self.embedded[index],
            None => self.on_disk.entry(location.file()).or_insert_with(find),
        };
        file.first_line.get_or_insert(location.line());
        *file
    }

    /// Publishes every file that `export` names, and picks the place that its zones point at: the
    /// first of the chosen stages that has text, else the first of them, else the main location.
    fn choose(&mut self, export: &'a Export) -> Option<(&'a Location, File)> {
        let choice = &self.catalog.stage;
        let mut place = |location: Option<&'a Location>| {
            let location = location.filter(|location| !location.file().is_empty())?;
            Some((location, self.file_of(location)))
        };
        let main = place(export.location());
        let stages = export.stages().iter();
        let stages = stages.filter_map(|it| place(it.location()).filter(|_| choice.matches(it)));
        stages.min_by_key(|(_, file)| file.is_missing()).or(main)
    }
}
