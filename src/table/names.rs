//! Shortens the names of a table so that they can still be told apart.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use unicode_width::UnicodeWidthStr;

use super::text::shortened;

/// The width of `#` and a hash.
const MARK: usize = 7;

/// A short form for each of `names` that is wider than `room`. A name loses its middle. Those that
/// then look alike begin where they differ, and failing that, they end in a hash.
pub(super) fn short_forms(
    names: impl Iterator<Item = String>,
    room: usize,
) -> HashMap<String, String> {
    let long = names.filter(|name| name.width() > room);
    let mut forms: HashMap<_, _> = long
        .map(|name| (name.clone(), shortened(&name, room)))
        .collect();
    for group in alike(&mut forms) {
        let shared = group.iter().map(|(name, _)| shared_start(name, group[0].0));
        let context = shared.min().unwrap_or(0).saturating_sub(room / 4);
        for (name, form) in group {
            let indent = name.len() - name.trim_start_matches(' ').len();
            let rest = &name[name.floor_char_boundary(context).max(indent)..];
            *form = shortened(&format!("{}…{rest}", &name[..indent]), room);
        }
    }
    for (name, form) in alike(&mut forms).flatten().filter(|_| room > MARK + 1) {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
        *form = format!("{}#{:06x}", shortened(name, room - MARK), hash >> 40);
    }
    forms
}

/// The groups of names that have one form.
fn alike(forms: &mut HashMap<String, String>) -> impl Iterator<Item = Vec<(&String, &mut String)>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for (name, form) in forms {
        groups.entry(form.clone()).or_default().push((name, form));
    }
    groups.into_values().filter(|group| group.len() > 1)
}

/// How many bytes the two begin with alike.
fn shared_start(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
}
