//! One process's way into a profiler. It holds what the records of every API need.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use kernelscope::device::DeviceApi;
use kernelscope::executable::{Executable, Export};
use kernelscope::internal::NOT_RECORDED;
use kernelscope::internal::statistics::Resources;
use kernelscope::past::{Batch, Track};
use kernelscope::{Kernel, Profiler, Submission};
use kernelscope_probe::Directory;
use kernelscope_probe::process::now_ns;
use kernelscope_probe::record::Call;

/// The threads of one process that keep their tracks. A thread that is forgotten gets a new one.
const MAX_THREADS: usize = 4096;
/// The same for its queues. A program may make a new CUDA stream for each request.
const MAX_QUEUES: usize = 1024;
/// The two clocks are tied anew once they have parted by this much.
const MAX_DRIFT_NS: u64 = 10_000;

/// A profiler, and what the processes that feed it share.
pub struct Target {
    pub profiler: Profiler,
    pub directory: Rc<Directory>,
    /// What `--delay` and `--duration` leave in, from a process's first launch.
    window: Range<Duration>,
    /// What to add to a time of the probes' clock, to get one of the profiler's.
    offset_ns: Cell<i64>,
    /// The number of each device that has a UUID.
    devices: Rc<RefCell<HashMap<[u8; 16], u32>>>,
    /// The id and the name of the first process to launch anything. Its tracks need no id to tell them
    /// from the others.
    pub first_process: OnceCell<(u32, String)>,
    /// The bytes that all processes use of each memory.
    memory: RefCell<HashMap<String, u64>>,
    /// By a kernel's id, how many of its launches had no barrier between them and the work before.
    pub overlapped: RefCell<HashMap<u64, u64>>,
    /// By a CUDA kernel's id, what its first launch took of the GPU.
    pub resources: RefCell<HashMap<u64, Resources>>,
}

impl Target {
    pub fn new(profiler: Profiler, directory: Rc<Directory>, window: Range<Duration>) -> Self {
        profiler.fix_names_at_first_launch();
        let target = Self {
            profiler,
            directory,
            window,
            offset_ns: Cell::new(0),
            devices: Rc::default(),
            first_process: OnceCell::new(),
            memory: RefCell::default(),
            overlapped: RefCell::default(),
            resources: RefCell::default(),
        };
        target.follow_clock();
        target
    }

    /// Another profiler for the same job, which gives its devices the same numbers.
    pub fn with_profiler(&self, profiler: Profiler) -> Rc<Self> {
        let mut other = Self::new(profiler, self.directory.clone(), self.window.clone());
        other.devices = self.devices.clone();
        Rc::new(other)
    }

    /// The profiler's clock may run at a slightly different rate, so call this often.
    pub fn follow_clock(&self) {
        let attempt = |_| {
            let (before, own, after) = (now_ns(), self.profiler.now(), now_ns());
            (
                after - before,
                own.as_nanos() as i64 - before.midpoint(after) as i64,
            )
        };
        let (took_ns, offset_ns) = (0..3).map(attempt).min().unwrap_or_default();
        if offset_ns.abs_diff(self.offset_ns.get()) > MAX_DRIFT_NS + took_ns {
            self.offset_ns.set(offset_ns);
        }
    }
}

/// The kernel that stands for one kind of copy or fill.
pub fn copy_named(profiler: &Profiler, name: &str) -> Kernel {
    let executable = Executable::builder().export(Export::new(name).with_tag("copy"));
    profiler.load("", &executable.build()).by_ordinal(0)
}

/// A device, as a process knows it.
#[derive(Clone, Copy)]
pub struct DeviceIdentity {
    /// Zeros if it is not known.
    pub uuid: [u8; 16],
    /// Its place in that process's list. Each rank of a job may see its own device as the first.
    pub ordinal: u32,
}

/// Takes one process's launches, calls and memory.
pub struct Feed {
    pub target: Rc<Target>,
    pub batch: Batch,
    program: String,
    pid: u32,
    /// On the probes' clock, or 0 if there has been none.
    pub first_launch_ns: u64,
    /// What ends the name of each of its tracks.
    suffix: String,
    threads: HashMap<u32, Track>,
    queues: HashMap<String, Track>,
    pauses: Option<Track>,
    /// This process's part of each memory.
    memory: HashMap<String, u64>,
}

impl Feed {
    pub fn new(target: Rc<Target>, pid: u32, program: &str) -> Self {
        let first = target
            .first_process
            .get_or_init(|| (pid, program.to_owned()));
        let is_first = first.0 == pid;
        Self {
            suffix: if is_first {
                String::new()
            } else {
                format!(" (pid {pid})")
            },
            batch: Batch::new(&target.profiler),
            target,
            program: program.to_owned(),
            pid,
            first_launch_ns: 0,
            threads: HashMap::default(),
            queues: HashMap::default(),
            pauses: None,
            memory: HashMap::default(),
        }
    }

