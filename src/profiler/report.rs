//! What became of a profiler's launches.

use std::fmt;

use crate::event::{Loss, Tally};

/// Accounts for every launch: [`launched`](Self::launched) is [`recorded`](Self::recorded) plus
/// [`lost`](Self::lost). A launch on a device counts once, by its device time.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(super) tally: Tally,
    pub(super) overflowed_kernels: u64,
    pub(super) warnings: Vec<String>,
}

impl Report {
    /// The launches that passed the filter.
    pub fn launched(&self) -> u64 {
        self.tally.launched()
    }

    /// The launches that reached Tracy, the statistics, the trace or a sink.
    pub fn recorded(&self) -> u64 {
        self.tally.recorded
    }

    /// The launches that reached no output.
    pub fn lost(&self) -> u64 {
        self.launched() - self.recorded()
    }

    /// The launches that were lost for one cause.
    pub fn lost_to(&self, cause: Loss) -> u64 {
        self.tally.lost[cause as usize]
    }

    /// The launches that the filter, a pause or `FRAMES` left out.
    pub fn filtered(&self) -> u64 {
        self.tally.filtered
    }

    /// The recorded launches that Tracy did not get, for want of a viewer that kept up, or of a GPU
    /// track. It is 0 where Tracy is not in use.
    pub fn not_in_tracy(&self) -> u64 {
        self.tally.not_in_tracy
    }

    /// The events that the trace file lacks, because it was stalled or could not be written.
    pub fn not_in_trace(&self) -> u64 {
        self.tally.not_in_trace
    }

    /// The recorded device launches that have their true duration, but are drawn at their launch,
    /// because the readings of the device's clock could not place them.
    pub fn unaligned(&self) -> u64 {
        self.tally.unaligned
    }

    /// The recorded launches that lack some of the counters that were asked for.
    pub fn uncounted(&self) -> u64 {
        self.tally.uncounted
    }

    /// The kernels that came after Tracy's locations ran out, and so share one there.
    pub fn overflowed_kernels(&self) -> u64 {
        self.overflowed_kernels
    }

    /// What the profiler has printed on standard error, apart from the statistics.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// One line, such as `100 launches: 98 recorded, 2 lost (2 unfinished)`.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} launches: {} recorded, {} lost",
            self.launched(),
            self.recorded(),
            self.lost()
        )?;
        let causes: Vec<_> = self
            .tally
            .losses()
            .map(|(loss, count)| format!("{count} {loss}"))
            .collect();
        if !causes.is_empty() {
            write!(f, " ({})", causes.join(", "))?;
        }
        if self.filtered() > 0 {
            write!(f, "; {} more filtered out", self.filtered())?;
        }
        Ok(())
    }
}
