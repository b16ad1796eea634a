//! Makes names safe to show, and short enough.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `text` on one line, with the characters that a terminal would obey written as escapes.
pub fn printable(text: &str) -> String {
    crate::text::printable(text, usize::MAX)
}

/// `text` in at most `columns` columns. It loses its middle, since names that begin alike differ at
/// their ends, and a path ends in its file and line.
pub(super) fn shortened(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let room = columns.saturating_sub(1);
    let head = bytes_that_fit(text.chars(), room / 2);
    let tail = bytes_that_fit(text.chars().rev(), room - room / 2);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

fn bytes_that_fit(characters: impl Iterator<Item = char>, columns: usize) -> usize {
    let mut used = 0;
    let fitting = characters.take_while(|c| {
        // A character of no width can widen the one before it.
        used += c.width().unwrap_or(0).max(1);
        used <= columns
    });
    fitting.map(char::len_utf8).sum()
}
