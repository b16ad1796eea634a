//! The calls that timers have asked for before a profiler finishes.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// A function, and the value that it is called with unless that has been dropped.
trait LastCall: Send + Sync {
    fn is_alive(&self) -> bool;
    fn make(&self);
}

impl<T: Send + Sync> LastCall for (Weak<T>, fn(&T)) {
    fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    fn make(&self) {
        if let Some(timer) = self.0.upgrade() {
            self.1(&timer);
        }
    }
}

#[derive(Default)]
pub(crate) struct LastCalls(Mutex<Vec<Arc<dyn LastCall>>>);

impl LastCalls {
    pub(crate) fn add<T: Send + Sync + 'static>(&self, timer: &Arc<T>, finish: fn(&T)) {
        let mut last_calls = self.0.lock();
        last_calls.retain(|call| call.is_alive());
        last_calls.push(Arc::new((Arc::downgrade(timer), finish)));
    }

    /// Makes the calls with no lock held, since they may wait for a device.
    pub(crate) fn make(&self) {
        let last_calls = self.0.lock().clone();
        last_calls.iter().for_each(|call| call.make());
    }
}
