//! What the benchmarks share.

pub mod compare;
pub mod launches;
pub mod workloads;
