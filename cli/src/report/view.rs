//! Which rows of a run are shown, and what their shares are of.

use kernelscope::internal::table::whole_of_tree;

use crate::statistics::{By, Choice, Clock, Run};

pub(super) struct View {
    pub(super) choice: Choice,
    pub(super) top: Option<usize>,
    /// What shares are of, for each clock. A filter does not change it.
    kernels_ns: [f64; 2],
    regions_ns: [f64; 2],
}

impl View {
    pub(super) fn new(run: &Run, choice: Choice, top: Option<usize>) -> Self {
        let in_regions = |clock| {
            whole_of_tree(run.regions.iter().map(|region| match clock {
                Clock::Device => (region.path.len(), region.device_ns),
                Clock::Host => (region.path.len(), region.figures.total_ns),
            }))
        };
        Self {
            choice,
            top,
            kernels_ns: Clock::ALL.map(|clock| run.total_ns(clock)),
            regions_ns: Clock::ALL.map(in_regions),
        }
    }

    pub(super) fn whole_ns(&self, by: By, clock: Clock) -> f64 {
        match by {
            By::Region => self.regions_ns[clock as usize],
            _ => self.kernels_ns[clock as usize],
        }
    }

    /// Says, of each row in turn, whether it is among the top ones on its clock.
    pub(super) fn is_top(&self) -> impl FnMut(Clock) -> bool + use<> {
        let mut room = [self.top.unwrap_or(usize::MAX); 2];
        move |clock| {
            let room = &mut room[clock as usize];
            room.checked_sub(1).map(|less| *room = less).is_some()
        }
    }
}
