//! What `report` and `compare` share: they read statistics, choose rows, and say what a run was.

mod choice;
mod describe;
mod file;

pub use choice::{By, Choice};
pub use describe::{caveats, provenance, some_of};
pub use file::{each_run_once, files_at, merged, read};
