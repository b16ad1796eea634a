//! What a timer and its recordings share: which executions are in flight, and their collection.
//!
//! A query keeps its old value, and stays available, until its reset executes. So nothing here polls:
//! a block is read only once its command buffer is known to have finished.

use ash::vk;
use parking_lot::Mutex;

use super::clock::Clock;
use super::queries::{BLOCK, Block, Queries};
use crate::device::{Launch, Timeline};
use crate::{Kernel, Loss, Profiler, Zone};

/// One dispatch in a command buffer.
pub(super) struct Step {
    pub zone: Zone<'static>,
    /// Its place among the recording's queries, or why it has none.
    pub query: Result<u32, Loss>,
}

/// A recording's queries and its latest execution. It outlives a recording that is dropped in flight.
#[derive(Default)]
struct Slot {
    blocks: Vec<Block>,
    /// In the order of their queries.
    launches: Vec<(u32, Launch)>,
    /// The value of [`State::submissions`] before the execution was handed to the queue.
    began: u64,
    /// Its value once that had succeeded.
    submitted: Option<u64>,
    /// Memory for the next recording's steps.
    spare_steps: Vec<Step>,
}

struct State {
    queries: Queries,
    clock: Option<Clock>,
    slots: Vec<Slot>,
    free_slots: Vec<usize>,
    /// Slots whose recording was dropped in flight.
    orphans: Vec<usize>,
    recordings: u64,
    submissions: u64,
}

pub(super) struct Queue {
    pub device: ash::Device,
    pub timeline: Timeline,
    pub submit_region: Kernel,
    profiler: Profiler,
    handle: vk::Queue,
    state: Mutex<State>,
}

impl Queue {
    pub fn new(
        profiler: &Profiler,
        device: ash::Device,
        handle: vk::Queue,
        timeline: Timeline,
        queries: Queries,
        clock: Option<Clock>,
    ) -> Self {
        let queue = Self {
            device,
            timeline,
            submit_region: profiler.region("vkQueueSubmit"),
            profiler: profiler.clone(),
            handle,
            state: Mutex::new(State {
                queries,
                clock,
                slots: Vec::new(),
                free_slots: Vec::new(),
                orphans: Vec::new(),
                recordings: 0,
                submissions: 0,
            }),
        };
        queue.read_clock(&mut queue.state.lock());
        queue
    }

    /// Gives a new recording its slot, its default id, and room for its steps.
    pub fn open(&self) -> (usize, u64, Vec<Step>) {
        let state = &mut *self.state.lock();
        let slot = state.free_slots.pop().unwrap_or_else(|| {
            state.slots.push(Slot::default());
            state.slots.len() - 1
        });
        state.recordings += 1;
        let steps = std::mem::take(&mut state.slots[slot].spare_steps);
        (slot, state.recordings - 1, steps)
    }

    /// Takes back the slot of a dropped recording. Calls nothing in Vulkan.
    pub fn close(&self, slot: usize, mut steps: Vec<Step>) {
        let state = &mut *self.state.lock();
        let closed = &mut state.slots[slot];
        if closed.submitted.is_some() && !closed.launches.is_empty() {
            state.orphans.push(slot);
        } else {
            steps.clear();
            closed.spare_steps = steps;
            state.release(slot);
        }
    }

    /// # Safety
    ///
    /// The timer has not been destroyed.
    pub unsafe fn add_block(&self, slot: usize) -> Result<Block, Loss> {
        let state = &mut *self.state.lock();
        // SAFETY: the device lives until the timer is destroyed.
        let block = unsafe { state.queries.take(&self.device) }?;
        state.slots[slot].blocks.push(block);
        Ok(block)
    }

    /// Counts an execution of `steps` that is about to be submitted.
    ///
    /// # Safety
    ///
    /// Unless it `may_overlap`, the slot's previous execution has finished.
    pub unsafe fn before_submit(&self, slot: usize, steps: &[Step], may_overlap: bool) {
        let mut state = self.state.lock();
        let collect = !may_overlap && state.slots[slot].submitted.is_some();
        if collect {
            // SAFETY: the caller says that it has finished.
            unsafe { self.collect_through(&mut state, slot) };
        }
        let began = state.submissions;
        let slot = &mut state.slots[slot];
        self.abandon(slot, Loss::Resubmitted);
        slot.began = began;
        for step in steps {
            match (self.timeline.submit(step.zone), step.query) {
                (Some(launch), Ok(query)) => slot.launches.push((query, launch)),
                (Some(launch), Err(loss)) => self.timeline.abandon(launch, loss),
                (None, _) => {}
            }
        }
        drop(state);
        if collect {
            self.timeline.flush();
        }
    }

    pub fn after_submit(&self, slot: usize, succeeded: bool) {
        let state = &mut *self.state.lock();
        if succeeded {
            state.submissions += 1;
            state.slots[slot].submitted = Some(state.submissions);
        } else {
            self.abandon(&mut state.slots[slot], Loss::LaunchFailed);
        }
    }

