//! Which rows of a run a command looks at, and how they are grouped: `--filter` and `--by`.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use kernelscope::internal::NameFilter;

use super::figures::{Figures, Shape, by_shape, sum_rows};
use super::run::{Clock, Kernel, Region, Run};

/// The arguments that `report` and `compare` share.
#[derive(Clone, Default, clap::Args)]
pub struct Choice {
    /// Give each of these a row
    #[arg(long, value_enum, ignore_case = true)]
    pub by: Option<By>,
    /// Choose kernels by name, as in `*matmul*,!*_f16`; with `--by region`, choose regions
    #[arg(long, value_name = "GLOBS", value_parser = |text: &str| NameFilter::parse(text).map(Arc::new))]
    pub filter: Option<Arc<NameFilter>>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum By {
    Kernel,
    Shape,
    Region,
    Tag,
}

impl By {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Shape => "shape",
            Self::Region => "region",
            Self::Tag => "tag",
        }
    }
}

/// One row of a view: a kernel, one of its shapes, a region or a tag, on one clock.
pub struct Line<'r> {
    pub name: Cow<'r, str>,
    /// The one shape that it stands for, in a view by shape.
    pub shape: Option<&'r str>,
    pub clock: Clock,
    pub figures: Cow<'r, Figures>,
    pub shapes: Cow<'r, [Shape]>,
    pub kernel: Option<&'r Kernel>,
}

impl Choice {
    /// Removes the rows that the filter does not choose, and says whether any is left.
    pub fn apply(&self, run: &mut Run) -> bool {
        let Some(filter) = &self.filter else {
            return !run.kernels.is_empty() || !run.regions.is_empty();
        };
        if self.by == Some(By::Region) {
            run.regions.retain(|region| {
                let name = region.path.last().map_or("", String::as_str);
                filter.admits(&[&region.path.join("/"), name], Vec::new)
            });
            return !run.regions.is_empty();
        }
        run.kernels.retain(|kernel| {
            let tag = kernel.tag.as_deref().filter(|_| self.by == Some(By::Tag));
            let name = &*kernel.name;
            filter.admits(&[name, without_suffix(name), tag.unwrap_or(name)], Vec::new)
        });
        !run.kernels.is_empty()
    }

    /// Fails if the filter is why `apply` left nothing.
    pub fn check(&self, any_left: bool) -> Result<()> {
        let noun = self
            .by
            .filter(|&by| by == By::Region)
            .unwrap_or(By::Kernel)
            .noun();
        ensure!(
            any_left || self.filter.is_none(),
            "--filter chose no {noun}; a pattern must match a whole name, as `*matmul*` may"
        );
        Ok(())
    }
}

/// A name without what was added to tell it from another kernel's.
fn without_suffix(name: &str) -> &str {
    let name = name.rsplit_once(" #").map_or(name, |(name, _)| name);
    let identified = name
        .strip_suffix(')')
        .and_then(|name| name.rsplit_once(" ("));
    identified.map_or(name, |(name, _)| name)
}

impl Run {
    /// The rows of a view, the longest total first.
    pub fn lines(&self, by: By) -> Vec<Line<'_>> {
        let mut lines = match by {
            By::Region => self.regions.iter().flat_map(Line::of_region).collect(),
            By::Kernel => self.kernels.iter().map(Line::of_kernel).collect(),
            By::Shape => self.kernels.iter().flat_map(Line::of_shapes).collect(),
            By::Tag => Line::of_tags(&self.kernels),
        };
        lines.sort_by_key(|line| Reverse(line.figures.total_ns));
        lines
    }

    /// The regions that lie in no other that is here.
    pub fn outermost_regions(&self) -> impl Iterator<Item = &Region> {
        let paths: HashSet<_> = self.regions.iter().map(|row| &row.path[..]).collect();
        let is_inside = move |path: &[String]| (1..path.len()).any(|n| paths.contains(&path[..n]));
        self.regions.iter().filter(move |row| !is_inside(&row.path))
    }
}

impl<'r> Line<'r> {
    fn of_kernel(kernel: &'r Kernel) -> Self {
        Self {
            name: Cow::Borrowed(&kernel.name),
            shape: None,
            clock: kernel.clock,
            figures: Cow::Borrowed(&kernel.figures),
            shapes: Cow::Borrowed(&kernel.shapes),
            kernel: Some(kernel),
        }
    }

    fn of_shapes(kernel: &'r Kernel) -> impl Iterator<Item = Self> {
        by_shape(&kernel.figures, &kernel.shapes).map(|(shape, figures)| Self {
            shape: Some(shape),
            figures: Cow::Borrowed(figures),
            shapes: Cow::default(),
            ..Self::of_kernel(kernel)
        })
    }

    /// Its visits on the host's clock, and its device time if it has any.
    pub fn of_region(region: &'r Region) -> impl Iterator<Item = Self> {
        let line = |clock, figures, shapes| Self {
            name: region.path.join("/").into(),
            shape: None,
            clock,
            figures,
            shapes: Cow::Borrowed(shapes),
            kernel: None,
        };
        let device = (region.device_ns > 0).then(|| {
            let figures = Figures::of_total(region.figures.count, region.device_ns);
            line(Clock::Device, Cow::Owned(figures), &[][..])
        });
        let host = line(Clock::Host, Cow::Borrowed(&region.figures), &region.shapes);
        [host].into_iter().chain(device)
    }

    fn of_tags(kernels: &'r [Kernel]) -> Vec<Self> {
        let mut tags = IndexMap::<_, Vec<_>>::new();
        for kernel in kernels {
            let tag = kernel.tag.as_deref().unwrap_or("(untagged)");
            let rows = tags.entry((tag, kernel.clock)).or_default();
            rows.push((&kernel.figures, &kernel.shapes[..]));
        }
        let lines = tags.into_iter().map(|((tag, clock), rows)| {
            let (figures, shapes) = sum_rows(&rows);
            Self {
                name: tag.into(),
                shape: None,
                clock,
                figures: Cow::Owned(figures),
                shapes: shapes.into(),
                kernel: None,
            }
        });
        lines.collect()
    }

    /// Its figures under each shape, which add up to it.
    pub fn by_shape(&self) -> impl Iterator<Item = (&str, &Figures)> {
        by_shape(&self.figures, &self.shapes)
    }
}
