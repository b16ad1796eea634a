//! What the statistics say about a run as a whole: what ran, where, and what became of its launches.

use serde::{Deserialize, Serialize};

use super::names::Counts;

/// The keys at the top of a file. Any of them may be missing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct RunHeader {
    /// Whether the run has ended.
    pub complete: bool,
    /// The program's name, without its arguments.
    pub program: String,
    /// 0 where it is unknown, or there are several.
    pub pid: u32,
    /// The id of the program that `record` started, which is also that of the job's trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_pid: Option<u32>,
    /// What the user called this run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// When the run began, in the form of RFC 3339 and in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
    /// The kinds of device that it used.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceDescription>,
    /// The time that these statistics cover.
    pub wall_ns: u64,
    /// The launches that passed the filter: those that were recorded, and those that were lost.
    pub launched: u64,
    /// The launches that reached an output.
    pub recorded: u64,
    /// The launches that were left out on purpose.
    pub filtered: u64,
    /// Whether a filter left out an unknown number more, since these were read from a filtered trace.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_filtered_trace: bool,
    pub(super) not_in_tracy: u64,
    pub(super) not_in_trace: u64,
    pub(super) unaligned: u64,
    pub(super) uncounted: u64,
    pub(super) lost: Counts,
}

/// A kind of device, as its driver names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DeviceDescription {
    /// Such as `NVIDIA H200`.
    pub name: String,
    /// The driver and its version. Empty if they are unknown.
    #[serde(default)]
    pub driver: String,
}

impl Default for RunHeader {
    fn default() -> Self {
        Self {
            // The first release had no such key, because it wrote only when the run had ended.
            complete: true,
            program: String::new(),
            pid: 0,
            job_pid: None,
            label: None,
            date: None,
            devices: Vec::new(),
            wall_ns: 0,
            launched: 0,
            recorded: 0,
            filtered: 0,
            from_filtered_trace: false,
            not_in_tracy: 0,
            not_in_trace: 0,
            unaligned: 0,
            uncounted: 0,
            lost: Counts::new(),
        }
    }
}

impl RunHeader {
    /// The causes that lost any launch, and how many.
    pub fn losses(&self) -> impl Iterator<Item = (&str, u64)> {
        let lost = self.lost.iter().map(|(cause, &count)| (&**cause, count));
        lost.filter(|&(_, count)| count > 0)
    }

    /// The counts of launches, apart from those that were lost.
    pub(super) fn counts(&mut self) -> [&mut u64; 7] {
        [
            &mut self.launched,
            &mut self.recorded,
            &mut self.filtered,
            &mut self.not_in_tracy,
            &mut self.not_in_trace,
            &mut self.unaligned,
            &mut self.uncounted,
        ]
    }
}
