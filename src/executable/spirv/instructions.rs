//! Splits a SPIR-V module into instructions.

use crate::executable::ParseError;

const HEADER_WORDS: usize = 5;

/// A module's words, in this machine's byte order.
pub(super) fn words(bytes: &[u8]) -> Result<Vec<u32>, ParseError> {
    let (words, rest) = bytes.as_chunks::<4>();
    if !rest.is_empty() || words.len() < HEADER_WORDS {
        return Err(ParseError::new(format!(
            "it is cut off after {} bytes",
            bytes.len()
        )));
    }
    let decode = match u32::from_le_bytes(words[0]) {
        spirv::MAGIC_NUMBER => u32::from_le_bytes,
        _ => u32::from_be_bytes,
    };
    let words: Vec<u32> = words.iter().copied().map(decode).collect();
    match words[1].to_be_bytes() {
        [_, 1, ..] => Ok(words),
        [_, major, minor, _] => Err(ParseError::new(format!(
            "version {major}.{minor} cannot be read, only versions 1.x"
        ))),
    }
}

/// Calls `visit` with each instruction's opcode and operands.
pub(super) fn for_each<'a>(
    words: &'a [u32],
    mut visit: impl FnMut(u32, &'a [u32]) -> Result<(), ParseError>,
) -> Result<(), ParseError> {
    let mut at = HEADER_WORDS;
    while let Some(&first) = words.get(at) {
        let length = (first >> 16) as usize;
        let visited = match words.get(at + 1..at + length) {
            Some(operands) => visit(first & 0xffff, operands),
            None if length == 0 => Err(ParseError::new("its length is 0")),
            None => Err(ParseError::new(format!(
                "its {length} words run past the end"
            ))),
        };
        visited.map_err(|e| e.at(format_args!("the instruction at byte {}", at * 4)))?;
        at += length;
    }
    Ok(())
}

/// The bytes of the literal string that the operands start with.
pub(super) fn string(operands: &[u32]) -> Vec<u8> {
    let bytes = operands.iter().flat_map(|word| word.to_le_bytes());
    bytes.take_while(|&byte| byte != 0).collect()
}
