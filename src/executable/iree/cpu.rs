//! The metadata of an IREE CPU library, read without running its code.
//!
//! Nearly every field of its C structs is a pointer, or a count padded to the size of one. So
//! fields are given as slots of that size, which serves 32-bit and 64-bit machines alike.

use super::image::Image;
use crate::executable::budget::Budget;
use crate::executable::export::Interface;
use crate::executable::kind::NO_CUDA;
use crate::executable::{Executable, Export, Format, Location, ParseError, SourceFile, Stage};

const QUERY_FUNCTION: &[u8] = b"iree_hal_executable_library_query\0";
/// The most stages of one export. A count needs no bytes behind it, since its arrays may be null.
const MAX_STAGES: u32 = 256;
/// The slots of the library struct that are the same in every version.
const IMPORT_COUNT: u64 = 1;
const EXPORT_COUNT: u64 = 3;
const FUNCTIONS: u64 = 4;
const ATTRIBUTES: u64 = 5;

/// The slots of the library struct that move between versions.
struct Layout {
    names: u64,
    tags: u64,
    locations: u64,
    stages: Option<u64>,
    /// The count, which the pointer follows.
    sources: Option<u64>,
    attributes: Option<Attributes>,
}

/// The size of one export's attributes, and offsets in them, in bytes. Versions 3 and 4 have no counts.
struct Attributes {
    size: u64,
    /// A byte for the number of constants, then one for the number of bindings.
    counts: u64,
    /// Two 32-bit sides and a 16-bit one.
    workgroup_size: Option<u64>,
}

impl Layout {
    fn of(version: u32) -> Option<Self> {
        let (names, tags, locations, stages, sources) = match version {
            3 => (6, 7, 8, None, None),
            4 | 5 => (6, 7, 8, Some(9), Some(11)),
            6 => (8, 9, 11, Some(12), Some(14)),
            _ => return None,
        };
        let attributes = match version {
            5 => Some(Attributes {
                size: 72,
                counts: 2,
                workgroup_size: None,
            }),
            6 => Some(Attributes {
                size: 64,
                counts: 10,
                workgroup_size: Some(12),
            }),
            _ => None,
        };
        Some(Self {
            attributes,
            names,
            tags,
            locations,
            stages,
            sources,
        })
    }
}

/// Where the library struct is, and what its header says.
struct Library {
    address: u64,
    version: u32,
    name: u64,
    export_count: u32,
}

/// Reads a library. Its identifier is the name in its header.
pub(super) fn parse(bytes: &[u8], budget: &mut Budget) -> Result<Executable, ParseError> {
    let read = Image::parse(bytes, budget).and_then(|image| Reader { image, budget }.executable());
    read.map_err(|e| {
        if e.is_without_metadata() {
            e
        } else {
            e.at("ELF library")
        }
    })
}

struct Reader<'a, 'b> {
    image: Image<'a>,
    budget: &'b mut Budget,
}

impl Reader<'_, '_> {
    fn executable(&mut self) -> Result<Executable, ParseError> {
        let library = self.find_library()?;
        let layout = Layout::of(library.version).ok_or_else(|| {
            ParseError::new(format!(
                "this is an IREE CPU library of version {}, and only versions 3 to 6 can be read",
                library.version
            ))
        })?;
        let exports = (0..u64::from(library.export_count)).map(|index| {
            let export = self.export(library.address, &layout, index);
            export.map_err(|e| e.at(format_args!("exports[{index}]")))
        });
        let exports = exports.collect::<Result<_, _>>()?;
        let sources = match layout.sources {
            Some(slot) => self.sources(self.image.slot(library.address, slot))?,
            None => Vec::new(),
        };
        let name = self
            .image
            .string(library.name)
            .map_err(|e| e.at("header name"))?;
        let mut executable = Executable::new(Format::Cpu, exports, sources);
        executable.identifier = Some(self.budget.text(name)?).filter(|name| !name.is_empty());
        Ok(executable)
    }

    /// Only the query function's code refers to the library struct, so it is found by its shape.
    fn find_library(&self) -> Result<Library, ParseError> {
        let mut names = self.image.symbol_names.windows(QUERY_FUNCTION.len());
        if !names.any(|name| name == QUERY_FUNCTION) {
            return Err(ParseError::new(format!(
                "{NO_CUDA}, and it is not IREE's: it has no symbol iree_hal_executable_library_query"
            )));
        }
        let candidates = self
            .image
            .relocations()
            .filter_map(|at| self.library_at(at));
        // One file may offer several versions.
        let best = candidates.max_by_key(|l| {
            (
                l.export_count > 0,
                Layout::of(l.version).is_some(),
                l.version,
            )
        });
        best.ok_or_else(|| {
            ParseError::new("it has IREE's query function, but no intact table of exports")
        })
    }

    fn library_at(&self, address: u64) -> Option<Library> {
        let image = &self.image;
        let count = |at| image.relocated(at).is_none().then(|| image.u32(at).ok())?;
        let header = image.relocated(address)?;
        let version = count(header).filter(|version| (1..=255).contains(version))?;
        // A table of stages is a count and a pointer too, but that one leads to more pointers.
        let name = image.relocated(image.slot(header, 1));
        let name = name.filter(|&name| image.relocated(name).is_none())?;
        count(image.slot(address, IMPORT_COUNT))?;
        let export_count = count(image.slot(address, EXPORT_COUNT))?;
        let is_library = match export_count {
            // A source file also starts with a number and a string, but goes on with a length.
            0 => Layout::of(version).is_some() && count(image.slot(header, 2)) == Some(0),
            _ => image.is_code(image.relocated(image.relocated(image.slot(address, FUNCTIONS))?)?),
        };
        is_library.then_some(Library {
            address,
            version,
            name,
            export_count,
        })
    }

