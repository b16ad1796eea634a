//! The timed dispatches of a command buffer, from each submission until it has finished.

use std::ops::Range;
use std::sync::Arc;

use super::queries::{BLOCK, Block, Samples};
use crate::device::timeline::Batch;
use crate::device::{Launch, RecordedZone, Timeline};
use crate::{Loss, Zone};

/// What [`VulkanTimer::submit_with`](super::VulkanTimer::submit_with) was given.
pub(super) type Adjust = dyn Fn(usize, usize, Zone<'static>) -> Zone<'static> + Send + Sync;

/// The dispatches that have queries, in the order of those, and their execution if there is one.
#[derive(Default)]
pub(super) struct Timed {
    zones: Vec<RecordedZone>,
    stretches: Vec<Stretch>,
    /// With the recording's position in the submission.
    adjust: Option<(Arc<Adjust>, usize)>,
}

/// Neighbouring dispatches of one profiler, whose pauses and outputs are its own. There is seldom a second.
struct Stretch {
    zones: Range<usize>,
    /// Present during an execution that the profiler wants.
    batch: Option<Batch>,
}

impl Timed {
    pub fn is_empty(&self) -> bool {
        self.zones.is_empty()
    }

    /// Keeps the memory for the next recording.
    pub fn clear(&mut self) {
        self.zones.clear();
        self.stretches.clear();
        self.adjust = None;
    }

    #[inline(always)]
    pub fn push(&mut self, zone: RecordedZone) {
        let at = self.zones.len();
        match self.stretches.last_mut() {
            Some(last) if self.zones[at - 1].shares_profiler_with(&zone) => last.zones.end += 1,
            _ => self.stretches.push(Stretch {
                zones: at..at + 1,
                batch: None,
            }),
        }
        self.zones.push(zone);
    }

    /// Begins an execution. Any earlier one has been completed or abandoned.
    pub fn submit(&mut self, timeline: &Timeline, adjust: Option<(Arc<Adjust>, usize)>) {
        self.adjust = adjust;
        for Stretch { zones, batch } in &mut self.stretches {
            *batch = timeline.submit_batch(self.zones[zones.start].into(), zones.len());
        }
    }

    /// Whether there is an execution whose times are wanted.
    pub fn is_awaited(&self) -> bool {
        self.stretches.iter().any(|each| each.batch.is_some())
    }

    /// Counts the dispatches of the execution as lost.
    pub fn abandon(&mut self, timeline: &Timeline, loss: Loss) {
        self.end(timeline, |_, launch| timeline.abandon(launch, loss));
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
        self.end(timeline, |at, launch| {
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
        });
    }

    /// Ends the execution, and gives `take` each of its launches with its position.
    #[inline]
    fn end(&mut self, timeline: &Timeline, mut take: impl FnMut(usize, Launch)) {
        let adjust = self.adjust.take();
        for stretch in &mut self.stretches {
            let Some(batch) = stretch.batch.take() else {
                continue;
            };
            for at in stretch.zones.clone() {
                let mut zone = Zone::from(self.zones[at]);
                if let Some((adjust, position)) = &adjust {
                    zone = zone.described_as(adjust(*position, zone.command_index(), zone));
                }
                if let Some(launch) = timeline.take_from(batch, zone) {
                    take(at, launch);
                }
            }
        }
    }
}
