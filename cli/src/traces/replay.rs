//! Gives a trace's slices to a profiler in the order of time, and takes its statistics.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use kernelscope::device::DeviceApi;
use kernelscope::executable::{Executable, Export};
use kernelscope::internal::statistics::KernelId;
use kernelscope::past::{Batch, Track};
use kernelscope::sink::Statistics;
use kernelscope::{Clock, Counter, Kernel, Loss, Options, Profiler, Submission, Zone};

use super::event::MAX_LENGTH_NS;
use super::slices::{Facts, NONE, Role, Slice, Slices, Subject};
use crate::steps::{self, History, StepAt};

/// How many slices are delivered at a time.
const BATCH: usize = 4096;

const FILTERED: &str = "the trace was written with a filter, so it cannot show steps or idle time. \
    Write one without, and give the filter to `report`";

/// The statistics of what starts within `stretch`, which counts from the trace's first event.
pub fn replay(
    mut slices: Slices,
    stretch: Range<Duration>,
    step_at: &StepAt,
) -> Result<Statistics> {
    let mut host = std::mem::take(&mut slices.host);
    let mut device = std::mem::take(&mut slices.device);
    let first_ns = slices.first_ns.unwrap_or(0);
    let ends = (host.iter().chain(&device).map(|slice| &slice.times_ns)).chain(&slices.frames);
    let last_ns = ends.map(|times| times.end).max().unwrap_or(first_ns);
    ensure!(
        last_ns.abs_diff(first_ns) <= MAX_LENGTH_NS.cast_unsigned(),
        "its times are absurd: its first event is at {} us, and its last ends over a year later",
        first_ns / 1000
    );
    let length = Duration::from_nanos(last_ns.abs_diff(first_ns));
    ensure!(
        stretch.start <= length,
        "it lasts {:.3} s, and so ends before --from",
        length.as_secs_f64()
    );

    let history = Arc::new(History::default());
    let options = Options::new().tracy(false).keep_statistics();
    let profiler = Profiler::new(options.sink(Arc::clone(&history)))?;
    let mut player = Player::new(&profiler, &slices, stretch.clone());
    player.nest(&mut host);
    player.play_device(&mut host, &mut device);
    drop(device);
    let enqueued = player.play_host(&mut host);
    drop(host);
    player.play_frames_and_memory(&history);
    profiler.lose(Loss::ZeroTime, slices.untimed);

    let mut statistics = profiler.statistics();
    player.add_counters(&mut statistics);
    if slices.header.from_filtered_trace {
        // The device would seem idle wherever it ran a launch that the trace lacks.
        statistics.queues.clear();
        statistics.rhythm.no_steps = Some(FILTERED.to_owned());
    } else {
        statistics.rhythm = steps::analyse(&history, step_at);
    }
    forget_ids(&mut statistics);
    let header = &mut statistics.header;
    (header.launched, header.recorded) = (header.launched - enqueued, header.recorded - enqueued);
    (header.program, header.pid) = (slices.header.program.clone(), slices.header.pid);
    (header.complete, header.date) = (slices.header.complete, None);
    header.from_filtered_trace = slices.header.from_filtered_trace;
    header.devices.clone_from(&slices.header.devices);
    header.wall_ns = (stretch.end.min(length) - stretch.start).as_nanos() as u64;
    Ok(statistics)
}

/// A trace has no hashes of code, so ids that were made from it would match none in a statistics file.
fn forget_ids(statistics: &mut Statistics) {
    let in_regions = statistics.regions.iter_mut().flat_map(|it| &mut it.kernels);
    let in_steps = (statistics.rhythm.steps.iter_mut()).flat_map(|it| &mut it.kernels);
    let ids = statistics.kernels.iter_mut().map(|it| &mut it.id);
    (ids.chain(in_regions.map(|it| &mut it.id))
        .chain(in_steps.map(|it| &mut it.id)))
    .for_each(|id| *id = None);
}

struct Player<'a> {
    profiler: &'a Profiler,
    slices: &'a Slices,
    stretch: Range<Duration>,
    /// What the profiler calls each subject and each track of the trace.
    kernels: Vec<Kernel>,
    tracks: Vec<Track>,
    /// A submission inside each path of regions. Those of the trace come first, then those from nesting.
    paths: Vec<Submission>,
    outside: Submission,
}

