//! Turns one process's CUDA and NVTX records into launches, calls and visits.

use std::fmt;
use std::time::Instant;

use foldhash::HashMap;
use kernelscope::device::DeviceApi;
use kernelscope::internal::statistics::Resources;
use kernelscope::past::Track;
use kernelscope::{Kernel, Loss, Submission};
use kernelscope_probe::cuda::{Activity, Call, Capture, Effect, RangeId, Record, StreamId, Work};
use kernelscope_probe::process::now_ns;

use super::graphs::{Graphs, Node};
use super::handles::Handles;
use super::holding::Held;
use super::kernels::CudaKernels;
use super::launches::{Launched, Launches};
use super::losses::Losses;
use super::ranges::Ranges;
use super::replays::Replays;
use super::windows::Windows;
use crate::record::feed::{DeviceIdentity, Feed};

struct Device {
    uuid: [u8; 16],
    name: String,
    driver: String,
}

#[derive(Default)]
pub struct CudaSource {
    /// `None` without `--profiler-api`.
    windows: Option<Windows>,
    functions: HashMap<u32, Kernel>,
    devices: HashMap<u32, Device>,
    held: Held,
    ranges: Ranges,
    handles: Handles,
    graphs: Graphs,
    replays: Replays,
    launches: Launches,
    kernels: CudaKernels,
    losses: Losses,
}

impl CudaSource {
    pub fn new(follows_profiler_api: bool) -> Self {
        let windows = follows_profiler_api.then(Windows::default);
        Self {
            windows,
            ..Self::default()
        }
    }

    pub fn take(&mut self, record: &Record, feed: &mut Feed) {
        match *record {
            Record::Range { id, parent, name } => {
                self.ranges.define(feed.profiler(), id, parent, name)
            }
            Record::Visit {
                range,
                thread,
                start_ns,
                end_ns,
            } => {
                if self.is_wanted(start_ns, feed) && !self.ranges.is_captured(thread, range) {
                    let track = feed.thread(thread);
                    let inside = self.submission(start_ns, thread, range, feed);
                    let times = feed.time(start_ns)..feed.time(end_ns);
                    feed.batch.visit(&track, times, inside);
                }
                self.ranges.leave(thread, range);
            }
            Record::StartedRange => self.losses.started_ranges += 1,
            Record::Function { id, name } => {
                // `cuMemcpyAsync_ptsz` and `cuMemcpyHtoD_v2` are known without their endings.
                let name = name.split('_').next().unwrap_or_default();
                self.functions.insert(id, feed.profiler().call(name));
            }
            Record::Symbol { hash, text } => self.kernels.add_symbol(hash, text),
            Record::Device {
                ordinal,
                uuid,
                name,
                driver,
            } => {
                let (name, driver) = (name.to_owned(), driver.to_owned());
                self.devices.insert(ordinal, Device { uuid, name, driver });
            }
            Record::Cubin(hash) => self.kernels.add_cubin(hash),
            Record::Call(ref call) => self.take_call(call, feed),
            Record::Node { id, graph, capture } => {
                let node = capture.map(|capture| self.captured_node(&capture));
                self.graphs.add(id, graph, node.unwrap_or_default());
            }
            Record::NodeCloned { id, original } => self.graphs.add_clone(id, original),
            Record::NodeDestroyed(id) => self.graphs.destroy_node(id),
            Record::Activity(activity) if activity.start_ns == 0 => {
                let (kernel, submission) = self.resolve(&activity, feed);
                let track = self.track(activity.stream_id(), feed);
                let cause = self.losses.count_without_times();
                feed.batch.lose(&track, kernel, submission, cause);
            }
            Record::Activity(activity) => self.held.add(activity),
            Record::Dropped(count) => {
                self.losses.dropped_by_cupti = self.losses.dropped_by_cupti.saturating_add(count)
            }
            Record::Exiting => self.losses.is_exiting = true,
        }
    }

    fn captured_node(&mut self, capture: &Capture) -> Node {
        Node {
            levels: (self.ranges).capture(capture.thread, capture.ranges, capture.older_ranges),
            cubin: self.handles.cubin_of(capture.function, capture.cubin),
        }
    }

