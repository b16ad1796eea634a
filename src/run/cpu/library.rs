//! Loading a library, and looking up its exports.

use std::collections::HashMap;
use std::fmt;
use std::ptr::null;

use super::dispatch::LocalMemory;
use super::image::Image;
use super::imports::{ImportTable, Provider};
use super::tables::Tables;
use super::{Dispatch, ExportInfo, Import, abi, processor};
use crate::executable::Executable;
use crate::run::{Error, ErrorKind};
use crate::{Kernels, Profiler};

/// Loads a [`Library`] that needs executable constants or imports, or that is not to be verified.
pub struct Loader<'a> {
    constants: Vec<u32>,
    provider: Provider<'a>,
    verify: bool,
}

impl<'a> Loader<'a> {
    /// No executable constants and no imports, with verification on.
    pub fn new() -> Self {
        Self {
            constants: Vec::new(),
            provider: Box::new(|_| None),
            verify: true,
        }
    }

    /// Sets the executable constants, which every dispatch sees.
    #[must_use]
    pub fn constants(mut self, constants: &[u32]) -> Self {
        self.constants = constants.to_vec();
        self
    }

    /// Sets the provider that is asked for each import, by name.
    ///
    /// The `?` that marks an optional import is not part of its name. `None` is an error for a
    /// required import, and leaves an optional one null.
    #[must_use]
    pub fn imports(mut self, provider: impl FnMut(&str) -> Option<Import> + 'a) -> Self {
        self.provider = Box::new(provider);
        self
    }

    /// Turns verification on or off.
    ///
    /// It checks that the executable constants are as many as the library requires, that every
    /// export has a name and (from ABI 5) attributes, and that none takes more than 64 constants
    /// or 64 bindings.
    #[must_use]
    pub fn verify(mut self, verify: bool) -> Self {
        self.verify = verify;
        self
    }

    /// Loads an embedded or system ELF library, and registers its kernels and sources with
    /// `profiler` under `identifier`. `bytes` may be freed afterwards.
    ///
    /// # Errors
    ///
    /// | Kind | Cause |
    /// |---|---|
    /// | [`InvalidExecutable`](ErrorKind::InvalidExecutable) | not an IREE CPU library, or one that fails verification |
    /// | [`Unsupported`](ErrorKind::Unsupported) | another architecture, an unknown ABI version or a sanitizer |
    /// | [`InvalidArgument`](ErrorKind::InvalidArgument) | the wrong number of executable constants |
    /// | [`MissingImport`](ErrorKind::MissingImport) | a required import that the provider lacks |
    ///
    /// # Safety
    ///
    /// - The library's code runs in this process. It must be trusted, and follow IREE's ABI.
    /// - Each import must take the parameters that the library passes to it. It and its context
    ///   must stay valid while the library lives, on every thread that dispatches.
    /// - Without verification, the constants must be at least as many as the library reads.
    pub unsafe fn load(
        mut self,
        profiler: &Profiler,
        identifier: &str,
        bytes: &[u8],
    ) -> Result<Library, Error> {
        // SAFETY: the caller trusts the library.
        let image = unsafe { Image::open(bytes) }?;
        // Boxed, because the library may keep the address that its query was given.
        let mut environment = Box::new(abi::Environment {
            constants: self.constants.as_ptr(),
            import_thunk: None,
            import_functions: null(),
            import_contexts: null(),
            processor: processor::data(),
        });
        // SAFETY: `image` is loaded, and the caller vouches for its ABI.
        let tables = unsafe { Tables::read(image.query()?, &environment) }?;
        if self.verify {
            tables.verify(self.constants.len())?;
        }

        let mut imports = ImportTable::default();
        if !tables.imports.is_empty() {
            let zone = profiler.region("resolve imports").zone().text(&identifier);
            imports = zone.run(|| ImportTable::resolve(&tables.imports, &mut self.provider))?;
            imports.install(&mut environment);
        }

        // Reversed, so that the first of two exports with one name wins.
        let named = tables.exports.iter().rev();
        let ordinals = named.filter_map(|export| Some((export.name.clone()?, export.ordinal)));
        Ok(Library {
            kernels: profiler.load_with(identifier, || Executable::parse(bytes)),
            ordinals: ordinals.collect(),
            local_memory: LocalMemory::for_exports(&tables.exports),
            version: tables.version,
            exports: tables.exports,
            environment,
            _constants: self.constants,
            _imports: imports,
            _image: image,
        })
    }
}

