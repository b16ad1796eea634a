//! An ELF library as the loader would lay it out at address 0, without loading it.

use std::collections::BTreeMap;

use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rel, Rela, RelrIterator, Sym};
use object::{LittleEndian as LE, Pod, ReadRef, elf};

use crate::executable::ParseError;
use crate::executable::budget::Budget;

/// Linkers write about four. Each read searches them.
const MAX_SEGMENTS: usize = 64;

struct Segment<'a> {
    address: u64,
    data: &'a [u8],
    /// The size in memory, where zeros follow the data.
    size: u64,
    is_code: bool,
}

/// The segments of a library, and the pointers that its relocations would write.
pub(super) struct Image<'a> {
    pub pointer_size: u64,
    /// The names of the symbols that it exports and imports, each with its terminator.
    pub symbol_names: &'a [u8],
    segments: Vec<Segment<'a>>,
    pointers: BTreeMap<u64, u64>,
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8], budget: &mut Budget) -> Result<Self, ParseError> {
        match bytes.get(4..6) {
            Some([_, 2]) => Err(ParseError::no_metadata("a big-endian ELF file")),
            Some([1, _]) => Self::parse_class::<elf::FileHeader32<LE>>(bytes, budget),
            _ => Self::parse_class::<elf::FileHeader64<LE>>(bytes, budget),
        }
    }

    fn parse_class<Elf: FileHeader<Endian = LE>>(
        bytes: &'a [u8],
        budget: &mut Budget,
    ) -> Result<Self, ParseError> {
        let invalid = |error: object::Error| ParseError::new(error.to_string());
        let mut image = Self {
            pointer_size: size_of::<Elf::Word>() as u64,
            symbol_names: &[],
            segments: Vec::new(),
            pointers: BTreeMap::new(),
        };
        let mut dynamic: &[Elf::Dyn] = &[];
        let headers = Elf::parse(bytes).and_then(|file| file.program_headers(LE, bytes));
        for (index, header) in headers.map_err(invalid)?.iter().enumerate() {
            dynamic = header
                .dynamic(LE, bytes)
                .map_err(invalid)?
                .unwrap_or(dynamic);
            if header.p_type(LE) != elf::PT_LOAD {
                continue;
            }
            if image.segments.len() == MAX_SEGMENTS {
                return Err(ParseError::new(format!(
                    "over the limit of {MAX_SEGMENTS} loadable segments"
                )));
            }
            let cut_off =
                |()| ParseError::new(format!("ELF segment {index} lies past the end of the file"));
            image.segments.push(Segment {
                address: header.p_vaddr(LE).into(),
                data: header.data(LE, bytes).map_err(cut_off)?,
                size: header.p_memsz(LE).into(),
                is_code: header.p_flags(LE).0 & elf::PF_X.0 != 0,
            });
        }
        let value = |tag| {
            let mut entries = dynamic
                .iter()
                .take_while(|entry| entry.tag(LE) != elf::DT_NULL);
            entries
                .find(|entry| entry.tag(LE) == tag)
                .map_or(0, |entry| entry.val(LE))
        };
        let names = image.bytes(value(elf::DT_STRTAB), value(elf::DT_STRSZ));
        image.symbol_names = names.map_err(|e| e.at("symbol names"))?;
        image.pointers = image
            .relocate::<Elf>(value, budget)
            .map_err(|e| e.at("relocations"))?;
        Ok(image)
    }

    /// Every relocation of a pointer in data writes a symbol's address, or the base, plus an
    /// addend. So the types, which differ between machines, need not be told apart.
    fn relocate<Elf: FileHeader<Endian = LE>>(
        &self,
        value: impl Fn(elf::DynamicTag) -> u64,
        budget: &mut Budget,
    ) -> Result<BTreeMap<u64, u64>, ParseError> {
        let symbols = value(elf::DT_SYMTAB);
        let mut pointers = BTreeMap::new();
        let mut write = |at: u64, symbol: u32, addend: Option<i64>| {
            budget.spend(2 * size_of::<[u64; 2]>())?;
            let size = size_of::<Elf::Sym>() as u64;
            let base = match u64::from(symbol) {
                0 => 0,
                index => {
                    let symbol =
                        self.array::<Elf::Sym>(symbols.wrapping_add(index * size), size)?;
                    symbol[0].st_value(LE).into()
                }
            };
            let addend = match addend {
                Some(addend) => addend.cast_unsigned(),
                None => self.number(at, self.pointer_size)?,
            };
            pointers.insert(at, addend.wrapping_add(base));
            Ok::<_, ParseError>(())
        };
        for entry in self.array::<Elf::Rela>(value(elf::DT_RELA), value(elf::DT_RELASZ))? {
            let addend = entry.r_addend(LE).into();
            write(
                entry.r_offset(LE).into(),
                entry.r_sym(LE, false),
                Some(addend),
            )?;
        }
        for entry in self.array::<Elf::Rel>(value(elf::DT_REL), value(elf::DT_RELSZ))? {
            write(entry.r_offset(LE).into(), entry.r_sym(LE), None)?;
        }
        let packed = self.array::<Elf::Relr>(value(elf::DT_RELR), value(elf::DT_RELRSZ))?;
        for at in RelrIterator::<Elf>::new(LE, packed) {
            write(at.into(), 0, None)?;
        }
        Ok(pointers)
    }

    fn segment(&self, address: u64) -> Option<&Segment<'a>> {
        let mut segments = self.segments.iter();
        segments.find(|s| {
            address
                .checked_sub(s.address)
                .is_some_and(|offset| offset < s.size)
        })
    }

    /// From an address to the end of its segment's data.
    fn rest(&self, address: u64) -> Option<&'a [u8]> {
        let segment = self.segment(address)?;
        segment
            .data
            .get(usize::try_from(address - segment.address).ok()?..)
    }

    fn array<T: Pod>(&self, address: u64, size: u64) -> Result<&'a [T], ParseError> {
        let bytes = self.bytes(address, size)?;
        let items = bytes.read_slice_at(0, bytes.len() / size_of::<T>());
        items.map_err(|()| outside(address, size))
    }

    pub fn bytes(&self, address: u64, size: u64) -> Result<&'a [u8], ParseError> {
        let rest = self.rest(address).unwrap_or_default();
        let bytes = usize::try_from(size).ok().and_then(|size| rest.get(..size));
        bytes.ok_or_else(|| outside(address, size))
    }

    /// A C string, without its terminator.
    pub fn string(&self, address: u64) -> Result<&'a [u8], ParseError> {
        let rest = self.rest(address).ok_or_else(|| outside(address, 1))?;
        match std::ffi::CStr::from_bytes_until_nul(rest) {
            Ok(text) => Ok(text.to_bytes()),
            Err(_) => Err(ParseError::new(format!(
                "the string at address {address:#x} has no end"
            ))),
        }
    }

    fn number(&self, address: u64, size: u64) -> Result<u64, ParseError> {
        let in_zeros = |s: &Segment<'_>| address - s.address >= s.data.len() as u64;
        if self.segment(address).is_some_and(in_zeros) {
            return Ok(0);
        }
        let bytes = self.bytes(address, size)?.iter();
        Ok(bytes.rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub fn u32(&self, address: u64) -> Result<u32, ParseError> {
        Ok(self.number(address, 4)? as u32)
    }

    /// The pointer at an address, or nothing if it is null.
    pub fn pointer(&self, address: u64) -> Result<Option<u64>, ParseError> {
        match self.relocated(address) {
            Some(target) => Ok(Some(target)),
            None if self.number(address, self.pointer_size)? == 0 => Ok(None),
            None => Err(ParseError::new(format!(
                "the pointer at address {address:#x} is neither null nor relocated"
            ))),
        }
    }

    /// What a relocation writes at an address.
    pub fn relocated(&self, address: u64) -> Option<u64> {
        self.pointers.get(&address).copied()
    }

    /// Every address that a relocation writes to.
    pub fn relocations(&self) -> impl Iterator<Item = u64> {
        self.pointers.keys().copied()
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.segment(address).is_some_and(|segment| segment.is_code)
    }

    /// The address of the pointer-sized field or element number `index`.
    pub fn slot(&self, base: u64, index: u64) -> u64 {
        base.wrapping_add(index * self.pointer_size)
    }
}

fn outside(address: u64, size: u64) -> ParseError {
    ParseError::new(format!(
        "the {size} bytes at address {address:#x} are not in the file"
    ))
}
