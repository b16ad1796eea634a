//! What the timers of one queue family and their recordings share: the queries, the executions
//! that are in flight, and their collection.
//!
//! A query keeps its old value, and stays available, until its reset executes. So nothing here polls:
//! a block is read only once its command buffer is known to have finished.

use std::collections::VecDeque;

use ash::vk;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::clock::Clock;
use super::execution::{Adjust, Timed};
use super::mirror::between_barriers;
use super::queries::{BLOCK, Block, Queries};
use crate::device::Timeline;
use crate::{Kernel, Loss, Profiler, Submission, Zone};

/// A recording's queries and its latest execution. It outlives a recording that is dropped in flight.
#[derive(Default)]
struct Account {
    blocks: Vec<Block>,
    /// Whether the command buffer copies its queries to their mirrors.
    is_copied: bool,
    /// The recording's, from its first submission.
    timed: Timed,
    /// The queue that the execution was given to, and [`State::mark`] just before that.
    queue: usize,
    began: u64,
    is_in_flight: bool,
    is_dropped: bool,
}

struct State {
    queries: Queries,
    clock: Option<Clock>,
    accounts: Vec<Account>,
    free_accounts: Vec<usize>,
    /// For each queue, the mark and the account of each execution that has launches, oldest first.
    in_flight: Vec<VecDeque<(u64, usize)>>,
    recordings: u64,
    /// How many executions the queues have been given.
    mark: u64,
}

/// One queue of the family.
pub(super) struct Member {
    pub handle: vk::Queue,
    pub timeline: Timeline,
}

pub(super) struct Family {
    pub device: ash::Device,
    pub queues: Vec<Member>,
    submit_call: OnceCell<Kernel>,
    pub profiler: Profiler,
    state: Mutex<State>,
}

impl Family {
    pub fn new(
        profiler: &Profiler,
        device: ash::Device,
        queues: Vec<Member>,
        queries: Queries,
        clock: Option<Clock>,
    ) -> Self {
        let family = Self {
            state: Mutex::new(State {
                queries,
                clock,
                accounts: Vec::new(),
                free_accounts: Vec::new(),
                in_flight: vec![VecDeque::new(); queues.len()],
                recordings: 0,
                mark: 0,
            }),
            device,
            queues,
            submit_call: OnceCell::new(),
            profiler: profiler.clone(),
        };
        family.read_clock(&mut family.state.lock());
        family
    }

    /// The host zone of a submission, which points at the first caller.
    #[track_caller]
    pub fn submit_call(&self) -> Kernel {
        if let Some(&known) = self.submit_call.get() {
            return known;
        }
        let call = self.profiler.call("vkQueueSubmit");
        *self.submit_call.get_or_init(|| call)
    }

    /// Whether the zone would pass the filter on any queue that it may be submitted to.
    #[inline]
    pub fn wants(&self, zone: Zone) -> bool {
        self.queues.iter().any(|queue| queue.timeline.wants(zone))
    }

    pub fn mark(&self) -> u64 {
        self.state.lock().mark
    }

    /// Gives a new recording its account, its default id, and room for its dispatches.
    pub fn open(&self) -> (usize, u64, Timed) {
        let state = &mut *self.state.lock();
        let index = state.free_accounts.pop().unwrap_or_else(|| {
            state.accounts.push(Account::default());
            state.accounts.len() - 1
        });
        state.recordings += 1;
        let room = std::mem::take(&mut state.accounts[index].timed);
        (index, state.recordings - 1, room)
    }

    /// Takes back the account of a dropped recording. Calls nothing in Vulkan.
    pub fn close(&self, index: usize, unsubmitted: Timed) {
        let state = &mut *self.state.lock();
        let account = &mut state.accounts[index];
        if account.timed.is_empty() {
            account.timed = unsubmitted;
        }
        account.is_dropped = true;
        state.release_if_unused(index);
    }

    /// # Safety
    ///
    /// The timer has not been destroyed.
    pub unsafe fn add_block(&self, index: usize) -> Result<Block, Loss> {
        let state = &mut *self.state.lock();
        // SAFETY: the device lives until the timer is destroyed.
        let block = unsafe { state.queries.take(&self.device) }?;
        state.accounts[index].blocks.push(block);
        Ok(block)
    }

    /// Has a command buffer copy the queries of its `timed` dispatches, if they have mirrors.
    ///
    /// # Safety
    ///
    /// `commands` is the account's, and is recording, outside a render pass.
    pub unsafe fn copy_queries(&self, index: usize, commands: vk::CommandBuffer, timed: u32) {
        let state = &mut *self.state.lock();
        let account = &mut state.accounts[index];
        account.is_copied = state.queries.has_mirrors() && timed > 0;
        if account.is_copied {
            // SAFETY: the caller's promise is the same.
            unsafe {
                between_barriers(&self.device, commands, || {
                    let mut left = timed;
                    for run in account.blocks.chunk_by(Block::is_followed_by) {
                        let count = left.min(run.len() as u32 * BLOCK);
                        run[0].copy(&self.device, commands, count);
                        left -= count;
                    }
                });
            }
        }
    }