    fn take_call(&mut self, call: &Call, feed: &mut Feed) {
        self.losses.note_result(call.result);
        let is_wanted = self.is_wanted(call.start_ns, feed);
        let end_ns = call.start_ns.saturating_add(call.duration_ns);
        let mut submission = self.submission(call.start_ns, call.thread, call.ranges, feed);
        // Look-ups are too many and too short to be worth drawing.
        if let Some(&name) = self.functions.get(&call.function)
            && !matches!(call.effect, Effect::LookUp { .. })
        {
            let thread = feed.thread(call.thread);
            let times = feed.time(call.start_ns)..feed.time(end_ns);
            submission = feed.batch.call(&thread, name, times, submission);
        }
        if call.result != 0 {
            let is_launch = matches!(
                call.effect,
                Effect::Launch(_) | Effect::LaunchGraph(_) | Effect::Copy
            );
            let lost = u64::from(is_launch && is_wanted);
            return feed.profiler().lose(Loss::LaunchFailed, lost);
        }
        let mut launch = |launched| {
            self.launches
                .add(call.correlation, launched, submission, is_wanted)
        };
        match call.effect {
            Effect::Launch(function) => launch(Launched::Kernel(
                self.handles.cubin_of(function, call.cubin),
            )),
            Effect::LaunchGraph(handle) => launch(Launched::Graph(self.graphs.executable(handle))),
            Effect::Copy => launch(Launched::Copy),
            Effect::Captured => launch(Launched::Captured),
            Effect::Wait => {}
            Effect::Load(handle) => self.handles.load(handle, call.cubin),
            Effect::LookUp { handle, owner } => self.handles.look_up(handle, owner, call.cubin),
            Effect::Unload(handle) => self.handles.unload(handle),
            Effect::UpdateGraph { executable, graph } => self.graphs.update(executable, graph),
            Effect::DestroyGraph(executable) => self.graphs.destroy_executable(executable),
            Effect::StartProfiler | Effect::StopProfiler => {
                let is_open = call.effect == Effect::StartProfiler;
                if let Some(windows) = &mut self.windows
                    && let Some(times_ns) = windows.set(end_ns, is_open)
                {
                    feed.not_recorded(times_ns);
                }
            }
        }
    }

    /// Hands on the activities that have been held for long enough.
    pub fn release(&mut self, feed: &mut Feed) {
        let mut held = std::mem::take(&mut self.held);
        let due = held.take_due(Instant::now(), |it| self.launches.contains(it.correlation));
        self.launch(due, feed);
        self.add_ended_visits(feed);
        self.held = held;
    }

    /// No more records will come. The ring has counted `lost_in_ring` launches already.
    pub fn finish(&mut self, feed: &mut Feed, lost_in_ring: u64, has_ended: bool) {
        let rest = std::mem::take(&mut self.held).into_all();
        self.launch(rest, feed);
        self.replays.end_all();
        self.add_ended_visits(feed);
        let dropped = self.losses.dropped_by_cupti;
        let missing = self.launches.missing(!self.losses.is_exiting);
        let missing = missing.saturating_sub(dropped.saturating_add(lost_in_ring));
        feed.profiler().lose(Loss::Capacity, dropped);
        feed.profiler().lose(Loss::Unfinished, missing);

        let never_started = self.windows.as_ref().is_some_and(Windows::is_empty);
        if never_started && !self.launches.is_empty() {
            feed.note(
                "--profiler-api left out its CUDA launches: it never called cudaProfilerStart",
            );
        }
        for message in self.losses.explain(missing, has_ended) {
            feed.note(&message);
        }
    }

