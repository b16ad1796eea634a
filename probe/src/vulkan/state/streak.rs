//! Notices a command buffer that may be running on two queues at once.
//!
//! Both executions would write the same queries, so the times of neither can be trusted.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use ash::vk;

/// The executions of one command buffer that have followed each other on one queue. Each holds it until
/// its results have been read.
pub struct Streak {
    queue: vk::Queue,
    is_spoilt: AtomicBool,
}

impl Streak {
    /// The streak of an execution that is about to be submitted to `queue`, which becomes the `latest`.
    pub fn join(latest: &mut Weak<Self>, queue: vk::Queue) -> Arc<Self> {
        let earlier = latest.upgrade();
        let streak = earlier
            .clone()
            .filter(|it| it.queue == queue)
            .unwrap_or_else(|| {
                let clashes = earlier
                    .inspect(|it| it.is_spoilt.store(true, Relaxed))
                    .is_some();
                Arc::new(Self {
                    queue,
                    is_spoilt: clashes.into(),
                })
            });
        *latest = Arc::downgrade(&streak);
        streak
    }

    pub fn is_spoilt(&self) -> bool {
        self.is_spoilt.load(Relaxed)
    }
}
