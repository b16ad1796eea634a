//! A lock that is taken at every launch, held briefly, and seldom contended.
//!
//! Unlocking is a plain store, where a lock that can park its waiters needs a second atomic exchange.
//! The price is that a waiter polls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::lock_api::{Mutex, RawMutex};

pub(crate) type BriefLock<T> = Mutex<RawBriefLock, T>;

pub(crate) struct RawBriefLock(AtomicBool);

impl RawBriefLock {
    #[cold]
    fn wait(&self) {
        for attempt in 0_u64.. {
            if self.try_lock().is_some() {
                return;
            }
            // Sleeping lets a holder run that has a lower priority, or shares this processor.
            match attempt {
                ..100 => std::hint::spin_loop(),
                _ => std::thread::sleep(Duration::from_micros(20)),
            }
        }
    }
}

// SAFETY: only the exchange that finds the flag clear succeeds, and it acquires what the last
// holder's store released.
unsafe impl RawMutex for RawBriefLock {
    const INIT: Self = Self(AtomicBool::new(false));
    type Guard = ();

    #[inline]
    fn lock(&self) {
        if self.try_lock().is_none() {
            self.wait();
        }
    }

    #[inline]
    fn try_lock(&self) -> Option<()> {
        (!self.0.swap(true, Ordering::Acquire)).then_some(())
    }

    fn is_locked(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    unsafe fn unlock(&self, (): ()) {
        self.0.store(false, Ordering::Release);
    }
}
