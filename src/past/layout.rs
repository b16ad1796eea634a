//! Turns one track's intervals into events. Each gets a lane, and the part of its time that is its own.

use std::ops::Range;

use parking_lot::Mutex;

use super::busy::Busy;
use super::lanes::{Lanes, Position};
use crate::clock;
use crate::event::{Clock, Lane, Queue, Shape};
use crate::profiler::engine::{Finish, Late, LateLane, Measured, SubmissionData};
use crate::sink::tracy::RegionRow;

/// A queue's launch that comes after this many later ones is taken to overlap nothing.
const QUEUE_MEMORY: usize = 4096;
/// A thread's launch or visit has the right self time with up to this many launches directly inside it.
const THREAD_MEMORY: usize = 1 << 20;

/// A zone this far in the future would stretch Tracy's timeline, so it goes only to the other outputs.
const MAX_AHEAD_NS: u64 = 3600 * 1_000_000_000;

/// One interval of a batch.
pub(super) struct Happening {
    pub(super) what: What,
    pub(super) times_ns: Range<u64>,
    /// Where its text lies among the batch's.
    pub(super) text: Range<usize>,
}

pub(super) enum What {
    Launch(Late, Extras),
    Call(Late),
    Visit(SubmissionData, Shape),
}

/// What only a launch that was timed by raw ticks has.
#[derive(Default)]
pub(super) struct Extras {
    pub(super) is_unaligned: bool,
    pub(super) invocations: Option<u64>,
}

pub(super) enum Layout {
    Queue(QueueLayout),
    Thread(ThreadLayout),
}

impl Layout {
    /// Sorts and records a batch's intervals, whose texts lie in `texts`.
    pub(super) fn record(&mut self, happenings: &mut [Happening], texts: &str) {
        match self {
            Self::Queue(queue) => {
                happenings.sort_by_key(|it| (it.times_ns.start, it.times_ns.end));
                let horizon_ns = clock::now_ns() + MAX_AHEAD_NS;
                for it in happenings {
                    queue.record(it, &texts[it.text.clone()], horizon_ns);
                }
            }
            Self::Thread(thread) => {
                // What lies inside an interval must come before it, to be left out of its self time.
                let is_launch = |it: &Happening| matches!(it.what, What::Launch(..));
                happenings.sort_by_key(|it| (it.times_ns.end, !it.times_ns.start, !is_launch(it)));
                for it in happenings {
                    thread.record(it, &texts[it.text.clone()]);
                }
            }
        }
    }
}

impl Finish for Mutex<Layout> {
    fn finish(&self) {
        if let Layout::Queue(queue) = &mut *self.lock() {
            queue.finish();
        }
    }
}

/// The lanes and the busy time of one queue. Every launch on a device passes through one.
pub(crate) struct QueueLayout {
    name: String,
    lanes: Lanes,
    /// The trace's rows for the visits at each depth of regions. Calls, which no queue should have, go on the first.
    rows: Vec<Lanes>,
    regions_in_tracy: RegionRow,
    busy: Busy,
    /// The busy time during the current pause. It counts only if the pause ends, since the queue's span
    /// reaches from its first launch outside a pause to its last. `None` before that first launch.
    paused_ns: Option<u64>,
}

impl QueueLayout {
    pub(crate) fn new(queue: Queue) -> Self {
        Self {
            name: queue.name.clone(),
            regions_in_tracy: RegionRow::new(&queue),
            lanes: Lanes::new(queue.name.clone(), Some(queue)),
            rows: Vec::new(),
            busy: Busy::new(QUEUE_MEMORY, QUEUE_MEMORY),
            paused_ns: None,
        }
    }

