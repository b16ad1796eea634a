//! Rows of a table in GitHub's Markdown.

use std::fmt::Display;
use std::io::{self, Write};

pub(super) fn row(
    out: &mut dyn Write,
    name: &str,
    cells: impl Iterator<Item: Display>,
) -> io::Result<()> {
    write!(out, "| {} |", escaped(name))?;
    for cell in cells {
        write!(out, " {} |", escaped(&cell.to_string()))?;
    }
    writeln!(out)
}

/// One line of `text`, such that none of it is taken for markup or HTML.
pub(super) fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let is_in_a_word = || {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '_' if is_in_a_word() => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
