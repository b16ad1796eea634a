//! Splits source text into words and punctuation, without its comments and strings.

use crate::executable::SourceFile;

/// A piece of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// An identifier, keyword or number.
    Word(&'a [u8]),
    /// One byte of punctuation.
    Mark(u8),
}

/// The languages whose comments or strings differ from C's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    C,
    Python,
    Rust,
    Wgsl,
}

/// Yields each token with its line.
pub(super) struct Tokens<'a> {
    rest: &'a [u8],
    line: u32,
    language: Language,
}

impl<'a> Tokens<'a> {
    pub fn new(file: &'a SourceFile) -> Self {
        let language = match file.path().rsplit('.').next() {
            Some("py") => Language::Python,
            Some("rs") => Language::Rust,
            Some("wgsl") => Language::Wgsl,
            _ => Language::C,
        };
        Self {
            rest: file.content(),
            line: 1,
            language,
        }
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length.min(self.rest.len()));
        for _ in taken.iter().filter(|&&byte| byte == b'\n') {
            self.line = self.line.saturating_add(1);
        }
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.rest.iter().take_while(|&&byte| keep(byte)).count())
    }

    fn skip_past(&mut self, end: &[u8]) {
        while !self.rest.is_empty() && !self.rest.starts_with(end) {
            self.take(1);
        }
        self.take(end.len());
    }

    fn skip_block_comment(&mut self) {
        let nests = matches!(self.language, Language::Rust | Language::Wgsl);
        let mut depth = 1_usize;
        self.take(2);
        while depth > 0 && !self.rest.is_empty() {
            let (length, change) = match self.rest {
                [b'*', b'/', ..] => (2, -1),
                [b'/', b'*', ..] if nests => (2, 1),
                _ => (1, 0),
            };
            depth = depth.saturating_add_signed(change);
            self.take(length);
        }
    }

    fn skip_string(&mut self, quote: u8) {
        self.take(1);
        while let &[byte, ..] = self.rest {
            self.take(if byte == b'\\' { 2 } else { 1 });
            if byte == quote || (byte == b'\n' && self.language != Language::Rust) {
                break;
            }
        }
    }

    /// Skips what follows the `r` of a Rust raw string or identifier.
    fn skip_raw_string(&mut self) {
        let hashes = self.take_while(|byte| byte == b'#');
        if self.rest.starts_with(b"\"") {
            self.take(1);
            // Rust allows 255, which also bounds the cost of each comparison.
            self.skip_past(&[b"\"", &hashes[..hashes.len().min(255)]].concat());
        }
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

impl<'a> Iterator for Tokens<'a> {
    type Item = (Token<'a>, u32);

    fn next(&mut self) -> Option<Self::Item> {
        let python = self.language == Language::Python;
        let rust = self.language == Language::Rust;
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace());
            match *self.rest {
                [] => return None,
                [b'#', ..] if python => self.skip_past(b"\n"),
                [b'/', b'/', ..] if !python => self.skip_past(b"\n"),
                [b'/', b'*', ..] if !python => self.skip_block_comment(),
                [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] if python => {
                    let quotes = self.take(3);
                    self.skip_past(quotes);
                }
                [b'\'', ..] if python => self.skip_string(b'\''),
                // A character, as opposed to a lifetime.
                [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..] => self.skip_string(b'\''),
                [b'"', ..] => self.skip_string(b'"'),
                [b'r', b'"' | b'#', ..] | [b'b' | b'c', b'r', b'"' | b'#', ..] if rust => {
                    self.take_while(is_word);
                    self.skip_raw_string();
                }
                [byte, ..] if is_word(byte) => {
                    return Some((Token::Word(self.take_while(is_word)), self.line));
                }
                [byte, ..] => {
                    self.take(1);
                    return Some((Token::Mark(byte), self.line));
                }
            }
        }
    }
}