    /// # Safety
    ///
    /// Every execution of the slot has finished.
    pub unsafe fn completed(&self, slot: usize) {
        let mut state = self.state.lock();
        if state.slots[slot].submitted.is_some() {
            // SAFETY: the caller's promise is the same.
            unsafe { self.collect_through(&mut state, slot) };
            drop(state);
            self.timeline.flush();
        }
    }

    /// # Safety
    ///
    /// No other thread uses the queue.
    pub unsafe fn finish(&self) {
        let in_flight = |slot: &Slot| slot.submitted.is_some() && !slot.launches.is_empty();
        if self.state.lock().slots.iter().any(in_flight) {
            // SAFETY: this thread has the queue to itself. The device is alive, since `destroy`
            // leaves nothing in flight.
            let idle = unsafe { self.device.queue_wait_idle(self.handle) };
            let state = &mut *self.state.lock();
            if idle.is_ok() {
                self.read_clock(state);
            }
            for slot in state.slots.iter_mut().filter(|slot| in_flight(slot)) {
                match idle {
                    // SAFETY: the queue is idle.
                    Ok(()) => unsafe { self.collect(slot) },
                    Err(error) => self.abandon(slot, self.failed(error)),
                }
            }
            while let Some(slot) = state.orphans.pop() {
                state.release(slot);
            }
        }
        self.timeline.flush();
    }

    /// # Safety
    ///
    /// No other thread uses the queue, and the queries are not used again.
    pub unsafe fn destroy(&self) {
        // SAFETY: the caller's promise is the same.
        unsafe { self.finish() };
        let state = &mut *self.state.lock();
        if std::mem::take(&mut state.submissions) > 0 {
            // SAFETY: as above. Work that nobody listened to still writes to the pools.
            let _ = unsafe { self.device.queue_wait_idle(self.handle) };
        }
        state.clock = None;
        for slot in &mut state.slots {
            self.abandon(slot, Loss::Unfinished);
            slot.blocks.clear();
        }
        // SAFETY: the queue is idle, or was never given our queries.
        unsafe { state.queries.destroy(&self.device) };
    }

    /// Collects a finished slot, and the orphans that the queue was given before it.
    unsafe fn collect_through(&self, state: &mut State, slot: usize) {
        self.read_clock(state);
        let began = Some(state.slots[slot].began);
        let mut orphans = std::mem::take(&mut state.orphans);
        orphans.retain(|&orphan| {
            let finished = state.slots[orphan].submitted <= began;
            if finished {
                // SAFETY: a fence or semaphore signal covers all earlier work on its queue.
                unsafe { self.collect(&mut state.slots[orphan]) };
                state.release(orphan);
            }
            !finished
        });
        state.orphans = orphans;
        // SAFETY: the caller says that it has finished.
        unsafe { self.collect(&mut state.slots[slot]) };
    }

    /// Hands on the launches of a slot whose execution has finished.
    unsafe fn collect(&self, slot: &mut Slot) {
        slot.submitted = None;
        let used = slot.launches.last().map_or(0, |(query, _)| query + 1);
        let mut launches = slot.launches.drain(..).peekable();
        for (first, block) in (0..used).step_by(BLOCK as usize).zip(&slot.blocks) {
            // SAFETY: the execution has finished, and the pools outlive every launch.
            let samples = unsafe { block.read(&self.device, BLOCK.min(used - first) as usize) };
            let samples = samples.map_err(|error| self.failed(error));
            while let Some((query, launch)) = launches.next_if(|(query, _)| *query < first + BLOCK)
            {
                let timeline = &self.timeline;
                match samples.as_ref().map(|all| all[(query - first) as usize]) {
                    Ok(Some(sample)) => match sample.invocations {
                        Some(count) => timeline.complete_with_invocations(
                            launch,
                            sample.start,
                            sample.end,
                            count,
                        ),
                        None => timeline.complete(launch, sample.start, sample.end),
                    },
                    Ok(None) => timeline.abandon(launch, Loss::Unfinished),
                    Err(&loss) => timeline.abandon(launch, loss),
                }
            }
        }
    }

    fn abandon(&self, slot: &mut Slot, loss: Loss) {
        slot.submitted = None;
        for (_, launch) in slot.launches.drain(..) {
            self.timeline.abandon(launch, loss);
        }
    }

    fn read_clock(&self, state: &mut State) {
        if let Some((ticks, at)) = state.clock.as_mut().and_then(Clock::read) {
            self.timeline.calibrate(ticks, at);
        }
    }

    #[cold]
    fn failed(&self, error: vk::Result) -> Loss {
        let message = format!("Vulkan dispatches lose their times: the driver said {error:?}");
        self.profiler.warn(message);
        Loss::DeviceError
    }
}

impl State {
    fn release(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        slot.launches.clear();
        slot.submitted = None;
        self.queries.free.append(&mut slot.blocks);
        self.free_slots.push(index);
    }
}
