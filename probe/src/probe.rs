//! One process's connection to `record`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::directory::{Directory, Mark, Settings};
use crate::guard;
use crate::process::{self, PerProcess};
use crate::record::Record;
use crate::ring::Writer;

/// How many records wait for the first launch, before they get a ring without one.
const MAX_EARLY: usize = 4096;

static PROBE: PerProcess<Option<Probe>> = PerProcess::new();

/// Appends this process's records to its ring.
///
/// A forked child has a probe of its own, so call [`get`](Self::get) in each hook, and keep the
/// result only in a [`PerProcess`].
#[derive(Debug)]
pub struct Probe {
    directory: Directory,
    settings: Settings,
    output: Mutex<Output>,
}

#[derive(Debug, Default)]
struct Output {
    /// Many processes load a driver and launch nothing. They get no ring, and their records stay here.
    early: Vec<Vec<u8>>,
    ring: Option<Writer>,
    has_launched: bool,
    /// Whether a ring was needed, and could not be made.
    has_failed: bool,
    /// The record that is being appended.
    encoded: Vec<u8>,
}

impl Probe {
    /// The probe, if a `record` started this process and still runs. The first call waits until that
    /// is ready, so make it before the program can launch anything.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        PROBE.get_or_init(Self::start).as_ref()
    }

    fn start() -> Option<Self> {
        guard::report_panics();
        let directory = Directory::inherited()?;
        let (settings, start) = (directory.settings()?, Instant::now());
        while !directory.is_abandoned() {
            if !directory.is_starting() || start.elapsed() > settings.start_limit {
                return Some(Self {
                    directory,
                    settings,
                    output: Mutex::default(),
                });
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        None
    }

    /// The place for code, marks and messages.
    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    /// What `record` asks for.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Counts launches that are about to be handed to a device. Those that no later record
    /// [accounts for](Record::launches) are unfinished.
    pub fn announce(&self, launches: u64) {
        let output = &mut *self.output.lock();
        if !std::mem::replace(&mut output.has_launched, true) {
            self.directory.mark(Mark::Launch);
            self.open_ring(output);
        }
        if let Some(ring) = &mut output.ring {
            ring.announce(launches);
        }
    }

    /// Appends a record. If the ring is full, this waits a moment, and then drops the record and
    /// counts its launches.
    pub fn append(&self, record: &Record) {
        let output = &mut *self.output.lock();
        output.encoded.clear();
        let encoded = postcard::to_extend(record, std::mem::take(&mut output.encoded));
        output.encoded = encoded.expect("a vector takes any record");
        let Some(ring) = &mut output.ring else {
            if output.early.len() < MAX_EARLY {
                output.early.push(output.encoded.clone());
                if output.early.len() == MAX_EARLY || record.launches() > 0 {
                    self.open_ring(output);
                }
            }
            return;
        };
        let is_abandoned = || self.directory.is_abandoned();
        if !ring.append(&output.encoded, record.is_definition(), is_abandoned) {
            ring.count_dropped(record.launches());
        }
    }

    /// The id of the calling thread, for a [`Call`](crate::record::Call).
    #[inline]
    pub fn thread(&self) -> u32 {
        thread_local! {
            /// The thread's id, with the generation of the process in which it had that id.
            static KNOWN: Cell<Option<(u32, u32)>> = const { Cell::new(None) };
        }
        match KNOWN.get() {
            Some((generation, id)) if generation == process::generation() => id,
            _ => {
                let (id, name) = (process::thread_id(), rustix::thread::name());
                let name = name.as_deref().unwrap_or_default().to_string_lossy();
                self.append(&Record::Thread { id, name: &name });
                KNOWN.set(Some((process::generation(), id)));
                id
            }
        }
    }

    /// Whether records can still reach `record`. Once they cannot, hooks should leave new work alone.
    ///
    /// A `record` that was killed is missed only when the ring has filled.
    pub fn is_heard(&self) -> bool {
        let output = self.output.lock();
        !output.has_failed && !output.ring.as_ref().is_some_and(Writer::is_closed)
    }

    #[cold]
    fn open_ring(&self, output: &mut Output) {
        if output.ring.is_some() || output.has_failed {
            return;
        }
        match Writer::create(&self.directory.ring_path()) {
            Ok(mut ring) => {
                for record in std::mem::take(&mut output.early) {
                    ring.append(&record, true, || self.directory.is_abandoned());
                }
                output.ring = Some(ring);
            }
            Err(error) => {
                let (name, pid) = (process::name(), std::process::id());
                self.directory.note(format_args!(
                    "{name} (process {pid}) is not recorded, since it cannot make its ring in {}: \
                     {error}",
                    self.directory.path().display()
                ));
                output.has_failed = true;
            }
        }
    }
}
