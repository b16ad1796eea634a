//! Splits source text into words and punctuation, without its comments and strings.

use crate::executable::SourceFile;

/// A piece of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::executable) enum Token<'a> {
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
pub(in crate::executable) struct Tokens<'a> {
    rest: &'a [u8],
    line: u32,
    language: Language,
    /// The piece that `peek` has read, and its line.
    ahead: Option<(&'a [u8], u32)>,
}

impl<'a> Tokens<'a> {
    pub fn new(file: &'a SourceFile) -> Self {
        let language = match file.path().rsplit('.').next() {
            Some("py") => Language::Python,
            Some("rs") => Language::Rust,
            Some("wgsl") => Language::Wgsl,
            _ => Language::C,
        };
        Self::of(file.content(), language)
    }

    /// The tokens of text in C or one of its relatives.
    pub fn in_c(text: &'a [u8]) -> Self {
        Self::of(text, Language::C)
    }

    fn of(text: &'a [u8], language: Language) -> Self {
        Self {
            rest: text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text),
            line: 1,
            language,
            ahead: None,
        }
    }

    pub fn is_c(&self) -> bool {
        self.language == Language::C
    }

    /// Takes the next word, mark or string as it is written, with its line.
    pub fn piece(&mut self) -> Option<(&'a [u8], u32)> {
        self.ahead.take().or_else(|| self.read())
    }

    /// What [`piece`](Self::piece) will give.
    pub fn peek(&mut self) -> Option<(&'a [u8], u32)> {
        self.ahead = self.piece();
        self.ahead
    }

    /// Takes the strings that come next, and joins their contents as C does.
    pub fn strings(&mut self) -> Vec<u8> {
        let mut text = Vec::new();
        while let Some(([b'"', contents @ .., b'"'], _)) = self.peek() {
            text.extend(contents);
            self.piece();
        }
        text
    }

    fn read(&mut self) -> Option<(&'a [u8], u32)> {
        let python = self.language == Language::Python;
        let rust = self.language == Language::Rust;
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace());
            let (start, line) = (self.rest, self.line);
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
                [b'"', ..] => {
                    self.skip_string(b'"');
                    return Some((&start[..start.len() - self.rest.len()], line));
                }
                [b'r', b'"' | b'#', ..] | [b'b' | b'c', b'r', b'"' | b'#', ..] if rust => {
                    self.take_while(is_word);
                    self.skip_raw_string();
                }
                [byte, ..] if is_word(byte) => return Some((self.take_while(is_word), line)),
                _ => return Some((self.take(1), line)),
            }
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
        loop {
            let (piece, line) = self.piece()?;
            match piece[0] {
                b'"' => {}
                byte if is_word(byte) => return Some((Token::Word(piece), line)),
                byte => return Some((Token::Mark(byte), line)),
            }
        }
    }
}
