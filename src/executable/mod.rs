//! Compiled kernels as plain data: their names, lines and source text.
//!
//! [`Executable::parse`] reads what a compiler wrote, and [`Executable::builder`] describes
//! kernels that have no such file. Either way everything is copied, so the result outlives the
//! bytes that it came from.
//!
//! ```
//! use kernelscope::executable::{Executable, Export};
//!
//! let executable = Executable::builder()
//!     .source("kernels.rs", "// Doubles each element.\nfn double(x: &mut [f32]) {}\n")
//!     .export(Export::new("double").in_file("kernels.rs"))
//!     .build();
//! assert_eq!(executable.exports()[0].location().unwrap().line(), 2);
//! ```

mod budget;
mod builder;
mod definitions;
mod demangle;
mod error;
mod export;
mod format;
#[cfg(feature = "iree")]
mod iree;
mod kind;
mod ptx;
mod source;
mod spirv;
mod verify;

use std::collections::HashMap;

use budget::Budget;
use kind::Kind;

pub use builder::ExecutableBuilder;
pub use error::{ParseError, VerifyError};
pub use export::{Export, Location, Stage};
pub use format::Format;
#[cfg(feature = "run")]
pub use iree::Pipeline;
#[cfg(feature = "iree")]
pub use iree::{Entry, Module};
pub use source::SourceFile;
pub(crate) use source::safe_file_name;

/// A set of kernels, and the source files embedded with them.
#[derive(Clone, Debug)]
pub struct Executable {
    format: Format,
    identifier: Option<String>,
    exports: Vec<Export>,
    sources: Vec<SourceFile>,
    warnings: Vec<String>,
}

impl Executable {
    /// Reads an executable of any [`Format`], recognised by its bytes. No code in it is run.
    ///
    /// The executables of an IREE module (`.vmfb`) are joined, with their exports numbered on in
    /// file order. One that cannot be read is left out, and named in [`warnings`](Self::warnings).
    ///
    /// # Errors
    ///
    /// The bytes are damaged, hold no kernels that can be read, or are IREE's and the `iree`
    /// feature is off.
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        let mut executable = Self::parse_within(bytes, &mut Budget::new(bytes.len(), 1))?;
        if Kind::of(bytes) != Kind::Module {
            // The caller's name for a bare library says more than the one in its header.
            executable.identifier = None;
        }
        Ok(executable)
    }

    fn parse_within(bytes: &[u8], budget: &mut Budget) -> Result<Self, ParseError> {
        let kind = Kind::of(bytes);
        if let Some(error) = kind.refusal(bytes) {
            return Err(error);
        }
        if kind != Kind::Module {
            budget::check_size(bytes.len() as u64)?;
        }
        match kind {
            Kind::Spirv => spirv::parse(bytes, budget),
            Kind::Ptx => ptx::parse(bytes, budget),
            #[cfg(feature = "iree")]
            _ => iree::parse(kind, bytes, budget),
            #[cfg(not(feature = "iree"))]
            _ => Err(ParseError::new(
                "this looks like IREE's output, which needs kernelscope's `iree` feature",
            )),
        }
    }

    /// Starts to describe kernels that no compiler described, such as Rust functions.
    pub fn builder() -> ExecutableBuilder {
        ExecutableBuilder::default()
    }

    /// Numbers the exports, and ties each location to the first source with its path.
    fn new(format: Format, mut exports: Vec<Export>, sources: Vec<SourceFile>) -> Self {
        let by_path = index_by_path(&sources);
        for (ordinal, export) in exports.iter_mut().enumerate() {
            export.ordinal = ordinal;
            for location in export.locations_mut().filter(|l| l.source.is_none()) {
                location.source = by_path.get(location.file()).copied();
            }
        }
        Self {
            format,
            identifier: None,
            exports,
            sources,
            warnings: Vec::new(),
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
    pub(crate) fn source_index(&self, location: &Location) -> Option<usize> {
        location.source.filter(|&index| index < self.sources.len())
    }
}

/// The index of the first source that has each path.
fn index_by_path(sources: &[SourceFile]) -> HashMap<&str, usize> {
    let indexed = sources.iter().enumerate().rev();
    indexed.map(|(index, file)| (file.path(), index)).collect()
}

#[cfg(all(test, not(feature = "iree")))]
mod tests {
    #[test]
    fn an_iree_file_names_the_feature_that_it_needs() {
        let error = super::Executable::parse(b"\x08\0\0\0CDA1").unwrap_err();
        assert!(error.to_string().contains("`iree` feature"), "{error}");
    }
}
