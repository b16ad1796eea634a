//! Consumers of finished launches: your own [`Sink`], and the built-in [`Statistics`].

mod custom;
pub(crate) mod statistics;

#[cfg(feature = "measure")]
pub(crate) mod files;
#[cfg(feature = "measure")]
pub(crate) mod outlet;
#[cfg(feature = "measure")]
pub(crate) mod trace;
#[cfg(feature = "measure")]
#[cfg_attr(not(feature = "profile"), path = "no_tracy.rs")]
pub(crate) mod tracy;

pub use crate::event::Interval;
pub use custom::Sink;
pub use statistics::{
    KernelStatistics, MemoryStatistics, QueueStatistics, RegionStatistics, ShapeStatistics,
    Statistics,
};
