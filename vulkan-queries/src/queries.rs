//! The queries of one command buffer, from its recording until their results have been read.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ash::vk;

use crate::mirror::Mirror;
use crate::pools::Pools;
use crate::shelf::{Loan, Run};
use crate::untimed::Untimed;

/// Every timestamp waits for earlier commands. A start at the top of the pipe would include their time.
const STAGE: vk::PipelineStageFlags = vk::PipelineStageFlags::BOTTOM_OF_PIPE;

/// What the device wrote for one dispatch.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Its start and its end.
    pub ticks: [u64; 2],
    /// Its shader's invocations, if they are counted.
    pub invocations: Option<u64>,
}

/// The queries that one command buffer writes.
///
/// They go back to their pools when this is dropped or cleared, which never calls Vulkan. By then the
/// command buffer must have finished for good. No method may be called once the pools are destroyed.
#[derive(Debug)]
pub struct Queries {
    pools: Arc<Pools>,
    commands: vk::CommandBuffer,
    resets_on_host: bool,
    has_been_submitted: AtomicBool,
    timestamps: Loan,
    invocations: Loan,
    /// The position of each dispatch's first timestamp. Its second is the next.
    starts: Vec<u32>,
    mirror: Option<Mirror>,
}

impl Queries {
    /// Queries for `commands`, which `may_overlap` itself if it has the flag `SIMULTANEOUS_USE`.
    pub fn new(pools: &Arc<Pools>, commands: vk::CommandBuffer, may_overlap: bool) -> Self {
        let mut queries = Self {
            pools: pools.clone(),
            commands,
            resets_on_host: false,
            has_been_submitted: AtomicBool::new(false),
            timestamps: Loan::default(),
            invocations: Loan::default(),
            starts: Vec::new(),
            mirror: None,
        };
        queries.assign(commands, may_overlap);
        queries
    }

    /// Gives the queries back, and keeps the memory for [`assign`](Self::assign).
    pub fn clear(&mut self) {
        (self.mirror, self.has_been_submitted) = Default::default();
        self.starts.clear();
        let stock = &mut *self.pools.stock.lock();
        stock.timestamps.take_back(&mut self.timestamps);
        stock.invocations.take_back(&mut self.invocations);
    }

    /// Makes queries that have been cleared serve another command buffer, as [`new`](Self::new) would.
    pub fn assign(&mut self, commands: vk::CommandBuffer, may_overlap: bool) {
        self.commands = commands;
        // The host cannot come between two executions that are both in flight.
        self.resets_on_host = self.pools.setup.resets_on_host && !may_overlap;
    }

    /// How many dispatches have been timed.
    pub fn dispatches(&self) -> usize {
        self.starts.len()
    }

    /// Records the start of a dispatch. If that succeeds, [`stop`](Self::stop) must come next.
    ///
    /// If the dispatch `is_adjacent` to the one before, with no other work between them, it starts at
    /// the timestamp that ended that one.
    ///
    /// # Safety
    ///
    /// The command buffer is recording, outside a render pass. If invocations are counted, no other
    /// query of pipeline statistics is active.
    #[inline]
    pub unsafe fn start(&mut self, is_adjacent: bool) -> Result<(), Untimed> {
        let shares_start = is_adjacent && !self.starts.is_empty();
        let needed = if shares_start { 1 } else { 2 };
        let counts = self.pools.setup.counts_invocations;
        // SAFETY: the command buffer is recording, and each query is its own and reset before it runs.
        unsafe {
            if self.timestamps.room() < needed || (counts && self.invocations.room() == 0) {
                self.borrow(needed)?;
            }
            if !shares_start {
                self.write_timestamp();
            }
            if counts {
                let (pool, query) = self.invocations.query(self.invocations.written);
                (self.pools.device).cmd_begin_query(self.commands, pool, query, Default::default());
            }
        }
        self.starts.push(self.timestamps.written - 1);
        Ok(())
    }

    /// Records the end of the dispatch that was started.
    ///
    /// # Safety
    ///
    /// The command buffer is still recording, outside a render pass.
    #[inline]
    pub unsafe fn stop(&mut self) {
        // SAFETY: `start` made room for the timestamp, and began the count.
        unsafe {
            if self.pools.setup.counts_invocations {
                let (pool, query) = self.invocations.query(self.invocations.written);
                self.pools.device.cmd_end_query(self.commands, pool, query);
                self.invocations.written += 1;
            }
            self.write_timestamp();
        }
    }

    /// # Safety
    ///
    /// The command buffer is recording, and its loan has room.
    #[inline]
    unsafe fn write_timestamp(&mut self) {
        let (pool, query) = self.timestamps.query(self.timestamps.written);
        // SAFETY: the query is this command buffer's, and is reset before each execution.
        unsafe { (self.pools.device).cmd_write_timestamp(self.commands, STAGE, pool, query) };
        self.timestamps.written += 1;
    }

