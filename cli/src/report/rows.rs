//! The rows of one view of a run, and what their shares are of.

use std::borrow::Cow;
use std::cmp::Reverse;

use kernelscope::Clock;
use kernelscope::internal::statistics::{Figures, shape_name};
use kernelscope::sink::{KernelStatistics, RegionStatistics, Statistics};

use crate::statistics::{By, Choice};

pub(super) struct View {
    pub(super) choice: Choice,
    /// The clock by which the table of regions gives their shares.
    pub(super) clock_of_shares: Clock,
    /// What the shares of regions are of. They are taken before a filter removes any.
    regions_host_ns: f64,
    regions_device_ns: f64,
}

/// One row of a view: a kernel, one of its shapes, a region or a sum of kernels, on one clock.
pub(super) struct Line<'r> {
    pub(super) name: Cow<'r, str>,
    /// The one shape that it stands for, in a view by shape.
    pub(super) shape: Option<String>,
    pub(super) clock: Clock,
    pub(super) figures: Cow<'r, Figures>,
    pub(super) share: f64,
    pub(super) kernel: Option<&'r KernelStatistics>,
}

impl View {
    pub(super) fn new(run: &Statistics, choice: Choice) -> Self {
        Self {
            choice,
            clock_of_shares: run.clock_of_shares(),
            regions_host_ns: run.regions_ns(Clock::Host),
            regions_device_ns: run.regions_ns(Clock::Device),
        }
    }

    /// What the shares of regions are of, on one clock.
    pub(super) fn regions_ns(&self, clock: Clock) -> f64 {
        match clock {
            Clock::Device => self.regions_device_ns,
            _ => self.regions_host_ns,
        }
    }

    /// The rows, the longest total first.
    pub(super) fn lines<'r>(&self, run: &'r Statistics) -> Vec<Line<'r>> {
        let (kernels, regions) = (run.kernels.iter(), run.regions.iter());
        let mut lines: Vec<_> = match self.choice.by.unwrap_or(By::Kernel) {
            By::Kernel | By::Tag | By::Step | By::Position => {
                kernels.map(Line::of_kernel).collect()
            }
            By::Shape => kernels.flat_map(Line::of_shapes).collect(),
            By::Region => regions.flat_map(|it| self.lines_of_region(it)).collect(),
        };
        lines.sort_by_key(|line| Reverse(line.figures.total_ns()));
        lines
    }

    /// Its visits on the host's clock, and its device time if it has any.
    fn lines_of_region<'r>(&self, region: &'r RegionStatistics) -> Vec<Line<'r>> {
        let line = |clock, figures: Cow<'r, Figures>| Line {
            name: region.path().join("/").into(),
            shape: None,
            clock,
            share: figures.total_ns() as f64 / self.regions_ns(clock),
            figures,
            kernel: None,
        };
        let host = Cow::Borrowed(region.figures());
        let mut lines = vec![line(Clock::Host, host)];
        if region.device_ns > 0 {
            let device = Cow::Owned(Figures::of_total(region.count(), region.device_ns));
            lines.push(line(Clock::Device, device));
        }
        lines
    }

    /// Says, of each row in turn, whether it is among the top ones on its clock.
    pub(super) fn is_top(&self) -> impl FnMut(Clock) -> bool + use<> {
        let mut room = [self.choice.top.unwrap_or(usize::MAX); 2];
        move |clock| {
            let room = &mut room[clock as usize];
            room.checked_sub(1).map(|less| *room = less).is_some()
        }
    }
}

impl<'r> Line<'r> {
    fn of_kernel(kernel: &'r KernelStatistics) -> Self {
        Self {
            name: kernel.name().into(),
            shape: None,
            clock: kernel.clock(),
            figures: Cow::Borrowed(kernel.figures()),
            share: kernel.share(),
            kernel: Some(kernel),
        }
    }

    fn of_shapes(kernel: &'r KernelStatistics) -> impl Iterator<Item = Self> {
        kernel.times.by_shape().map(|(shape, figures)| Self {
            shape: Some(shape_name(shape).to_string()),
            figures: Cow::Borrowed(figures),
            share: kernel.share_of(figures),
            ..Self::of_kernel(kernel)
        })
    }
}
