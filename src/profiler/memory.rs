//! Accounts of memory, as a runtime holds them.

#![cfg_attr(not(feature = "measure"), allow(unused_variables))]

use std::fmt;

#[cfg(feature = "measure")]
use super::engine::{Gauge, Recorder};
use crate::live::{live, state, unwind_safe};

/// Follows how much of one kind of memory is in use. The statistics give its current and its peak
/// bytes, and Tracy and the trace plot it. See [`Profiler::memory`](crate::Profiler::memory).
///
/// ```
/// let memory = kernelscope::global().memory("device 0");
/// memory.allocated(1 << 20);
/// memory.freed(1 << 20);
/// ```
#[derive(Clone, Copy)]
pub struct Memory(pub(crate) state!((&'static Recorder, &'static Gauge)));

impl Memory {
    /// Adds `bytes` to what is in use. A pause does not stop this.
    #[inline]
    pub fn allocated(&self, bytes: u64) {
        live!((self.0.0).change_memory(self.0.1, None, |used| used.saturating_add(bytes)))
    }

    /// Takes `bytes` from what is in use, which never falls below zero.
    #[inline]
    pub fn freed(&self, bytes: u64) {
        live!((self.0.0).change_memory(self.0.1, None, |used| used.saturating_sub(bytes)))
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name: &str = live!(&self.0.1.name);
        f.debug_tuple("Memory").field(&name).finish()
    }
}

unwind_safe!(Memory);
