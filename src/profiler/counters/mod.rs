//! Counter sets: what was asked for, and the reading of the CPU's counters around a launch.

#[cfg(all(feature = "profile", target_os = "linux"))]
mod perf;
#[cfg(not(all(feature = "profile", target_os = "linux")))]
#[path = "no_perf.rs"]
mod perf;

use std::fmt::Write;
use std::io;

use crate::event::{Counter, CounterValues};
use crate::text::printable;

const MAX_SETS: usize = 16;

const ACCEPTS: &str = "give `counter,counter` or `set=counter,counter;set=counter`";

/// A group's counts so far, in the order of its counters.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    /// How long the kernel has had the group off the hardware.
    idle_ns: u64,
    counts: [u64; Counter::ALL.len()],
}

struct Set {
    name: String,
    /// Those of its counters that the CPU gives.
    cpu: Vec<Counter>,
}

#[derive(Default)]
pub(super) struct CounterSets {
    sets: Vec<Set>,
    all: Vec<Counter>,
}

impl CounterSets {
    /// Reads the option, and makes sure that this machine can count what it names.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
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
        let together = parsed
            .open()
            .and_then(|sampler| sampler.0.iter().try_for_each(counts));
        let error = |error| with_alternatives(format!("these cannot be counted at once: {error}"));
        together.map_err(error)?;
        Ok(parsed)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Counter> {
        self.all.iter().copied()
    }

    pub(super) fn has_cpu(&self) -> bool {
        !self.sets.is_empty()
    }

    /// Starts counting for the calling thread.
    pub(super) fn open(&self) -> io::Result<Sampler> {
        self.sets
            .iter()
            .map(|set| perf::Group::open(&set.cpu))
            .collect::<Result<_, _>>()
            .map(Sampler)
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

impl Counter {
    /// The counters that this machine, this user and this build can sample. There are none without
    /// the `profile` feature.
    pub fn available() -> Vec<Self> {
        let works = |counter: &Self| crate::ENABLED && check(*counter).is_ok();
        Self::ALL.iter().copied().filter(works).collect()
    }
}

fn with_alternatives(problem: String) -> String {
    let names = Counter::available()
        .into_iter()
        .map(|counter| match counter {
            Counter::Invocations => "invocations (on Vulkan)",
            _ => counter.name(),
        });
    match names.collect::<Vec<_>>().join(", ").as_str() {
        "" => format!("{problem}. No counter is available here"),
        names => format!("{problem}. Available here: {names}"),
    }
}

/// One thread's counters, a group for each set.
#[derive(Default)]
pub(super) struct Sampler(Vec<perf::Group>);

impl Sampler {
    pub(super) fn begin(&self, readings: &mut Vec<Option<Reading>>) {
        readings.clear();
        readings.extend(self.0.iter().map(|group| group.read().ok()));
    }

    /// Turns `readings` into the counts since [`begin`](Self::begin). A set that was not counting
    /// all the time has none.
    pub(super) fn end(&self, readings: &mut [Option<Reading>]) {
        for (group, reading) in self.0.iter().zip(readings) {
            *reading = reading.zip(group.read().ok()).and_then(|(before, after)| {
                let counts =
                    std::array::from_fn(|at| after.counts[at].wrapping_sub(before.counts[at]));
                (before.idle_ns == after.idle_ns).then_some(Reading { idle_ns: 0, counts })
            });
        }
    }
}

impl CounterSets {
    /// Gives the values in `readings`, writes a line per set to `text`, and says if all were there.
    pub(super) fn describe(
        &self,
        readings: &[Option<Reading>],
        text: &mut String,
    ) -> (CounterValues, bool) {
        let mut values = CounterValues::default();
        let mut described = 0;
        for (set, reading) in self.sets.iter().zip(readings) {
            let Some(reading) = reading else { continue };
            if described > 0 {
                text.push('\n');
            }
            described += 1;
            if !set.name.is_empty() {
                text.extend([&set.name, ": "]);
            }
            for (&counter, count) in set.cpu.iter().zip(reading.counts) {
                values.set(counter, count);
                let _ = write!(text, "{counter}={count} ");
            }
            text.pop();
        }
        (values, described == self.sets.len())
    }
}
