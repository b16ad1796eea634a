//! The executable itself, whichever way it was made.

use std::collections::HashMap;

use super::source::encoding_warning;
use super::{Export, Format, SourceFile};

/// A set of kernels, and the source files embedded with them.
#[derive(Clone, Debug)]
pub struct Executable {
    pub(super) format: Format,
    pub(super) identifier: Option<String>,
    pub(super) exports: Vec<Export>,
    pub(super) sources: Vec<SourceFile>,
    pub(super) warnings: Vec<String>,
}

impl Executable {
    /// Numbers the exports, and ties each location to the first source with its path.
    pub(super) fn new(format: Format, mut exports: Vec<Export>, sources: Vec<SourceFile>) -> Self {
        let by_path = index_by_path(&sources);
        for (ordinal, export) in exports.iter_mut().enumerate() {
            export.ordinal = ordinal;
            for location in export.locations_mut().filter(|l| l.source.is_none()) {
                location.source = by_path.get(location.file()).copied();
            }
        }
        let warnings = sources
            .iter()
            .filter_map(|file| encoding_warning(file.path(), file.content()));
        Self {
            format,
            identifier: None,
            exports,
            warnings: warnings.collect(),
            sources,
        }
    }

    /// The format that this was read from. For a module, that of its first executable.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The executable's own name inside an IREE module.
    ///
    /// A bare executable has none, and neither have several that were joined.
    pub fn identifier(&self) -> Option<&str> {
        self.identifier.as_deref()
    }

    /// The kernels, indexed by ordinal.
    pub fn exports(&self) -> &[Export] {
        &self.exports
    }

    /// The embedded and attached source files.
    pub fn sources(&self) -> &[SourceFile] {
        &self.sources
    }

    /// What was left out or ignored on the way here, and why.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Which of [`sources`](Self::sources) one of this executable's locations names.
    #[cfg_attr(not(feature = "measure"), allow(dead_code))]
    pub(crate) fn source_index(&self, location: &super::Location) -> Option<usize> {
        location.source.filter(|&index| index < self.sources.len())
    }
}

/// The index of the first source that has each path.
pub(super) fn index_by_path(sources: &[SourceFile]) -> HashMap<&str, usize> {
    let indexed = sources.iter().enumerate().rev();
    indexed.map(|(index, file)| (file.path(), index)).collect()
}
