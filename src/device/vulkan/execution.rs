//! The timed dispatches of a command buffer, from each submission until it has finished.

use super::queries::{BLOCK, Block, Samples};
use crate::device::{Launch, RecordedZone, Timeline};
use crate::{Loss, Submission, Zone};

/// Adds to a zone what was not known when it was recorded. It is given the dispatch's position.
pub(super) type Adjust<'a> = &'a dyn Fn(usize, Zone<'static>) -> Zone<'static>;

/// The dispatches that have queries, in the order of those, and their execution if there is one.
#[derive(Default)]
pub(super) struct Timed {
    zones: Vec<RecordedZone>,
    /// The launches of the execution whose times are wanted, each with its place in `zones`.
    launches: Vec<(usize, Launch)>,
}

impl Timed {
    pub fn is_empty(&self) -> bool {
        self.zones.is_empty()
    }

    /// Keeps the memory for the next recording.
    pub fn clear(&mut self) {
        self.zones.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, zone: RecordedZone) {
        self.zones.push(zone);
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

    /// Hands on the dispatches of the execution, whose queries lie in `blocks`.
    pub fn complete(
        &mut self,
        timeline: &Timeline,
        blocks: &[Block],
        read: impl Fn(&Block, usize) -> Result<Samples, Loss>,
    ) {
        let (all, each) = (self.zones.len(), BLOCK as usize);
        let mut latest = None;
        for (at, launch) in self.launches.drain(..) {
            let block = at / each;
            latest.take_if(|(known, _)| *known != block);
            let read = || (block, read(&blocks[block], each.min(all - block * each)));
            let (_, samples) = latest.get_or_insert_with(read);
            match samples.as_ref().map(|samples| samples[at % each]) {
                Ok(Some(sample)) => {
                    timeline.complete_counted(launch, sample.ticks, sample.invocations);
                }
                Ok(None) => timeline.abandon(launch, Loss::Unfinished),
                Err(&loss) => timeline.abandon(launch, loss),
            }
        }
    }
}
