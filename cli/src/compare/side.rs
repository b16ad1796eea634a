//! One side of a comparison: the little that is kept of each of its runs.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use crate::statistics::{By, Choice, Clock, Figures, Line, Run, files_at};

pub(super) struct Side {
    pub(super) runs: Vec<Sample>,
    pub(super) caveats: Vec<String>,
}

/// One run.
pub(super) struct Sample {
    pub(super) frames: u64,
    /// Whether `overall` counts a launch twice: by itself, and in the one that encloses it.
    pub(super) nests: bool,
    /// For each clock.
    pub(super) overall: [Launches; 2],
    pub(super) rows: IndexMap<Key, Row>,
}

/// What makes rows of two runs the same. An id would not, since it changes with the kernel's code.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) name: String,
    pub(super) shape: Option<String>,
    pub(super) clock: Clock,
}

#[derive(Default)]
pub(super) struct Row {
    pub(super) all: Launches,
    pub(super) shapes: IndexMap<String, Launches>,
    pub(super) has_shapes: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Launches {
    pub(super) count: f64,
    pub(super) total_ns: f64,
    /// The variance of the total, if each launch were independent of the others.
    pub(super) variance: f64,
}

/// The name under which each id was first seen. A kernel keeps it in a run where a collision has
/// given it a longer one.
#[derive(Default)]
pub(super) struct Names(HashMap<String, String>);

impl Side {
    pub(super) fn read(path: &Path, choice: &Choice, names: &mut Names) -> Result<Self> {
        let (mut runs, mut caveats) = (Vec::new(), Vec::new());
        for file in files_at(path)? {
            let (mut run, file) = (Run::read(&file)?, file.display());
            // It would otherwise pass for a great improvement.
            ensure!(
                !run.kernels.is_empty() || !run.regions.is_empty(),
                "{file} holds no launches, so there is nothing to compare"
            );
            caveats.extend(run.caveats().iter().map(|text| format!("{file}: {text}")));
            choice.apply(&mut run);
            runs.push(Sample::new(&run, choice, names));
        }
        Ok(Self { runs, caveats })
    }
}

impl Sample {
    fn new(run: &Run, choice: &Choice, names: &mut Names) -> Self {
        let by = choice.by.unwrap_or(By::Kernel);
        let chosen = if by == By::Region && (choice.filter.is_some() || run.kernels.is_empty()) {
            run.outermost_regions().flat_map(Line::of_region).collect()
        } else {
            run.lines(By::Kernel)
        };
        let mut overall = [Launches::default(); 2];
        let nests = chosen.len() > 1
            && chosen
                .iter()
                .any(|line| line.kernel.is_some() && line.figures.has_nested_time());
        for line in chosen {
            overall[line.clock as usize].add(&line.figures);
        }
        let mut rows = IndexMap::<_, Row>::new();
        for line in run.lines(by) {
            let row = rows.entry(names.key(&line)).or_default();
            row.all.add(&line.figures);
            row.has_shapes |= !line.shapes.is_empty();
            for (shape, figures) in line.by_shape() {
                row.shapes.entry(shape.to_owned()).or_default().add(figures);
            }
        }
        Self {
            frames: run.frames,
            nests,
            overall,
            rows,
        }
    }
}

impl Names {
    fn key(&mut self, line: &Line<'_>) -> Key {
        let mut name = line.name.to_string();
        if let Some(id) = line.kernel.and_then(|kernel| kernel.id.clone()) {
            name = self.0.entry(id).or_insert(name).clone();
        }
        Key {
            name,
            shape: line.shape.map(str::to_owned),
            clock: line.clock,
        }
    }
}

impl Launches {
    fn add(&mut self, figures: &Figures) {
        self.count += figures.count as f64;
        self.total_ns += figures.total_ns as f64;
        self.variance += figures.count as f64 * figures.deviation().powi(2);
    }
}
