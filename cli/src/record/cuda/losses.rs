//! What a process's launches and ranges were lost to, and what the user is told of it.

use kernelscope::Loss;

/// The `CUresult`s with which every call fails once a kernel has faulted, such as 700 for an illegal address.
const FAULTS: [u32; 9] = [700, 702, 710, 714, 715, 716, 717, 718, 719];

#[derive(Default)]
pub(super) struct Losses {
    /// Whether the process has reached CUPTI's last flush.
    pub(super) is_exiting: bool,
    pub(super) dropped_by_cupti: u64,
    pub(super) started_ranges: u64,
    fault: Option<u32>,
    without_times: u64,
    cut_off_at_exit: u64,
}

impl Losses {
    pub(super) fn note_result(&mut self, result: u32) {
        self.fault = self.fault.or(FAULTS.contains(&result).then_some(result));
    }

    /// Counts a record that has no times, and gives the cause.
    pub(super) fn count_without_times(&mut self) -> Loss {
        let (count, cause) = match self.is_exiting && self.fault.is_none() {
            true => (&mut self.cut_off_at_exit, Loss::Unfinished),
            false => (&mut self.without_times, Loss::ZeroTime),
        };
        *count += 1;
        cause
    }

    /// A message for each cause. `missing` launches had no record for a reason that is not known yet.
    pub(super) fn explain(&self, missing: u64, has_ended: bool) -> impl Iterator<Item = String> {
        const FIND_FAULT: &str = "compute-sanitizer finds a kernel that faults";
        let without_times = match self.fault {
            Some(error) => {
                format!("a kernel faulted (CUDA error {error}), which wiped them; {FIND_FAULT}")
            }
            None => format!(
                "a kernel's fault wiped them, or CUPTI had no room on the GPU; {FIND_FAULT}"
            ),
        };
        let why_missing = match (self.is_exiting, has_ended) {
            (true, _) => {
                "another profiler, such as torch.profiler, may have taken them; run without it"
            }
            (false, true) => {
                "it ended without its exit handlers, as by `_exit` or a signal. CUPTI is emptied every \
                 100 ms, so have it synchronise and then wait that long"
            }
            (false, false) => "it was still running when the recording ended",
        };
        let (dropped, at_exit) = (self.dropped_by_cupti, self.cut_off_at_exit);
        let messages = [
            (
                self.without_times,
                format!(
                    "{} CUDA launches have no times: {without_times}",
                    self.without_times
                ),
            ),
            (
                at_exit,
                format!(
                    "{at_exit} CUDA launches have no times: they were still running at the exit, or a \
                     kernel's fault wiped them. Synchronise before the exit, which also shows a fault"
                ),
            ),
            (
                dropped,
                format!(
                    "CUPTI dropped {dropped} records for want of memory; leave some free, on the GPU too"
                ),
            ),
            (
                missing,
                format!("{missing} CUDA launches never got a record: {why_missing}"),
            ),
            (
                self.started_ranges,
                format!(
                    "{} ranges from nvtxRangeStart are no regions, since they need not nest; use nvtxRangePush",
                    self.started_ranges
                ),
            ),
        ];
        messages
            .into_iter()
            .filter_map(|(count, message)| (count > 0).then_some(message))
    }
}
