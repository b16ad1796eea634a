//! One queue's submissions, each followed by a fence of the layer's own.
//!
//! The program's fences are no help in general: it may have none, and may reset or destroy them at
//! any time. The layer may use the queue itself only inside the program's own call on it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ash::vk;
use kernelscope::device::vulkan::VulkanTimer;
use parking_lot::Mutex;

use super::recorded::{Labels, Recorded, Submission};
use crate::next::Next;
use crate::session::Session;

/// Something that a submission sets when it has finished, and that the program can wait for.
#[derive(Clone, Copy)]
pub enum Signal {
    Fence(vk::Fence),
    Timeline(vk::Semaphore, u64),
}

impl Signal {
    fn implies(self, other: Self) -> bool {
        match (self, other) {
            (Self::Fence(seen), Self::Fence(fence)) => seen == fence,
            (Self::Timeline(seen, reached), Self::Timeline(semaphore, value)) => {
                seen == semaphore && reached >= value
            }
            _ => false,
        }
    }
}

struct InFlight {
    fence: vk::Fence,
    mark: u64,
    /// The layer's fence signals a moment after these. A command buffer that may overlap itself
    /// would lose its times if it came again in that moment, so they are kept where there is one.
    signals: Vec<Signal>,
}

#[derive(Default)]
struct Fences {
    in_flight: VecDeque<InFlight>,
    spare: Vec<vk::Fence>,
}

pub struct Queue {
    pub handle: vk::Queue,
    pub family: u32,
    pub timer: VulkanTimer,
    pub labels: Mutex<Labels>,
    next: Arc<Next>,
    /// The device lives while this holds a fence.
    fences: Mutex<Fences>,
}

impl Queue {
    pub fn new(next: Arc<Next>, family: u32, handle: vk::Queue, timer: VulkanTimer) -> Self {
        Self {
            handle,
            family,
            timer,
            labels: Mutex::default(),
            next,
            fences: Mutex::default(),
        }
    }

    /// Runs `pass_on`, the program's submission of `buffers`, with the fence that it is to signal.
    ///
    /// # Safety
    ///
    /// This is inside the program's call, which is valid, and has `fence` and `semaphores`.
    pub unsafe fn submit(
        &self,
        session: &Session,
        buffers: &[Arc<Recorded>],
        fence: vk::Fence,
        semaphores: impl FnOnce() -> Vec<Signal>,
        pass_on: impl FnOnce(vk::Fence) -> vk::Result,
    ) {
        let submission = self.labels.lock().replay(buffers);
        if submission.recordings.is_empty() {
            let _ = pass_on(fence);
            return self.collect(&[]);
        }
        session.before_dispatches();
        let mut signals = Vec::new();
        if submission.may_overlap {
            self.collect(&[]);
            signals = semaphores();
            signals.push(Signal::Fence(fence));
        }
        let own = self.take_fence();
        let has_room = fence == vk::Fence::null();
        let given = own.filter(|_| has_room).unwrap_or(fence);
        let Submission {
            recordings,
            regions,
            ..
        } = submission;
        // SAFETY: the program may submit these command buffers now, and the queue is this thread's.
        let submitted = unsafe {
            let submit = || pass_on(given).result();
            if regions.is_empty() {
                self.timer.submit(&recordings, submit)
            } else {
                let place = move |position, dispatch, zone| regions.place(position, dispatch, zone);
                self.timer.submit_with(&recordings, place, submit)
            }
        };
        // Without a fence, these dispatches are collected along with later ones.
        let Some(own) = own else { return };
        let fenced = submitted.and_then(|()| match has_room {
            true => Ok(()),
            // SAFETY: the queue is still this thread's, and the fence is unsignalled.
            false => unsafe { self.next.core.queue_submit(self.handle, &[], own) },
        });
        // The device has its work, so collecting now keeps it waiting for nothing.
        self.collect(&[]);
        let mut fences = self.fences.lock();
        match fenced {
            Ok(()) => fences.in_flight.push_back(InFlight {
                fence: own,
                mark: self.timer.mark(),
                signals,
            }),
            Err(_) => fences.spare.push(own),
        }
    }

    fn take_fence(&self) -> Option<vk::Fence> {
        let info = vk::FenceCreateInfo::default();
        // SAFETY: the device lives during a submission.
        let create = || unsafe { self.next.core.create_fence(&info, None) }.ok();
        self.fences.lock().spare.pop().or_else(create)
    }

    /// Hands on the times of what has finished. The program has just `seen` some signals.
    pub fn collect(&self, seen: &[Signal]) {
        let device = &self.next.core;
        let Fences { in_flight, spare } = &mut *self.fences.lock();
        let is_seen = |&signal: &Signal| seen.iter().any(|seen| seen.implies(signal));
        let mut finished = match seen {
            [] => None,
            _ => (in_flight.iter().rev())
                .find(|each| each.signals.iter().any(is_seen))
                .map(|each| each.mark),
        };
        // SAFETY: the fences are the layer's own, and are used only under this lock.
        let has_signalled = |each: &mut InFlight| unsafe {
            device.get_fence_status(each.fence) == Ok(true)
                && device.reset_fences(&[each.fence]).is_ok()
        };
        while let Some(first) = in_flight.pop_front_if(has_signalled) {
            finished = finished.max(Some(first.mark));
            spare.push(first.fence);
        }
        if let Some(mark) = finished {
            // SAFETY: a signal covers all earlier work on its queue.
            unsafe { self.timer.completed(mark) };
        }
    }

    /// Waits for what is in flight, until `deadline` at most, and collects it.
    pub fn drain(&self, deadline: Instant) {
        let fences = self.fences.lock();
        let all = Vec::from_iter(fences.in_flight.iter().map(|each| each.fence));
        let limit = deadline
            .saturating_duration_since(Instant::now())
            .as_nanos() as u64;
        if !all.is_empty() {
            // SAFETY: the fences are the layer's own, and are used only under this lock.
            let _ = unsafe { self.next.core.wait_for_fences(&all, true, limit) };
        }
        drop(fences);
        self.collect(&[]);
    }

    pub fn is_drained(&self) -> bool {
        self.fences.lock().in_flight.is_empty()
    }

    /// # Safety
    ///
    /// This is inside the program's `vkDestroyDevice`, which gives it the queue.
    pub unsafe fn destroy_fences(&self) {
        let Fences { in_flight, spare } = &mut *self.fences.lock();
        // SAFETY: once the queue is idle, no fence is in use.
        unsafe {
            if !in_flight.is_empty() {
                let _ = self.next.core.queue_wait_idle(self.handle);
            }
            let in_flight = in_flight.drain(..).map(|each| each.fence);
            for fence in in_flight.chain(spare.drain(..)) {
                self.next.core.destroy_fence(fence, None);
            }
        }
    }
}
