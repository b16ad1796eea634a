//! Gives each range that was captured in a graph one visit for each launch of the graph.
//!
//! The host does not enter such a range again. So the visit lasts from the start of the range's first
//! node to the end of its last, on whichever streams those ran.

use std::ops::Range;

use foldhash::HashMap;
use kernelscope::Submission;
use kernelscope_probe::cuda::{Activity, StreamId};

use super::graphs::halves;
use super::ranges::Level;

/// A program may make a new graph for each step. With this many, the launches of all are taken to have ended.
const MAX_GRAPHS: usize = 1024;

pub(super) struct Visit {
    /// That of its first node.
    pub(super) stream: StreamId,
    pub(super) times_ns: Range<u64>,
    pub(super) inside: Submission,
}

/// One launch of a graph.
struct Replay {
    correlation: u32,
    /// By their [`Level::key`].
    visits: HashMap<u64, Visit>,
}

/// CUDA runs a graph's launches one after another, so a record of the next shows that one has ended.
#[derive(Default)]
pub(super) struct Replays {
    /// By the number of the executable graph.
    latest: HashMap<u32, Replay>,
    ended: Vec<Visit>,
}

impl Replays {
    /// Takes in a node that lies in `levels`, and puts `outside` into their visits. Nodes must
    /// come in the order of their starts.
    pub(super) fn enter(
        &mut self,
        activity: &Activity,
        levels: &[Level],
        outside: Submission,
    ) -> Submission {
        let (graph, _) = halves(activity.node);
        if self.latest.len() == MAX_GRAPHS && !self.latest.contains_key(&graph) {
            self.end_all();
        }
        let (correlation, visits) = (activity.correlation, HashMap::default());
        let replay = (self.latest.entry(graph)).or_insert(Replay {
            correlation,
            visits,
        });
        if std::mem::replace(&mut replay.correlation, correlation) != correlation {
            self.ended
                .extend(replay.visits.drain().map(|(_, visit)| visit));
        }
        levels.iter().fold(outside, |around, level| {
            let visit = replay.visits.entry(level.key).or_insert_with(|| Visit {
                stream: activity.stream_id(),
                times_ns: activity.start_ns..activity.end_ns,
                inside: around.in_region(level.region),
            });
            visit.times_ns.end = visit.times_ns.end.max(activity.end_ns);
            visit.inside
        })
    }

    pub(super) fn end_all(&mut self) {
        let replays = self.latest.drain().map(|(_, replay)| replay);
        self.ended
            .extend(replays.flat_map(|replay| replay.visits.into_values()));
    }

    pub(super) fn take_ended(&mut self) -> Vec<Visit> {
        std::mem::take(&mut self.ended)
    }
}
