//! The timer of one queue.

use std::sync::Arc;
use std::time::Instant;

use ash::vk;

use super::family::Family;
use super::recording::{self, Recording};
use crate::Zone;
use crate::live::Live;

/// Gives each dispatch on one Vulkan queue a device zone, and each submission a host zone.
///
/// Clones share their state, and any thread may use them. When kernelscope is off, the timer is
/// zero-sized and calls no driver.
///
/// Dropping it never calls Vulkan, since the device may be gone: call [`destroy`](Self::destroy).
#[derive(Clone)]
pub struct VulkanTimer(Live<(Arc<Family>, usize)>);

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(VulkanTimer, Recording)>();
    assert!(crate::ENABLED || size_of::<(VulkanTimer, Recording)>() == 0);
};

impl VulkanTimer {
    pub(super) fn new(family: &Live<Arc<Family>>, queue: usize) -> Self {
        Self(family.map(|family| (family.clone(), queue)))
    }

    /// Starts to follow a command buffer that was begun with the flags `usage`.
    ///
    /// Make a new recording each time the command buffer is recorded.
    #[inline]
    pub fn begin(
        &self,
        command_buffer: vk::CommandBuffer,
        usage: vk::CommandBufferUsageFlags,
    ) -> Recording {
        Recording::new(&self.0, command_buffer, usage)
    }

    /// Runs `submit`, which hands the command buffers of all `recordings` to the queue.
    ///
    /// The result comes back unchanged. If it is an error, the dispatches are counted as lost.
    ///
    /// # Safety
    ///
    /// As for [`Recording::submit`], for each recording.
    #[inline]
    #[track_caller]
    pub unsafe fn submit<T, E>(
        &self,
        recordings: &[&Recording],
        submit: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        // SAFETY: each recording may be submitted now.
        unsafe { self.submit_with(recordings, |_, _, zone| zone, submit) }
    }

    /// Like [`submit`](Self::submit), but `adjust` may add to each zone what was not known when it
    /// was recorded, such as its regions. The kernel stays the same. It is called before `submit`,
    /// with the recording's position in the list and the dispatch's position in the recording,
    /// and must not use the timer.
    ///
    /// # Safety
    ///
    /// As for [`Recording::submit`], for each recording.
    #[inline]
    #[track_caller]
    pub unsafe fn submit_with<T, E>(
        &self,
        recordings: &[&Recording],
        adjust: impl Fn(usize, usize, Zone<'static>) -> Zone<'static>,
        submit: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        match self.0.get() {
            // SAFETY: each recording may be submitted now.
            Some((family, queue)) => unsafe {
                recording::submit(family, *queue, recordings, adjust, submit)
            },
            None => submit(),
        }
    }

    /// A number that stands for this thread's latest submission through this timer, and all before it.
    /// Keep it with that submission's fence, and give it to [`completed`](Self::completed) once that is
    /// signalled. On a thread that has submitted nothing, it stands for everything so far.
    pub fn mark(&self) -> u64 {
        self.0
            .get()
            .map_or(0, |(family, queue)| family.mark(*queue))
    }

    /// Hands on the zones of all that `mark` stands for.
    ///
    /// # Safety
    ///
    /// That work must have finished, as for [`Recording::completed`]. Its command buffers may have
    /// been submitted again since, and its recordings may have been dropped.
    pub unsafe fn completed(&self, mark: u64) {
        if let Some((family, queue)) = self.0.get() {
            // SAFETY: the work up to that mark has finished.
            unsafe { family.completed_through(*queue, mark) }
        }
    }

    /// Tells the timer that the queue's timestamp counter read `ticks` at the moment `at`.
    ///
    /// This serves a device without calibrated timestamps, whose clock the caller can read in some
    /// other way. With no readings, each zone is placed between its submission and its collection.
    pub fn calibrate(&self, ticks: u64, at: Instant) {
        if let Some((family, queue)) = self.0.get() {
            family.queues[*queue].timeline.calibrate(ticks, at);
        }
    }

    /// Hands on every submitted dispatch that has not been collected. The timer stays usable.
    ///
    /// If there are any, it first waits for the queue to be idle.
    ///
    /// # Safety
    ///
    /// No other thread may use the queue during the call.
    pub unsafe fn finish(&self) {
        if let Some((family, _)) = self.0.get() {
            // SAFETY: this thread has the queue to itself.
            unsafe { family.finish() }
        }
    }

    /// Waits for the queue to be idle, collects what is left, and destroys the query pools.
    ///
    /// Call it before the device is destroyed. A second call does nothing.
    ///
    /// # Safety
    ///
    /// No other thread may use the queue during the call. Afterwards the timer, its clones and its
    /// recordings may only be dropped, and their command buffers must not be submitted again.
    pub unsafe fn destroy(&self) {
        if let Some((family, _)) = self.0.get() {
            // SAFETY: this thread has the queue to itself, and the queries are not used again.
            unsafe { family.destroy() }
        }
    }
}

impl std::fmt::Debug for VulkanTimer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("VulkanTimer").finish_non_exhaustive()
    }
}
