//! What the timers of one queue family and their recordings share: the queries, the executions
//! that are in flight, and their collection.
//!
//! A query keeps its old value, and stays available, until its reset executes. So nothing here polls:
//! queries are read only once their command buffer is known to have finished.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Instant;

use ash::vk;
use kernelscope_vulkan_queries::{Clock, Pools, Queries};
use once_cell::sync::OnceCell;
use parking_lot::{Mutex, ReentrantMutex};

use super::execution::{Adjust, Timed};
use crate::device::Timeline;
use crate::{Kernel, Loss, Profiler, Submission, Zone};

/// How many threads' latest submissions are remembered. Beyond that, the collected ones are forgotten.
const MAX_SUBMITTERS: usize = 1024;

/// A recording's latest execution. It outlives a recording that is dropped in flight.
#[derive(Default)]
struct Account {
    /// The recording has these until its first submission, and a free account keeps their memory.
    timed: Option<Timed>,
    /// The queue that the execution was given to, and [`State::mark`] just before that.
    queue: usize,
    began: u64,
    is_in_flight: bool,
    is_dropped: bool,
}

struct State {
    clock: Option<Clock<Instant>>,
    accounts: Vec<Account>,
    free_accounts: Vec<usize>,
    /// For each queue, the mark and the account of each execution that has launches, oldest first.
    in_flight: Vec<VecDeque<(u64, usize)>>,
    recordings: u64,
    /// How many executions the queues have been given.
    mark: u64,
    /// The mark after each thread's latest submission to each queue.
    submitters: HashMap<(ThreadId, usize), u64>,
    /// Room for the results of one execution.
    values: Vec<u64>,
}

/// One queue of the family.
pub(super) struct Member {
    pub handle: vk::Queue,
    pub timeline: Timeline,
    /// Held for a whole submission. An internally synchronised queue may be given work by several
    /// threads at once, and their executions must be listed in the order that the driver sees.
    pub entrance: ReentrantMutex<()>,
}

pub(super) struct Family {
    device: ash::Device,
    pub pools: Arc<Pools>,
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
        pools: Pools,
        clock: Option<Clock<Instant>>,
    ) -> Self {
        let family = Self {
            state: Mutex::new(State {
                clock,
                accounts: Vec::new(),
                free_accounts: Vec::new(),
                in_flight: vec![VecDeque::new(); queues.len()],
                recordings: 0,
                mark: 0,
                submitters: HashMap::new(),
                values: Vec::new(),
            }),
            device,
            pools: Arc::new(pools),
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

    /// The mark after this thread's latest submission to `queue`, or the latest of all if it made none.
    /// A fence of this thread's says nothing about what another has submitted since.
    pub fn mark(&self, queue: usize) -> u64 {
        let state = self.state.lock();
        let own = state.submitters.get(&(thread::current().id(), queue));
        own.copied().unwrap_or(state.mark)
    }

    /// Notes that this thread has just submitted to `queue`, whose entrance it still holds.
    pub fn note_submitter(&self, queue: usize) {
        let State {
            submitters,
            in_flight,
            mark,
            ..
        } = &mut *self.state.lock();
        if submitters.len() >= MAX_SUBMITTERS {
            let is_awaited =
                |queue: usize, mark| in_flight[queue].front().is_some_and(|it| it.0 <= mark);
            submitters.retain(|&(_, queue), mark| is_awaited(queue, *mark));
        }
        submitters.insert((thread::current().id(), queue), *mark);
    }

    /// Gives a new recording its account, its default id, and room for its dispatches.
    pub fn open(&self, commands: vk::CommandBuffer, may_overlap: bool) -> (usize, u64, Timed) {
        let state = &mut *self.state.lock();
        let index = state.free_accounts.pop().unwrap_or_else(|| {
            state.accounts.push(Account::default());
            state.accounts.len() - 1
        });
        state.recordings += 1;
        let new = || Timed::new(Queries::new(&self.pools, commands, may_overlap));
        let mut timed = state.accounts[index].timed.take().unwrap_or_else(new);
        timed.queries.assign(commands, may_overlap);
        (index, state.recordings - 1, timed)
    }

    /// Takes back the account of a dropped recording. Calls nothing in Vulkan.
    pub fn close(&self, index: usize, unsubmitted: Option<Timed>) {
        let state = &mut *self.state.lock();
        let account = &mut state.accounts[index];
        account.timed = account.timed.take().or(unsubmitted);
        account.is_dropped = true;
        state.release_if_unused(index);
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
        timed: Option<Timed>,
        (submission, adjust): (Submission, Adjust<'_>),
        may_overlap: bool,
    ) {
        if !may_overlap {
            // SAFETY: the previous execution has finished.
            unsafe { self.completed(index) };
        }
        let state = &mut *self.state.lock();
        state.land(index);
        let account = &mut state.accounts[index];
        self.abandon(account, Loss::Resubmitted);
        (account.queue, account.began) = (queue, state.mark);
        account.timed = account.timed.take().or(timed);
        if let Some(timed) = &mut account.timed {
            if !may_overlap {
                // SAFETY: the command buffer is not pending.
                unsafe { timed.queries.prepare() };
            }
            timed.submit(&self.queues[queue].timeline, submission, adjust);
        }
    }

    pub fn after_submit(&self, index: usize, succeeded: bool) {
        let state = &mut *self.state.lock();
        let account = &mut state.accounts[index];
        if !succeeded {
            return self.abandon(account, Loss::LaunchFailed);
        }
        state.mark += 1;
        if !account.is_in_flight && account.timed.as_ref().is_some_and(Timed::is_awaited) {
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
        // SAFETY: the work up to that mark has finished.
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
        // SAFETY: this thread has the queues to itself.
        unsafe { self.finish() };
        let state = &mut *self.state.lock();
        if std::mem::take(&mut state.mark) > 0 {
            for queue in &self.queues {
                // SAFETY: this thread has the queue to itself. Work that nobody listened to still writes to the pools.
                let _ = unsafe { self.device.queue_wait_idle(queue.handle) };
            }
        }
        state.clock = None;
        // SAFETY: the queues are idle, or were never given our queries.
        unsafe { self.pools.destroy() };
    }

    /// # Safety
    ///
    /// What `queue` was given up to `mark` has finished.
    unsafe fn collect_through(&self, state: &mut State, queue: usize, mark: u64) {
        while let Some(&(submitted, index)) = state.in_flight[queue].front()
            && submitted <= mark
        {
            // SAFETY: this execution lies before the mark.
            unsafe { self.collect(state, index) };
        }
    }

    /// Hands on the launches of an account's execution.
    ///
    /// # Safety
    ///
    /// It has finished.
    unsafe fn collect(&self, state: &mut State, index: usize) {
        self.read_clock(state);
        let account = &mut state.accounts[index];
        let timeline = &self.queues[account.queue].timeline;
        if let Some(timed) = &mut account.timed
            // SAFETY: the execution has finished, and `destroy` leaves none in flight.
            && let Err(error) = unsafe { timed.complete(timeline, &mut state.values) }
        {
            timed.abandon(timeline, self.failed(error));
        }
        state.land(index);
    }

    fn abandon(&self, account: &mut Account, loss: Loss) {
        let timeline = &self.queues[account.queue].timeline;
        (account.timed.iter_mut()).for_each(|timed| timed.abandon(timeline, loss));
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
            account.is_dropped = false;
            account.timed.iter_mut().for_each(Timed::clear);
            self.free_accounts.push(index);
        }
    }
}
