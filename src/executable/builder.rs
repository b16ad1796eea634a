//! Executables that the caller describes, or adds to.

use std::collections::HashSet;

use super::data::index_by_path;
use super::definitions::Definitions;
use super::export::{Evidence, Placement};
use super::source::{encoding_warning, last_component};
use super::{Executable, Export, Format, Location, SourceFile, Stage};

/// Describes kernels and their source by hand. See [`Executable::builder`].
#[derive(Clone, Debug, Default)]
#[must_use = "call `build` to get the executable"]
pub struct ExecutableBuilder {
    exports: Vec<Export>,
    sources: Vec<SourceFile>,
}

impl ExecutableBuilder {
    /// Embeds a source file, usually from `include_str!`. The path need not exist on disk.
    pub fn source(mut self, path: impl Into<String>, content: impl AsRef<[u8]>) -> Self {
        self.sources.push(SourceFile::new(path, content.as_ref()));
        self
    }

    /// Adds a kernel. Ordinals follow the order of these calls.
    pub fn export(mut self, export: Export) -> Self {
        self.exports.push(export);
        self
    }

    /// Finds the line of each kernel that was given none, reading each source once.
    ///
    /// The search knows Rust, C, C++, CUDA, Metal, GLSL, WGSL, Python and MLIR. It passes over
    /// comments and strings, expands C's macros, and prefers a definition to a declaration, and
    /// that to a call.
    pub fn build(mut self) -> Executable {
        // An export may have been cloned from another executable.
        for location in self.exports.iter_mut().flat_map(Export::locations_mut) {
            location.source = None;
        }
        let open = |export: &Export| export.placement == Placement::Open;
        if self.exports.iter().any(open) {
            let definitions = Definitions::scan(&self.sources, &self.exports);
            let by_path = index_by_path(&self.sources);
            for export in self.exports.iter_mut().filter(|export| open(export)) {
                let file = match &export.location {
                    Some(location) => match by_path.get(location.file()) {
                        Some(&index) => Some(index),
                        None => continue,
                    },
                    None => None,
                };
                if let Some(found) = definitions.find(export, file) {
                    let path = self.sources[found.file].path();
                    export.location = Some(Location::new(path, found.line));
                    export.placement = Placement::Found(found.evidence);
                }
            }
        }
        Executable::new(Format::Custom, self.exports, self.sources)
    }
}

impl Executable {
    /// Starts to describe kernels that no compiler described, such as Rust functions.
    pub fn builder() -> ExecutableBuilder {
        ExecutableBuilder::default()
    }

    /// Sets the name that one kernel's zones show. It can still be found by its entry point.
    ///
    /// An ordinal that does not exist adds to [`warnings`](Self::warnings).
    #[must_use]
    pub fn with_export_name(mut self, ordinal: usize, name: impl Into<String>) -> Self {
        let (name, count) = (name.into(), self.exports.len());
        match self.exports.get_mut(ordinal) {
            Some(export) => {
                let previous = std::mem::replace(&mut export.name, name);
                if export.entry_point.is_empty() {
                    export.entry_point = previous;
                }
            }
            None => self.warnings.push(format!(
                "export {ordinal} cannot be named {name:?}: the export count is {count}"
            )),
        }
        self
    }

    /// Attaches source text that the compiler did not embed, such as the CUDA C behind some PTX.
    ///
    /// Locations that name `path` now show this text. If none does, so do those with the same
    /// file name that had no text. A kernel that is still without source is looked for in it.
    /// WGSL is its own source, so attaching that text again only gives it a path.
    #[must_use]
    pub fn with_source(mut self, path: impl Into<String>, content: impl AsRef<[u8]>) -> Self {
        let file = SourceFile::new(path, content.as_ref());
        let replaces = |old: &SourceFile| {
            old.path() == file.path()
                || self.format == Format::Wgsl && old.content() == file.content()
        };
        let index = self.sources.iter().position(replaces);
        let index = index.unwrap_or(self.sources.len());
        self.warnings
            .extend(encoding_warning(file.path(), file.content()));
        self.point_locations_at(&file, index);
        self.place_exports_in(&file, index);
        match self.sources.get_mut(index) {
            Some(previous) => *previous = file,
            None => self.sources.push(file),
        }
        self
    }

