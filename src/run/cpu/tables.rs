//! Copies a loaded library's tables out of each ABI version's layout, and verifies them.

use std::ffi::CStr;
use std::ptr::null;

use super::abi;
use super::export::{Attributes, ExportInfo, Parameter, ParameterKind};
use crate::run::{Error, ErrorKind};

pub struct Tables {
    pub version: u32,
    pub imports: Vec<String>,
    pub exports: Vec<ExportInfo>,
    constant_count: usize,
    has_attributes: bool,
}

impl Tables {
    /// Asks the library for the newest version that it has.
    ///
    /// # Safety
    ///
    /// `query` belongs to a loaded library that follows the ABI.
    pub unsafe fn read(query: abi::QueryFn, environment: &abi::Environment) -> Result<Self, Error> {
        // The compiler's libraries answer only to their exact version.
        let library = abi::VERSIONS
            .rev()
            // SAFETY: the caller vouches for `query`.
            .map(|version| unsafe { query(version, environment) })
            .find(|library| !library.is_null())
            .ok_or_else(unknown_version)?;
        // SAFETY: every version starts with the prefix, whose first field leads to the header.
        let (prefix, header) = unsafe { (&*library, (*library).header.as_ref()) };
        let header = header.ok_or_else(|| invalid("the library has no header"))?;
        let version = header.version;
        if header.sanitizer != 0 {
            let message = "the library was compiled with a sanitizer, which its host must share";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }

        // SAFETY: the header's version says which layout `library` has.
        let (names, constant_count, parameters, parameter_names) = unsafe {
            match version {
                3 => {
                    let v3 = &*library.cast::<abi::LibraryV3>();
                    (v3.names, v3.constant_count, null(), null())
                }
                4 | 5 => {
                    let v4 = &*library.cast::<abi::LibraryV4>();
                    (v4.names, v4.constant_count, null(), null())
                }
                6 => {
                    let v6 = &*library.cast::<abi::LibraryV6>();
                    (
                        v6.names,
                        v6.constant_count,
                        v6.parameters,
                        v6.parameter_names,
                    )
                }
                _ => return Err(unknown_version()),
            }
        };

        let imports = (0..prefix.import_count as usize).map(|index| {
            // SAFETY: the import names are as many as their count.
            unsafe { string(prefix.import_names, index) }
                .ok_or_else(|| invalid(format_args!("import {index} has no name")))
        });
        // SAFETY: each of these tables is null or has one entry per export.
        let exports = (0..prefix.export_count as usize).map(|ordinal| unsafe {
            let attributes = attributes(prefix, version, ordinal).unwrap_or_default();
            let count = attributes.parameter_count;
            Ok(ExportInfo {
                ordinal,
                name: string(names, ordinal),
                function: entry(prefix.functions, ordinal)
                    .and_then(|function| *function)
                    .ok_or_else(|| invalid(format_args!("export {ordinal} has no function")))?,
                attributes,
                parameters: entry(parameters, ordinal)
                    .and_then(|list| read_parameters(*list, count?, parameter_names)),
            })
        });
        Ok(Self {
            version,
            imports: imports.collect::<Result<_, _>>()?,
            exports: exports.collect::<Result<_, _>>()?,
            constant_count: constant_count as usize,
            has_attributes: !prefix.attributes.is_null(),
        })
    }

    /// Checks what a dispatch relies on. `constants` is the number that the caller gave.
    pub fn verify(&self, constants: usize) -> Result<(), Error> {
        if constants != self.constant_count {
            let required = self.constant_count;
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                format_args!(
                    "the library requires {required} executable constants, not {constants}"
                ),
            ));
        }
        // Before version 5 the attributes held only the local memory size, and were optional.
        if self.version >= 5 && !self.has_attributes && !self.exports.is_empty() {
            return Err(unverified("the library has no dispatch attributes"));
        }
        for export in &self.exports {
            if export.name.is_none() {
                return Err(unverified(format_args!("{export} has no name")));
            }
            for (what, count, limit) in [
                ("constants", export.constant_count(), abi::MAX_CONSTANTS),
                ("bindings", export.binding_count(), abi::MAX_BINDINGS),
            ] {
                if let Some(count) = count.filter(|&count| count > limit) {
                    return Err(unverified(format_args!(
                        "{export} takes {count} {what}, and the limit is {limit}"
                    )));
                }
            }
        }
        Ok(())
    }
}

