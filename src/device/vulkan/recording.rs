//! The dispatches of one command buffer.

use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;

use super::execution::Timed;
use super::family::Family;
use super::queries::{BLOCK, Block};
use crate::device::RecordedZone;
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
    family: Arc<Family>,
    /// The queue of the timer that began it.
    queue: usize,
    buffer: vk::CommandBuffer,
    may_overlap: bool,
    account: usize,
    id: u64,
    dispatches: u32,
    /// Those that have queries, until the first submission moves them to the account.
    timed: Mutex<Timed>,
    untimed: Vec<(RecordedZone, Loss)>,
    /// How many have queries, and the block that the latest is in.
    queries: u32,
    block: Option<Block>,
}

impl Recording {
    #[inline]
    pub(super) fn new(
        timer: &Live<(Arc<Family>, usize)>,
        buffer: vk::CommandBuffer,
        usage: vk::CommandBufferUsageFlags,
    ) -> Self {
        Self(timer.map(|(family, queue)| {
            let (account, id, room) = family.open();
            Commands {
                family: family.clone(),
                queue: *queue,
                buffer,
                may_overlap: usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE),
                account,
                id,
                dispatches: 0,
                timed: Mutex::new(room),
                untimed: Vec::new(),
                queries: 0,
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
    /// filtered out gets no query. The zone's text is not kept. It belongs to the regions that are open
    /// on this thread, or if none is, to those that are open when it is submitted.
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
        let query = unsafe { commands.start(zone.into()) };
        let result = record();
        // SAFETY: as above.
        unsafe { commands.end(query) };
        result
    }

    /// Notes a dispatch that cannot be timed, such as one in a protected command buffer. Each
    /// submission counts it as lost to `cause`.
    #[inline]
    pub fn untimed<'a>(&mut self, zone: impl Into<Zone<'a>>, cause: Loss) {
        if let Some(commands) = self.0.get_mut() {
            let zone = commands.place(zone.into());
            commands.untimed.push((zone, cause));
        }
    }

    /// Says that the last dispatch has been recorded. This is optional, and does nothing on a GPU.
    ///
    /// Lavapipe cannot read a query without waiting for all the work on the device, even work that
    /// waits for the caller. On a software driver, this has the command buffer copy its times to the
    /// host instead, so that [`completed`](Self::completed) never waits there either.
    ///
    /// # Safety
    ///
    /// As for [`dispatch`](Self::dispatch), which must not be called afterwards.
    #[inline]
    pub unsafe fn end(&mut self) {
        if let Some(commands) = self.0.get() {
            let Commands {
                family,
                account,
                buffer,
                queries,
                ..
            } = commands;
            // SAFETY: the caller's promise is the same.
            unsafe { family.copy_queries(*account, *buffer, *queries) }
        }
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
    #[track_caller]
    pub unsafe fn submit<T, E>(&self, submit: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        match self.0.get() {
            // SAFETY: the caller's promise is the same.
            Some(commands) => unsafe {
                let Commands { family, queue, .. } = commands;
                self::submit(family, *queue, &[self], |_, _, zone| zone, submit)
            },
            None => submit(),
        }
    }

    /// Reads the times of the latest submission, and hands on its zones, with those of all earlier
    /// submissions to its queue. It never waits, except on lavapipe: see [`end`](Self::end).
    ///
    /// # Safety
    ///
    /// Every submission of the command buffer must have finished, as shown by a fence, or by a
    /// semaphore that is signalled at `ALL_COMMANDS`. A narrower stage mask in `vkQueueSubmit2`
    /// does not cover the timestamps.
    #[inline]
    pub unsafe fn completed(&self) {
        if let Some(commands) = self.0.get() {
            // SAFETY: the caller's promise is the same.
            unsafe { commands.family.completed(commands.account) }
        }
    }
}

/// # Safety
///
/// As for [`Recording::submit`], for each recording.
#[track_caller]
pub(super) unsafe fn submit<T, E>(
    family: &Arc<Family>,
    queue: usize,
    recordings: &[&Recording],
    adjust: impl Fn(usize, usize, Zone<'static>) -> Zone<'static>,
    submit: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    let all = || recordings.iter().filter_map(|recording| recording.0.get());
    let submission = family.profiler.submission();
    for (position, each) in all().enumerate() {
        // The recording of an unrelated timer stays on that timer's track.
        let is_related = Arc::ptr_eq(&each.family, family);
        let queue = if is_related { queue } else { each.queue };
        let timeline = &each.family.queues[queue].timeline;
        for &(zone, loss) in &each.untimed {
            if let Some(launch) = timeline.submit_as(zone, submission) {
                timeline.abandon(launch, loss);
            }
        }
        let (timed, adjust) = (&mut each.timed.lock(), |at, zone| {
            adjust(position, at, zone)
        });
        // SAFETY: a command buffer that may not overlap itself is not pending.
        unsafe {
            (each.family).before_submit(
                each.account,
                queue,
                timed,
                (submission, &adjust),
                each.may_overlap,
            )
        };
    }
    let result = family.submit_call().zone().run(submit);
    for each in all() {
        each.family.after_submit(each.account, result.is_ok());
    }
    result
}

impl Commands {
    #[inline(always)]
    fn place(&mut self, zone: Zone) -> RecordedZone {
        let index = self.dispatches;
        self.dispatches = index.saturating_add(1);
        RecordedZone::new(zone.command(self.id, index))
    }

    /// This is inlined, so that the zone is written once, where it is kept.
    #[inline(always)]
    unsafe fn start(&mut self, zone: Zone) -> Option<u32> {
        let zone = self.place(zone);
        let query = match self.family.wants(zone.into()) {
            // SAFETY: the caller vouches for the command buffer.
            true => unsafe { self.start_query() },
            // The timeline counts it as filtered at each submission, so this cause is never used.
            false => Err(Loss::NoTimestamps),
        };
        match query {
            Ok(_) => self.timed.get_mut().push(zone),
            Err(loss) => self.untimed.push((zone, loss)),
        }
        query.ok()
    }

    #[inline]
    unsafe fn start_query(&mut self) -> Result<u32, Loss> {
        let index = self.queries % BLOCK;
        let block = match self.block {
            Some(block) if index != 0 => block,
            // SAFETY: a recording is not used once its timer is destroyed.
            _ => unsafe { self.family.add_block(self.account) }?,
        };
        self.block = Some(block);
        // SAFETY: the command buffer is recording, and the block is its own.
        unsafe { block.start(&self.family.device, self.buffer, index) };
        self.queries += 1;
        Ok(self.queries - 1)
    }

    #[inline]
    unsafe fn end(&mut self, query: Option<u32>) {
        if let (Some(query), Some(block)) = (query, self.block) {
            // SAFETY: `start_query` started this query in this block.
            unsafe { block.end(&self.family.device, self.buffer, query % BLOCK) };
        }
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        self.family
            .close(self.account, std::mem::take(self.timed.get_mut()));
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recording").finish_non_exhaustive()
    }
}
