//! Finds the executables in a `.vmfb` file, and reads nothing of its weights.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};

use zip::ZipArchive;
use zip::read::{ArchiveOffset, Config};

use super::generated as wire;
use super::verifier::size_prefixed_root;
use crate::executable::ParseError;
use crate::executable::budget::{Budget, check_size};
use crate::executable::kind::{HEAD, Kind};

/// The extensions that the compiler gives to executables in the zip. Constants get `.bin`.
const EXTENSIONS: [&str; 6] = ["fb", "so", "dll", "dylib", "wasm", "hsaco"];
/// What one executable, or the failure to read one, costs beyond its contents.
const OVERHEAD: usize = 512;

/// A segment of read-only data that is an executable, or may have been one.
pub(super) struct Segment {
    pub index: usize,
    pub name: Option<String>,
    pub bytes: Result<Vec<u8>, ParseError>,
}

/// The executables of a module, in the order of its segments.
pub(super) fn executables(mut reader: impl Read + Seek) -> Result<Vec<Segment>, ParseError> {
    let size = reader.seek(SeekFrom::End(0))?;
    let mut file = File {
        reader,
        size,
        unread: size,
    };
    let start = file.module_start().map_err(|e| e.at("zip header"))?;
    let in_tables = |error: ParseError| error.at("module tables");
    let tables = file.tables(start).map_err(in_tables)?;
    let base = (start + tables.len() as u64).next_multiple_of(64);
    let mut budget = Budget::new(tables.len(), 1);
    if size_prefixed_root::<wire::ModuleShape>(&tables, &budget).is_ok_and(is_too_old) {
        return Err(ParseError::new(
            "this module is from an IREE version before April 2023, which is too old to read: compile it again",
        ));
    }
    let module = size_prefixed_root::<wire::ModuleTables>(&tables, &budget).map_err(in_tables)?;
    let mut names = if start > 0 {
        file.member_names()
    } else {
        HashMap::new()
    };

    let mut found = Vec::new();
    // The first segment past the end of the file, and how many there are.
    let mut cut_off = None;
    for (index, segment) in module.segments().into_iter().flatten().enumerate() {
        let offset = base.saturating_add(segment.external_offset());
        let (mut name, mut extension) = (None, "");
        let member = segment
            .inline_data()
            .is_none()
            .then(|| names.remove(&offset))
            .flatten();
        if let Some(member) = &member {
            let stem;
            (stem, extension) = member.rsplit_once('.').unwrap_or((member, ""));
            name = Some(stem.to_owned()).filter(|stem| !stem.is_empty());
        }
        let bytes = match segment.inline_data().map(|data| data.bytes()) {
            _ if segment.compression() > 1 => {
                Err(ParseError::new("it is compressed in an unknown way"))
            }
            Some(data) if is_executable(data) => Ok(data.to_vec()),
            Some(_) => continue,
            None => {
                let length = segment.external_length();
                if length == 0 {
                    continue;
                }
                if let Err(error) = file.check(offset, length) {
                    cut_off.get_or_insert((index, name, error, 0)).3 += 1;
                    continue;
                }
                let named = EXTENSIONS.contains(&extension);
                match file.executable(offset, length, named).transpose() {
                    Some(bytes) => bytes,
                    None => continue,
                }
            }
        };
        budget.spend(OVERHEAD).map_err(in_tables)?;
        found.push(Segment { index, name, bytes });
    }
    // A download that stopped early loses hundreds of constants, which make one message.
    if let Some((index, name, error, count)) = cut_off {
        let bytes = Err(ParseError::new(format!(
            "{error} (segments cut off: {count})"
        )));
        found.insert(
            found.partition_point(|segment| segment.index < index),
            Segment { index, name, bytes },
        );
    }
    Ok(found)
}

/// The tables gained fields in their middle up to April 2023, so older ones end sooner.
fn is_too_old(shape: wire::ModuleShape<'_>) -> bool {
    let is_compiled = [shape.field_8(), shape.field_10(), shape.field_11()] != [0; 3];
    is_compiled && shape.bytecode() == 0
}

/// Segments have no type, so executables are recognised by their bytes.
fn is_executable(head: &[u8]) -> bool {
    match Kind::of(head) {
        Kind::Tables { .. } | Kind::OtherTables(_) | Kind::Elf | Kind::Cubin => true,
        // A zip is somebody's data, but a plain module inside a module is VMVX.
        Kind::Module => !head.starts_with(b"PK\x03\x04"),
        // The other signatures are short enough to occur in weights.
        Kind::Opaque(_) => head.starts_with(b"\x7fELF"),
        Kind::Spirv | Kind::Fatbin | Kind::Archive | Kind::Text | Kind::Unknown => false,
    }
}

struct File<R> {
    reader: R,
    size: u64,
    /// How many more bytes can be executables, unless segments overlap.
    unread: u64,
}

impl<R: Read + Seek> File<R> {
    fn check(&self, offset: u64, length: u64) -> Result<(), ParseError> {
        if offset.saturating_add(length) > self.size {
            return Err(ParseError::new(format!(
                "the file ends at byte {}, before the end of the {length} bytes at {offset}",
                self.size
            )));
        }
        Ok(())
    }

    fn read(&mut self, offset: u64, length: u64) -> Result<Vec<u8>, ParseError> {
        self.check(offset, length)?;
        check_size(length)?;
        let mut bytes = vec![0; length as usize];
        self.reader.seek(SeekFrom::Start(offset))?;
        self.reader.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// A zipped module is the first member, after that member's header.
    fn module_start(&mut self) -> Result<u64, ParseError> {
        if self.read(0, 4)? != b"PK\x03\x04" {
            return Ok(0);
        }
        let header = self.read(0, 30)?;
        let length = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
        Ok(30 + length(26) + length(28))
    }

    /// The module's FlatBuffer, with its size prefix.
    fn tables(&mut self, start: u64) -> Result<Vec<u8>, ParseError> {
        let head = self.read(start, 12)?;
        if head[8..] != *b"IREE" {
            return Err(ParseError::new(
                "this is a zip archive, but its first member is no IREE module",
            ));
        }
        let size = u32::from_le_bytes([head[0], head[1], head[2], head[3]]);
        self.read(start, 4 + u64::from(size))
    }

    /// Each zip member's name, by the offset of its data. A module works without them.
    fn member_names(&mut self) -> HashMap<u64, String> {
        let config = Config {
            archive_offset: ArchiveOffset::Known(0),
        };
        let Ok(mut archive) = ZipArchive::with_config(config, &mut self.reader) else {
            return HashMap::new();
        };
        let members = (0..archive.len()).filter_map(|index| {
            let member = archive.by_index_raw(index).ok()?;
            Some((member.data_start()?, member.name().ok()?.into_owned()))
        });
        members.collect()
    }

    /// An external segment's bytes, if they look like an executable or are named as one.
    fn executable(
        &mut self,
        offset: u64,
        length: u64,
        named: bool,
    ) -> Result<Option<Vec<u8>>, ParseError> {
        if !named && !is_executable(&self.read(offset, length.min(HEAD as u64))?) {
            return Ok(None);
        }
        let unread = self.unread.checked_sub(length);
        self.unread = unread.ok_or_else(|| ParseError::new("it overlaps another executable"))?;
        self.read(offset, length).map(Some)
    }
}
