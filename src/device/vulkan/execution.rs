//! The timed dispatches of a command buffer, from each submission until it has finished.

use ash::vk;
use kernelscope_vulkan_queries::Queries;

use crate::device::{Launch, RecordedZone, Timeline};
use crate::{Loss, Submission, Zone};

/// Adds to a zone what was not known when it was recorded. It is given the dispatch's position.
pub(super) type Adjust<'a> = &'a dyn Fn(usize, Zone<'static>) -> Zone<'static>;

/// The dispatches that have queries, in the order of those, and their execution if there is one.
pub(super) struct Timed {
    pub queries: Queries,
    pub zones: Vec<RecordedZone>,
    /// The launches of the execution whose times are wanted, each with its place in `zones`.
    launches: Vec<(usize, Launch)>,
}

impl Timed {
    pub fn new(queries: Queries) -> Self {
        let (zones, launches) = Default::default();
        Self {
            queries,
            zones,
            launches,
        }
    }

    /// Gives the queries back, and keeps the memory for the next recording.
    pub fn clear(&mut self) {
        self.queries.clear();
        self.zones.clear();
    }

    /// Begins an execution. Any earlier one has been completed or abandoned.
    pub fn submit(&mut self, timeline: &Timeline, submission: Submission, adjust: Adjust<'_>) {
        let launches = self.zones.iter().enumerate().filter_map(|(at, &zone)| {
            let zone = Zone::from(zone);
            let zone = zone.described_as(adjust(zone.command_index(), zone));
            Some((at, timeline.submit_as(zone, submission)?))
        });
        self.launches.extend(launches);
    }

    /// Whether there is an execution whose times are wanted.
    pub fn is_awaited(&self) -> bool {
        !self.launches.is_empty()
    }

    /// Counts the dispatches of the execution as lost.
    pub fn abandon(&mut self, timeline: &Timeline, loss: Loss) {
        (self.launches.drain(..)).for_each(|(_, launch)| timeline.abandon(launch, loss));
    }

    /// Hands on the dispatches of the execution. `values` is room for their results.
    ///
    /// # Safety
    ///
    /// The execution has finished, and the timer has not been destroyed.
    pub unsafe fn complete(
        &mut self,
        timeline: &Timeline,
        values: &mut Vec<u64>,
    ) -> Result<(), vk::Result> {
        // SAFETY: the execution has finished, and the pools still exist.
        if !unsafe { self.queries.read(values) }? {
            self.abandon(timeline, Loss::Unfinished);
            return Ok(());
        }
        let mut samples = self.queries.samples(values).enumerate();
        for (at, launch) in self.launches.drain(..) {
            let (_, sample) =
                (samples.find(|&(each, _)| each == at)).expect("each zone has its queries");
            timeline.complete_counted(launch, sample.ticks, sample.invocations);
        }
        Ok(())
    }
}
