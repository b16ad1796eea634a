//! The kernels in PTX text: `.entry` names, and the lines that `.file` and `.loc` give them.

use std::collections::HashMap;

use super::budget::Budget;
use super::demangle::display_names;
use super::export::Placement;
use super::{Executable, Export, Format, Location, ParseError, Stage};

/// The path under which the PTX itself is embedded.
pub(super) const LISTING: &str = "kernels.ptx";

/// An `.entry` that has a body.
struct Kernel<'a> {
    name: &'a [u8],
    line: u32,
    /// Whether it is neither `.visible` nor `.weak`.
    is_private: bool,
    /// The file number and line of the first `.loc` in the body.
    origin: Option<(u32, u32)>,
}

/// Compilers return a C string, and a driver reads no further than its terminator.
pub(super) fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// PTX starts with `.version`, after any blank lines and comments.
pub(super) fn is_ptx(text: &[u8]) -> bool {
    Scanner::new(text).token() == Some(b".version")
}

pub(super) fn parse(text: &[u8], budget: &mut Budget) -> Result<Executable, ParseError> {
    let exports = kernels(text, LISTING, budget)?;
    let sources = vec![budget.source(LISTING.as_bytes(), text)?];
    let mut executable = Executable::new(Format::Ptx, exports, sources);
    display_names(&mut executable, budget);
    Ok(executable)
}

/// The kernels with their mangled names, in text that will be embedded as `listing`.
pub(super) fn kernels(
    text: &[u8],
    listing: &str,
    budget: &mut Budget,
) -> Result<Vec<Export>, ParseError> {
    let mut scanner = Scanner::new(text);
    let at_line = |line| move |error: ParseError| error.at(format_args!("PTX line {line}"));
    scanner.scan(budget).map_err(|e| at_line(scanner.line)(e))?;
    let exports = scanner.kernels.iter().map(|kernel| {
        export(kernel, listing, &scanner.files, budget).map_err(at_line(kernel.line))
    });
    exports.collect()
}

fn export(
    kernel: &Kernel<'_>,
    listing: &str,
    files: &HashMap<u32, Vec<u8>>,
    budget: &mut Budget,
) -> Result<Export, ParseError> {
    let mut export = budget.export(kernel.name)?;
    export.is_private = kernel.is_private;
    budget.spend(size_of::<Stage>())?;
    let listing = Some(Location::new(listing, kernel.line));
    export.stages = vec![Stage {
        name: "ptx".into(),
        location: listing.clone(),
    }];
    match kernel
        .origin
        .and_then(|(file, line)| Some((files.get(&file)?, line)))
    {
        Some((path, line)) => {
            // The main location is a stage too.
            budget.spend(size_of::<Stage>() + path.len())?;
            export.set_source_location(budget.location(path, line)?, Format::Ptx);
        }
        None => (export.location, export.placement) = (listing, Placement::Open),
    }
    Ok(export)
}

