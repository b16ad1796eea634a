//! The little that has to be known of a cubin before any of its kernels has run.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use xxhash_rust::xxh3::xxh3_64;

type Cubin<'a> = ElfFile64<'a, LittleEndian>;

pub(super) fn has_lines(bytes: &[u8]) -> bool {
    let has_table = |cubin: Cubin| {
        cubin
            .section_by_name(".debug_line")
            .is_some_and(|it| it.size() > 0)
    };
    Cubin::parse(bytes).is_ok_and(has_table)
}

/// The hashes of its functions' symbols, as [`Record::Symbol`](super::Record::Symbol) has them.
pub fn symbols(bytes: &[u8]) -> Vec<u64> {
    let Ok(cubin) = Cubin::parse(bytes) else {
        return Vec::new();
    };
    let functions =
        (cubin.symbols()).filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined());
    functions
        .flat_map(|it| it.name_bytes())
        .map(xxh3_64)
        .collect()
}