    /// Makes room for one more dispatch, with that many `timestamps`.
    ///
    /// # Safety
    ///
    /// The command buffer is recording, outside a render pass.
    #[cold]
    unsafe fn borrow(&mut self, timestamps: u32) -> Result<(), Untimed> {
        if !self.pools.has_timestamps || !(self.pools.handles_queries || self.can_be_polled()) {
            return Err(Untimed::NoTimestamps);
        }
        let (device, commands) = (&self.pools.device, self.commands);
        // SAFETY: a reset may be recorded here, and the queries are this command buffer's.
        let reset = |run: Run| unsafe {
            device.cmd_reset_query_pool(commands, run.pool, run.first, run.count)
        };
        let reset = (!self.resets_on_host).then_some(reset);
        let stock = &mut *self.pools.stock.lock();
        // SAFETY: the device is the pools' own, and is alive.
        unsafe {
            if self.timestamps.room() < timestamps {
                stock
                    .timestamps
                    .extend(device, &mut self.timestamps, reset)?;
            }
            if self.pools.setup.counts_invocations && self.invocations.room() == 0 {
                stock
                    .invocations
                    .extend(device, &mut self.invocations, reset)?;
            }
        }
        Ok(())
    }

    /// Whether [`read`](Self::read) can be tried at any time without a mirror.
    ///
    /// A query that its command buffer resets keeps its old value, and stays available, until that
    /// reset executes. So it may be read only once the execution is known to have finished.
    pub fn can_be_polled(&self) -> bool {
        self.resets_on_host && !self.pools.reading_waits()
    }

    /// Has the command buffer copy its results to a mirror, after its last dispatch.
    ///
    /// # Safety
    ///
    /// The command buffer is recording, outside a render pass, and gets no more dispatches.
    pub unsafe fn add_mirror(&mut self) -> Result<(), Untimed> {
        if !self.starts.is_empty() {
            self.pools
                .stock
                .lock()
                .timestamps
                .learn_from(&self.timestamps);
            let (pools, values) = (&self.pools, self.values());
            // SAFETY: the command buffer is recording, and has written these queries.
            self.mirror =
                Some(unsafe { Mirror::of_queries(pools, self.commands, values, self.runs()) }?);
        }
        Ok(())
    }

    /// The mirror, if there is one.
    pub fn mirror(&self) -> Option<&Mirror> {
        self.mirror.as_ref()
    }

    /// Forgets the results of the last execution. Call it before each submission, unless the command
    /// buffer may overlap itself.
    ///
    /// # Safety
    ///
    /// The command buffer is not pending.
    pub unsafe fn prepare(&self) {
        // SAFETY: nothing on the device uses the queries or the mirror.
        unsafe {
            self.reset_on_host();
            self.mirror.iter().for_each(|mirror| mirror.clear());
        }
    }

    /// The part of [`prepare`](Self::prepare) that is needed even if the results will never be read.
    ///
    /// # Safety
    ///
    /// The command buffer is not pending, unless it may overlap itself.
    pub unsafe fn reset_on_host(&self) {
        let are_stale = self.has_been_submitted.swap(true, Relaxed)
            || self.timestamps.has_stale
            || self.invocations.has_stale;
        for run in self.runs().filter(|_| self.resets_on_host && are_stale) {
            // SAFETY: the host resets only the queries of a command buffer that cannot overlap itself.
            unsafe { (self.pools.device).reset_query_pool(run.pool, run.first, run.count) };
        }
    }

    /// Puts the results in `into`, for [`samples`](Self::samples), and says whether they were all there.
    ///
    /// # Errors
    ///
    /// The driver's, such as a lost device.
    ///
    /// # Safety
    ///
    /// The execution has finished. Or else it has been [prepared](Self::prepare), and either has a mirror
    /// or [can be polled](Self::can_be_polled).
    pub unsafe fn read(&self, into: &mut Vec<u64>) -> Result<bool, vk::Result> {
        if let Some(mirror) = &self.mirror {
            // SAFETY: only one execution writes it between two preparations.
            return Ok(unsafe { mirror.read(into) });
        }
        into.clear();
        for run in self.runs() {
            let (at, flags) = (into.len(), vk::QueryResultFlags::TYPE_64);
            into.resize(at + run.count as usize, 0);
            // SAFETY: the queries have been reset or written, and there is a word for each.
            match unsafe {
                (self.pools.device).get_query_pool_results(
                    run.pool,
                    run.first,
                    &mut into[at..],
                    flags,
                )
            } {
                Err(vk::Result::NOT_READY) => return Ok(false),
                other => other?,
            }
        }
        Ok(true)
    }

    /// The timed dispatches in order, from what was read of these queries or of a copy of their mirror.
    pub fn samples(&self, values: &[u64]) -> impl Iterator<Item = Sample> {
        let (ticks, counts) = values.split_at(self.timestamps.written as usize);
        self.starts.iter().enumerate().map(|(at, &start)| Sample {
            ticks: [ticks[start as usize], ticks[start as usize + 1]],
            invocations: counts.get(at).copied(),
        })
    }

    fn runs(&self) -> impl Iterator<Item = Run> {
        self.timestamps.runs().chain(self.invocations.runs())
    }

    fn values(&self) -> usize {
        (self.timestamps.written + self.invocations.written) as usize
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        self.clear();
    }
}