impl Default for Loader<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Loader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("constants", &self.constants)
            .field("verify", &self.verify)
            .finish_non_exhaustive()
    }
}

/// An IREE CPU library that is loaded into this process. Dropping it unloads the code.
#[derive(Debug)]
pub struct Library {
    version: u32,
    exports: Vec<ExportInfo>,
    ordinals: HashMap<String, usize>,
    kernels: Kernels,
    local_memory: LocalMemory,
    environment: Box<abi::Environment>,
    // The environment and the exports point into these.
    _constants: Vec<u32>,
    _imports: ImportTable,
    _image: Image,
}

// SAFETY: the raw pointers lead to tables that the library owns and never changes, and to import
// contexts, which the caller of `Loader::load` keeps valid on every thread that dispatches.
unsafe impl Send for Library {}
// SAFETY: as for `Send`. The ABI lets a kernel run on many threads at once.
unsafe impl Sync for Library {}

impl Library {
    /// Loads and verifies a library that needs no executable constants and no imports.
    ///
    /// # Errors
    ///
    /// As for [`Loader::load`].
    ///
    /// # Safety
    ///
    /// The library's code runs in this process. It must be trusted, and follow IREE's ABI.
    pub unsafe fn load(profiler: &Profiler, identifier: &str, bytes: &[u8]) -> Result<Self, Error> {
        // SAFETY: there are no imports, verification is on, and the caller trusts the library.
        unsafe { Loader::new().load(profiler, identifier, bytes) }
    }

    /// The ABI version that it was compiled for.
    pub fn abi_version(&self) -> u32 {
        self.version
    }

    /// How many exports it has.
    pub fn export_count(&self) -> usize {
        self.exports.len()
    }

    /// The export with that ordinal.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::OutOfRange`] if there is none.
    #[inline]
    pub fn export(&self, ordinal: usize) -> Result<&ExportInfo, Error> {
        self.exports.get(ordinal).ok_or_else(|| {
            let count = self.exports.len();
            Error::new(
                ErrorKind::OutOfRange,
                format_args!("export {ordinal} is out of range: the library has {count}"),
            )
        })
    }

    /// The export with that name.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if there is none.
    pub fn export_by_name(&self, name: &str) -> Result<&ExportInfo, Error> {
        let ordinal = self.ordinals.get(name).ok_or_else(|| {
            let message = format_args!("the library has no export named {name:?}");
            Error::new(ErrorKind::NotFound, message)
        })?;
        self.export(*ordinal)
    }

    /// Runs every workgroup of an export on this thread, under one zone.
    ///
    /// It allocates nothing, except more local memory when dispatches that need it overlap.
    ///
    /// # Errors
    ///
    /// | Kind | Cause |
    /// |---|---|
    /// | [`OutOfRange`](ErrorKind::OutOfRange) | no such export |
    /// | [`InvalidArgument`](ErrorKind::InvalidArgument) | the wrong number of bindings or constants, a misaligned binding, or over 65,535 workgroups in z; nothing runs |
    /// | [`Kernel`](ErrorKind::Kernel) | a workgroup failed; later ones do not run |
    ///
    /// # Safety
    ///
    /// - With these constants and workgroups, the kernel stays within each binding, writes none
    ///   that is read-only, and leaves valid values in those that it writes.
    /// - Where the library does not record the number of bindings and constants, the dispatch has
    ///   as many as the kernel reads.
    /// - This processor has the instructions that the library was compiled for.
    #[inline]
    pub unsafe fn dispatch(&self, ordinal: usize, dispatch: &Dispatch<'_>) -> Result<(), Error> {
        let export = self.export(ordinal)?;
        let kernel = self.kernels.by_ordinal(ordinal);
        // SAFETY: `self` keeps the code and the environment alive, and the caller vouches for the
        // arguments.
        unsafe { dispatch.run(export, kernel, &self.environment, &self.local_memory) }
    }
}
