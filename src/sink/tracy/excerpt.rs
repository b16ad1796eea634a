//! Cuts a source that Tracy will not send into excerpts that it will.

/// The largest file that a Tracy client sends to a server.
pub(super) const MAX_TRANSFER: usize = 262_127;

/// Each excerpt serves the lines that begin in one stretch of this size...
const STRETCH: usize = 96 * 1024;
/// ...and goes on to this size, so that a kernel near the end of the stretch is seen too.
const WINDOW: usize = 2 * STRETCH;
/// Longer lines, which hold constants, are cut.
const MAX_LINE: usize = 8 * 1024;
/// Up to this many blank lines keep an excerpt's line numbers those of the whole file.
const MAX_PADDING: u32 = 50_000;

pub(super) struct Excerpt {
    /// The number that the excerpt's first line of source has in the whole file.
    pub(super) first_line: u32,
    /// How much lower line numbers are in the excerpt.
    pub(super) shift: u32,
    pub(super) text: Vec<u8>,
}

/// Overlapping excerpts, in order, which together hold every line.
pub(super) fn excerpts(content: &[u8]) -> impl Iterator<Item = Excerpt> {
    let mut rest = content;
    let mut next_line = 1_u32;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (first_line, from) = (next_line, rest);
        let mut body = Vec::new();
        let mut last_line = first_line - 1;
        for line in from.split_inclusive(|&byte| byte == b'\n') {
            if body.len() >= WINDOW {
                break;
            }
            if body.len() < STRETCH {
                rest = &rest[line.len()..];
                next_line = next_line.saturating_add(1);
            }
            last_line = last_line.saturating_add(1);
            body.extend_from_slice(&line[..line.len().min(MAX_LINE)]);
            if line.len() > MAX_LINE {
                body.extend_from_slice(b" [kernelscope: line cut]");
            }
            if !body.ends_with(b"\n") {
                body.push(b'\n');
            }
        }

        let notice = format!(
            "// kernelscope: an excerpt, lines {first_line} to {last_line} of a file of {} bytes, \
             which is more than Tracy transfers",
            content.len()
        );
        let lines_above = match first_line - 1 {
            above @ ..=MAX_PADDING => above,
            _ => 1,
        };
        let mut text = Vec::new();
        if lines_above > 0 {
            text.extend_from_slice(notice.as_bytes());
            text.resize(text.len() + lines_above as usize, b'\n');
        }
        text.extend_from_slice(&body);
        text.extend_from_slice(notice.as_bytes());
        text.push(b'\n');
        Some(Excerpt {
            first_line,
            shift: first_line - 1 - lines_above,
            text,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_found_in_an_excerpt_that_tracy_transfers() {
        for (count, width) in [(200_000, 1), (9_000, 60), (90, 8_000), (5, 300_000)] {
            let lines: Vec<_> = (1..=count)
                .map(|n| format!("{n};{}", "x".repeat(width)))
                .collect();
            let content = lines.join("\n");
            let parts: Vec<_> = excerpts(content.as_bytes()).collect();
            let ends = parts
                .iter()
                .skip(1)
                .map(|next| next.first_line)
                .chain([count + 1]);
            assert_eq!(parts[0].first_line, 1);
            for (part, end) in parts.iter().zip(ends) {
                assert!(part.text.len() <= MAX_TRANSFER);
                let shown: Vec<_> = str::from_utf8(&part.text).unwrap().lines().collect();
                assert!(shown.last().unwrap().contains("an excerpt"));
                for line in part.first_line..end {
                    let text = shown[(line - part.shift - 1) as usize];
                    assert!(
                        text.starts_with(&format!("{line};x")),
                        "line {line}: {text:.40}"
                    );
                }
            }
        }
    }
}
