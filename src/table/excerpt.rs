//! Cuts a long table down to its top rows, and one more that sums the rest.

use std::cmp::Reverse;

use super::cell::Cell;
use super::row::Row;

/// A terminal shows this many rows of a table.
pub const ROWS: usize = 20;
/// A terminal shows this many shapes under a kernel.
pub const SHAPES: usize = 4;

/// The first `limit` of `rows`, and then one row that sums the rest.
pub fn top<'a>(
    rows: impl Iterator<Item = Row<'a>> + Clone,
    limit: usize,
) -> impl Iterator<Item = Row<'a>> + Clone {
    rows.clone().take(limit).chain(sum(rows.skip(limit)))
}

/// The [`top`] rows, and under each that has several parts, the top ones of those.
pub fn outline<'a>(
    rows: impl Iterator<Item = (Row<'a>, impl ExactSizeIterator<Item = Row<'a>> + Clone)> + Clone,
    limit: usize,
    limit_of_parts: usize,
) -> impl Iterator<Item = Row<'a>> + Clone {
    let shown = rows.clone().take(limit).flat_map(move |(row, parts)| {
        let parts = (parts.len() > 1).then(|| top(parts, limit_of_parts));
        let parts = parts.into_iter().flatten();
        let parts: Vec<_> = parts.map(|part| part.under(&row.name)).collect();
        std::iter::once(row).chain(parts)
    });
    shown.chain(sum(rows.skip(limit).map(|(row, _)| row)))
}

/// The `limit` longest rows of a tree, each still under its parent, and one that sums the rest.
pub fn tree<'a>(
    rows: impl Iterator<Item = Row<'a>> + Clone,
    limit: usize,
) -> impl Iterator<Item = Row<'a>> + Clone {
    let (mut parents, mut weights, mut path) = (Vec::new(), Vec::new(), Vec::new());
    for (at, row) in rows.clone().enumerate() {
        let depth = row.nested.as_ref().map_or(0, |(depth, _)| *depth);
        path.retain(|&(_, above)| above < depth);
        parents.push(path.last().map(|&(parent, _)| parent));
        weights.push(longest_total(&row));
        path.push((at, depth));
        // So that no row is chosen without those above it.
        for &(above, _) in &path {
            weights[above] = u64::max(weights[above], weights[at]);
        }
    }
    let mut ranking = Vec::from_iter(0..weights.len());
    ranking.sort_by_key(|&at| Reverse(weights[at]));
    let mut is_shown = vec![false; weights.len()];
    for &at in ranking.iter().take(limit) {
        is_shown[at] = true;
    }

    let hidden = rows.clone().enumerate().filter(|&(at, _)| !is_shown[at]);
    let rest = sum(hidden.map(|(at, mut row)| {
        if parents[at].is_some_and(|parent: usize| !is_shown[parent]) {
            // Its parent brings its time to the sum.
            row.cells.iter_mut().for_each(|cell| cell.1 = Cell::Empty);
        }
        row
    }));
    let shown = rows.zip(is_shown);
    shown
        .filter_map(|(row, is_shown)| is_shown.then_some(row))
        .chain(rest)
}

fn longest_total(row: &Row<'_>) -> u64 {
    let totals = row.cells.iter().map(|(_, cell)| match cell {
        Cell::Total(ns) => *ns,
        _ => 0,
    });
    totals.max().unwrap_or(0)
}

fn sum<'a>(rows: impl Iterator<Item = Row<'a>>) -> Option<Row<'a>> {
    let mut rest: Option<Row<'a>> = None;
    for (count, row) in (1..).zip(rows) {
        let empty = row.cells.iter().map(|&(heading, _)| (heading, Cell::Empty));
        let sum = rest.get_or_insert_with(|| Row::new("", empty));
        sum.name = format!("({count} more)");
        for ((_, sum), (_, cell)) in sum.cells.iter_mut().zip(row.cells) {
            sum.add(cell);
        }
    }
    rest
}
