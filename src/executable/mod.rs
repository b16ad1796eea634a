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

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use budget::Budget;
use kind::Kind;

pub use builder::ExecutableBuilder;
pub use error::{ParseError, VerifyError};
pub use export::{Export, Location, Stage};
pub use format::Format;
#[cfg(feature = "iree")]
pub use iree::{Entry, Module, Pipeline};
pub use source::SourceFile;
pub(crate) use source::{encoding_warning, safe_file_name};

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
        let bytes = match kind {
            // Compilers return a C string, and a driver reads no further than its terminator.
            Kind::Ptx => bytes.split(|&byte| byte == 0).next().unwrap_or_default(),
            _ => bytes,
        };
        let mut executable = match kind {
            Kind::Spirv => spirv::parse(bytes, budget),
            Kind::Ptx => ptx::parse(bytes, budget),
            #[cfg(feature = "iree")]
            _ => iree::parse(kind, bytes, budget),
            #[cfg(not(feature = "iree"))]
            _ => Err(ParseError::new(
                "this looks like IREE's output, which needs kernelscope's `iree` feature",
            )),
        }?;
        if kind != Kind::Module {
            executable.hash_code(bytes);
        }
        Ok(executable)
    }

    /// A kernel may use any function or constant in its file, so all of the file is its code.
    fn hash_code(&mut self, file: &[u8]) {
        let seed = xxh3_64(file);
        for export in &mut self.exports {
            export.code_hash = xxh3_64_with_seed(&(export.ordinal as u64).to_le_bytes(), seed);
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
    pub(crate) fn source_index(&self, location: &Location) -> Option<usize> {
        location.source.filter(|&index| index < self.sources.len())
    }
}

/// The index of the first source that has each path.
fn index_by_path(sources: &[SourceFile]) -> HashMap<&str, usize> {
    let indexed = sources.iter().enumerate().rev();
    indexed.map(|(index, file)| (file.path(), index)).collect()
}

#[cfg(test)]
mod tests {
    use super::{Executable, Export};

    #[test]
    fn the_code_hash_follows_the_code_alone() {
        let hashes = |text: &str| {
            let executable = Executable::parse(text.as_bytes()).unwrap();
            let executable = executable.with_source("k.cu", "__global__ void k() {}");
            Vec::from_iter(executable.exports().iter().map(Export::code_hash))
        };
        let ptx = ".version 8.0\n.entry k() { ret; }\n.entry other() { ret; }";
        assert_eq!(hashes(ptx), hashes(&format!("{ptx}\0")));
        assert_ne!(hashes(ptx)[0], hashes(ptx)[1]);
        assert_ne!(hashes(ptx)[0], hashes(&ptx.replacen("ret", "exit", 1))[0]);
        assert_eq!(Export::new("k").code_hash(), 0);
    }

    #[cfg(not(feature = "iree"))]
    #[test]
    fn an_iree_file_names_the_feature_that_it_needs() {
        let error = Executable::parse(b"\x08\0\0\0CDA1").unwrap_err();
        assert!(error.to_string().contains("`iree` feature"), "{error}");
    }
}