    fn point_locations_at(&mut self, file: &SourceFile, index: usize) {
        let locations = self.exports.iter_mut().flat_map(Export::locations_mut);
        let (mut matches, others): (Vec<_>, Vec<_>) =
            locations.partition(|l| l.file == file.path());
        if matches.is_empty() {
            let name = last_component(file.path());
            matches = others;
            matches.retain(|l| l.source.is_none() && last_component(&l.file) == name);
        }
        for location in matches {
            location.source = Some(index);
        }
    }

    fn place_exports_in(&mut self, file: &SourceFile, index: usize) {
        let definitions = Definitions::scan(std::slice::from_ref(file), &self.exports);
        let found: Vec<_> = self
            .exports
            .iter()
            .map(|export| definitions.find(export, None))
            .collect();
        // Where a kernel turns up on its recorded line, this is the recorded file under another
        // name, such as NVRTC's `default_program`. The compiler's lines then beat ours.
        let aliases = self
            .exports
            .iter()
            .zip(&found)
            .filter_map(|(export, found)| {
                let recorded = export.recorded_without_text()?;
                (recorded.line == found.as_ref()?.line).then(|| recorded.file.clone())
            });
        let aliases: HashSet<String> = aliases.collect();

        for (export, found) in self.exports.iter_mut().zip(found) {
            let alias = export
                .recorded_without_text()
                .filter(|l| aliases.contains(&l.file));
            let line = match (alias, found) {
                (Some(recorded), _) => recorded.line,
                (None, Some(found)) if export.yields_to(found.evidence, index) => {
                    export.placement = Placement::Found(found.evidence);
                    found.line
                }
                _ => continue,
            };
            let mut location = Location::new(file.path(), line);
            location.source = Some(index);
            export.set_source_location(location, self.format);
        }
    }
}

impl Export {
    fn recorded_without_text(&self) -> Option<&Location> {
        self.location()
            .filter(|l| self.placement == Placement::Given && l.source.is_none())
    }

    /// Whether what was found in source number `index` is better than the present location.
    fn yields_to(&self, found: Evidence, index: usize) -> bool {
        match (self.placement, self.location()) {
            (Placement::Open, _) | (_, None) => true,
            (Placement::Found(evidence), Some(old)) => {
                found > evidence || old.source == Some(index)
            }
            (Placement::Given, Some(old)) => old.source.is_none() && found >= Evidence::Definition,
        }
    }

    /// Sets the main location, with what follows from it in formats that IREE did not write.
    pub(super) fn set_source_location(&mut self, location: Location, format: Format) {
        if matches!(format, Format::Ptx | Format::Fatbin) && !self.stages.is_empty() {
            // The PTX is a stage, and zones point at the first one.
            self.stages.retain(|stage| stage.name != "source");
            let (name, location) = ("source".into(), Some(location.clone()));
            self.stages.insert(0, Stage { name, location });
        }
        if matches!(format, Format::Spirv | Format::Wgsl) {
            self.name_main_after(&location.file);
        }
        self.location = Some(location);
    }

    /// Names a shader that is called nothing but `main` after a file.
    pub(super) fn name_main_after(&mut self, path: &str) {
        if self.name.is_empty() && self.entry_point == "main" {
            self.name = distinctive_stem(path).unwrap_or_default().into();
        }
    }
}

/// A shader's file name without its extensions, unless that says as little as `main` does.
fn distinctive_stem(path: &str) -> Option<&str> {
    const LANGUAGES: [&str; 8] = ["glsl", "hlsl", "wgsl", "slang", "comp", "cs", "cl", "rs"];
    const COMMON: [&str; 7] = ["main", "shader", "kernel", "compute", "stdin", "lib", ""];
    let mut stem = last_component(path);
    while let Some((rest, extension)) = stem.rsplit_once('.')
        && LANGUAGES.contains(&extension)
    {
        stem = rest;
    }
    Some(stem).filter(|stem| !COMMON.iter().any(|name| name.eq_ignore_ascii_case(stem)))
}
