//! The calling thread's counters, through Linux perf events.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{FromRawFd, IntoRawFd};

use perf_event::events::{Hardware, Software};
use perf_event::{Builder, ReadFormat};

use super::counts::Counts;
use crate::event::Counter;

/// Counters that the kernel starts, stops and reads together.
pub(super) struct Group {
    /// Read as a plain file, because the library's own reading allocates.
    leader: File,
    _members: Vec<perf_event::Counter>,
}

impl Group {
    pub(super) fn open(counters: &[Counter]) -> io::Result<Self> {
        let (&first, rest) = counters.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut leader = builder(first)?.build().map_err(explain)?;
        // The leader is enabled last. A member of another kind that joins a running leader, as
        // `page-faults` beside `task-clock`, reads zero until the next context switch.
        let join = |&counter| {
            builder(counter)?
                .enabled(true)
                .build_with_group(&mut leader)
                .map_err(explain)
        };
        let members = rest.iter().map(join).collect::<io::Result<_>>()?;
        leader.enable()?;
        // SAFETY: the counter has just given up this descriptor.
        let leader = unsafe { File::from_raw_fd(leader.into_raw_fd()) };
        Ok(Self {
            leader,
            _members: members,
        })
    }

    pub(super) fn read(&self) -> io::Result<Counts> {
        // The number of counters, the times enabled and running, and then each count with its id.
        let mut words = [[0; 8]; 3 + 2 * Counter::ALL.len()];
        if (&self.leader).read(words.as_flattened_mut())? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let [_, enabled, running, pairs @ ..] = words.map(u64::from_ne_bytes);
        let values = std::array::from_fn(|at| pairs[2 * at]);
        Ok(Counts {
            idle_ns: enabled.wrapping_sub(running),
            values,
        })
    }
}

fn builder(counter: Counter) -> io::Result<Builder<'static>> {
    let mut builder = match counter {
        Counter::TaskClock => Builder::new(Software::TASK_CLOCK),
        Counter::PageFaults => Builder::new(Software::PAGE_FAULTS),
        Counter::ContextSwitches => Builder::new(Software::CONTEXT_SWITCHES),
        Counter::Cycles => Builder::new(Hardware::CPU_CYCLES),
        Counter::Instructions => Builder::new(Hardware::INSTRUCTIONS),
        Counter::CacheMisses => Builder::new(Hardware::CACHE_MISSES),
        Counter::BranchMisses => Builder::new(Hardware::BRANCH_MISSES),
        Counter::Invocations => return Err(io::ErrorKind::InvalidInput.into()),
    };
    let times = ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
    builder.read_format(ReadFormat::GROUP | ReadFormat::ID | times);
    // A switch happens in the kernel, so without it this counter would always read zero.
    builder.exclude_kernel(counter != Counter::ContextSwitches);
    Ok(builder)
}

fn explain(error: io::Error) -> io::Error {
    let hint = match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::Unsupported => {
            "this CPU or virtual machine does not offer it"
        }
        io::ErrorKind::PermissionDenied => {
            "it is not permitted; lower /proc/sys/kernel/perf_event_paranoid, or grant CAP_PERFMON"
        }
        _ => return error,
    };
    io::Error::new(error.kind(), hint)
}
