//! One submission of a command buffer, from which each dispatch is taken when it has finished.

use std::sync::Arc;

use super::queries::{BLOCK, Block, Samples};
use crate::device::timeline::Batch;
use crate::device::{Launch, RecordedZone, Timeline};
use crate::{Loss, Zone};

/// What [`VulkanTimer::submit_with`](super::VulkanTimer::submit_with) was given.
pub(super) type Adjust = dyn Fn(usize, usize, Zone<'static>) -> Zone<'static> + Send + Sync;

pub(super) struct Execution {
    pub batch: Batch,
    /// With the recording's position in the submission.
    pub adjust: Option<(Arc<Adjust>, usize)>,
}

impl Execution {
    /// Counts the `timed` dispatches as lost.
    pub fn abandon(self, timeline: &Timeline, timed: &[RecordedZone], loss: Loss) {
        for launch in timed.iter().filter_map(|zone| self.launch(timeline, zone)) {
            timeline.abandon(launch, loss);
        }
    }

    /// Hands on the `timed` dispatches, whose queries lie in `blocks` in the same order.
    pub fn complete(
        self,
        timeline: &Timeline,
        timed: &[RecordedZone],
        blocks: &[Block],
        read: impl Fn(&Block, usize) -> Result<Samples, Loss>,
    ) {
        for (zones, block) in timed.chunks(BLOCK as usize).zip(blocks) {
            let samples = read(block, zones.len());
            for (index, zone) in zones.iter().enumerate() {
                let Some(launch) = self.launch(timeline, zone) else {
                    continue;
                };
                match samples.as_ref().map(|all| all[index]) {
                    Ok(Some(sample)) => {
                        timeline.complete_counted(launch, sample.ticks, sample.invocations);
                    }
                    Ok(None) => timeline.abandon(launch, Loss::Unfinished),
                    Err(&loss) => timeline.abandon(launch, loss),
                }
            }
        }
    }

    #[inline(always)]
    fn launch(&self, timeline: &Timeline, recorded: &RecordedZone) -> Option<Launch> {
        let mut zone = Zone::from(*recorded);
        if let Some((adjust, position)) = &self.adjust {
            zone = adjust(*position, zone.command_index(), zone);
        }
        timeline.take_from(self.batch, zone)
    }
}
