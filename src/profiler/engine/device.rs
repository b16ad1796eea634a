//! A launch on a device, from its submission to its event. A `Timeline` supplies the times.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::host::{self, Entered};
use super::kernel_data::{KernelData, Role};
use super::ledger::Count;
use super::listeners::{CLOSED, TIMES, TRACE};
use super::stack;
use crate::event::{Clock, Counter, CounterValues, Details, Event, Facts, Loss, Region, Track};
use crate::sink::tracy::{GpuTrack, Pass};

/// A launch that counts as unfinished until it is recorded or lost.
#[derive(Clone, Copy)]
pub(crate) struct DeviceLaunch {
    kernel: &'static KernelData,
    region: Option<&'static Region>,
    /// Ties it to a host zone in the trace, or is 0.
    id: u64,
    facts: Facts,
}

/// One lane of a queue, in every output.
pub(crate) struct DeviceTrack {
    track: Track,
    /// Tracy's tracks are scarce, so one is taken with the first zone that it gets.
    in_tracy: Option<GpuTrack>,
}

/// What a timeline found out about a launch.
pub(crate) struct Measured {
    /// On the host's clock.
    pub(crate) times_ns: Range<u64>,
    /// How much of that time the queue was not busy with an earlier launch.
    pub(crate) own_ns: u64,
    /// Whether the device's clock gave its position, and not only its duration.
    pub(crate) is_aligned: bool,
    /// Whether it overlaps nothing on its track.
    pub(crate) has_room: bool,
    pub(crate) invocations: Option<u64>,
}

impl KernelData {
    /// Whether a launch would be timed, if there were no pause.
    #[inline]
    pub(crate) fn wants(&self, details: &Details<'_>) -> bool {
        let listening = self.recorder.listeners.get();
        self.role == Role::Launch && self.passes_filter(listening, &details.facts.place)
    }

    /// Counts one execution on a device. `None` means that nothing wants its times.
    #[inline]
    pub(crate) fn submit(&'static self, details: &Details<'_>) -> Option<DeviceLaunch> {
        let (recorder, ledger) = (self.recorder, self.recorder.ledger());
        let listening = recorder.listeners.get();
        if listening.any(CLOSED) || !self.wants(details) {
            if self.role == Role::Launch {
                ledger.count(Count::Filtered);
            }
            return None;
        }
        let mut launch = DeviceLaunch {
            kernel: self,
            region: details.region,
            id: 0,
            facts: details.facts,
        };
        if listening.any(TIMES) {
            stack::with(|stack, _| {
                stack.wake_regions(recorder);
                launch.region = launch.region.or_else(|| stack.open_region(recorder));
            });
            launch.tie_to_host_zone();
        } else if let Err(loss) = recorder
            .tracy
            .map_or(Err(Loss::NoViewer), |it| it.would_admit())
        {
            recorder.follow_gap(listening, true);
            ledger.lose(loss);
            return None;
        }
        ledger.lose(Loss::Unfinished);
        Some(launch)
    }

    /// Opens the host zone around the call that enqueues a launch.
    #[inline]
    pub(crate) fn enter_enqueue(&'static self, details: &Details<'_>) -> Entered {
        match self.role {
            Role::Launch => host::enter(self, details, Role::Enqueue),
            _ => Entered::default(),
        }
    }
}

impl DeviceLaunch {
    /// Has the trace draw an arrow from the innermost open zone. Gives the time at which that began.
    #[inline]
    pub(crate) fn tie_to_host_zone(&mut self) -> Option<u64> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let recorder = self.kernel.recorder;
        if !recorder.listeners.get().any(TRACE) {
            return None;
        }
        stack::with(|stack, _| {
            let zone = stack.innermost(recorder)?;
            if zone.launch_id == 0 {
                zone.launch_id = NEXT_ID.fetch_add(1, Relaxed);
            }
            self.id = zone.launch_id;
            zone.start_ns
        })?
    }

    pub(crate) fn lose(&self, loss: Loss) {
        let ledger = self.kernel.recorder.ledger();
        ledger.take_back(Loss::Unfinished);
        ledger.lose(loss);
    }

    /// Sends the launch to every output.
    #[inline]
    pub(crate) fn record(&self, track: &mut DeviceTrack, measured: &Measured) {
        let (recorder, ledger) = (self.kernel.recorder, self.kernel.recorder.ledger());
        let listening = recorder.listeners.get();
        let pass = recorder.ask_tracy(listening);
        let in_tracy = pass.and_then(|pass| self.draw(pass, track, measured).ok_or(Loss::NoTrack));
        let counted = (measured.invocations).map(|count| self.count_invocations(count, in_tracy));
        let event = Event {
            kernel: &self.kernel.info,
            region: self.region,
            facts: &self.facts,
            track: &track.track,
            clock: Clock::Device,
            start_ns: measured.times_ns.start,
            duration_ns: measured.times_ns.end - measured.times_ns.start,
            own_ns: measured.own_ns,
            launch_id: self.id,
            text: "",
            counters: counted.as_ref().unwrap_or(CounterValues::NONE),
        };
        let is_taken = listening.any(TIMES) && recorder.deliver(ledger, &event);
        ledger.take_back(Loss::Unfinished);
        recorder.settle(ledger, in_tracy, is_taken);
        if !measured.is_aligned && (is_taken || in_tracy.is_ok()) {
            ledger.count(Count::Unaligned);
        }
    }

    #[inline]
    fn draw(&self, pass: Pass, track: &mut DeviceTrack, measured: &Measured) -> Option<()> {
        let location = *self.kernel.location.get().filter(|_| measured.has_room)?;
        if track.in_tracy.is_none() {
            let tracy = self.kernel.recorder.tracy?;
            track.in_tracy = tracy.gpu_track(&pass, &track.track, measured.times_ns.start);
        }
        let times = measured.times_ns.clone();
        (track.in_tracy.as_mut()?).send(pass, location, &self.facts.shape, times);
        Some(())
    }

    fn count_invocations(&self, count: u64, in_tracy: Result<(), Loss>) -> CounterValues {
        let recorder = self.kernel.recorder;
        recorder.counters.mark_read(Counter::Invocations);
        if let (Ok(()), Some(&location)) = (in_tracy, self.kernel.location.get())
            && let Some(pass) = recorder.tracy.and_then(|tracy| tracy.admit().ok())
        {
            pass.plot_counter(location, Counter::Invocations, count);
        }
        let mut values = CounterValues::default();
        values.set(Counter::Invocations, count);
        values
    }
}

impl DeviceTrack {
    pub(crate) fn new(track: Track) -> Self {
        let in_tracy = None;
        Self { track, in_tracy }
    }
}
