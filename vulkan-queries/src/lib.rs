//! Raw timestamps for the dispatches of a Vulkan command buffer.
//!
//! This package serves `kernelscope` and its probe of the same version, and has no stable interface.
//! It knows nothing of names, filters or outputs, and never submits anything.
//!
//! A queue family has one set of [`Pools`]. Each time that a command buffer is recorded, it gets
//! [`Queries`] from them, which write the timestamps and later read them.
//!
//! A query must be reset before each use, and a reset on the device disturbs what is measured: RADV
//! flushes its L2 cache for one, ANV stalls, and NVK waits. So queries are reset on the host where the
//! device allows that. Elsewhere the command buffer resets as many as it is likely to need, before its
//! first dispatch.
//!
//! A command buffer can also copy its results into a [`Mirror`] in the host's memory. That serves a
//! driver that cannot read a query without waiting, and results that the next execution would overwrite.

mod clock;
mod mirror;
mod pools;
mod queries;
mod shelf;
mod slots;
mod untimed;

pub use clock::Clock;
pub use mirror::Mirror;
pub use pools::{Pools, Setup, cannot_time};
pub use queries::{Queries, Sample};
pub use untimed::Untimed;