/// # Safety
///
/// `table` is null, or has more than `index` entries and lives for `'a`.
unsafe fn entry<'a, T>(table: *const T, index: usize) -> Option<&'a T> {
    // SAFETY: by this function's contract.
    (!table.is_null()).then(|| unsafe { &*table.add(index) })
}

/// A missing table, a null entry and an empty string all give `None`.
///
/// # Safety
///
/// As for [`entry`], and the entry is null or a C string.
unsafe fn string(table: abi::Strings, index: usize) -> Option<String> {
    // SAFETY: by this function's contract.
    let text = unsafe { CStr::from_ptr(*entry(table, index).filter(|text| !text.is_null())?) };
    (!text.is_empty()).then(|| text.to_string_lossy().into_owned())
}

/// # Safety
///
/// `prefix` is of that version, and has that export.
unsafe fn attributes(prefix: &abi::Prefix, version: u32, ordinal: usize) -> Option<Attributes> {
    let table = prefix.attributes;
    Some(match version {
        ..=4 => Attributes {
            // SAFETY: by this function's contract.
            local_pages: unsafe { entry::<abi::AttributesV3>(table.cast(), ordinal) }?.local_pages,
            ..Attributes::default()
        },
        5 => {
            // SAFETY: by this function's contract.
            let raw = unsafe { entry::<abi::AttributesV5>(table.cast(), ordinal) }?;
            Attributes {
                local_pages: raw.local_pages,
                constant_count: Some(raw.constant_count),
                binding_count: Some(raw.binding_count),
                ..Attributes::default()
            }
        }
        6.. => {
            // SAFETY: by this function's contract.
            let raw = unsafe { entry::<abi::AttributesV6>(table.cast(), ordinal) }?;
            Attributes {
                flags: raw.flags,
                local_pages: raw.local_pages,
                constant_count: Some(raw.constant_count),
                binding_count: Some(raw.binding_count),
                parameter_count: Some(raw.parameter_count),
                workgroup_size: Some([raw.size_x, raw.size_y, raw.size_z.into()]),
            }
        }
    })
}

/// # Safety
///
/// `list` is null or has `count` entries, and `names` is null or has an entry for each name.
unsafe fn read_parameters(
    list: *const abi::Parameter,
    count: u16,
    names: abi::Strings,
) -> Option<Vec<Parameter>> {
    if list.is_null() {
        return None;
    }
    // SAFETY: by this function's contract.
    let list = unsafe { std::slice::from_raw_parts(list, count.into()) };
    let convert = |raw: &abi::Parameter| Parameter {
        name: match raw.name {
            u16::MAX => None,
            // SAFETY: by this function's contract.
            index => unsafe { string(names, index.into()) },
        },
        kind: match raw.kind {
            0 => ParameterKind::Constant,
            1 => ParameterKind::Binding,
            2 => ParameterKind::BufferPointer,
            _ => ParameterKind::Unknown,
        },
        size: raw.size,
        flags: raw.flags,
        offset: raw.offset,
    };
    Some(list.iter().map(convert).collect())
}

fn unknown_version() -> Error {
    let (oldest, newest) = abi::VERSIONS.into_inner();
    Error::new(
        ErrorKind::Unsupported,
        format_args!("the library has none of the ABI versions {oldest} to {newest}"),
    )
}

fn unverified(cause: impl std::fmt::Display) -> Error {
    invalid(format_args!("verification failed: {cause}"))
}

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidExecutable, message)
}
