//! What a `.tracy` file of Tracy 0.15.0 holds. Times are nanoseconds on the capture's timeline.

mod bytes;
mod parts;

use std::collections::BTreeMap;
use std::path::Path;

/// The parts of a capture that tests look at.
#[derive(Debug, Default)]
pub struct Capture {
    /// Host zones, thread by thread, each parent before its children.
    pub zones: Vec<Zone>,
    /// GPU contexts, in the order in which they were announced.
    pub gpu_tracks: Vec<GpuTrack>,
    /// The source files that the server obtained, by path.
    pub sources: BTreeMap<String, Vec<u8>>,
    /// The number of frame marks.
    pub frames: usize,
    /// The program's own plots.
    pub plots: Vec<Plot>,
}

/// A host zone or a GPU zone.
#[derive(Clone, Debug, Default)]
pub struct Zone {
    /// The label that the viewer shows.
    pub name: String,
    /// The location's function, which is a kernel's full name.
    pub function: String,
    /// The location's file.
    pub file: String,
    /// The location's line.
    pub line: u32,
    /// The location's colour.
    pub colour: u32,
    /// The zone's texts, a line each.
    pub text: String,
    /// For a GPU zone, by the device's time.
    pub start: i64,
    /// -1 if the server never learned it.
    pub end: i64,
    /// How many zones enclose it.
    pub depth: usize,
    /// The host thread's id.
    pub thread: u64,
}

/// A GPU context.
#[derive(Debug, Default)]
pub struct GpuTrack {
    /// Its name.
    pub name: String,
    /// Tracy's name for its API, such as `Vulkan` or `CUDA`.
    pub api: String,
    /// Its zones, in the order sent.
    pub zones: Vec<Zone>,
}

/// A plot.
#[derive(Debug, Default)]
pub struct Plot {
    /// Its name.
    pub name: String,
    /// Whether it is drawn as steps.
    pub steps: bool,
    /// Its values, in order.
    pub values: Vec<f64>,
}

impl Zone {
    /// Its length in nanoseconds.
    pub fn duration(&self) -> i64 {
        self.end - self.start
    }
}

impl Capture {
    /// Reads a whole file. Panics unless every byte is accounted for.
    pub fn read(path: &Path) -> Self {
        let file =
            std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        parts::parse(&bytes::decompress(&file))
    }

    /// The host zones of the kernel with this full name.
    pub fn zones_of(&self, function: &str) -> Vec<&Zone> {
        self.zones
            .iter()
            .filter(|zone| zone.function == function)
            .collect()
    }

    /// The zones of every GPU track.
    pub fn gpu_zones(&self) -> impl Iterator<Item = &Zone> {
        self.gpu_tracks.iter().flat_map(|track| &track.zones)
    }

    /// The GPU zones of the kernel with this full name.
    pub fn gpu_zones_of(&self, function: &str) -> Vec<&Zone> {
        self.gpu_zones()
            .filter(|zone| zone.function == function)
            .collect()
    }

    /// The line of source that the viewer would show for `zone`.
    pub fn source_line(&self, zone: &Zone) -> Option<&str> {
        let text = str::from_utf8(self.sources.get(&zone.file)?).ok()?;
        text.lines().nth((zone.line as usize).checked_sub(1)?)
    }
}
