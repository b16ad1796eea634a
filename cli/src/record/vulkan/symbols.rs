//! Finds a shader among the SPIR-V that a program's libraries export, by its code.
//!
//! A program may patch a copy of a shader before it makes the module, so that the address says nothing.
//! llama.cpp adds capabilities, extensions and execution modes, all of which come before the functions.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use kernelscope_probe::CodeHash;
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};
use spirv::Op;

const HEADER_WORDS: usize = 5;
/// A longer symbol is taken for no shader.
const MAX_BYTES: u64 = 64 << 20;

/// The hashes by which a shader is known.
#[derive(Clone, Copy)]
struct Fingerprint {
    /// Of the code from the first function on.
    functions: CodeHash,
    /// Of all but what a patch adds. Variants for two types can have the very same functions.
    unpatched: CodeHash,
}

impl Fingerprint {
    fn of(code: &[u8]) -> Option<Self> {
        let added = [
            Op::Capability,
            Op::Extension,
            Op::ExecutionMode,
            Op::ExecutionModeId,
        ];
        let (mut rest, mut kept) = (code.get(4 * HEADER_WORDS..)?, Vec::new());
        loop {
            let first = u32::from_ne_bytes(*rest.first_chunk()?);
            let (op, words) = (Op::from_u32(first & 0xffff), (first >> 16).max(1));
            if op == Some(Op::Function) {
                kept.extend(rest);
                let [functions, unpatched] = [rest, &kept].map(CodeHash::of);
                return Some(Self {
                    functions,
                    unpatched,
                });
            }
            let instruction = rest.split_off(..4 * words as usize)?;
            if op.is_none_or(|op| !added.contains(&op)) {
                kept.extend(instruction);
            }
        }
    }
}

/// The shaders of one file, by their functions. Each has its symbol and the rest of its fingerprint.
type Shaders = HashMap<CodeHash, Vec<(String, CodeHash)>>;

/// The files that have been searched. Each is read once, and only when a shader has no other name.
#[derive(Default)]
pub struct Symbols(HashMap<PathBuf, Shaders>);

impl Symbols {
    /// The symbol in one of `files` that holds `code`, or what that was patched from.
    pub fn find(&mut self, files: &[PathBuf], code: &[u8]) -> Option<&str> {
        let wanted = Fingerprint::of(code)?;
        for file in files {
            (self.0.entry(file.clone())).or_insert_with(|| read(file).unwrap_or_default());
        }
        let lists = files
            .iter()
            .filter_map(|file| self.0[file].get(&wanted.functions));
        let best =
            (lists.flatten()).min_by_key(|(symbol, hash)| (*hash != wanted.unpatched, symbol));
        best.map(|(symbol, _)| symbol.as_str())
    }
}

/// Reads only the table of symbols, and the data of those that begin as SPIR-V does.
fn read(path: &Path) -> Option<Shaders> {
    let file = File::open(path.is_file().then_some(path)?).ok()?;
    let cache = ReadCache::new(&file);
    let library = object::File::parse(&cache).ok()?;
    let shader = |symbol: &object::Symbol<_>| {
        let section = library.section_by_index(symbol.section_index()?).ok()?;
        let inside = symbol.address().checked_sub(section.address())?;
        let (offset, mut magic) = (section.file_range()?.0.checked_add(inside)?, [0; 4]);
        file.read_exact_at(&mut magic, offset).ok()?;
        let mut code = (magic == spirv::MAGIC_NUMBER.to_ne_bytes())
            .then(|| vec![0; symbol.size() as usize])?;
        file.read_exact_at(&mut code, offset).ok()?;
        Some((symbol.name().ok()?.to_owned(), Fingerprint::of(&code)?))
    };
    let sizes = 4 * HEADER_WORDS as u64..MAX_BYTES;
    let data = library
        .dynamic_symbols()
        .filter(|it| it.kind() == SymbolKind::Data && sizes.contains(&it.size()));
    let mut shaders = Shaders::default();
    for (symbol, print) in data.filter_map(|symbol| shader(&symbol)) {
        (shaders.entry(print.functions).or_default()).push((symbol, print.unpatched));
    }
    Some(shaders)
}
