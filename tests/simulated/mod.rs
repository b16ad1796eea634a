//! A device whose times are made up, which several test programs share.

use std::time::{Duration, Instant};

use kernelscope::device::{Launch, Timeline};
use kernelscope::{Profiler, Zone};

/// A device with an exact 1 ns clock, whose time passes only when told. The host's clock, as its
/// timeline sees it, keeps step.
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
        let now = self.origin + Duration::from_nanos(self.now);
        self.timeline.set_host_clock(now);
        self.timeline.calibrate(Self::ticks(self.now), now);
    }

    /// Launches a kernel now, and lets it run for `ns`.
    pub fn run<'a>(&mut self, zone: impl Into<Zone<'a>>, ns: u64) {
        match self.timeline.submit(zone) {
            Some(launch) => self.finish([(launch, 0, ns)]),
            None => self.advance(ns),
        }
    }

    /// Lets each launch run between two times, which count from now.
    pub fn finish(&mut self, launches: impl IntoIterator<Item = (Launch, u64, u64)>) {
        let zero = self.now;
        for (launch, start, end) in launches {
            self.advance((zero + end).saturating_sub(self.now));
            self.timeline
                .complete(launch, Self::ticks(zero + start), Self::ticks(zero + end));
        }
        self.timeline.flush();
    }
}
