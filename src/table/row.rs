//! The rows of a table.

use std::collections::HashMap;

use super::cell::Cell;

/// A name, and a cell under each heading. All rows of a table have the same headings.
#[derive(Clone, Debug, Default)]
pub struct Row<'a> {
    /// The whole name, which makes sense with no other row in sight.
    pub name: String,
    /// For a row that stands under another: how deep, and the name that is enough there.
    pub nested: Option<(usize, String)>,
    /// The headings and their cells.
    pub cells: Vec<(&'static str, Cell<'a>)>,
}

impl<'a> Row<'a> {
    /// A row that stands under no other.
    pub fn new(
        name: impl Into<String>,
        cells: impl IntoIterator<Item = (&'static str, Cell<'a>)>,
    ) -> Self {
        Self {
            name: name.into(),
            nested: None,
            cells: cells.into_iter().collect(),
        }
    }

    /// The same row, as a part of the one called `parent`.
    pub(super) fn under(self, parent: &str) -> Self {
        Self {
            name: format!("{parent} [{}]", self.name),
            nested: Some((1, self.name)),
            cells: self.cells,
        }
    }
}

/// What the shares of a tree are of, given each region's depth and time: the time of the outermost
/// regions. One that is still open has no time yet, so a deeper level stands in if it has more.
pub fn whole_of_tree(regions: impl Iterator<Item = (usize, u64)>) -> f64 {
    let mut levels = HashMap::<usize, f64>::new();
    for (depth, ns) in regions {
        *levels.entry(depth).or_default() += ns as f64;
    }
    levels.into_values().fold(0.0, f64::max)
}
