//! What one read of a group of counters gives.

use crate::event::Counter;

/// A group's counts so far, in the order of its counters.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    /// How long the kernel has had the group off the hardware.
    pub(super) idle_ns: u64,
    pub(super) values: [u64; Counter::ALL.len()],
}
