//! The output files, and the one thread that keeps them current.
//!
//! Launching threads never write a file. The writer appends to the trace and replaces the statistics
//! each second, so that a program that is killed leaves valid files, and no signal handler is needed.

mod destination;
mod statistics_file;
mod trace_file;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub(crate) use destination::Destination;

use super::statistics::{Format, Statistics};
use super::trace::Trace;
use crate::error::SetupError;
use crate::process;
use statistics_file::StatisticsFile;
use trace_file::TraceFile;

const STATISTICS_EVERY: Duration = Duration::from_secs(1);
/// Statistics that take long to write are written less often, in at most one part in this many.
const STATISTICS_DUTY: u32 = 4;
const TRACE_EVERY: Duration = Duration::from_millis(500);
/// How soon a file is tried again that could not be opened yet, and a pipe that was full.
const OPEN_RETRY: Duration = Duration::from_millis(50);
const PIPE_RETRY: Duration = Duration::from_millis(2);

/// The run that the files are about.
pub(crate) trait Subject: Sync {
    fn snapshot(&'static self, is_complete: bool) -> Statistics;
    fn warn(&self, message: String);
}

/// What the options name.
#[derive(Default)]
pub(crate) struct Destinations {
    pub(crate) statistics: Option<(Destination, Format)>,
    pub(crate) trace: Option<Destination>,
    /// Whether a filter may keep some of a track's launches out of a trace, which must then say so.
    pub(crate) is_filtered: bool,
}

/// One process's output files.
pub(crate) struct Files {
    /// Where launches leave their events, while there is a trace file.
    pub(crate) trace: &'static Trace,
    trace_file: Option<TraceFile>,
    statistics_file: Option<StatisticsFile>,
    statistics_due: Instant,
    is_filtered: bool,
}

impl Files {
    /// Opens nothing yet.
    pub(crate) fn new(destinations: &Destinations) -> Self {
        let trace = &*Box::leak(Box::<Trace>::default());
        let statistics_file = destinations.statistics.clone();
        let is_filtered = destinations.is_filtered;
        Self {
            trace,
            is_filtered,
            statistics_due: Instant::now() + STATISTICS_EVERY,
            trace_file: (destinations.trace.clone())
                .map(|to| TraceFile::new(to, trace, is_filtered)),
            statistics_file: statistics_file.map(|(to, format)| StatisticsFile::new(to, format)),
        }
    }

    /// Opens the files at set-up, and leaves out each that cannot be written. If `is_strict`, such an
    /// error leaves the content of both as it was.
    pub(crate) fn open(&mut self, is_strict: bool, warn: &dyn Fn(String)) -> Vec<SetupError> {
        let mut errors = Vec::new();
        let mut keep = |destination: &Destination, opened: io::Result<bool>| {
            match &opened {
                Ok(true) => {}
                Ok(false) => warn(destination.obstacle()),
                // The options are right, and the program would run under the same limit.
                Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                    warn(dropped(destination, error));
                }
                Err(error) => errors.push(SetupError::new(
                    destination.option,
                    destination.unwritable(error),
                )),
            }
            opened.is_ok()
        };
        let has_failed = self.statistics_file.take_if(|file| {
            let opened = file.claim(warn);
            !keep(&file.destination, opened)
        });
        if has_failed.is_none() || !is_strict {
            self.trace_file.take_if(|file| {
                let opened = file.claim(warn).and_then(|is_open| {
                    let written = process::shielded(|| file.update());
                    unless_blocked(written).map(|_| is_open)
                });
                !keep(&file.destination, opened)
            });
        }
        errors
    }

    /// Takes what could not be opened out of `destinations`, so that children do not try it either.
    pub(crate) fn forget_unwritable(&mut self, destinations: &mut Destinations) {
        destinations.trace.take_if(|_| self.trace_file.is_none());
        (destinations.statistics).take_if(|_| self.statistics_file.is_none());
    }

    pub(crate) fn has_trace(&self) -> bool {
        self.trace_file.is_some()
    }

    /// Opens a trace file while the program runs. An error leaves what the file held as it was.
    pub(crate) fn start_trace(
        &mut self,
        to: Destination,
        warn: &dyn Fn(String),
    ) -> Result<(), String> {
        let mut file = TraceFile::new(to, self.trace, self.is_filtered);
        let opened = file.claim(warn).and_then(|is_open| {
            unless_blocked(process::shielded(|| file.update())).map(|_| is_open)
        });
        match opened {
            Ok(true) => {}
            Ok(false) => warn(file.destination.obstacle()),
            Err(error) => return Err(file.destination.unwritable(&error)),
        }
        self.trace_file = Some(file);
        Ok(())
    }