    fn launch(&mut self, activities: impl Iterator<Item = Activity>, feed: &mut Feed) {
        let mut tracks = HashMap::default();
        for activity in activities {
            let (kernel, submission) = self.resolve(&activity, feed);
            let text;
            let zone = match activity.work {
                Work::Kernel {
                    grid,
                    block,
                    registers,
                    shared_bytes,
                    ..
                } => {
                    let resources = Resources {
                        block,
                        registers,
                        shared_bytes,
                    };
                    (feed.target.resources.borrow_mut())
                        .entry(kernel.id())
                        .or_insert(resources);
                    text = describe(resources);
                    kernel.zone().workgroups(grid).text(&text)
                }
                Work::Transfer(_, bytes) => kernel.zone().bytes(bytes),
            };
            let track =
                (tracks.entry(activity.stream_id())).or_insert_with_key(|&it| self.track(it, feed));
            let times = feed.time(activity.start_ns)..feed.time(activity.end_ns);
            feed.batch.launch(track, zone, times, submission);
        }
    }

    fn add_ended_visits(&mut self, feed: &mut Feed) {
        let mut tracks = HashMap::default();
        for visit in self.replays.take_ended() {
            let track = (tracks.entry(visit.stream)).or_insert_with_key(|&it| self.track(it, feed));
            let times = feed.time(visit.times_ns.start)..feed.time(visit.times_ns.end);
            feed.batch.visit(track, times, visit.inside);
        }
    }

    /// What an activity is a launch of, and where that came from. One whose call was not seen is judged
    /// by its own start.
    fn resolve(&mut self, activity: &Activity, feed: &Feed) -> (Kernel, Submission) {
        let (mut submission, launched) = match self.launches.answer(activity.correlation) {
            Some(call) => (call.submission, Some(&call.launched)),
            None => {
                let start_ns = Some(activity.start_ns).filter(|&it| it > 0);
                (
                    self.submission(start_ns.unwrap_or_else(now_ns), 0, 0, feed),
                    None,
                )
            }
        };
        let (node, cubin) = match launched {
            Some(Launched::Kernel(cubin)) => (None, *cubin),
            Some(Launched::Copy | Launched::Captured) => (None, None),
            Some(Launched::Graph(graph)) => (self.graphs.node(activity.node, Some(graph)), None),
            None => (self.graphs.node(activity.node, None), None),
        };
        if let Some(node) = node.filter(|_| activity.start_ns > 0) {
            submission = self.replays.enter(activity, &node.levels, submission);
        }
        let cubin = node.map_or(cubin, |node| node.cubin);
        let (profiler, directory) = (feed.profiler(), &feed.target.directory);
        let kernel = match activity.work {
            Work::Kernel { symbol, .. } => self.kernels.kernel(profiler, directory, symbol, cubin),
            Work::Transfer(transfer, _) => self.kernels.transfer(profiler, transfer),
        };
        (kernel, submission)
    }

    fn is_wanted(&self, ns: u64, feed: &Feed) -> bool {
        feed.is_wanted(ns) && self.windows.as_ref().is_none_or(|it| it.contains(ns))
    }

    /// Work that `thread` handed over at that time, inside `ranges`.
    fn submission(&mut self, ns: u64, thread: u32, ranges: RangeId, feed: &Feed) -> Submission {
        let time = feed.time(ns);
        let outside = feed.profiler().submission_at(time);
        let submission = self.ranges.enter(thread, ranges, outside).at(time);
        match self.is_wanted(ns, feed) {
            true => submission,
            false => submission.paused(),
        }
    }

    fn track(&self, (ordinal, stream): StreamId, feed: &mut Feed) -> Track {
        let known = self.devices.get(&ordinal);
        let (uuid, name) = known.map_or(([0; 16], "GPU"), |it| (it.uuid, &it.name));
        if let Some(known) = known {
            feed.profiler().describe_device(&known.name, &known.driver);
        }
        let device = feed.device_number(DeviceIdentity { uuid, ordinal });
        let name = format!("CUDA {device} stream {stream}: {name}");
        feed.queue(&name, DeviceApi::Cuda, device, stream)
    }
}

/// The text of a kernel's slice in the trace.
fn describe(resources: Resources) -> impl fmt::Display {
    let Resources {
        block: [x, y, z],
        registers,
        shared_bytes,
    } = resources;
    fmt::from_fn(move |f| {
        write!(
            f,
            "block {x}x{y}x{z}, {registers} registers, {shared_bytes} bytes of shared memory"
        )
    })
}
