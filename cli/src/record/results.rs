//! The statistics of a job, and where they go.

use std::collections::BTreeMap;
use std::io::{self, BufWriter};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kernelscope::sink::Statistics;
use kernelscope::{Options, Profiler};

use super::feed::Target;
use super::statistics_file::StatisticsFile;
use crate::output::{complain, style_for};
use crate::report;
use crate::steps::{self, History, StepAt};
use crate::tracy::ViewerFrames;

const UPDATE_EVERY: Duration = Duration::from_secs(1);
/// Statistics that take long to write are written less often, in at most one part in this many.
const UPDATE_DUTY: u32 = 20;

/// What `--stats` asks for.
pub enum Destination {
    Table,
    File(StatisticsFile),
    /// A path with `%p`, which gives each process a file of its own.
    Pattern(String),
}

impl Destination {
    /// Call it before the program starts, which may write the same file.
    pub fn of(path: Option<PathBuf>) -> Self {
        let Some(path) = path else { return Self::Table };
        match path.to_str().filter(|path| path.contains("%p")) {
            Some(pattern) => Self::Pattern(pattern.to_owned()),
            None => Self::File(StatisticsFile::new(path)),
        }
    }
}

/// The statistics of one process, which has a profiler for them alone.
struct Share {
    target: Rc<Target>,
    history: Arc<History>,
    file: StatisticsFile,
}

fn snapshot(target: &Target, is_complete: bool) -> Statistics {
    let mut statistics = target.profiler.statistics();
    statistics.header.complete = is_complete;
    // The profiler speaks for the program that `record` started, which may be only a wrapper, such as a shell.
    statistics.header.job_pid = Some(statistics.header.pid);
    if let Some((pid, program)) = target.first_process.get() {
        (statistics.header.pid, statistics.header.program) = (*pid, program.clone());
    }
    let overlapped = target.overlapped.borrow();
    let resources = target.resources.borrow();
    for row in &mut statistics.kernels {
        row.resources = row.id.and_then(|id| Some(Box::new(*resources.get(&id.0)?)));
        // The filter may have left out some of those that were counted.
        let counted = row.id.and_then(|id| overlapped.get(&id.0).copied());
        row.overlapped = counted.unwrap_or(0).min(row.count());
    }
    statistics
}

pub struct Results {
    job: Rc<Target>,
    history: Arc<History>,
    destination: Destination,
    /// The options of a process's own profiler.
    options: Options,
    shares: BTreeMap<u32, Share>,
    due: Instant,
    frames: ViewerFrames,
}

impl Results {
    /// Replaces an earlier run's file at once. `history` is a sink of the job's profiler.
    pub fn new(
        job: Rc<Target>,
        history: Arc<History>,
        destination: Destination,
        options: Options,
    ) -> Self {
        let (shares, due) = (BTreeMap::new(), Instant::now());
        let mut results = Self {
            job,
            history,
            destination,
            options,
            shares,
            due,
            frames: ViewerFrames::default(),
        };
        results.update();
        results
    }

    /// The profiler for a process's own file, if it is to have one. A process keeps it across an `exec`.
    pub fn target_of(&mut self, pid: u32) -> Option<Rc<Target>> {
        let Destination::Pattern(pattern) = &self.destination else {
            return None;
        };
        if !self.shares.contains_key(&pid) {
            let history = Arc::<History>::default();
            let options = self.options.clone().sink(history.clone());
            let share = Share {
                target: self.job.with_profiler(Profiler::new(options).ok()?),
                history,
                file: StatisticsFile::new(pattern.replace("%p", &pid.to_string()).into()),
            };
            self.shares.insert(pid, share);
        }
        Some(self.shares[&pid].target.clone())
    }

    /// Keeps the files current while the program runs.
    pub fn update(&mut self) {
        self.frames.follow(self.history.launches(), false);
        let start = Instant::now();
        if start < self.due {
            return;
        }
        if let Destination::File(file) = &mut self.destination {
            file.update(&snapshot(&self.job, false));
        }
        for share in self.shares.values_mut() {
            // Only a process that is still being read holds another reference.
            let has_ended = Rc::strong_count(&share.target) == 1;
            share.file.update(&snapshot(&share.target, has_ended));
        }
        self.due = start + UPDATE_EVERY.max(start.elapsed() * UPDATE_DUTY);
    }

    /// Completes the outputs. Gives the statistics back if they are to be shown as a table, which is
    /// also so if a file has failed.
    pub fn finish(mut self, is_complete: bool, step_at: &StepAt) -> Option<Statistics> {
        self.job.profiler.finish();
        self.frames.follow(self.history.launches(), true);
        let with_steps = |mut statistics: Statistics, history: &History| {
            statistics.rhythm = steps::analyse(history, step_at);
            statistics
        };
        let statistics = with_steps(snapshot(&self.job, is_complete), &self.history);
        let written = match &self.destination {
            Destination::Table => return Some(statistics),
            Destination::File(file) => vec![file.finish(&statistics)],
            Destination::Pattern(_) => (self.shares.values())
                .map(|share| {
                    let own = snapshot(&share.target, is_complete);
                    share.file.finish(&with_steps(own, &share.history))
                })
                .collect(),
        };
        let errors = written.into_iter().filter_map(Result::err);
        let failures = errors
            .inspect(|error| complain(&format!("{error:#}")))
            .count();
        (failures > 0).then_some(statistics)
    }
}

pub fn print_table(statistics: &Statistics) {
    let style = style_for(&io::stderr());
    // There is nowhere left to report a failure to report.
    let _ = report::print(statistics, style, &mut BufWriter::new(io::stderr()));
}