impl<'a> Player<'a> {
    fn new(profiler: &'a Profiler, slices: &'a Slices, stretch: Range<Duration>) -> Self {
        profiler.fix_names_at_first_launch();
        let mut queues = HashMap::default();
        let tracks = slices
            .tracks
            .rows
            .values()
            .map(|track| match track.is_device {
                true => (queues.entry(&track.name))
                    .or_insert_with(|| Track::queue(profiler, &track.name, DeviceApi::Other))
                    .clone(),
                false => Track::thread(profiler, &track.name),
            });
        let outside = profiler.submission_at(Duration::ZERO);
        let inside = |outer: Submission, name: &String| outer.in_region(profiler.region(name));
        Self {
            profiler,
            slices,
            stretch,
            kernels: slices
                .subjects
                .rows
                .values()
                .map(|it| load(profiler, it))
                .collect(),
            tracks: tracks.collect(),
            paths: slices
                .paths
                .rows
                .values()
                .map(|path| path.iter().fold(outside, inside))
                .collect(),
            outside,
        }
    }

    /// Gives each of the host's slices that has none the path of the regions around it on its thread. A
    /// region's own path ends with itself.
    fn nest(&mut self, host: &mut [Slice]) {
        let key = |it: &Slice| {
            (
                it.track,
                it.times_ns.start,
                Reverse(it.times_ns.end),
                !matches!(self.role(it), Role::Region | Role::Context),
            )
        };
        host.sort_unstable_by_key(key);
        let mut children = HashMap::default();
        for thread in host.chunk_by_mut(|a, b| a.track == b.track) {
            let mut open = Vec::<(i64, u32)>::new();
            for slice in thread {
                let has_ended = |&mut (end_ns, _): &mut _| end_ns <= slice.times_ns.start;
                while open.pop_if(has_ended).is_some() {}
                if slice.path != NONE {
                    if self.role(slice) == Role::Context {
                        open.push((slice.times_ns.end, slice.path));
                    }
                    continue;
                }
                slice.path = open.last().map_or(NONE, |&(_, path)| path);
                if self.role(slice) == Role::Region {
                    let child = children.entry((slice.path, slice.subject));
                    slice.path = *child.or_insert_with(|| {
                        let region = self.kernels[slice.subject as usize];
                        self.paths.push(self.inside(slice.path).in_region(region));
                        self.paths.len() as u32 - 1
                    });
                    open.push((slice.times_ns.end, slice.path));
                }
            }
        }
    }

    fn play_device(&self, host: &mut [Slice], device: &mut [Slice]) {
        host.sort_unstable_by_key(|slice| (slice.link, Reverse(slice.times_ns.end)));
        device.sort_unstable_by_key(|slice| (slice.times_ns.start, slice.times_ns.end));
        self.play(device, |batch, slice, times| {
            let call = host.get(host.partition_point(|call| call.link < slice.link));
            let call = call.filter(|call| call.link == slice.link && slice.link != 0);
            let path = call
                .filter(|_| slice.path == NONE)
                .map_or(slice.path, |call| call.path);
            let mut submission = self.inside(path);
            // An arrow may also start at a region or at a launch around the call, whose end says nothing.
            if let Some(call) =
                call.filter(|call| matches!(self.role(call), Role::Call | Role::Enqueue))
            {
                submission = submission.after_call(self.time(call.times_ns.end));
            }
            let track = &self.tracks[slice.track as usize];
            match self.role(slice) {
                Role::Region => batch.visit(track, times, submission),
                _ => batch.launch(track, self.zone(slice), times, submission),
            }
        });
    }

