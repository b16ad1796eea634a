//! The compute entry points of WGSL text.
//!
//! Attributes stand outside all braces and just before what they describe, so tokens are enough
//! to find them. The shader is not validated.

use std::collections::HashMap;

use super::budget::Budget;
use super::definitions::tokens::{Token, Tokens};
use super::export::Placement;
use super::{Executable, Format, Location, ParseError};

/// The path under which the text is embedded.
const PATH: &str = "shader.wgsl";
/// The most tokens that are kept of what precedes a body or a semicolon.
const MAX_HEAD: usize = 4096;

/// Gives `None` if the text has no entry point of any stage, and so is not taken for WGSL.
pub(super) fn parse(text: &[u8], budget: &mut Budget) -> Result<Option<Executable>, ParseError> {
    use Token::{Mark, Word};
    let source = budget.source(PATH.as_bytes(), text)?;
    let (mut exports, mut sizes, mut constants) = (Vec::new(), Vec::new(), HashMap::new());
    let (mut head, mut depth, mut is_wgsl) = (Vec::new(), 0_usize, false);
    // The line of the last function's name, and that of the first brace that closes nothing.
    let (mut name_line, mut stray_brace) = (0, None);
    for (token, line) in Tokens::new(&source) {
        match (token, &head[..]) {
            (Mark(b'{'), _) => {
                if let Some((attributes, name)) = function(&head) {
                    let has = |stage| {
                        attributes
                            .windows(2)
                            .any(|w| w == [Mark(b'@'), Word(stage)])
                    };
                    is_wgsl |= has(b"compute") || has(b"vertex") || has(b"fragment");
                    if has(b"compute") {
                        let mut export = budget.export(name)?;
                        export.location = Some(Location::new(PATH, name_line));
                        // The caller may attach the same text under its real path.
                        export.placement = Placement::Open;
                        exports.push(export);
                        sizes.push(workgroup_size(attributes));
                    }
                }
                depth += 1;
                head.clear();
            }
            (Mark(b'}'), _) if depth == 0 => stray_brace = stray_brace.or(Some(line)),
            (Mark(b'}'), _) => depth -= 1,
            _ if depth > 0 => {}
            (Mark(b';'), _) => {
                if let &[Word(b"const"), Word(name), .., Mark(b'='), Word(value)] = &head[..] {
                    budget.spend(2 * size_of::<&[u8]>())?;
                    constants.insert(name, value);
                }
                head.clear();
            }
            (_, before) if before.len() < MAX_HEAD => {
                if before.last() == Some(&Word(b"fn")) {
                    name_line = line;
                }
                head.push(token);
            }
            _ => {}
        }
    }
    let fault = |line, cause| Err(ParseError::new(format!("WGSL line {line}: {cause}")));
    match stray_brace {
        _ if !is_wgsl => return Ok(None),
        Some(line) => return fault(line, "a brace closes nothing"),
        None if depth > 0 || function(&head).is_some() => {
            return fault(name_line, "the text ends inside this function, or after it");
        }
        None if exports.is_empty() => {
            return Err(ParseError::no_metadata("WGSL with no compute entry point"));
        }
        None => {}
    }
    for (export, size) in exports.iter_mut().zip(sizes) {
        let value = |word| integer(constants.get(word).unwrap_or(&word));
        export.interface.workgroup_size =
            size.and_then(|[x, y, z]| Some([value(x)?, value(y)?, value(z)?]));
    }
    Ok(Some(Executable::new(Format::Wgsl, exports, vec![source])))
}

/// The attributes and the name of the function that these tokens declare.
fn function<'h, 'a>(head: &'h [Token<'a>]) -> Option<(&'h [Token<'a>], &'a [u8])> {
    let at = head.iter().position(|&token| token == Token::Word(b"fn"))?;
    match head[at + 1..] {
        [Token::Word(name), Token::Mark(b'('), ..] => Some((&head[..at], name)),
        _ => None,
    }
}

/// The arguments of `@workgroup_size`, if each is one number or name.
fn workgroup_size<'a>(attributes: &[Token<'a>]) -> Option<[&'a [u8]; 3]> {
    let mut parts = attributes.split(|&token| token == Token::Word(b"workgroup_size"));
    let arguments = parts.nth(1)?.strip_prefix(&[Token::Mark(b'(')])?;
    let arguments = arguments
        .split(|&token| token == Token::Mark(b')'))
        .next()?;
    let mut size: [&[u8]; 3] = [b"1"; 3];
    for (side, argument) in size
        .iter_mut()
        .zip(arguments.split(|&t| t == Token::Mark(b',')))
    {
        match *argument {
            [Token::Word(word)] => *side = word,
            [] => {}
            _ => return None,
        }
    }
    Some(size)
}

fn integer(word: &[u8]) -> Option<u32> {
    let digits = str::from_utf8(word).ok()?.trim_end_matches(['u', 'i']);
    digits.parse().ok()
}
