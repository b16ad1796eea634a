//! What a `.tracy` file of Tracy 0.15.0 holds. Times are nanoseconds on the capture's timeline.

mod bytes;
mod content;
mod parts;
pub(crate) mod trace;

use std::path::Path;

pub use content::{Capture, GpuTrack, Plot, Zone};

impl Capture {
    /// Reads a whole file. Panics unless every byte is accounted for.
    pub fn read(path: &Path) -> Self {
        let file =
            std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        parts::parse(&bytes::decompress(&file))
    }
}
