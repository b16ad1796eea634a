//! Tracy, as one of the outputs. This is the only code that calls it.
//!
//! Everything is sent with a [`Pass`], which the gate gives out while Tracy can take more.

mod cache;
mod census;
mod colour;
mod excerpt;
mod gap;
mod gate;
mod gpu;
#[cfg_attr(
    not(all(
        target_os = "linux",
        target_env = "gnu",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )),
    path = "no_guard.rs"
)]
mod guard;
mod host;
mod location;
mod notices;
mod program_path;
mod region_row;
mod sources;
mod state;
mod version;

pub(crate) use census::Census;
pub(crate) use gap::Gap;
pub(crate) use gate::{Pass, Tracy};
pub(crate) use gpu::GpuTrack;
pub(crate) use guard::{set_access, warn_through};
pub(crate) use host::HostZone;
pub(crate) use location::Location;
pub(crate) use notices::MemoryPlot;
pub(crate) use region_row::RegionRow;
pub(crate) use sources::Published;

pub(crate) const IS_BUILT: bool = true;
