//! What tests look at in a capture.

use std::collections::BTreeMap;

/// The parts of a capture that tests look at.
#[derive(Debug, Default)]
pub struct Capture {
    /// Host zones, thread by thread, each parent before its children.
    pub zones: Vec<Zone>,
    /// The GPU contexts of kernels, in the order in which they were announced.
    pub gpu_tracks: Vec<GpuTrack>,
    /// The GPU contexts that show a queue's regions.
    pub region_tracks: Vec<GpuTrack>,
    /// The source files that the server obtained, by path.
    pub sources: BTreeMap<String, Vec<u8>>,
    /// The number of frame marks.
    pub frames: usize,
    /// The lengths of the frames in each named set.
    pub named_frames: BTreeMap<String, Vec<i64>>,
    /// The program's messages.
    pub messages: Vec<String>,
    /// The lines of the application's information.
    pub app_info: Vec<String>,
    /// The program's own plots.
    pub plots: Vec<Plot>,
}

/// A host zone or a GPU zone.
#[derive(Clone, Debug, Default)]
pub struct Zone {
    /// The label that the viewer shows.
    pub name: String,
    /// Whether the location has a name. Without one, the label is the function.
    pub is_named: bool,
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
    /// Whether the area under it is filled.
    pub is_filled: bool,
    /// Its values, in order.
    pub values: Vec<f64>,
}

impl Zone {
    /// Whether it is the kernel's of this name, with or without what tells that from its namesakes.
    pub fn is_of(&self, name: &str) -> bool {
        let rest = self.function.strip_prefix(name);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(" ("))
    }

    /// Its length in nanoseconds.
    pub fn duration(&self) -> i64 {
        self.end - self.start
    }
}

impl Capture {
    /// The host zones of the kernel with this full name.
    pub fn zones_of(&self, function: &str) -> Vec<&Zone> {
        self.zones
            .iter()
            .filter(|zone| zone.is_of(function))
            .collect()
    }

    /// The zones of every GPU track of kernels.
    pub fn gpu_zones(&self) -> impl Iterator<Item = &Zone> {
        self.gpu_tracks.iter().flat_map(|track| &track.zones)
    }

    /// The GPU zones of launches, without those inside them that show their shapes.
    pub fn gpu_launches(&self) -> impl Iterator<Item = &Zone> {
        self.gpu_zones().filter(|zone| zone.depth == 0)
    }

    /// The GPU zones of the kernel with this full name.
    pub fn gpu_zones_of(&self, function: &str) -> Vec<&Zone> {
        self.gpu_zones()
            .filter(|zone| zone.is_of(function))
            .collect()
    }

    /// The line of source that the viewer would show for `zone`.
    pub fn source_line(&self, zone: &Zone) -> Option<&str> {
        let text = str::from_utf8(self.sources.get(&zone.file)?).ok()?;
        text.lines().nth((zone.line as usize).checked_sub(1)?)
    }
}