    /// Element `index` of the array that a slot points to, or nothing if the slot is null.
    fn element(
        &self,
        base: u64,
        slot: u64,
        index: u64,
        size: u64,
    ) -> Result<Option<u64>, ParseError> {
        let array = self.image.pointer(self.image.slot(base, slot))?;
        Ok(array.map(|array| array.wrapping_add(index * size)))
    }

    fn export(&mut self, library: u64, layout: &Layout, index: u64) -> Result<Export, ParseError> {
        let word = self.image.pointer_size;
        let function = self.element(library, FUNCTIONS, index, word)?;
        if function.and_then(|at| self.image.relocated(at)).is_none() {
            return Err(ParseError::new(
                "it has no function, so the export count is wrong",
            ));
        }
        let mut export = self.budget.export(&[])?;
        export.entry_point = self
            .string(library, layout.names, index)
            .map_err(|e| e.at("name"))?;
        export.tag = self
            .string(library, layout.tags, index)
            .map_err(|e| e.at("tag"))?;
        let location = self
            .location(library, layout.locations, index)
            .map_err(|e| e.at("location"))?;
        export.interface = self
            .interface(library, layout, index)
            .map_err(|e| e.at("attributes"))?;
        // Debug level 0 has locations, all of them blank.
        export.location = location.filter(|l| l.line != 0 || !l.file.is_empty());
        if let Some(slot) = layout.stages
            && let Some(table) = self.element(library, slot, index, 3 * word)?
        {
            let count = self.image.u32(table).map_err(|e| e.at("stages"))?;
            if count > MAX_STAGES {
                return Err(ParseError::new(format!(
                    "{count} stages are over the limit of {MAX_STAGES}"
                )));
            }
            for index in 0..count {
                let stage = self.stage(table, index.into());
                export
                    .stages
                    .push(stage.map_err(|e| e.at(format_args!("stages[{index}]")))?);
            }
        }
        Ok(export)
    }

    fn interface(
        &self,
        library: u64,
        layout: &Layout,
        index: u64,
    ) -> Result<Interface, ParseError> {
        let mut interface = Interface::default();
        if let Some(attributes) = &layout.attributes
            && let Some(at) = self.element(library, ATTRIBUTES, index, attributes.size)?
        {
            let word = |offset| self.image.u32(at.wrapping_add(offset));
            let [constants, bindings, ..] = word(attributes.counts)?.to_le_bytes();
            interface.constants = Some(constants.into());
            interface.bindings = Some(bindings.into());
            if let Some(x) = attributes.workgroup_size {
                interface.workgroup_size = Some([word(x)?, word(x + 4)?, word(x + 8)? & 0xffff]);
            }
        }
        Ok(interface)
    }

    fn stage(&mut self, table: u64, index: u64) -> Result<Stage, ParseError> {
        self.budget.spend(size_of::<Stage>())?;
        Ok(Stage {
            name: self.string(table, 1, index)?,
            location: self.location(table, 2, index)?,
        })
    }

    /// One of an array of C strings. It is empty if the array or the string is null.
    fn string(&mut self, base: u64, slot: u64, index: u64) -> Result<String, ParseError> {
        let element = self.element(base, slot, index, self.image.pointer_size)?;
        match element
            .map(|at| self.image.pointer(at))
            .transpose()?
            .flatten()
        {
            Some(address) => self.budget.text(self.image.string(address)?),
            None => Ok(String::new()),
        }
    }

    /// One of an array of locations: a 32-bit line, a 32-bit length, and the path.
    fn location(
        &mut self,
        base: u64,
        slot: u64,
        index: u64,
    ) -> Result<Option<Location>, ParseError> {
        let Some(at) = self.element(base, slot, index, 8 + self.image.pointer_size)? else {
            return Ok(None);
        };
        let path = sized(&self.image, at.wrapping_add(4), at.wrapping_add(8))?;
        self.budget.location(path, self.image.u32(at)?).map(Some)
    }

    fn sources(&mut self, table: u64) -> Result<Vec<SourceFile>, ParseError> {
        let count = self.image.u32(table).map_err(|e| e.at("sources"))?;
        let sources = (0..count).map(|index| {
            self.source(table, index.into())
                .map_err(|e| e.at(format_args!("sources[{index}]")))
        });
        sources.collect()
    }

    fn source(&mut self, table: u64, index: u64) -> Result<SourceFile, ParseError> {
        let image = &self.image;
        let at = self.element(table, 1, index, 4 * image.pointer_size)?;
        let at = at.ok_or_else(|| ParseError::new("the array is null"))?;
        let path = sized(image, at, image.slot(at, 1))?;
        let content = sized(image, image.slot(at, 2), image.slot(at, 3))?;
        self.budget.source(path, content)
    }
}

/// The bytes that a 32-bit length and a pointer describe. A null pointer gives none.
fn sized<'a>(image: &Image<'a>, length: u64, pointer: u64) -> Result<&'a [u8], ParseError> {
    match image.pointer(pointer)? {
        Some(address) => image.bytes(address, image.u32(length)?.into()),
        None => Ok(&[]),
    }
}
