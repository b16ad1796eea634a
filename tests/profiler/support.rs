//! What these tests share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kernelscope::device::Timeline;
use kernelscope::executable::{Executable, Export};
use kernelscope::sink::{Interval, Sink};
use kernelscope::{Options, Profiler, Zone};
use parking_lot::Mutex;
use testkit::Scenario;

/// A scenario with a server, where Tracy is built.
pub fn scenario() -> Scenario {
    Scenario::new().with_server(cfg!(feature = "profile"))
}

/// A profiler that follows the scenario's variables, and so waits for its server.
pub fn profiler(options: Options) -> Profiler {
    Profiler::new(options.with_env()).unwrap()
}

/// An executable with one kernel, at `line` of an embedded file.
pub fn one_kernel(name: &str, path: &str, line: u32, text: &str) -> Executable {
    Executable::builder()
        .source(path, text)
        .export(Export::new(name).at(path, line))
        .build()
}

#[cfg(feature = "profile")]
pub fn fixture(name: &str) -> Executable {
    let path = format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    Executable::parse(&std::fs::read(path).unwrap()).unwrap()
}

/// The scenario's time limit ends this if the connection never changes.
#[cfg(feature = "profile")]
pub fn wait_until_connected(connected: bool) {
    while tracy_client::Client::is_connected() != connected {
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub name: String,
    pub track: String,
    pub start: i64,
    pub duration: i64,
}

/// A sink that keeps what it is given.
#[derive(Default)]
pub struct Collector(Mutex<Vec<Seen>>);

impl Collector {
    pub fn with_profiler(options: Options) -> (Arc<Self>, Profiler) {
        let collector = Arc::<Self>::default();
        (Arc::clone(&collector), profiler(options.sink(collector)))
    }

    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.0.lock())
    }
}

impl Sink for Collector {
    fn interval(&self, interval: &Interval<'_>) -> std::io::Result<()> {
        self.0.lock().push(Seen {
            name: interval.name().to_owned(),
            track: interval.track().to_owned(),
            start: interval.start().as_nanos() as i64,
            duration: interval.duration().as_nanos() as i64,
        });
        Ok(())
    }
}

/// A device with an exact 1 ns clock, whose time passes only when told. It runs ahead of real time,
/// so a timeline takes each of its readings for the present.
pub struct SimulatedDevice {
    pub timeline: Timeline,
    origin: Instant,
    pub now: u64,
}

impl SimulatedDevice {
    /// The counter's value at the device's time 0.
    const FIRST_TICK: u64 = 1 << 60;

    pub fn new(timeline: Timeline) -> Self {
        let mut device = Self {
            timeline,
            origin: Instant::now() + Duration::from_secs(1000),
            now: 0,
        };
        device.advance(0);
        device
    }

    pub fn named(name: &str, profiler: &Profiler) -> Self {
        Self::new(Timeline::builder(name).build(profiler).unwrap())
    }

    pub fn ticks(ns: u64) -> u64 {
        Self::FIRST_TICK + ns
    }

    pub fn advance(&mut self, ns: u64) {
        self.now += ns;
        self.timeline.calibrate(
            Self::ticks(self.now),
            self.origin + Duration::from_nanos(self.now),
        );
    }

    /// Launches a kernel now, and lets it run for `ns`.
    pub fn run<'a>(&mut self, zone: impl Into<Zone<'a>>, ns: u64) {
        let (launch, start) = (self.timeline.submit(zone), self.now);
        self.advance(ns);
        if let Some(launch) = launch {
            self.timeline
                .complete(launch, Self::ticks(start), Self::ticks(self.now));
            self.timeline.flush();
        }
    }
}
