//! Counter sets: what was asked for, and the reading of the CPU's counters around a launch.

mod counts;
#[cfg_attr(not(target_os = "linux"), path = "no_perf.rs")]
mod perf;

use std::fmt::Write;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub(super) use counts::Counts;

use crate::event::{Counter, CounterValues, MAX_TEXT};
use crate::process;
use crate::text::printable;

const MAX_SETS: usize = 16;

/// The descriptors that all samplers hold, one for each counter.
static DESCRIPTORS: AtomicUsize = AtomicUsize::new(0);

/// With the output files and Tracy's sockets, which take up to this many, we hold at most a quarter of
/// the descriptors that the process may have.
const OTHER_DESCRIPTORS: usize = 10;

const ACCEPTS: &str = "give `counter,counter` or `set=counter,counter;set=counter`";

struct Set {
    name: String,
    /// The set's counters, without those that a device gives.
    cpu: Vec<Counter>,
}

#[derive(Default)]
pub(crate) struct CounterSets {
    sets: Vec<Set>,
    all: Vec<Counter>,
    was_read: [AtomicBool; Counter::ALL.len()],
}

impl CounterSets {
    /// Reads the option, and makes sure that this machine can count what it names.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut parsed = Self::default();
        for set in text.split(';').map(str::trim).filter(|set| !set.is_empty()) {
            let (name, list) = set.split_once('=').unwrap_or(("", set));
            let name = printable(name.trim(), 64);
            if !name.is_empty() && parsed.sets.iter().any(|set| set.name == name) {
                return Err(format!("two sets are called `{name}`; {ACCEPTS}"));
            }
            let mut cpu = Vec::new();
            for counter in list.split(',') {
                let counter = available_counter(counter.trim()).map_err(with_alternatives)?;
                if counter != Counter::Invocations && !cpu.contains(&counter) {
                    cpu.push(counter);
                }
                if !parsed.all.contains(&counter) {
                    parsed.all.push(counter);
                }
            }
            if !cpu.is_empty() {
                parsed.sets.push(Set { name, cpu });
            }
            if parsed.sets.len() > MAX_SETS {
                return Err(format!("there are more than {MAX_SETS} sets"));
            }
        }
        if parsed.all.is_empty() {
            return Err(with_alternatives(format!("it is empty; {ACCEPTS}")));
        }
        let together = (parsed.open_groups()).and_then(|groups| groups.iter().try_for_each(counts));
        let error = |error| with_alternatives(format!("these cannot be counted at once: {error}"));
        together.map_err(error)?;
        Ok(parsed)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Counter> {
        self.all.iter().copied()
    }

    pub(crate) fn has_cpu(&self) -> bool {
        !self.sets.is_empty()
    }

    /// The counters that no launch has had a value for.
    pub(crate) fn never_read(&self) -> impl Iterator<Item = Counter> {
        (self.all()).filter(|&counter| !self.was_read[counter as usize].load(Relaxed))
    }

    pub(crate) fn mark_read(&self, counter: Counter) {
        let was_read = &self.was_read[counter as usize];
        if !was_read.load(Relaxed) {
            was_read.store(true, Relaxed);
        }
    }

    /// Starts counting for the calling thread.
    pub(crate) fn open(&self) -> Result<Sampler, String> {
        let descriptors = self.sets.iter().map(|set| set.cpu.len()).sum();
        let most = (process::open_files_limit() / 4).saturating_sub(OTHER_DESCRIPTORS);
        let take = |held| Some(held + descriptors).filter(|&held| held <= most);
        DESCRIPTORS
            .fetch_update(Relaxed, Relaxed, take)
            .map_err(|_| {
                "some threads are not counted, since that would take over a quarter of the file \
             descriptors that this process may have; `ulimit -n` raises the limit"
            })?;
        let mut sampler = Sampler {
            groups: Vec::new(),
            descriptors,
        };
        let failed = |error| format!("a thread cannot open its counters: {error}");
        sampler.groups = self.open_groups().map_err(failed)?;
        Ok(sampler)
    }

    fn open_groups(&self) -> io::Result<Vec<perf::Group>> {
        let groups = self.sets.iter().map(|set| perf::Group::open(&set.cpu));
        groups.collect()
    }

