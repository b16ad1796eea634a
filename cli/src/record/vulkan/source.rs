//! Turns one process's Vulkan records into launches, visits and memory.
//!
//! A record may refer to something that was never defined, if a full ring dropped the definition.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use foldhash::HashMap;
use kernelscope::device::DeviceApi;
use kernelscope::device::ticks::Ticks;
use kernelscope::past::Track;
use kernelscope::{Kernel, Loss, Profiler, Submission};
use kernelscope_probe::vulkan::record::{
    CopyCommand, DeviceInfo, Lost, Record, Step, Subject, Work,
};

use super::naming::{Namer, Surroundings, Unnamed};
use super::visits::{Enclosing, Visits};
use crate::record::feed::{DeviceIdentity, Feed, copy_named};

pub struct VulkanSource {
    namer: Rc<Namer>,
    surroundings: Surroundings,
    /// The shaders that have been described since the latest work.
    unnamed: Vec<Unnamed>,
    copies: HashMap<CopyCommand, Kernel>,
    devices: HashMap<u32, DeviceState>,
    shaders: HashMap<u32, Kernel>,
}

struct DeviceState {
    /// Its number in the job.
    number: u32,
    name: String,
    queues: Vec<QueueState>,
    /// The bytes in use of each heap.
    heaps: HashMap<u32, u64>,
}

struct QueueState {
    /// `None` if the queue has no timestamps.
    ticks: Option<Ticks>,
    /// It is made with the queue's first work.
    track: Option<Track>,
    visits: Visits,
    /// The thread and the start of the latest submitting call, whose work may take several records.
    call: Option<((u32, u64), Submission)>,
}

impl VulkanSource {
    pub fn new(namer: Rc<Namer>) -> Self {
        Self {
            namer,
            surroundings: Surroundings::default(),
            unnamed: Vec::new(),
            copies: HashMap::default(),
            devices: HashMap::default(),
            shaders: HashMap::default(),
        }
    }

    pub fn take(&mut self, record: &Record, feed: &mut Feed) {
        match record {
            Record::Device(info) => {
                self.devices.insert(info.id, DeviceState::new(info, feed));
            }
            Record::DeviceGone { device } => {
                if let Some(gone) = self.devices.remove(device) {
                    gone.finish(feed);
                }
            }
            Record::Library { path } => {
                let path = OsStr::from_bytes(path).into();
                self.surroundings.libraries.push(path);
            }
            Record::Shader(shader) => self.unnamed.push(shader.into()),
            &Record::Reading {
                device,
                ticks,
                at_ns,
            } => {
                let queues = self
                    .devices
                    .get_mut(&device)
                    .into_iter()
                    .flat_map(|it| &mut it.queues);
                for clock in queues.filter_map(|queue| queue.ticks.as_mut()) {
                    clock.calibrate(ticks, feed.time(at_ns));
                }
            }
            &Record::Memory {
                device,
                heap,
                bytes,
                at_ns,
            } => {
                self.memory(device, heap, bytes, at_ns, feed);
            }
            Record::Work(work) => {
                let unnamed = std::mem::take(&mut self.unnamed);
                let process = &mut self.surroundings;
                self.namer
                    .name(&unnamed, process, &feed.target, &mut self.shaders);
                if self.work(work, feed).is_none() {
                    feed.profiler().lose(Loss::Capacity, record.launches());
                }
            }
        }
    }

    /// No more records will come.
    pub fn finish(&mut self, feed: &mut Feed) {
        self.devices.drain().for_each(|(_, it)| it.finish(feed));
    }

    /// A process may have made several devices on one GPU, which then share its heaps.
    fn memory(
        &mut self,
        device: u32,
        heap: u32,
        bytes: u64,
        at_ns: u64,
        feed: &mut Feed,
    ) -> Option<()> {
        let device = self.devices.get_mut(&device)?;
        device.heaps.insert(heap, bytes);
        let number = device.number;
        let same = self.devices.values().filter(|it| it.number == number);
        let parts = same.filter_map(|it| it.heaps.get(&heap).copied());
        let total = parts.fold(0, u64::saturating_add);
        feed.set_memory(&format!("Vulkan {number} heap {heap}"), at_ns, total);
        Some(())
    }