    /// Says how many of the host's launches only enqueued one on a device.
    fn play_host(&self, host: &mut [Slice]) -> u64 {
        host.sort_unstable_by_key(|slice| (slice.times_ns.end, Reverse(slice.times_ns.start)));
        let mut enqueued = 0;
        self.play(host, |batch, slice, times| {
            let thread = &self.tracks[slice.track as usize];
            let submission = self.inside(slice.path);
            match self.role(slice) {
                Role::Region | Role::WholeVisit => {
                    batch.visit_with_shape(thread, &self.facts(slice).shape, times, submission)
                }
                Role::Context => {}
                Role::Call => drop(batch.call(thread, self.zone(slice), times, submission)),
                Role::Launch | Role::Enqueue => {
                    batch.launch(thread, self.zone(slice), times, submission)
                }
            }
            enqueued += u64::from(self.role(slice) == Role::Enqueue);
        });
        enqueued
    }

    /// Lets `add` add each of the slices that start within the stretch.
    fn play(&self, slices: &[Slice], mut add: impl FnMut(&mut Batch, &Slice, Range<Duration>)) {
        let mut batch = Batch::new(self.profiler);
        for some in slices.chunks(BATCH) {
            for slice in some {
                let times = self.times(&slice.times_ns);
                if self.stretch.contains(&times.start) {
                    add(&mut batch, slice, times);
                }
            }
            batch.deliver();
        }
    }

    fn play_frames_and_memory(&self, history: &History) {
        let frames = self.slices.frames.iter().map(|frame| self.times(frame));
        for frame in frames.filter(|frame| self.stretch.contains(&frame.start)) {
            self.profiler.frame();
            history.add_frame(frame);
        }
        let names = self.slices.memories.rows.values();
        let memories = Vec::from_iter(names.map(|name| self.profiler.memory(name)));
        let mut batch = Batch::new(self.profiler);
        for &(at_ns, memory, bytes) in &self.slices.memory_changes {
            if self.time(at_ns) < self.stretch.end {
                batch.memory(memories[memory as usize], self.time(at_ns), bytes);
            }
        }
    }

    /// Gives each kernel's row the totals of its counters within the stretch.
    fn add_counters(&self, statistics: &mut Statistics) {
        let rows = statistics.kernels.iter_mut();
        let mut rows = HashMap::from_iter(rows.map(|row| ((row.id, row.clock()), row)));
        for counted in &self.slices.counted {
            let id = KernelId(self.kernels[counted.subject as usize].id());
            let clock = match counted.counter {
                Counter::Invocations => Clock::Device,
                _ => Clock::Host,
            };
            if self.stretch.contains(&self.time(counted.start_ns))
                && let Some(row) = rows.get_mut(&(Some(id), clock))
            {
                row.add_to_counter(counted.counter, counted.value);
            }
        }
    }

    fn facts(&self, slice: &Slice) -> &Facts {
        &self.slices.facts.rows[slice.facts as usize]
    }

    fn role(&self, slice: &Slice) -> Role {
        self.slices.subjects.rows[slice.subject as usize].role
    }

    fn inside(&self, path: u32) -> Submission {
        *self.paths.get(path as usize).unwrap_or(&self.outside)
    }

    fn zone(&self, slice: &Slice) -> Zone<'static> {
        let facts = self.facts(slice);
        let zone = self.kernels[slice.subject as usize].zone();
        let zone = zone
            .shape(&facts.shape)
            .flops(facts.flops)
            .bytes(facts.bytes);
        facts
            .workgroups
            .map_or(zone, |count| zone.workgroups(count))
    }

    fn time(&self, ns: i64) -> Duration {
        Duration::from_nanos(ns.abs_diff(self.slices.first_ns.unwrap_or(0)))
    }

    fn times(&self, times_ns: &Range<i64>) -> Range<Duration> {
        self.time(times_ns.start)..self.time(times_ns.end)
    }
}

fn load(profiler: &Profiler, subject: &Subject) -> Kernel {
    match subject.role {
        Role::Region | Role::WholeVisit | Role::Context => profiler.region(&subject.name),
        Role::Call => profiler.call(&subject.name),
        Role::Launch | Role::Enqueue => {
            let export = Export::new(&subject.name).at(&subject.file, subject.line);
            let export = export.with_tag(subject.tag.as_deref().unwrap_or_default());
            profiler
                .load("", &Executable::builder().export(export).build())
                .by_ordinal(0)
        }
    }
}
