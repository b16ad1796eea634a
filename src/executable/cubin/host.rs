//! The fatbins that nvcc puts in the host's files: programs, libraries, objects and archives.

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};

use crate::executable::ParseError;

/// Code that is ready to load, and code from `-rdc` that has yet to be linked.
const SECTIONS: [&str; 2] = [".nv_fatbin", "__nv_relfatbin"];

/// The fatbins in an ELF file. One whose sections cannot be read has none.
pub(super) fn fatbins_of_elf(bytes: &[u8]) -> Vec<&[u8]> {
    let Ok(elf) = ElfFile64::<Endianness>::parse(bytes) else {
        return Vec::new();
    };
    let sections = SECTIONS.iter().filter_map(|name| elf.section_by_name(name));
    let fatbins = sections.filter_map(|section| section.data().ok());
    fatbins.filter(|fatbin| !fatbin.is_empty()).collect()
}

/// The fatbins in all the members of a static library.
pub(super) fn fatbins_of_archive(bytes: &[u8]) -> Result<Vec<&[u8]>, ParseError> {
    let damaged = |error: object::Error| ParseError::new(error.to_string()).at("archive");
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    if archive.is_thin() {
        return Err(ParseError::new(
            "this is a thin archive, which only names its members: give those files instead",
        ));
    }
    let mut fatbins = Vec::new();
    for member in archive.members() {
        let member = member.and_then(|member| member.data(bytes));
        fatbins.extend(fatbins_of_elf(member.map_err(damaged)?));
    }
    match fatbins.is_empty() {
        true => Err(ParseError::no_metadata("an archive without CUDA code")),
        false => Ok(fatbins),
    }
}
