//! Finished command buffers, and the replay of their labels when they are submitted.
//!
//! A debug-utils label may open in one command buffer and close in another, so only the queue knows
//! which labels enclose a dispatch.

use std::sync::Arc;

use kernelscope::device::vulkan::Recording;
use kernelscope::{Kernel, Zone};

/// Labels deeper than this are counted, so that they close in step, but are no regions.
const MAX_DEPTH: usize = 32;

/// What matters of a command buffer once it has ended.
#[derive(Default)]
pub struct Recorded {
    /// Present if it has dispatches of its own.
    pub recording: Option<Recording>,
    /// Each with the number of its own dispatches that came before.
    pub events: Vec<(usize, Event)>,
    /// Whether it may be submitted again while it runs.
    pub may_overlap: bool,
}

pub enum Event {
    Open(Kernel),
    Close,
    Execute(Arc<Recorded>),
}

/// Open labels, the outermost first.
#[derive(Default)]
pub struct Stack {
    regions: Vec<Kernel>,
    depth: usize,
}

impl Stack {
    pub fn open(&mut self, region: Kernel) {
        self.depth += 1;
        if self.depth <= MAX_DEPTH {
            self.regions.push(region);
        }
    }

    pub fn close(&mut self) {
        self.depth = self.depth.saturating_sub(1);
        self.regions.truncate(self.depth);
    }
}

/// A queue's labels. Those of the queue itself enclose those of its command buffers.
#[derive(Default)]
pub struct Labels {
    pub of_queue: Stack,
    of_commands: Stack,
}

/// The recordings of one submission, and the regions of their dispatches.
#[derive(Default)]
pub struct Submission<'a> {
    pub recordings: Vec<&'a Recording>,
    pub may_overlap: bool,
    pub regions: Regions,
}

/// For each recording that has any, the dispatches at which the regions change.
#[derive(Default)]
pub struct Regions(Vec<Vec<(usize, Vec<Kernel>)>>);

impl Labels {
    pub fn replay<'a>(&mut self, buffers: &'a [Arc<Recorded>]) -> Submission<'a> {
        let mut submission = Submission::default();
        for buffer in buffers {
            self.replay_one(buffer, &mut submission);
        }
        submission
    }

    fn replay_one<'a>(&mut self, buffer: &'a Recorded, submission: &mut Submission<'a>) {
        let position = buffer.recording.as_ref().map(|recording| {
            submission.may_overlap |= buffer.may_overlap;
            submission.recordings.push(recording);
            submission.recordings.len() - 1
        });
        let mut first = 0;
        for (dispatches, event) in &buffer.events {
            if *dispatches > first {
                submission.regions.note(position, first, self.regions());
                first = *dispatches;
            }
            match event {
                Event::Open(region) => self.of_commands.open(*region),
                Event::Close => self.of_commands.close(),
                Event::Execute(secondary) => self.replay_one(secondary, submission),
            }
        }
        submission.regions.note(position, first, self.regions());
    }

    fn regions(&self) -> Vec<Kernel> {
        [&self.of_queue.regions[..], &self.of_commands.regions].concat()
    }
}

impl Regions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn note(&mut self, position: Option<usize>, first: usize, regions: Vec<Kernel>) {
        if let Some(position) = position.filter(|_| first > 0 || !regions.is_empty()) {
            let length = self.0.len().max(position + 1);
            self.0.resize_with(length, Vec::new);
            self.0[position].push((first, regions));
        }
    }

    /// Puts a dispatch of the recording at `position` in its regions.
    #[inline]
    pub fn place(&self, position: usize, dispatch: usize, zone: Zone<'static>) -> Zone<'static> {
        let changes = self.0.get(position).map_or(&[][..], Vec::as_slice);
        let passed = changes.partition_point(|&(first, _)| first <= dispatch);
        match changes[..passed].last() {
            Some((_, regions)) => zone.in_regions(regions),
            None => zone,
        }
    }
}