    /// Counts an execution that is about to be submitted to `queue`. The first takes the `timed`
    /// dispatches from the recording.
    ///
    /// # Safety
    ///
    /// Unless it `may_overlap`, the account's previous execution has finished.
    pub unsafe fn before_submit(
        &self,
        index: usize,
        queue: usize,
        timed: &mut Timed,
        (submission, adjust): (Submission, Adjust<'_>),
        may_overlap: bool,
    ) {
        if !may_overlap {
            // SAFETY: the caller says that it has finished.
            unsafe { self.completed(index) };
        }
        let state = &mut *self.state.lock();
        state.land(index);
        let (account, timeline) = (&mut state.accounts[index], &self.queues[queue].timeline);
        self.abandon(account, Loss::Resubmitted);
        (account.queue, account.began) = (queue, state.mark);
        if account.timed.is_empty() {
            std::mem::swap(&mut account.timed, timed);
        }
        account.timed.submit(timeline, submission, adjust);
    }

    pub fn after_submit(&self, index: usize, succeeded: bool) {
        let state = &mut *self.state.lock();
        let account = &mut state.accounts[index];
        if !succeeded {
            return self.abandon(account, Loss::LaunchFailed);
        }
        state.mark += 1;
        if !account.is_in_flight && account.timed.is_awaited() {
            account.is_in_flight = true;
            state.in_flight[account.queue].push_back((state.mark, index));
        }
    }

    /// Collects an account, and whatever its queue was given before it.
    ///
    /// # Safety
    ///
    /// Every execution of the account has finished.
    pub unsafe fn completed(&self, index: usize) {
        let mut state = self.state.lock();
        let Account {
            queue,
            began,
            is_in_flight,
            ..
        } = state.accounts[index];
        if is_in_flight {
            // SAFETY: a fence or semaphore signal covers all earlier work on its queue.
            unsafe {
                self.collect_through(&mut state, queue, began);
                self.collect(&mut state, index);
            }
            drop(state);
            self.queues[queue].timeline.flush();
        }
    }

    /// # Safety
    ///
    /// What `queue` was given up to `mark` has finished.
    pub unsafe fn completed_through(&self, queue: usize, mark: u64) {
        // SAFETY: the caller's promise is the same.
        unsafe { self.collect_through(&mut self.state.lock(), queue, mark) };
        self.queues[queue].timeline.flush();
    }

    /// # Safety
    ///
    /// No other thread uses the queues.
    pub unsafe fn finish(&self) {
        for (number, queue) in self.queues.iter().enumerate() {
            if self.state.lock().in_flight[number].is_empty() {
                continue;
            }
            // SAFETY: this thread has the queue to itself. The device is alive, since `destroy`
            // leaves nothing in flight.
            let Err(error) = (unsafe { self.device.queue_wait_idle(queue.handle) }) else {
                // SAFETY: the queue is idle.
                unsafe { self.completed_through(number, u64::MAX) };
                continue;
            };
            let state = &mut *self.state.lock();
            while let Some(&(_, index)) = state.in_flight[number].front() {
                self.abandon(&mut state.accounts[index], self.failed(error));
                state.land(index);
            }
        }
    }

    /// # Safety
    ///
    /// No other thread uses the queues, and the queries are not used again.
    pub unsafe fn destroy(&self) {
        // SAFETY: the caller's promise is the same.
        unsafe { self.finish() };
        let state = &mut *self.state.lock();
        if std::mem::take(&mut state.mark) > 0 {
            for queue in &self.queues {
                // SAFETY: as above. Work that nobody listened to still writes to the pools.
                let _ = unsafe { self.device.queue_wait_idle(queue.handle) };
            }
        }
        state.clock = None;
        for account in &mut state.accounts {
            account.blocks.clear();
        }
        // SAFETY: the queues are idle, or were never given our queries.
        unsafe { state.queries.destroy(&self.device) };
    }

    unsafe fn collect_through(&self, state: &mut State, queue: usize, mark: u64) {
        while let Some(&(submitted, index)) = state.in_flight[queue].front()
            && submitted <= mark
        {
            // SAFETY: the caller says that it has finished.
            unsafe { self.collect(state, index) };
        }
    }

    /// Hands on the launches of an execution that has finished.
    unsafe fn collect(&self, state: &mut State, index: usize) {
        self.read_clock(state);
        let account = &mut state.accounts[index];
        let timeline = &self.queues[account.queue].timeline;
        (account.timed).complete(timeline, &account.blocks, |block, count| {
            // SAFETY: the execution has finished, and the pools outlive every launch.
            let samples = unsafe { block.read(&self.device, count, account.is_copied) };
            samples.map_err(|error| self.failed(error))
        });
        state.land(index);
    }

    fn abandon(&self, account: &mut Account, loss: Loss) {
        let timeline = &self.queues[account.queue].timeline;
        account.timed.abandon(timeline, loss);
    }

    fn read_clock(&self, state: &mut State) {
        if let Some((ticks, at)) = state.clock.as_mut().and_then(Clock::read) {
            for queue in &self.queues {
                queue.timeline.calibrate(ticks, at);
            }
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
    /// Takes an account off its queue's list, where it is usually the first.
    fn land(&mut self, index: usize) {
        let account = &mut self.accounts[index];
        if std::mem::take(&mut account.is_in_flight) {
            let list = &mut self.in_flight[account.queue];
            let position = list.iter().position(|&(_, each)| each == index);
            list.remove(position.expect("an account in flight is listed"));
            self.release_if_unused(index);
        }
    }

    fn release_if_unused(&mut self, index: usize) {
        let account = &mut self.accounts[index];
        if account.is_dropped && !account.is_in_flight {
            (account.is_dropped, account.is_copied) = (false, false);
            account.timed.clear();
            // They are taken from the end, and so come in the same order again.
            self.queries.free.extend(account.blocks.drain(..).rev());
            self.free_accounts.push(index);
        }
    }
}
