//! One queue's executions, in the order in which the device runs them.

use std::collections::VecDeque;
use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;

use super::execution::{Execution, Replay};
use super::labels::Labels;
use super::recorded::{Recorded, Results};
use super::saver::Saver;
use crate::process;
use crate::record::Call;
use crate::vulkan::next::Next;
use crate::vulkan::record::Lost;

/// A command buffer that the program submits, if it holds anything of interest.
pub struct Submitted {
    /// Its place among all the command buffers of the call.
    pub position: usize,
    pub recorded: Arc<Recorded>,
    /// Whether another command buffer can be put behind it.
    pub has_room_behind: bool,
}

/// A command buffer of the layer's own, and the position of the program's that it is to follow.
pub type Insertion = (usize, vk::CommandBuffer);

pub struct DeviceQueue {
    pub handle: vk::Queue,
    /// This is held for a whole submission. An internally synchronised queue may be given work by
    /// several threads at once, and their executions must be listed in the order that the driver sees.
    entrance: Mutex<Entrance>,
    /// This is never held while the driver may block.
    in_flight: Mutex<InFlight>,
}

struct Entrance {
    labels: Labels,
    visits: u64,
    saver: Saver,
}

struct InFlight {
    executions: VecDeque<Execution>,
    replay: Replay,
}

impl DeviceQueue {
    /// `replay` says which queue it is to `record`.
    pub fn new(next: Arc<Next>, family: u32, handle: vk::Queue, replay: Replay) -> Self {
        let labels = Labels::default();
        let saver = Saver::new(next, family);
        let executions = VecDeque::new();
        Self {
            handle,
            entrance: Mutex::new(Entrance {
                labels,
                visits: 0,
                saver,
            }),
            in_flight: Mutex::new(InFlight { executions, replay }),
        }
    }

    pub fn open_label(&self, name: Arc<str>) {
        let entrance = &mut *self.entrance.lock();
        entrance.visits += 2;
        entrance.labels.reopen(name, entrance.visits);
    }

    pub fn close_label(&self) {
        self.entrance.lock().labels.close();
    }

    /// Runs `pass_on`, which makes the program's submission with some insertions.
    ///
    /// # Safety
    ///
    /// This is inside the program's `call`, which validly submits `buffers` to this queue.
    pub unsafe fn submit(
        &self,
        call: Call<'static>,
        buffers: Vec<Submitted>,
        pass_on: impl FnOnce(&[Insertion]) -> vk::Result,
    ) {
        let entrance = &mut *self.entrance.lock();
        let (mut insertions, count) = (Vec::new(), buffers.len());
        for buffer in buffers {
            let results = match buffer.recorded.may_overlap {
                // SAFETY: the device lives during the call, and the buffer is of this queue's family.
                true => unsafe { save(&mut entrance.saver, &buffer, &mut insertions) },
                false => {
                    // SAFETY: a command buffer that may not overlap itself is not pending.
                    (buffer.recorded.results.iter()).for_each(|it| unsafe { it.prepare() });
                    buffer.recorded.results.clone()
                }
            };
            // It is listed first, since another thread may see it finish before the call returns.
            self.in_flight.lock().executions.push_back(Execution {
                recorded: buffer.recorded,
                streaks: results
                    .iter()
                    .filter_map(|it| it.streak(self.handle))
                    .collect(),
                results: results
                    .into_iter()
                    .map(|it| (it.clone(), it.turn()))
                    .collect(),
                call,
                has_failed: false,
                queue_labels: entrance.labels.all().to_vec(),
            });
        }
        let has_failed = pass_on(&insertions) != vk::Result::SUCCESS;
        // SAFETY: this is still inside the program's submission.
        unsafe { entrance.saver.fence(self.handle) };
        let end_ns = process::now_ns();
        let executions = &mut self.in_flight.lock().executions;
        for execution in executions.iter_mut().rev().take(count) {
            (execution.call.end_ns, execution.has_failed) = (end_ns, has_failed);
        }
    }

    /// Appends the executions that have finished, and says whether none is left. It stops at the first
    /// that has not, since whatever shows the program that a later one has finished covers that one too.
    pub fn collect(&self) -> bool {
        let mut in_flight = self.in_flight.lock();
        let InFlight { executions, replay } = &mut *in_flight;
        // SAFETY: the device is alive, since `destroy` leaves no execution behind.
        while (executions.pop_front_if(|it| unsafe { replay.append_if_finished(it) })).is_some() {}
        let is_empty = executions.is_empty();
        drop(in_flight);
        if let Some(mut entrance) = self.entrance.try_lock() {
            // SAFETY: the device is alive if the saver has any fence, since `destroy` leaves none.
            unsafe { entrance.saver.recycle() };
        }
        is_empty
    }

    /// # Safety
    ///
    /// This is inside the program's `vkDestroyDevice`.
    pub unsafe fn destroy(&self) {
        // SAFETY: that call has every queue to itself.
        unsafe { self.entrance.lock().saver.destroy(self.handle) };
        self.collect();
        self.in_flight.lock().executions.clear();
    }
}

/// Gives one execution of a command buffer that may overlap itself a place of its own for its results.
///
/// # Safety
///
/// The device is alive, and `buffer` is of the saver's family.
unsafe fn save(
    saver: &mut Saver,
    buffer: &Submitted,
    insertions: &mut Vec<Insertion>,
) -> Vec<Arc<Results>> {
    let results = &buffer.recorded.results;
    let lost = |cause| results.iter().map(|it| it.lost(cause)).collect();
    if !buffer.has_room_behind || results.iter().all(|it| it.is_lost()) {
        return lost(Lost::NoTimestamps);
    }
    // SAFETY: the device is alive, and the results are of the saver's family.
    match unsafe { saver.save(results) } {
        Ok((commands, saved)) => {
            insertions.push((buffer.position, commands));
            saved
        }
        Err(_) => lost(Lost::DeviceError),
    }
}