struct Scanner<'a> {
    rest: &'a [u8],
    line: u32,
    kernels: Vec<Kernel<'a>>,
    files: HashMap<u32, Vec<u8>>,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self {
            rest: text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text),
            line: 1,
            kernels: Vec::new(),
            files: HashMap::new(),
        }
    }

    fn scan(&mut self, budget: &mut Budget) -> Result<(), ParseError> {
        let mut depth = 0_usize;
        // The `.entry` whose body has not ended yet.
        let mut open: Option<Kernel<'a>> = None;
        let mut previous: &[u8] = b"";
        while let Some(token) = self.token() {
            match token {
                b".entry" if depth == 0 => {
                    let line = self.line;
                    let name = self.token().filter(|name| is_identifier(name));
                    let name = name.ok_or_else(|| ParseError::new(".entry has no name"))?;
                    open = Some(Kernel {
                        name,
                        line,
                        is_private: !matches!(previous, b".visible" | b".weak"),
                        origin: None,
                    });
                }
                b".file" => self.file(budget)?,
                b".loc" => {
                    if let Some(kernel @ Kernel { origin: None, .. }) = &mut open {
                        kernel.origin = self.origin();
                    }
                }
                // A pragma may stand between a kernel's parameters and its body.
                b".pragma" => while self.token().is_some_and(|token| token != b";") {},
                // It was only a declaration.
                b";" if depth == 0 => open = None,
                b"{" => depth += 1,
                b"}" => {
                    depth = depth
                        .checked_sub(1)
                        .ok_or_else(|| ParseError::new("a brace closes nothing"))?;
                    if let Some(kernel) = open.take_if(|_| depth == 0) {
                        budget.spend(size_of::<Kernel<'_>>())?;
                        self.kernels.push(kernel);
                    }
                }
                _ => {}
            }
            previous = token;
        }
        match (open, depth) {
            (Some(Kernel { line, .. }), _) => Err(ParseError::new(format!(
                "the text ends inside the .entry of line {line}"
            ))),
            (None, 0) => Ok(()),
            (None, _) => Err(ParseError::new("the text ends inside braces")),
        }
    }

    /// Reads `.file NUMBER "PATH"`, or LLVM's `.file NUMBER "DIRECTORY" "PATH"`.
    fn file(&mut self, budget: &mut Budget) -> Result<(), ParseError> {
        let (Some(number), Some(mut path)) = (self.number(), self.string()) else {
            return Err(ParseError::new(".file needs a number and a quoted path"));
        };
        match self.string() {
            Some(name) if path.is_empty() || name.starts_with(b"/") => path = name,
            Some(name) => path = [path, name].join(&b'/'),
            None => {}
        }
        budget.spend(size_of::<(u32, Vec<u8>)>() + path.len())?;
        self.files.insert(number, path);
        Ok(())
    }

    /// Reads `.loc FILE LINE COLUMN`. Line 0 marks generated code, and a comma inlined code.
    fn origin(&mut self) -> Option<(u32, u32)> {
        let mut place = (self.number()?, self.number()?);
        self.number();
        while self.token_if(|token| token == b",").is_some() {
            if self.token_if(|token| token == b"inlined_at").is_some() {
                place = (self.number()?, self.number()?);
                break;
            }
            // `function_name LABEL`, with an optional `+ OFFSET`.
            while self
                .token_if(|token| is_identifier(token) || token == b"+")
                .is_some()
            {}
        }
        Some(place).filter(|&(_, line)| line > 0)
    }

    fn number(&mut self) -> Option<u32> {
        let digits = self.token_if(|token| token[0].is_ascii_digit())?;
        str::from_utf8(digits).ok()?.parse().ok()
    }

    /// A quoted string, with `\\`, `\"` and octal escapes undone.
    fn string(&mut self) -> Option<Vec<u8>> {
        let token = self.token_if(|token| token[0] == b'"')?;
        let mut rest = token[1..].strip_suffix(b"\"")?;
        let mut text = Vec::new();
        loop {
            let (byte, length) = match *rest {
                [] => return Some(text),
                [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, 2),
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                    ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
                }
                [byte, ..] => (byte, 1),
            };
            text.push(byte);
            rest = &rest[length..];
        }
    }

    fn token(&mut self) -> Option<&'a [u8]> {
        self.token_if(|_| true)
    }

    /// Takes the next word, string or mark, if it is wanted. A token is never empty.
    fn token_if(&mut self, wanted: impl FnOnce(&[u8]) -> bool) -> Option<&'a [u8]> {
        loop {
            let (length, is_token) = next_piece(self.rest)?;
            let (piece, rest) = self.rest.split_at(length);
            if is_token {
                return wanted(piece).then(|| {
                    self.rest = rest;
                    piece
                });
            }
            self.line += piece.iter().filter(|&&byte| byte == b'\n').count() as u32;
            self.rest = rest;
        }
    }
}

/// The length of what the text starts with, and whether it is a token, not a space or comment.
fn next_piece(text: &[u8]) -> Option<(usize, bool)> {
    let run = |keep: fn(u8) -> bool| 1 + text[1..].iter().take_while(|&&byte| keep(byte)).count();
    Some(match *text {
        [] => return None,
        [b'/', b'/', ..] => (run(|byte| byte != b'\n'), false),
        [b'/', b'*', ..] => {
            let end = text[2..].windows(2).position(|pair| pair == b"*/");
            (end.map_or(text.len(), |end| end + 4), false)
        }
        [b'"', ..] => (string_length(text), true),
        [byte, ..] if byte.is_ascii_whitespace() => (run(|byte| byte.is_ascii_whitespace()), false),
        [byte, ..] if byte == b'.' || is_word(byte) => (run(is_word), true),
        _ => (1, true),
    })
}

/// A string ends with its quote, or before the end of its line.
fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    loop {
        match text[length..] {
            [] | [b'\n', ..] => return length,
            [b'"', ..] => return length + 1,
            [b'\\', b'\\' | b'"', ..] => length += 2,
            _ => length += 1,
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

fn is_identifier(token: &[u8]) -> bool {
    is_word(token[0])
}
