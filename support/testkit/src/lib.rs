//! Runs programs against the real Tracy server, and reads what it saved.

mod allocations;
mod capture;
mod scenario;
mod server;

pub use allocations::{CountingAllocator, allocations_in, peak_memory, resident_memory};
pub use capture::{Capture, GpuTrack, Plot, Zone};
pub use scenario::{Run, Scenario, Viewer, scratch_dir, viewer};
pub use server::{Port, Server};