    /// Gives a launch its lane, and records it with what `complete` adds. Launches should come in the
    /// order of their starts.
    #[inline]
    pub(crate) fn record_launch<'a>(
        &mut self,
        launch: &Late,
        position: &Position,
        complete: impl FnOnce(Measured<'a>) -> Measured<'a>,
    ) {
        let (lane, times_ns, is_in_order) = self.lanes.place(position);
        let own_ns = self.busy.add(times_ns.clone()) + self.paused_ns.replace(0).unwrap_or(0);
        let measured = Measured {
            is_in_order,
            ..Measured::new(Clock::Device, times_ns, own_ns)
        };
        launch.record_launch(lane, Some(&mut self.regions_in_tracy), &complete(measured));
    }

    /// Sends Tracy the visits that later launches might still have joined.
    pub(crate) fn finish(&mut self) {
        self.regions_in_tracy.send();
    }

    fn record(&mut self, happening: &Happening, text: &str, horizon_ns: u64) {
        let times_ns = happening.times_ns.clone();
        let position = Position::exactly(&times_ns);
        match &happening.what {
            What::Launch(launch, _) if launch.submission.is_paused => {
                let own_ns = self.busy.add(times_ns);
                self.paused_ns = self.paused_ns.map(|ns| ns + own_ns);
                launch.leave_out();
            }
            What::Launch(launch, _) if !launch.passes_filter() => {
                let paused_ns = self.paused_ns.replace(0).unwrap_or(0);
                let own_ns = self.busy.add(times_ns.clone()) + paused_ns;
                let measured = Measured::new(Clock::Device, times_ns, own_ns);
                launch.record_as_busy(self.lanes.first(), &measured);
                launch.leave_out();
            }
            What::Launch(launch, extras) => {
                self.record_launch(launch, &position, |measured| Measured {
                    is_in_order: measured.is_in_order && times_ns.end <= horizon_ns,
                    is_aligned: !extras.is_unaligned,
                    draws_workgroups: true,
                    invocations: extras.invocations,
                    text,
                    ..measured
                });
            }
            What::Call(call) => {
                let measured = Measured::new(Clock::Host, times_ns, 0);
                call.record_call(self.row(1, &position), &Measured { text, ..measured });
            }
            What::Visit(submission, shape) => {
                if let Some(region) = submission.visited() {
                    let lane = self.row(region.depth + 1, &position);
                    let measured = Measured::new(Clock::Device, times_ns, 0);
                    submission.record_visit(*shape, lane, &measured);
                }
            }
        }
    }

    /// A free lane of the row for `depth`, which counts from 1.
    fn row(&mut self, depth: usize, position: &Position) -> &LateLane {
        for next in self.rows.len() + 1..=depth {
            let name = format!("{} regions {next}", self.name);
            self.rows.push(Lanes::new(name, None));
        }
        self.rows[depth - 1].place(position).0
    }
}

/// The one lane of a thread, and the time that its launches have taken.
pub(super) struct ThreadLayout {
    lane: LateLane,
    busy: Busy,
}

impl ThreadLayout {
    pub(super) fn new(name: &str) -> Self {
        Self {
            lane: LateLane::new(Lane::new(|_| name.to_owned(), None)),
            busy: Busy::new(0, THREAD_MEMORY),
        }
    }

    fn record(&mut self, happening: &Happening, text: &str) {
        let times_ns = &happening.times_ns;
        let measured = |own_ns| Measured {
            text,
            ..Measured::new(Clock::Host, times_ns.clone(), own_ns)
        };
        match &happening.what {
            What::Launch(launch, _) if launch.submission.is_paused || !launch.passes_filter() => {
                launch.leave_out();
            }
            What::Launch(launch, _) => {
                let own_ns = self.busy.add(times_ns.clone());
                launch.record_launch(&mut self.lane, None, &measured(own_ns));
            }
            What::Call(call) => call.record_call(&self.lane, &measured(0)),
            What::Visit(submission, shape) => {
                let own_ns = self.busy.idle_in(times_ns);
                submission.record_visit(*shape, &self.lane, &measured(own_ns));
            }
        }
    }
}
