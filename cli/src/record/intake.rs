//! Reads the rings of a job's processes, and gives each record to the module of its API.

use std::rc::Rc;

use kernelscope::Loss;
use kernelscope_probe::{Counts, Reader, Record};

use super::cuda::CudaSource;
use super::feed::{Feed, Target};
use super::vulkan::{Namer, VulkanSource};

/// Turns one process's records into events of one profiler. Each API has a field here.
struct Translator {
    feed: Feed,
    cuda: CudaSource,
    vulkan: VulkanSource,
}

impl Translator {
    fn take(&mut self, record: &Record) {
        let feed = &mut self.feed;
        match record {
            Record::Thread { id, name } => feed.name_thread(*id, name),
            Record::Call(call) => drop(feed.call(call, feed.submission(call.start_ns))),
            Record::Cuda(record) => self.cuda.take(record, feed),
            Record::Vulkan(record) => self.vulkan.take(record, feed),
        }
    }

    /// The ring has been read for now.
    fn pause(&mut self) {
        self.cuda.release(&mut self.feed);
        self.feed.batch.deliver();
    }

    /// No more records will come.
    fn finish(mut self, missing: Counts, has_ended: bool) {
        let lost_in_ring = missing.dropped + missing.unfinished + missing.damaged;
        self.cuda.finish(&mut self.feed, lost_in_ring, has_ended);
        self.vulkan.finish(&mut self.feed);
        if has_ended {
            self.feed.release_memory();
        }
        let profiler = self.feed.profiler();
        profiler.lose(Loss::Capacity, missing.dropped);
        profiler.lose(Loss::Unfinished, missing.unfinished);
        profiler.lose(Loss::Damaged, missing.damaged);
    }
}

struct Process {
    reader: Reader,
    /// One for the job's profiler, and one for the process's own if it has a statistics file to itself.
    translators: Vec<Translator>,
}

impl Process {
    /// Says whether more records are waiting.
    fn read(&mut self) -> bool {
        let has_more = self.reader.read(|record, first_launch_ns| {
            for translator in &mut self.translators {
                translator.feed.first_launch_ns = first_launch_ns;
                translator.take(&record);
            }
        });
        self.translators.iter_mut().for_each(Translator::pause);
        has_more
    }

    fn finish(self, job: &Target, has_ended: bool) {
        let (name, pid, missing) = (self.reader.name(), self.reader.pid(), self.reader.counts());
        if self.reader.is_damaged() {
            job.profiler.warn(format_args!(
                "the records of {name} (process {pid}) were damaged, and the later ones are lost"
            ));
        }
        if missing.dropped > 0 {
            job.profiler.warn(format_args!(
                "{name} (process {pid}) dropped {} launches, since `record` did not read them in time",
                missing.dropped
            ));
        }
        (self.translators.into_iter()).for_each(|it| it.finish(missing, has_ended));
    }
}

/// The processes that are being read.
pub struct Intake {
    job: Rc<Target>,
    namer: Rc<Namer>,
    follows_profiler_api: bool,
    processes: Vec<Process>,
}

impl Intake {
    pub fn new(job: Rc<Target>, namer: Rc<Namer>, follows_profiler_api: bool) -> Self {
        let processes = Vec::new();
        Self {
            job,
            namer,
            follows_profiler_api,
            processes,
        }
    }

    /// Opens the rings that are new. `own_target` may give a process a second profiler, by its id.
    pub fn admit(&mut self, mut own_target: impl FnMut(u32) -> Option<Rc<Target>>) {
        for path in self.job.directory.new_rings() {
            let reader = match Reader::open(&path) {
                Ok(reader) => reader,
                Err(error) => {
                    let problem = "a process is not recorded, since its ring cannot be read";
                    self.job.profiler.warn(format_args!("{problem}: {error}"));
                    continue;
                }
            };
            let (pid, name) = (reader.pid(), reader.name());
            let targets = [self.job.clone()].into_iter().chain(own_target(pid));
            let translator = |target| Translator {
                feed: Feed::new(target, pid, name),
                cuda: CudaSource::new(self.follows_profiler_api),
                vulkan: VulkanSource::new(self.namer.clone()),
            };
            let translators = targets.map(translator).collect();
            self.processes.push(Process {
                reader,
                translators,
            });
        }
    }

    /// Reads some of each ring, and says whether more is waiting.
    pub fn read(&mut self) -> bool {
        let mut is_behind = false;
        for mut process in std::mem::take(&mut self.processes) {
            (process.translators.iter()).for_each(|it| it.feed.target.follow_clock());
            let (is_alive, has_more) = (process.reader.is_alive(), process.read());
            is_behind |= has_more;
            match is_alive || has_more {
                true => self.processes.push(process),
                false => process.finish(&self.job, true),
            }
        }
        is_behind
    }

    /// The ids and names of the processes that may still append.
    pub fn living(&self) -> impl Iterator<Item = (u32, String)> {
        let readers = self.processes.iter().map(|process| &process.reader);
        let living = readers.filter(|reader| reader.is_alive());
        living.map(|reader| (reader.pid(), reader.name().to_owned()))
    }

    /// Reads what the rings hold now, and closes them.
    pub fn finish(self) {
        for mut process in self.processes {
            let has_ended = !process.reader.is_alive();
            // A process that lives on could keep this going for ever.
            (0..Reader::READS_PER_LAP)
                .take_while(|_| process.read())
                .count();
            process.finish(&self.job, has_ended);
        }
    }
}
