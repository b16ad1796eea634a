//! The dispatches of one command buffer.

use std::sync::Arc;

use ash::vk;
use kernelscope_vulkan_queries::Untimed;
use parking_lot::Mutex;

use super::execution::Timed;
use super::family::Family;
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
    may_overlap: bool,
    account: usize,
    id: u64,
    dispatches: u32,
    /// Those that have queries, until the first submission moves them to the account.
    timed: Mutex<Option<Timed>>,
    untimed: Vec<(RecordedZone, Loss)>,
}

impl Recording {
    #[inline]
    pub(super) fn new(
        timer: &Live<(Arc<Family>, usize)>,
        buffer: vk::CommandBuffer,
        usage: vk::CommandBufferUsageFlags,
    ) -> Self {
        Self(timer.map(|(family, queue)| {
            let may_overlap = usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
            let (account, id, room) = family.open(buffer, may_overlap);
            Commands {
                family: family.clone(),
                queue: *queue,
                may_overlap,
                account,
                id,
                dispatches: 0,
                timed: Mutex::new(Some(room)),
                untimed: Vec::new(),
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
        // SAFETY: the command buffer is recording, outside a render pass.
        let timed = unsafe { commands.start(zone.into()) };
        let result = record();
        if let Some(timed) = timed {
            // SAFETY: the dispatch was started, and the command buffer is still recording.
            unsafe { timed.queries.stop() };
        }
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
        if let Some(Commands { family, timed, .. }) = self.0.get_mut()
            && let Some(timed) = timed.get_mut()
            && family.pools.reading_waits()
        {
            // Without a mirror the times are still read, if only after a wait.
            // SAFETY: the command buffer is recording, outside a render pass, and has had its last dispatch.
            let _ = unsafe { timed.queries.add_mirror() };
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
            // SAFETY: the usage flags are true, and a buffer that may not overlap is not pending.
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
            // SAFETY: every submission of the command buffer has finished.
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
    let _entrance = family.queues[queue].entrance.lock();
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
        let (timed, adjust) = (each.timed.lock().take(), |at, zone| {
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
    family.note_submitter(queue);
    result
}

impl Commands {
    #[inline]
    fn place(&mut self, zone: Zone) -> RecordedZone {
        let index = self.dispatches;
        self.dispatches = index.saturating_add(1);
        RecordedZone::new(zone.command(self.id, index))
    }

    /// Records the start of a dispatch. Gives what holds its queries, if it has any.
    ///
    /// # Safety
    ///
    /// The command buffer is recording, outside a render pass, and the timer has not been destroyed.
    #[inline]
    unsafe fn start(&mut self, zone: Zone) -> Option<&mut Timed> {
        let zone = self.place(zone);
        let timed = self.timed.get_mut().as_mut();
        let loss = match timed.filter(|_| self.family.wants(zone.into())) {
            // The timer cannot see what else is recorded, so no two dispatches share a timestamp.
            // SAFETY: the command buffer is recording, and the pools still exist.
            Some(timed) => match unsafe { timed.queries.start(false) } {
                Ok(()) => {
                    timed.zones.push(zone);
                    return Some(timed);
                }
                Err(Untimed::NoTimestamps) => Loss::NoTimestamps,
                Err(Untimed::Capacity) => Loss::Capacity,
                Err(Untimed::DeviceError) => Loss::DeviceError,
            },
            // The timeline counts it as filtered at each submission, so this cause is never used.
            None => Loss::NoTimestamps,
        };
        self.untimed.push((zone, loss));
        None
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        self.family.close(self.account, self.timed.get_mut().take());
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Recording").finish_non_exhaustive()
    }
}