    /// `None` means that its queue is not known.
    fn work(&mut self, work: &Work, feed: &mut Feed) -> Option<()> {
        let DeviceState {
            number,
            name,
            queues,
            ..
        } = self.devices.get_mut(&work.device)?;
        let queue = queues.get_mut(work.queue as usize)?;
        let (call, submission) = (&work.call, queue.submission(work, feed));
        let track = &*queue.track.get_or_insert_with(|| {
            let name = format!("Vulkan {number} queue {}: {name}", work.queue);
            feed.queue(&name, DeviceApi::Vulkan, *number, work.queue)
        });
        let (launched, collected) = (feed.time(call.start_ns), feed.time(work.collected_ns));
        let is_wanted = feed.is_wanted(call.start_ns);

        let mut labels = Vec::<Enclosing>::new();
        for step in &work.steps {
            let inside = labels.last().map_or(submission, |label| label.inside);
            let launch = match *step {
                Step::Launch(ref launch) => launch,
                Step::Open { name, visit } => {
                    let inside = inside.in_visit(feed.profiler().region(name), visit);
                    labels.push(Enclosing { visit, inside });
                    continue;
                }
                Step::Close => {
                    labels.pop();
                    continue;
                }
            };
            let (kernel, zone) = match launch.subject {
                Subject::Dispatch {
                    shader,
                    workgroups,
                    command_buffer,
                    command_index,
                } => {
                    let kernel = self.shaders.get(&shader).copied();
                    let kernel = kernel.unwrap_or_else(|| feed.profiler().kernel("unknown shader"));
                    let zone = kernel.zone().command(command_buffer, command_index);
                    let zone = workgroups.map_or(zone, |count| zone.workgroups(count));
                    (kernel, zone)
                }
                Subject::Copy { command, bytes } => {
                    let new = || copy_kernel(feed.profiler(), command);
                    let kernel = *self.copies.entry(command).or_insert_with(new);
                    (kernel, kernel.zone().bytes(bytes))
                }
            };
            let placed = launch.ticks.map_err(loss).and_then(|ticks| {
                (queue.ticks.as_mut().ok_or(Loss::NoTimestamps)?).place(ticks, launched, collected)
            });
            match placed {
                Ok(at) => {
                    if is_wanted {
                        queue.visits.add(&labels, &at.times, track, &mut feed.batch);
                    }
                    if is_wanted && launch.may_have_overlapped {
                        let mut overlapped = feed.target.overlapped.borrow_mut();
                        *overlapped.entry(kernel.id()).or_default() += 1;
                    }
                    let times = (at.times, at.is_aligned);
                    (feed.batch).launch_placed(track, zone, times, inside, launch.invocations);
                }
                Err(cause) => feed.batch.lose(track, zone, inside, cause),
            }
        }
        Some(())
    }
}

impl DeviceState {
    fn new(info: &DeviceInfo, feed: &Feed) -> Self {
        let queue = |&valid_bits| QueueState {
            ticks: Ticks::new(info.period_ns.into(), valid_bits).ok(),
            track: None,
            visits: Visits::default(),
            call: None,
        };
        feed.profiler().describe_device(info.name, info.driver);
        let (uuid, ordinal) = (info.uuid, info.ordinal);
        Self {
            number: feed.device_number(DeviceIdentity { uuid, ordinal }),
            name: info.name.to_owned(),
            queues: info.valid_bits.iter().map(queue).collect(),
            heaps: HashMap::default(),
        }
    }

    fn finish(self, feed: &mut Feed) {
        for mut queue in self.queues {
            if let Some(track) = &queue.track {
                queue.visits.end_from(0, track, &mut feed.batch);
            }
        }
    }
}

impl QueueState {
    /// The submission of `work`. Its call is added with the first of its records.
    fn submission(&mut self, work: &Work, feed: &mut Feed) -> Submission {
        let (call, key) = (&work.call, (work.call.thread, work.call.start_ns));
        self.call.take_if(|(known, _)| *known != key);
        let add = || (key, feed.call(call, feed.submission(call.start_ns)));
        self.call.get_or_insert_with(add).1
    }
}

fn copy_kernel(profiler: &Profiler, command: CopyCommand) -> Kernel {
    let name = match command {
        CopyCommand::Buffer => "vkCmdCopyBuffer",
        CopyCommand::Image => "vkCmdCopyImage",
        CopyCommand::BufferToImage => "vkCmdCopyBufferToImage",
        CopyCommand::ImageToBuffer => "vkCmdCopyImageToBuffer",
        CopyCommand::Fill => "vkCmdFillBuffer",
        CopyCommand::Update => "vkCmdUpdateBuffer",
    };
    copy_named(profiler, name)
}

fn loss(cause: Lost) -> Loss {
    match cause {
        Lost::NoTimestamps => Loss::NoTimestamps,
        Lost::Capacity => Loss::Capacity,
        Lost::DeviceError => Loss::DeviceError,
        Lost::Resubmitted => Loss::Resubmitted,
        Lost::LaunchFailed => Loss::LaunchFailed,
    }
}
