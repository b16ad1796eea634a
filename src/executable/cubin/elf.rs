//! The kernels of one cubin: names from its symbols, and lines from its DWARF line table.

use std::collections::HashMap;

use gimli::{DebugLine, DebugLineOffset, EndianSlice, LineProgramHeader};
use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};

use crate::executable::budget::Budget;
use crate::executable::export::Placement;
use crate::executable::{Export, ParseError};

/// The flag in `st_other` that tells a kernel from a function that only the device calls.
const STO_CUDA_ENTRY: u8 = 0x10;

type Cubin<'a> = ElfFile64<'a, LittleEndian>;
type Header<'a> = LineProgramHeader<EndianSlice<'a, gimli::LittleEndian>>;

/// The kernels in the order of their symbols, with their mangled names.
pub(super) fn kernels(bytes: &[u8], budget: &mut Budget) -> Result<Vec<Export>, ParseError> {
    let cubin = Cubin::parse(bytes).map_err(damaged)?;
    let mut exports = Vec::new();
    // Each kernel has a section to itself.
    let mut by_section = HashMap::new();
    for symbol in cubin.symbols().filter(is_kernel) {
        let mut export = budget.export(symbol.name_bytes().map_err(damaged)?)?;
        export.placement = Placement::Open;
        export.is_private = symbol.is_local();
        by_section.insert(section_number(&symbol), exports.len());
        exports.push(export);
    }
    let table = line_table(&cubin).map_err(|e| e.at(".debug_line"))?;
    place(&table, by_section, &mut exports, budget).map_err(|e| e.at(".debug_line"))?;
    Ok(exports)
}

fn is_kernel(symbol: &ElfSymbol64<'_, '_, LittleEndian>) -> bool {
    symbol.kind() == SymbolKind::Text
        && !symbol.is_undefined()
        && symbol.elf_symbol().st_other.0 & STO_CUDA_ENTRY != 0
}

fn section_number(symbol: &ElfSymbol64<'_, '_, LittleEndian>) -> u64 {
    symbol.section_index().map_or(0, |index| index.0 as u64)
}

/// The line table, or nothing if there is none. Every section starts at address 0, so the table
/// is relocated as if each lay at its number times 2³².
fn line_table(cubin: &Cubin<'_>) -> Result<Vec<u8>, ParseError> {
    let Some(section) = cubin.section_by_name(".debug_line") else {
        return Ok(Vec::new());
    };
    let mut table = section.data().map_err(damaged)?.to_vec();
    // Any number of sections may repeat one list of relocations.
    for (offset, relocation) in section.relocations().take(table.len()) {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            continue;
        };
        let symbol = cubin.symbol_by_index(index).map_err(damaged)?;
        let rest = usize::try_from(offset)
            .ok()
            .and_then(|at| table.get_mut(at..));
        if symbol.kind() == SymbolKind::Text {
            let address = rest.and_then(<[u8]>::first_chunk_mut::<8>);
            let address = address.ok_or_else(|| damaged("a relocation lies past its end"))?;
            *address = (section_number(&symbol) << 32).to_le_bytes();
        }
    }
    Ok(table)
}

/// Gives each kernel the first line that the table has for its section.
fn place(
    table: &[u8],
    mut unplaced: HashMap<u64, usize>,
    exports: &mut [Export],
    budget: &mut Budget,
) -> Result<(), ParseError> {
    let programs = DebugLine::new(table, gimli::LittleEndian);
    let mut offset = 0;
    while offset < table.len() && !unplaced.is_empty() {
        let program = programs.program(DebugLineOffset(offset), 8, None, None);
        let program = program.map_err(damaged)?;
        let header = program.header();
        offset += usize::from(header.format().initial_length_size()) + header.unit_length();
        let mut rows = program.rows();
        while let Some((header, row)) = rows.next_row().map_err(damaged)? {
            if let Some(line) = row.line().and_then(|line| u32::try_from(line.get()).ok())
                && let Some(index) = unplaced.remove(&(row.address() >> 32))
                && let Some(path) = path(header, row.file_index())
            {
                exports[index].location = Some(budget.location(&path, line)?);
                exports[index].placement = Placement::Given;
            }
        }
    }
    Ok(())
}

fn path(header: &Header<'_>, index: u64) -> Option<Vec<u8>> {
    let text = |value| match value {
        gimli::AttributeValue::String(text) => Some(EndianSlice::slice(&text)),
        _ => None,
    };
    let file = header.file(index)?;
    let name = text(file.path_name())?;
    Some(match file.directory(header).and_then(text) {
        Some(directory) if !directory.is_empty() && !name.starts_with(b"/") => {
            [directory, name].join(&b'/')
        }
        _ => name.into(),
    })
}

fn damaged(cause: impl ToString) -> ParseError {
    ParseError::new(cause.to_string())
}
