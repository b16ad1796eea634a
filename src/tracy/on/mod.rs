//! Tracy itself, through the C API that `tracy-client` re-exports.

mod cache;
mod call;
mod client;
mod excerpt;
mod gpu;
mod host;
mod location;
mod program_path;
mod sources;

pub(crate) use client::Client;
pub(crate) use gpu::GpuTrack;
pub(crate) use host::HostZone;
pub(crate) use location::Location;
pub(crate) use sources::{LoadZone, Published};
