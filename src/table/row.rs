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

    /// A region's row in the tree of regions.
    pub fn region(path: &[impl AsRef<str>], host: Timings<'a>, device_ns: u64) -> Self {
        let path: Vec<_> = path.iter().map(AsRef::as_ref).collect();
        let mut row = host.row(path.join("/"));
        let device = (device_ns > 0).then_some(Cell::Total(device_ns));
        row.cells
            .insert(2, ("device", device.unwrap_or(Cell::Empty)));
        if let [_, .., name] = path[..] {
            row.nested = Some((path.len() - 1, name.to_owned()));
        }
        row
    }

    /// How busy a queue was between its first start and its last end.
    pub fn queue(name: &str, busy_ns: u64, span_ns: u64) -> Self {
        let share = busy_ns as f64 / span_ns.max(1) as f64;
        let cells = [
            ("busy", Cell::Total(busy_ns)),
            ("span", Cell::Total(span_ns)),
            ("share", Cell::Share(share)),
            ("", Cell::Bar(share)),
        ];
        Self::new(name, cells)
    }

    /// Where a kernel is defined.
    pub fn source(name: &str, file: &str, line: u32) -> Self {
        Self::new(name, [("source", Cell::Text(format!("{file}:{line}")))])
    }

    /// How much of one memory is in use.
    pub fn memory(name: &str, bytes: u64, peak_bytes: u64) -> Self {
        let mib = |bytes| Cell::Number(bytes as f64 / f64::from(1 << 20));
        Self::new(name, [("MiB", mib(bytes)), ("peak MiB", mib(peak_bytes))])
    }
}

/// The figures of a kernel, a shape or a region. Times are in nanoseconds.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each is the column of that name")]
pub struct Timings<'a> {
    pub count: u64,
    pub total: u64,
    /// `None` where no zone nests in another.
    pub self_time: Option<u64>,
    pub share: f64,
    pub min: Option<u64>,
    pub p50: Option<u64>,
    pub p99: Option<u64>,
    pub max: Option<u64>,
    pub histogram: &'a [(u64, u64)],
    pub gflops_per_second: Option<f64>,
    pub gigabytes_per_second: Option<f64>,
}

impl<'a> Timings<'a> {
    /// The row that shows them.
    pub fn row(self, name: impl Into<String>) -> Row<'a> {
        let time = |ns: Option<u64>| {
            ns.filter(|_| self.count > 0)
                .map_or(Cell::Empty, Cell::Time)
        };
        let rate = |rate: Option<f64>| rate.map_or(Cell::Empty, Cell::Number);
        let spread = match self.histogram {
            [] => Cell::Empty,
            histogram => Cell::Sparkline(histogram),
        };
        let cells = [
            ("count", Cell::Count(self.count)),
            ("total", Cell::Total(self.total)),
            ("self", self.self_time.map_or(Cell::Empty, Cell::Total)),
            ("share", Cell::Share(self.share)),
            ("", Cell::Bar(self.share)),
            ("mean", time(self.total.checked_div(self.count))),
            ("min", time(self.min)),
            ("p50", time(self.p50)),
            ("p99", time(self.p99)),
            ("max", time(self.max)),
            ("spread", spread),
            ("GFLOP/s", rate(self.gflops_per_second)),
            ("GB/s", rate(self.gigabytes_per_second)),
        ];
        Row::new(name, cells)
    }
}

/// What the shares of a tree are of, given each region's depth and time: the time of the outermost
/// regions. One that is still open has no time yet, so a deeper level stands in if it has more.
pub fn whole_of_tree(regions: impl Iterator<Item = (usize, u64)>) -> f64 {
    let mut levels = HashMap::<usize, f64>::new();
    for (depth, ns) in regions {
        *levels.entry(depth).or_default() += ns as f64;
    }
    levels.into_values().fold(1.0, f64::max)
}
