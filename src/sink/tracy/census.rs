//! Counts the kernels that will open no source in the viewer, to tell the user why at the end.

use super::location::Location;
use crate::process::Inherited;
use crate::text::clip;

/// The counts of one profiler's kernels.
#[derive(Default)]
pub(crate) struct Census(Inherited<Counts>);

#[derive(Clone, Default)]
struct Counts {
    /// Kernels that share the overflow location.
    overflowed: u64,
    /// Kernels that name a file whose text was not found, and the first such file.
    without_text: u64,
    missing_file: String,
    /// Kernels from an executable that name no file.
    without_file: u64,
}

impl Census {
    /// Takes in the location that a kernel was given.
    pub(crate) fn count_location(&self, location: Location) {
        if location.is_overflow() {
            self.0.write(|counts| counts.overflowed += 1);
        }
    }

    pub(crate) fn count_without_file(&self) {
        self.0.write(|counts| counts.without_file += 1);
    }

    pub(crate) fn count_without_text(&self, file: &str) {
        self.0.write(|counts| {
            counts.without_text += 1;
            if counts.missing_file.is_empty() {
                counts.missing_file = clip(file, 300).to_owned();
            }
        });
    }

    pub(crate) fn overflowed(&self) -> u64 {
        self.0.read(|counts| counts.overflowed)
    }

    /// A line for each cause that any kernel has, with its remedy.
    pub(crate) fn notes(&self) -> Vec<String> {
        let (counts, mut notes) = (self.0.read(Clone::clone), Vec::new());
        if counts.overflowed > 0 {
            notes.push(format!(
                "{} kernels came after Tracy's source locations ran out, and share one there; \
                 statistics tell them apart, and KERNELSCOPE_FILTER saves locations",
                counts.overflowed
            ));
        }
        if counts.without_text > 0 {
            notes.push(format!(
                "{} kernels have no source, because {} is not embedded: set KERNELSCOPE_SOURCE_DIR \
                 to the directory that holds it, or embed sources (see docs/sources.md)",
                counts.without_text, counts.missing_file
            ));
        }
        if counts.without_file > 0 {
            notes.push(format!(
                "{} kernels have no source, because they name no file: compile them with debug info \
                 (see docs/sources.md)",
                counts.without_file
            ));
        }
        notes
    }
}
