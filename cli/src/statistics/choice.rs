//! Which rows of a run a command looks at, and how they are grouped: `--by`, `--filter`, `--group`
//! and `--top`.

use std::sync::Arc;

use anyhow::{Result, ensure};
use kernelscope::internal::NameFilter;
use kernelscope::sink::{KernelStatistics, Statistics};

use crate::output::complain;
use crate::traces::TraceChoice;

/// The arguments that `report` and `compare` share.
#[derive(Clone, Default, clap::Args)]
pub struct Choice {
    /// Give each of these a row
    #[arg(long, value_enum, ignore_case = true)]
    pub by: Option<By>,
    /// Choose kernels by name, as in `*matmul*,!*_f16`; with `--by region`, choose regions
    #[arg(long, value_name = "GLOBS", value_parser = |text: &str| NameFilter::parse(text).map(Arc::new))]
    pub filter: Option<Arc<NameFilter>>,
    /// Sum the kernels that match under one row, as in `attention=*flash*,*softmax*`; may be repeated
    #[arg(long, value_name = "NAME=GLOBS", value_parser = KernelGroup::parse)]
    group: Vec<KernelGroup>,
    /// Show this many rows of each table [default: 20 on a terminal, and else all]
    #[arg(long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    pub top: Option<usize>,
    #[command(flatten)]
    pub of_trace: TraceChoice,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum By {
    Kernel,
    Shape,
    Region,
    Tag,
    /// The kernels of each kind of step, per step (`report` only)
    Step,
    /// A step's launches in order, with its layers folded (`report` only)
    Position,
}

impl By {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Shape => "shape",
            Self::Region => "region",
            Self::Tag => "tag",
            Self::Step => "step",
            Self::Position => "position",
        }
    }

    /// Whether its rows come from the order of launches, and not from their totals.
    pub fn is_of_steps(self) -> bool {
        matches!(self, Self::Step | Self::Position)
    }
}

#[derive(Clone)]
struct KernelGroup {
    name: String,
    members: Arc<NameFilter>,
}

impl KernelGroup {
    fn parse(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=');
        let (name, globs) = (parts.filter(|(name, _)| !name.trim().is_empty()))
            .ok_or("give a name and its globs, such as `attention=*flash*,*softmax*`")?;
        Ok(Self {
            name: name.trim().to_owned(),
            members: Arc::new(NameFilter::parse(globs)?),
        })
    }
}

impl Choice {
    /// Removes the rows that the filter does not choose, and says whether any is left.
    pub fn apply(&self, run: &mut Statistics) -> bool {
        let Some(filter) = &self.filter else {
            return !run.kernels.is_empty() || !run.regions.is_empty();
        };
        if self.by == Some(By::Region) {
            run.regions.retain(|region| {
                let path = region.path();
                let name = path.last().copied().unwrap_or_default();
                filter.admits(&[&path.join("/"), name], Vec::new)
            });
            return !run.regions.is_empty();
        }
        run.kernels
            .retain(|kernel| self.admits(kernel.name(), self.group_of(kernel)));
        !run.kernels.is_empty()
    }

    /// Whether the filter chooses the kernel called `name`, or the group that it is in.
    pub fn admits(&self, name: &str, group: Option<&str>) -> bool {
        let names = [name, without_suffix(name), group.unwrap_or(name)];
        (self.filter.as_ref()).is_none_or(|filter| filter.admits(&names, Vec::new))
    }

    /// Whether a trace can answer what is asked, and a statistics file may not.
    pub fn wants_trace(&self) -> bool {
        self.of_trace.flag().is_some() || self.by.is_some_and(By::is_of_steps)
    }

    /// The name of the row that sums `kernel` with others: its first group, or its tag in a view by tag.
    pub fn group_of<'a>(&'a self, kernel: &'a KernelStatistics) -> Option<&'a str> {
        let tag = || (self.by == Some(By::Tag)).then(|| kernel.tag().unwrap_or("(untagged)"));
        self.group_of_name(kernel.name()).or_else(tag)
    }

    /// The first group that has the kernel called `name`.
    pub fn group_of_name(&self, name: &str) -> Option<&str> {
        let names = [name, without_suffix(name)];
        // Every group is tried, so that each knows which of its patterns matched.
        let groups = self.group.iter().rev();
        let group = groups.filter(|group| group.members.admits(&names, Vec::new));
        let group = group.fold(None, |_, earlier| Some(earlier));
        // A kernel that has a group's name would otherwise make a second row of that name.
        let group = group.or_else(|| self.group.iter().find(|it| it.name == name));
        group.map(|group| &*group.name)
    }

    /// Fails if the filter is why `apply` left nothing, and warns of groups' patterns that found nothing.
    pub fn check(&self, any_left: bool) -> Result<()> {
        const HINT: &str = "a pattern must match a whole name, as `*matmul*` may";
        let by = self.by.filter(|&by| by == By::Region);
        let noun = by.unwrap_or(By::Kernel).noun();
        ensure!(
            any_left || self.filter.is_none(),
            "--filter chose no {noun}; {HINT}"
        );
        for KernelGroup { name, members } in &self.group {
            for pattern in members.unmatched() {
                complain(&format!(
                    "--group {name}: `{pattern}` matches no kernel; {HINT}"
                ));
            }
        }
        Ok(())
    }
}

/// A name without the identifier or the hash that tells it from another kernel's.
fn without_suffix(name: &str) -> &str {
    let suffixed = name.strip_suffix(')').and_then(|it| it.rsplit_once(" ("));
    suffixed.map_or(name, |(name, _)| name)
}
