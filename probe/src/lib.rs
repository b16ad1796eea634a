//! The probe: the part of `kernelscope record` that runs inside the recorded program.
//!
//! This package serves the `kernelscope` command of the same version, and has no stable interface.
//!
//! The probe observes and appends. It chooses no name, adds nothing up, and writes to none of the
//! program's streams. Each process has one [`Probe`], which appends [`Record`]s to a ring in shared
//! memory. What is in a ring outlives the process, however that ends.
//!
//! ```text
//! a driver's hooks -> Probe -> ring in the Directory -> Reader, in `record`
//! ```
//!
//! Hooks do their work under [`guard`], so that a panic only stops the probe. Results that the
//! program never waits for are fetched by the one thread of [`poller`].
#![cfg(target_os = "linux")]
#![expect(
    clippy::unit_arg,
    reason = "guarded work is `Some(work())`, so that it can use `?`"
)]

mod call;
pub mod cuda;
mod directory;
pub mod guard;
pub mod poller;
mod probe;
pub mod process;
pub mod record;
mod ring;
pub mod vulkan;

pub use directory::{CodeHash, Directory, Mark, Settings};
pub use probe::Probe;
pub use record::Record;
pub use ring::{Counts, Reader};