    /// Each set that was counting, with its counters and their values.
    fn counted<'a>(
        &'a self,
        counts: &'a [Option<Counts>],
    ) -> impl Iterator<Item = (&'a Set, impl Iterator<Item = (Counter, u64)>)> {
        let values = |set: &'a Set, counts: Counts| set.cpu.iter().copied().zip(counts.values);
        let sets = self.sets.iter().zip(counts);
        sets.filter_map(move |(set, &counts)| Some((set, values(set, counts?))))
    }

    /// The values in `counts`, and whether all are there.
    pub(crate) fn values(&self, counts: &[Option<Counts>]) -> (CounterValues, bool) {
        let mut values = CounterValues::default();
        for (counter, value) in self.counted(counts).flat_map(|(_, values)| values) {
            self.mark_read(counter);
            values.set(counter, value);
        }
        (values, self.counted(counts).count() == self.sets.len())
    }

    /// Appends a line for each set to `text`.
    pub(crate) fn describe(&self, counts: &[Option<Counts>], text: &mut String) {
        text.reserve(MAX_TEXT);
        for (set, values) in self.counted(counts) {
            if !set.name.is_empty() {
                text.extend([&set.name, ": "]);
            }
            for (counter, value) in values {
                let _ = write!(text, "{counter}={value} ");
            }
            text.pop();
            text.push('\n');
        }
        text.pop();
    }
}

fn available_counter(text: &str) -> Result<Counter, String> {
    let name = text.to_ascii_lowercase().replace(['_', ' '], "-");
    let Some(&counter) = Counter::ALL.iter().find(|counter| counter.name() == name) else {
        return Err(format!("there is no counter called `{text}`"));
    };
    check(counter).map_err(|reason| format!("`{counter}` is not available: {reason}"))?;
    Ok(counter)
}

fn check(counter: Counter) -> io::Result<()> {
    match counter {
        Counter::Invocations if cfg!(feature = "vulkan") => Ok(()),
        Counter::Invocations => Err(io::Error::other("it needs kernelscope's `vulkan` feature")),
        _ => counts(&perf::Group::open(&[counter])?),
    }
}

/// A group can open and yet never be given the hardware, and would then read as zero.
fn counts(group: &perf::Group) -> io::Result<()> {
    let (before, after) = (group.read()?, group.read()?);
    if before.idle_ns != after.idle_ns {
        return Err(io::Error::other("the hardware has no counter free"));
    }
    Ok(())
}

/// The counters that this machine, this user and this build can sample.
pub(crate) fn available() -> Vec<Counter> {
    let works = |counter: &Counter| check(*counter).is_ok();
    Counter::ALL.iter().copied().filter(works).collect()
}

fn with_alternatives(problem: String) -> String {
    let names = available().into_iter().map(|counter| match counter {
        Counter::Invocations => "invocations (on Vulkan)",
        _ => counter.name(),
    });
    match names.collect::<Vec<_>>().join(", ").as_str() {
        "" => format!("{problem}. No counter is available here"),
        names => format!("{problem}. Available here: {names}"),
    }
}

/// One thread's counters, a group for each set. The default one counts nothing.
#[derive(Default)]
pub(crate) struct Sampler {
    groups: Vec<perf::Group>,
    descriptors: usize,
}

impl Sampler {
    pub(crate) fn begin(&self, counts: &mut Vec<Option<Counts>>) {
        counts.extend(self.groups.iter().map(|group| group.read().ok()));
    }

    /// Turns `counts` into those since [`begin`](Self::begin). A set that was not counting all the time
    /// has none.
    pub(crate) fn end(&self, counts: &mut [Option<Counts>]) {
        for (group, counts) in self.groups.iter().zip(counts) {
            *counts = counts.zip(group.read().ok()).and_then(|(before, after)| {
                let values =
                    std::array::from_fn(|at| after.values[at].wrapping_sub(before.values[at]));
                (before.idle_ns == after.idle_ns).then_some(Counts { idle_ns: 0, values })
            });
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.groups.clear();
        DESCRIPTORS.fetch_sub(self.descriptors, Relaxed);
    }
}
