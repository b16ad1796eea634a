//! One run of a primary command buffer, from its submission to its records.
//!
//! A label may open in one command buffer and close in another. So the labels that enclose a launch
//! are known only by replaying a queue's executions in order.

use std::sync::Arc;

use super::labels::{Label, Labels};
use super::recorded::{Command, Recorded, Results};
use super::streak::Streak;
use crate::record::Call;
use crate::vulkan::record::{Launch, Lost, Record, Step, Subject, Work};
use crate::{Probe, process};

/// The launches in one record, which must stay small beside the smallest ring.
const PER_RECORD: usize = 64;

pub struct Execution {
    pub recorded: Arc<Recorded>,
    /// They stand for those of `recorded`, each with its turn.
    pub results: Vec<(Arc<Results>, u64)>,
    pub streaks: Vec<Arc<Streak>>,
    /// Its `end_ns` is 0 until it has returned.
    pub call: Call<'static>,
    pub has_failed: bool,
    /// The queue's own labels, which enclose those of its command buffers.
    pub queue_labels: Vec<Label>,
}

/// Turns the executions of one queue into records.
pub struct Replay {
    probe: &'static Probe,
    device: u32,
    queue: u32,
    labels: Labels,
    /// The visits of command buffers' labels get odd numbers, and those of the queue's own even ones.
    visits: u64,
}

/// What the device wrote for one of an execution's [`Results`].
type Values = Result<Vec<u64>, Lost>;

/// One record's launches, each with the labels that it lies in if those have changed.
type Pending = Vec<(Option<Vec<Label>>, Launch)>;

/// The state of one execution's replay.
struct Cursor<'a> {
    execution: &'a Execution,
    values: std::iter::Zip<std::slice::Iter<'a, (Arc<Results>, u64)>, std::slice::Iter<'a, Values>>,
    pending: Pending,
    have_labels_changed: bool,
}

impl Replay {
    pub fn new(probe: &'static Probe, device: u32, queue: u32) -> Self {
        let labels = Labels::default();
        Self {
            probe,
            device,
            queue,
            labels,
            visits: 1,
        }
    }

    /// Appends the records of the queue's oldest execution, if it has finished, and says whether it had.
    ///
    /// # Safety
    ///
    /// The device is alive.
    pub unsafe fn append_if_finished(&mut self, execution: &Execution) -> bool {
        let mut values = Vec::with_capacity(execution.results.len());
        for (results, turn) in &execution.results {
            let mut read = Vec::new();
            let is_written = match execution.has_failed {
                true => Err(Lost::LaunchFailed),
                // SAFETY: the device is alive, and the results were prepared for this turn.
                false => unsafe { results.read(*turn, &mut read) },
            };
            if is_written == Ok(false) {
                return false;
            }
            values.push(is_written.map(|_| read));
        }
        if execution.streaks.iter().any(|streak| streak.is_spoilt()) {
            values.fill(Err(Lost::Resubmitted));
        }
        (execution.results.iter()).for_each(|(results, turn)| results.release(*turn));
        let mut cursor = Cursor {
            execution,
            values: execution.results.iter().zip(&values),
            pending: Vec::with_capacity(PER_RECORD),
            have_labels_changed: true,
        };
        self.replay(&execution.recorded, &mut cursor);
        self.flush(&mut cursor);
        true
    }

    fn replay(&mut self, recorded: &Recorded, cursor: &mut Cursor) {
        let own = recorded.has_queries.then(|| cursor.values.next()).flatten();
        let mut samples = own.map(|((results, _), values)| match values {
            Ok(values) => Ok(results.queries().samples(values)),
            Err(cause) => Err(*cause),
        });
        for command in &recorded.commands {
            match *command {
                Command::Launch {
                    subject,
                    may_overlap,
                    lost,
                } => {
                    let sample = match (lost, &mut samples) {
                        (Some(cause), _) | (None, &mut Some(Err(cause))) => Err(cause),
                        (None, Some(Ok(samples))) => samples.next().ok_or(Lost::NoTimestamps),
                        (None, None) => Err(Lost::NoTimestamps),
                    };
                    let is_dispatch = matches!(subject, Subject::Dispatch { .. });
                    let launch = Launch {
                        subject,
                        may_have_overlapped: may_overlap,
                        ticks: sample.map(|sample| sample.ticks),
                        invocations: sample
                            .ok()
                            .and_then(|it| it.invocations)
                            .filter(|_| is_dispatch),
                    };
                    self.push(launch, cursor);
                }
                Command::OpenLabel(ref name) => {
                    self.visits += 2;
                    self.labels.open(name.clone(), self.visits);
                    cursor.have_labels_changed = true;
                }
                Command::CloseLabel => {
                    self.labels.close();
                    cursor.have_labels_changed = true;
                }
                Command::Execute(ref secondary) => self.replay(secondary, cursor),
            }
        }
    }

    fn push(&self, launch: Launch, cursor: &mut Cursor) {
        let labels = || [&cursor.execution.queue_labels, self.labels.all()].concat();
        let labels = std::mem::take(&mut cursor.have_labels_changed).then(labels);
        cursor.pending.push((labels, launch));
        if cursor.pending.len() == PER_RECORD {
            self.flush(cursor);
        }
    }

    fn flush(&self, cursor: &mut Cursor) {
        if cursor.pending.is_empty() {
            return;
        }
        let (mut call, collected_ns) = (cursor.execution.call, process::now_ns());
        if call.end_ns == 0 {
            call.end_ns = collected_ns;
        }
        let (device, queue, steps) = (self.device, self.queue, steps(&cursor.pending));
        let work = Work {
            device,
            queue,
            call,
            collected_ns,
            steps,
        };
        self.probe.append(&Record::Work(work).into());
        cursor.pending.clear();
        cursor.have_labels_changed = true;
    }
}

/// The launches, and before each the labels that end and begin there.
fn steps(pending: &Pending) -> Vec<Step<'_>> {
    let (mut steps, mut open) = (Vec::with_capacity(pending.len()), &[][..]);
    for (labels, launch) in pending {
        if let Some(labels) = labels {
            let pairs = labels.iter().zip(open);
            let kept = pairs
                .take_while(|(new, old): &(_, &Label)| new.visit == old.visit)
                .count();
            steps.extend(open[kept..].iter().map(|_| Step::Close));
            steps.extend(labels[kept..].iter().map(|label| Step::Open {
                name: &label.name,
                visit: label.visit,
            }));
            open = labels;
        }
        steps.push(Step::Launch(*launch));
    }
    steps
}
