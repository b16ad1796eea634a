//! Host functions that a library calls.

use std::ffi::c_void;

use super::abi::{self, ImportFn};
use crate::run::{Error, ErrorKind};

/// What a provider gives for an import's name. See [`Loader::imports`](super::Loader::imports).
#[derive(Clone, Copy, Debug)]
pub struct Import {
    function: ImportFn,
    context: *mut c_void,
}

impl Import {
    /// An import with a null context.
    pub fn new(function: ImportFn) -> Self {
        Self {
            function,
            context: std::ptr::null_mut(),
        }
    }

    /// Sets the pointer that each call of the function receives.
    #[must_use]
    pub fn with_context(self, context: *mut c_void) -> Self {
        Self { context, ..self }
    }
}

pub(super) type Provider<'a> = Box<dyn FnMut(&str) -> Option<Import> + 'a>;

/// The resolved imports, as the two parallel arrays that kernels index.
#[derive(Debug, Default)]
pub(super) struct ImportTable {
    functions: Vec<Option<ImportFn>>,
    contexts: Vec<*mut c_void>,
}

impl ImportTable {
    pub fn resolve(symbols: &[String], provider: &mut Provider) -> Result<Self, Error> {
        let mut table = Self::default();
        let mut missing = Vec::new();
        for symbol in symbols {
            let optional = symbol.strip_prefix('?');
            let import = provider(optional.unwrap_or(symbol));
            if import.is_none() && optional.is_none() {
                missing.push(format!("{symbol:?}"));
            }
            let context = import.map_or(std::ptr::null_mut(), |import| import.context);
            table.functions.push(import.map(|import| import.function));
            table.contexts.push(context);
        }
        if missing.is_empty() {
            return Ok(table);
        }
        let missing = missing.join(", ");
        Err(Error::new(
            ErrorKind::MissingImport,
            format_args!("the library requires imports that were not provided: {missing}"),
        ))
    }

    /// Points `environment` at this table, which must outlive its use.
    pub fn install(&self, environment: &mut abi::Environment) {
        environment.import_thunk = Some(thunk);
        environment.import_functions = self.functions.as_ptr();
        environment.import_contexts = self.contexts.as_ptr();
    }
}

/// On Linux the library and the host share a calling convention, so there is nothing to convert.
unsafe extern "C" fn thunk(
    function: ImportFn,
    parameters: *mut c_void,
    context: *mut c_void,
    reserved: *mut c_void,
) -> i32 {
    // SAFETY: the kernel passes an entry of the import table, with the parameters agreed for it.
    unsafe { function(parameters, context, reserved) }
}
