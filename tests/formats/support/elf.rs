//! Writes a 64-bit ELF file that holds the tables of an IREE CPU library, and no code.

/// The ELF header and two program headers.
const HEADERS: usize = 64 + 2 * 56;

/// Eight bytes of a table.
#[derive(Clone, Copy)]
pub enum Slot {
    Plain(u64),
    Pointer(u64),
}
use Slot::{Plain, Pointer};

pub const NULL: Slot = Plain(0);

/// The ways in which linkers say where a pointer leads.
#[derive(Clone, Copy, Debug)]
pub enum Relocations {
    Relative,
    Symbolic,
    Packed,
}

/// The arrays of a version 6 library.
pub struct Tables {
    pub version: u64,
    pub count: usize,
    pub names: Slot,
    pub tags: Slot,
    pub locations: Slot,
    pub stages: Slot,
    pub sources: (u64, Slot),
}

impl Tables {
    pub fn of(count: usize) -> Self {
        Self {
            version: 6,
            count,
            names: NULL,
            tags: NULL,
            locations: NULL,
            stages: NULL,
            sources: (0, NULL),
        }
    }
}

/// One segment, in which an address is an offset in the file.
pub struct Elf {
    bytes: Vec<u8>,
    pointers: Vec<(u64, u64)>,
}

impl Elf {
    pub fn new() -> Self {
        Self {
            bytes: vec![0; HEADERS],
            pointers: Vec::new(),
        }
    }

    fn append(&mut self, bytes: &[u8]) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        let address = self.bytes.len() as u64;
        self.bytes.extend(bytes);
        address
    }

    pub fn text(&mut self, text: &str) -> Slot {
        Pointer(self.append(&[text.as_bytes(), &[0]].concat()))
    }

    pub fn array(&mut self, slots: &[Slot]) -> Slot {
        let start = self.append(&[]);
        for &slot in slots {
            let (Plain(value) | Pointer(value)) = slot;
            let at = self.append(&value.to_le_bytes());
            if let Pointer(target) = slot {
                self.pointers.push((at, target));
            }
        }
        Pointer(start)
    }

    pub fn strings(&mut self, texts: &[&str]) -> Slot {
        let pointers: Vec<_> = texts.iter().map(|text| self.text(text)).collect();
        self.array(&pointers)
    }

    pub fn locations(&mut self, places: &[(&str, i32)]) -> Slot {
        let slots = places.iter().flat_map(|&(path, line)| {
            [
                Plain((path.len() as u64) << 32 | u64::from(line.cast_unsigned())),
                self.text(path),
            ]
        });
        let slots: Vec<_> = slots.collect();
        self.array(&slots)
    }

    pub fn finish(mut self, tables: Tables, relocations: Relocations) -> Vec<u8> {
        let name = self.text("library");
        let header = self.array(&[Plain(tables.version), name, NULL]);
        let functions = self.array(&vec![Pointer(8); tables.count]);
        let mut library = [NULL; 16];
        (library[0], library[3], library[4]) = (header, Plain(tables.count as u64), functions);
        (library[8], library[9]) = (tables.names, tables.tags);
        (library[11], library[12]) = (tables.locations, tables.stages);
        (library[14], library[15]) = (Plain(tables.sources.0), tables.sources.1);
        self.array(&library);

        let names = b"\0iree_hal_executable_library_query\0";
        let names = [5, self.append(names), 10, names.len() as u64];
        // Symbol 1 has the value 8.
        let symbols = [6, self.append(&words(&[0, 0, 0, 0, 8, 0]))];
        let entries = self
            .pointers
            .iter()
            .flat_map(|&(at, target)| match relocations {
                Relocations::Relative => vec![at, 8, target],
                Relocations::Symbolic => vec![at, 1 << 32 | 1, target - 8],
                Relocations::Packed => vec![at],
            });
        let entries = words(&entries.collect::<Vec<_>>());
        let (table, size) = if let Relocations::Packed = relocations {
            (36, 35)
        } else {
            (7, 8)
        };
        let entries = [table, self.append(&entries), size, entries.len() as u64];
        let dynamic = words(&[&names[..], &symbols, &entries, &[0, 0]].concat());
        let (at, length) = (self.append(&dynamic), dynamic.len() as u64);

        let end = self.bytes.len() as u64;
        let identification = u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0");
        let file = [
            identification,
            0,
            1 << 32 | 62 << 16 | 3,
            0,
            64,
            0,
            56 << 48 | 64 << 32,
            2,
        ];
        let load = [7 << 32 | 1, 0, 0, 0, end, end, 8];
        let dynamic = [6 << 32 | 2, at, at, at, length, length, 8];
        self.bytes[..HEADERS].copy_from_slice(&words(&[&file[..], &load, &dynamic].concat()));
        self.bytes
    }
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
