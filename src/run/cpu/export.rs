//! What a loaded library says about each of its exports.

use std::fmt;

use super::abi;
use crate::run::{Error, ErrorKind};

/// How to call one export of a [`Library`](super::Library).
///
/// A count or size is `None` where the library does not record it: ABI 5 added the constant and
/// binding counts, and ABI 6 the rest.
#[derive(Clone, Debug)]
pub struct ExportInfo {
    pub(super) ordinal: usize,
    pub(super) name: Option<String>,
    pub(super) function: abi::KernelFn,
    pub(super) attributes: Attributes,
    pub(super) parameters: Option<Vec<Parameter>>,
}

/// The union of every version's dispatch attributes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Attributes {
    pub flags: u64,
    pub local_pages: u16,
    pub constant_count: Option<u8>,
    pub binding_count: Option<u8>,
    pub parameter_count: Option<u16>,
    pub workgroup_size: Option<[u32; 3]>,
}

impl ExportInfo {
    /// Its position in the library.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Its name, unless the library has none for it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The flag that says its workgroups must run one after another, in order.
    pub fn is_sequential(&self) -> bool {
        self.attributes.flags & abi::FLAG_SEQUENTIAL != 0
    }

    /// The flag that says it reads its workgroup size from the dispatch.
    pub fn has_dynamic_workgroup_size(&self) -> bool {
        self.attributes.flags & abi::FLAG_DYNAMIC_WORKGROUP_SIZE != 0
    }

    /// How many 32-bit constants a dispatch passes.
    pub fn constant_count(&self) -> Option<usize> {
        self.attributes.constant_count.map(usize::from)
    }

    /// How many bindings a dispatch passes.
    pub fn binding_count(&self) -> Option<usize> {
        self.attributes.binding_count.map(usize::from)
    }

    /// How many logical parameters it declares.
    pub fn parameter_count(&self) -> Option<usize> {
        self.attributes.parameter_count.map(usize::from)
    }

    /// The workgroup size that it was compiled with.
    pub fn workgroup_size(&self) -> Option<[u32; 3]> {
        self.attributes.workgroup_size
    }

    /// The scratch memory that each workgroup gets.
    pub fn local_memory_bytes(&self) -> usize {
        usize::from(self.attributes.local_pages) * abi::LOCAL_PAGE_BYTES
    }

    /// Its logical parameters, in declaration order.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotAvailable`] if the library has no reflection data for this export. The IREE
    /// compiler emits none, up to version 3.14.
    pub fn parameters(&self) -> Result<&[Parameter], Error> {
        self.parameters.as_deref().ok_or_else(|| {
            let message = format_args!("parameter reflection is not available for {self}");
            Error::new(ErrorKind::NotAvailable, message)
        })
    }
}

/// Names the export for a message: `export 3 ("softmax")`.
impl fmt::Display for ExportInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "export {} ({name:?})", self.ordinal),
            None => write!(f, "export {}", self.ordinal),
        }
    }
}

/// One logical parameter of an export.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(super) name: Option<String>,
    pub(super) kind: ParameterKind,
    pub(super) size: u8,
    pub(super) flags: u16,
    pub(super) offset: u16,
}

/// How a [`Parameter`] is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParameterKind {
    /// A value in the dispatch's constants.
    Constant,
    /// One of the dispatch's bindings.
    Binding,
    /// A raw buffer address in the dispatch's constants.
    BufferPointer,
    /// A kind that this version of the crate does not know.
    Unknown,
}

impl Parameter {
    /// Its name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// How it is passed.
    pub fn kind(&self) -> ParameterKind {
        self.kind
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size.into()
    }

    /// Its flag bits. The ABI defines none so far.
    pub fn flags(&self) -> u16 {
        self.flags
    }

    /// The binding's index for a binding, and otherwise the byte offset in the constants.
    pub fn offset(&self) -> usize {
        self.offset.into()
    }
}