    pub fn profiler(&self) -> &Profiler {
        &self.target.profiler
    }

    /// Tells the user something about this process, once for the job, when the recording ends.
    pub fn note(&self, message: &str) {
        let (program, pid) = (&self.program, self.pid);
        (self.target.directory).note(format_args!("{program} (process {pid}): {message}"));
    }

    /// Where a record's time lies on the profiler's clock.
    pub fn time(&self, ns: u64) -> Duration {
        Duration::from_nanos(ns.saturating_add_signed(self.target.offset_ns.get()))
    }

    /// Whether `--delay` and `--duration` leave in what was submitted at that time.
    pub fn is_wanted(&self, ns: u64) -> bool {
        let since = match self.first_launch_ns {
            0 => 0,
            first => ns.saturating_sub(first),
        };
        self.target.window.contains(&Duration::from_nanos(since))
    }

    /// Work that was handed over at that time, in no region.
    pub fn submission(&self, ns: u64) -> Submission {
        let submission = self.profiler().submission_at(self.time(ns));
        match self.is_wanted(ns) {
            true => submission,
            false => submission.paused(),
        }
    }

    pub fn name_thread(&mut self, id: u32, name: &str) {
        if self.threads.len() == MAX_THREADS {
            self.threads.clear();
        }
        let name = format!("{name} {id}{}", self.suffix);
        self.threads
            .insert(id, Track::thread(self.profiler(), &name));
    }

    pub fn thread(&mut self, id: u32) -> Track {
        if !self.threads.contains_key(&id) {
            self.name_thread(id, &self.program.clone());
        }
        self.threads[&id].clone()
    }

    /// Adds a call, and gives the submission for the launches that it made.
    pub fn call(&mut self, call: &Call, inside: Submission) -> Submission {
        let (thread, name) = (self.thread(call.thread), self.profiler().call(call.name));
        let times = self.time(call.start_ns)..self.time(call.end_ns);
        self.batch.call(&thread, name, times, inside)
    }

    /// Marks a stretch whose launches are left out, so that it does not pass for idle time.
    pub fn not_recorded(&mut self, times_ns: Range<u64>) {
        let name = self.profiler().call(NOT_RECORDED);
        let outside = self.submission(times_ns.end);
        let times = self.time(times_ns.start)..self.time(times_ns.end);
        let new = || Track::thread(&self.target.profiler, &format!("pauses{}", self.suffix));
        let track = self.pauses.get_or_insert_with(new);
        self.batch.call(track, name, times, outside);
    }

    /// A device's number in the whole job. That is its ordinal, unless another device has taken that.
    pub fn device_number(&self, device: DeviceIdentity) -> u32 {
        let mut known = self.target.devices.borrow_mut();
        if device.uuid == [0; 16] {
            return device.ordinal;
        }
        let is_free = |number: &u32| !known.values().any(|taken| taken == number);
        let free = [device.ordinal].into_iter().chain(0..).find(is_free);
        *known.entry(device.uuid).or_insert(free.unwrap_or_default())
    }

    /// The track of this process's queue `number`, on the device that has the number `device` in the job.
    ///
    /// Its `name` has the form `<API> <device> queue <number>: <device's name>`, or says `stream`.
    pub fn queue(&mut self, name: &str, api: DeviceApi, device: u32, number: u32) -> Track {
        if self.queues.len() == MAX_QUEUES && !self.queues.contains_key(name) {
            self.queues.clear();
        }
        let track = self.queues.entry(name.to_owned()).or_insert_with(|| {
            let name = format!("{name}{}", self.suffix);
            Track::queue(&self.target.profiler, &name, api).on(device, number)
        });
        track.clone()
    }

    /// Says that from that time on, this process uses `bytes` of the memory `name`.
    pub fn set_memory(&mut self, name: &str, ns: u64, bytes: u64) {
        let before = self.memory.insert(name.to_owned(), bytes).unwrap_or(0);
        let mut totals = self.target.memory.borrow_mut();
        let total = totals.entry(name.to_owned()).or_default();
        *total = total.saturating_sub(before).saturating_add(bytes);
        (self.batch).memory(self.target.profiler.memory(name), self.time(ns), *total);
    }

    /// The process has ended, and its memory has gone with it.
    pub fn release_memory(&mut self) {
        for (name, _) in self.memory.clone().iter().filter(|(_, bytes)| **bytes > 0) {
            self.set_memory(name, now_ns(), 0);
        }
    }
}