    /// Completes and closes the trace file, if there is one.
    pub(crate) fn finish_trace(&mut self, subject: &'static dyn Subject) {
        let Some(mut file) = self.trace_file.take() else {
            return;
        };
        let finished = process::shielded(|| {
            let is_open = file.claim(&|warning| subject.warn(warning))?;
            is_open.then(|| file.finish()).transpose()
        });
        match finished {
            Ok(Some(())) => self.trace.stop(),
            Ok(None) => subject.warn(file.destination.obstacle()),
            Err(error) => subject.warn(dropped(&file.destination, &error)),
        }
    }

    /// Writes what the threads have added to the trace, and says how soon to come back.
    fn update_trace(&mut self, subject: &'static dyn Subject) -> Duration {
        let Some(file) = &mut self.trace_file else {
            return STATISTICS_EVERY;
        };
        let pause = match file.claim(&|warning| subject.warn(warning)) {
            Ok(false) => Ok(OPEN_RETRY),
            Ok(true) => {
                file.wake_this_thread();
                unless_blocked(file.update())
                    .map(|is_done| if is_done { TRACE_EVERY } else { PIPE_RETRY })
            }
            Err(error) => Err(error),
        };
        let failure = pause.inspect_err(|error| subject.warn(dropped(&file.destination, error)));
        failure.unwrap_or_else(|_| {
            self.trace_file = None;
            STATISTICS_EVERY
        })
    }

    /// Says whether the statistics are in their file, or are not meant to be there yet.
    fn update_statistics(&mut self, subject: &'static dyn Subject, is_last: bool) -> bool {
        let Some(file) = &mut self.statistics_file else {
            return true;
        };
        let updated = file
            .claim(&|warning| subject.warn(warning))
            .and_then(|is_open| {
                file.update(is_last, || subject.snapshot(is_last))?;
                Ok(is_open)
            });
        let to = &file.destination;
        match updated {
            Ok(true) => return true,
            Ok(false) if is_last => subject.warn(to.obstacle()),
            Ok(false) => {}
            Err(error) => subject.warn(format!("STATS: {}", to.unwritable(&error))),
        }
        to.is_the_parents()
    }
}

/// Says whether a write got through, and takes a full pipe for no error.
fn unless_blocked(written: io::Result<()>) -> io::Result<bool> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        written => written.map(|()| true),
    }
}

fn dropped(destination: &Destination, error: &io::Error) -> String {
    let (option, path) = (destination.option, destination.path());
    format!(
        "{option}: `{}` is dropped, and is incomplete: {error}",
        path.display()
    )
}

/// The thread that keeps the files current.
pub(crate) struct Writer {
    shared: Arc<(Mutex<Files>, AtomicBool)>,
    thread: Option<JoinHandle<()>>,
    subject: &'static dyn Subject,
}

impl Writer {
    /// Replaces an earlier run's statistics at once.
    pub(crate) fn start(mut files: Files, subject: &'static dyn Subject) -> Self {
        process::shielded(|| files.update_statistics(subject, false));
        let mut writer = Self {
            shared: Arc::new((Mutex::new(files), AtomicBool::new(false))),
            thread: None,
            subject,
        };
        writer.spawn();
        writer
    }

    /// Starts the thread, if there are any files for it.
    fn spawn(&mut self) {
        let (shared, subject) = (Arc::clone(&self.shared), self.subject);
        let is_needed = |files: &Files| files.has_trace() || files.statistics_file.is_some();
        if !is_needed(&shared.0.lock()) {
            return;
        }
        shared.1.store(false, Relaxed);
        let run = move || Self::run(&mut shared.0.lock(), &shared.1, subject);
        match process::spawn("kernelscope", run) {
            Ok(thread) => self.thread = Some(thread),
            Err(error) => subject.warn(format!(
                "files are written only at the end, for want of a thread: {error}"
            )),
        }
    }

    fn run(files: &mut Files, must_stop: &AtomicBool, subject: &'static dyn Subject) {
        while !must_stop.load(Relaxed) {
            let pause = files.update_trace(subject);
            let start = Instant::now();
            if start >= files.statistics_due {
                files.update_statistics(subject, false);
                files.statistics_due =
                    start + STATISTICS_EVERY.max(start.elapsed() * STATISTICS_DUTY);
            }
            std::thread::park_timeout(
                pause.min(
                    files
                        .statistics_due
                        .saturating_duration_since(Instant::now()),
                ),
            );
        }
    }

    /// Stops the thread, and lets `act` have the files.
    fn stop<R>(&mut self, act: impl FnOnce(&mut Files) -> R) -> R {
        let (files, must_stop) = &*self.shared;
        must_stop.store(true, Relaxed);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
        act(&mut files.lock())
    }

    /// Lets `change` open or close a file, and then goes on.
    pub(crate) fn change<R>(&mut self, change: impl FnOnce(&mut Files) -> R) -> R {
        let result = self.stop(change);
        self.spawn();
        result
    }

    /// Completes and closes the files. `false` means that the statistics reached none.
    pub(crate) fn finish(mut self) -> bool {
        let subject = self.subject;
        self.stop(|files| {
            files.finish_trace(subject);
            process::shielded(|| files.update_statistics(subject, true))
        })
    }
}
