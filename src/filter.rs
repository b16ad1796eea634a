//! Chooses kernels by name, so that the profiler's `FILTER` and the command's `--filter` have one set
//! of rules.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use glob::{MatchOptions, Pattern};

/// Globs that let names in or keep them out, as in `*matmul*,!*_f16`. The default lets all in.
#[derive(Debug, Default)]
pub struct NameFilter(Vec<Glob>);

#[derive(Debug)]
struct Glob {
    pattern: Pattern,
    excludes: bool,
    matched: AtomicBool,
}

impl NameFilter {
    /// # Errors
    ///
    /// A pattern is empty, or is no glob. The message says which.
    pub fn parse(text: &str) -> Result<Self, String> {
        const ACCEPTS: &str = "give globs with commas between them, such as `*matmul*,!*_f16`";
        let parse = |item: &str| {
            let excluded = item.trim().strip_prefix('!');
            let glob = excluded.unwrap_or(item).trim();
            if glob.is_empty() {
                return Err(format!("`{text}` holds an empty pattern; {ACCEPTS}"));
            }
            let pattern = Pattern::new(glob)
                .map_err(|error| format!("`{glob}` is no glob ({}); {ACCEPTS}", error.msg))?;
            Ok(Glob {
                pattern,
                excludes: excluded.is_some(),
                matched: AtomicBool::new(false),
            })
        };
        let globs = split(text).into_iter().map(parse);
        globs.collect::<Result<_, _>>().map(Self)
    }

    /// Whether a kernel with these `names` is let in. A pattern that has a parenthesis is also tried
    /// on those that it may get later.
    pub fn admits(&self, names: &[&str], later: impl Fn() -> Vec<String>) -> bool {
        let options = MatchOptions {
            case_sensitive: false,
            ..MatchOptions::new()
        };
        let mut included = self.0.iter().all(|glob| glob.excludes);
        let mut excluded = false;
        let matches = |Glob { pattern, .. }: &&Glob| {
            let matches =
                |name: &str| pattern.as_str() == name || pattern.matches_with(name, options);
            names.chunk_by(|a, b| a == b).any(|same| matches(same[0]))
                || (pattern.as_str().contains('(') && later().iter().any(|name| matches(name)))
        };
        for glob in self.0.iter().filter(matches) {
            glob.matched.store(true, Relaxed);
            included |= !glob.excludes;
            excluded |= glob.excludes;
        }
        included && !excluded
    }

    /// Whether it lets all in, because it has no patterns.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The patterns that no kernel's name has matched.
    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        let unmatched = self.0.iter().filter(|glob| !glob.matched.load(Relaxed));
        unmatched.map(|glob| glob.pattern.as_str())
    }
}

/// Splits at each comma that is not between brackets, so that `tk<float, 2>` is one pattern.
fn split(text: &str) -> Vec<&str> {
    let (mut open, mut commas) = (Vec::new(), Vec::new());
    for (at, byte) in text.bytes().enumerate() {
        match (byte, open.last()) {
            (b',', _) => commas.push(at),
            (b'<' | b'(', _) => open.push((byte, commas.len())),
            (b'>', Some(&(b'<', before))) | (b')', Some(&(b'(', before))) => {
                open.pop();
                commas.truncate(before);
            }
            _ => {}
        }
    }
    let starts = [0].into_iter().chain(commas.iter().map(|at| at + 1));
    let ends = commas.iter().copied().chain([text.len()]);
    starts
        .zip(ends)
        .map(|(start, end)| &text[start..end])
        .collect()
}
