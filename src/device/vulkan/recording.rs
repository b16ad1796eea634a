//! The dispatches of one command buffer.

use std::sync::Arc;

use ash::vk;

use super::queries::{BLOCK, Block};
use super::queue::{Queue, Step};
use crate::live::Live;
use crate::{Loss, Zone};

/// The timed dispatches of one command buffer, from [`VulkanTimer::begin`](super::VulkanTimer::begin).
///
/// Keep it for as long as the command buffer may be submitted. Each submission gives every zone once,
/// and a recording that is never submitted gives none. One that is dropped in flight is collected
/// along with a later one, or when the timer finishes.
#[must_use = "dispatches are timed and submitted through the recording"]
pub struct Recording(Live<Commands>);

struct Commands {
    queue: Arc<Queue>,
    buffer: vk::CommandBuffer,
    may_overlap: bool,
    slot: usize,
    id: u64,
    steps: Vec<Step>,
    /// How many steps have queries, and the block that the latest is in.
    timed: u32,
    block: Option<Block>,
}

impl Recording {
    #[inline]
    pub(super) fn new(
        queue: &Live<Arc<Queue>>,
        buffer: vk::CommandBuffer,
        usage: vk::CommandBufferUsageFlags,
    ) -> Self {
        Self(queue.map(|queue| {
            let (slot, id, steps) = queue.open();
            Commands {
                queue: queue.clone(),
                buffer,
                may_overlap: usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE),
                slot,
                id,
                steps,
                timed: 0,
                block: None,
            }
        }))
    }

    /// Sets the command buffer id that the capture filter sees, for the dispatches that follow.
    ///
    /// By default a timer numbers its recordings from 0.
    pub fn with_id(mut self, id: u64) -> Self {
        if let Some(commands) = self.0.get_mut() {
            commands.id = id;
        }
        self
    }

    /// Runs `record`, and times the commands that it records: a direct or indirect dispatch, say.
    ///
    /// The command index that the capture filter sees counts these calls from 0. A dispatch that is
    /// filtered out gets no query. The zone's text is not kept.
    ///
    /// # Safety
    ///
    /// The command buffer must belong to the timer's device and queue family, and be recording,
    /// outside a render pass. If the profiler counts `invocations`, no other pipeline statistics
    /// query may be active. It must not be submitted once this recording has been dropped.
    #[inline]
    pub unsafe fn dispatch<'a, R>(
        &mut self,
        zone: impl Into<Zone<'a>>,
        record: impl FnOnce() -> R,
    ) -> R {
        let Some(commands) = self.0.get_mut() else {
            return record();
        };
        // SAFETY: the caller's promise is the same.
        let step = unsafe { commands.start(zone.into()) };
        let result = record();
        // SAFETY: as above.
        unsafe { commands.end(step) };
        result
    }

    /// Runs `submit`, which hands the command buffer to the timer's queue, in a host zone.
    ///
    /// The result comes back unchanged. If it is an error, the dispatches are counted as lost. For
    /// several command buffers at once, see [`VulkanTimer::submit`](super::VulkanTimer::submit).
    ///
    /// An earlier submission that has not been [`completed`](Self::completed) is collected now. With
    /// `SIMULTANEOUS_USE` it may still be running, so it is counted as lost instead.
    ///
    /// # Safety
    ///
    /// The recording must have been given the command buffer's true usage flags. Without
    /// `SIMULTANEOUS_USE`, the command buffer must not be pending when this is called.
    #[inline]
    pub unsafe fn submit<T, E>(&self, submit: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        match self.0.get() {
            // SAFETY: the caller's promise is the same.
            Some(commands) => unsafe { self::submit(&commands.queue, &[self], submit) },
            None => submit(),
        }
    }

    /// Reads the times of the latest submission, and hands on its zones. Never waits.
    ///
    /// # Safety
    ///
    /// Every submission of the command buffer must have finished, as a fence or semaphore shows.
    #[inline]
    pub unsafe fn completed(&self) {
        if let Some(commands) = self.0.get() {
            // SAFETY: the caller's promise is the same.
            unsafe { commands.queue.completed(commands.slot) }
        }
    }
}

/// # Safety
///
/// As for [`Recording::submit`], for each recording.
pub(super) unsafe fn submit<T, E>(
    queue: &Queue,
    recordings: &[&Recording],
    submit: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    let all = || recordings.iter().filter_map(|recording| recording.0.get());
    for each in all() {
        // SAFETY: a command buffer that may not overlap itself is not pending.
        unsafe { (each.queue).before_submit(each.slot, &each.steps, each.may_overlap) };
    }
    let result = queue.submit_region.zone().run(submit);
    for each in all() {
        each.queue.after_submit(each.slot, result.is_ok());
    }
    result
}

impl Commands {
    unsafe fn start(&mut self, zone: Zone) -> Step {
        let index = u32::try_from(self.steps.len()).unwrap_or(u32::MAX);
        let zone = zone.without_text().command(self.id, index);
        let query = match self.queue.timeline.wants(zone) {
            // SAFETY: the caller vouches for the command buffer.
            true => unsafe { self.start_query() },
            // The timeline counts it as filtered at each submission, so this cause is never used.
            false => Err(Loss::NoTimestamps),
        };
        Step { zone, query }
    }

    unsafe fn start_query(&mut self) -> Result<u32, Loss> {
        let index = self.timed % BLOCK;
        let block = match self.block {
            Some(block) if index != 0 => block,
            // SAFETY: a recording is not used once its timer is destroyed.
            _ => unsafe { self.queue.add_block(self.slot) }?,
        };
        self.block = Some(block);
        // SAFETY: the command buffer is recording, and the block is its own.
        unsafe { block.start(&self.queue.device, self.buffer, index) };
        self.timed += 1;
        Ok(self.timed - 1)
    }

    unsafe fn end(&mut self, step: Step) {
        if let (Ok(query), Some(block)) = (step.query, self.block) {
            // SAFETY: `start_query` started this query in this block.
            unsafe { block.end(&self.queue.device, self.buffer, query % BLOCK) };
        }
        self.steps.push(step);
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        self.queue.close(self.slot, std::mem::take(&mut self.steps));
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recording").finish_non_exhaustive()
    }
}
