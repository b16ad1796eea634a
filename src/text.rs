//! Makes users' text safe to show.

#[cfg(feature = "measure")]
use std::fmt::{self, Write};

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

/// Appends `text` to `out` until that has `limit` bytes. The rest is not even formatted.
#[cfg(feature = "measure")]
pub(crate) fn append_clipped(out: &mut String, text: &dyn fmt::Display, limit: usize) {
    struct Clipped<'a>(&'a mut String, usize);

    impl Write for Clipped<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let kept = clip(text, self.1.saturating_sub(self.0.len()));
            self.0.push_str(kept);
            (kept.len() == text.len()).then_some(()).ok_or(fmt::Error)
        }
    }

    // An error means that the text is too long, or that its `Display` gave up.
    let _ = write!(Clipped(out, limit), "{text}");
}
