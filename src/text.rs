//! Makes users' text safe to show.

/// The longest prefix of `text` that has at most `limit` bytes and ends between characters.
pub(crate) fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// `text` on one line, with control characters escaped, and cut after `limit` bytes.
pub(crate) fn printable(text: &str, limit: usize) -> String {
    let kept = clip(text, limit);
    let mut shown = String::with_capacity(kept.len());
    for c in kept.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    if kept.len() < text.len() {
        shown.push_str("...");
    }
    shown
}
