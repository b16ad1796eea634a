//! A launch on a device, from its submission to its event. A `Timeline` supplies the times.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::host::{self, Entered};
use super::kernel_data::{KernelData, Role};
use super::ledger::Count;
use super::listeners::{CLOSED, TIMES, TRACE};
use super::recorder::Recorder;
use super::stack;
use crate::event::{Clock, Counter, CounterValues, Details, Event, Facts, Loss, Region, Track};
use crate::sink::tracy::{GpuTrack, Location, Pass, Tracy};

/// A launch that counts as unfinished until it is recorded or lost.
#[derive(Clone, Copy)]
pub(crate) struct DeviceLaunch {
    kernel: &'static KernelData,
    region: Option<&'static Region>,
    /// Ties it to a host zone in the trace, or is 0.
    id: u64,
    facts: Facts,
}

/// What the launches of one profiler that a thread hands to a device together have in common.
#[derive(Clone, Copy)]
pub(crate) struct Submission {
    /// For those that have none of their own.
    region: Option<&'static Region>,
    id: u64,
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

    /// Like [`wants`](Self::wants), and counts a launch that is not wanted.
    #[inline]
    pub(crate) fn admits(&self, details: &Details<'_>) -> bool {
        let is_wanted = self.wants(details);
        if !is_wanted && self.role == Role::Launch {
            self.recorder.ledger().count(Count::Filtered);
        }
        is_wanted
    }

    /// Forgets a launch that a [`Submission`] counted, and that has been counted in another way since.
    #[cfg(feature = "vulkan")]
    pub(crate) fn withdraw_launch(&self) {
        self.recorder.ledger().take_back(Loss::Unfinished);
    }

    /// Opens the host zone around the call that enqueues a launch.
    #[inline]
    pub(crate) fn enter_enqueue(&'static self, details: &Details<'_>) -> Entered {
        match self.role {
            Role::Launch => host::enter_as(self, *details, Role::Enqueue),
            _ => Entered::default(),
        }
    }
}

impl Submission {
    /// Counts `launches` as unfinished. `None` means that they are left out, or that no output would
    /// take them, and they are counted as that.
    pub(crate) fn begin(recorder: &'static Recorder, launches: u64) -> Option<Self> {
        let (listening, ledger) = (recorder.listeners.get(), recorder.ledger());
        if listening.any(CLOSED) {
            ledger.count_many(Count::Filtered, launches);
            return None;
        }
        let (mut region, mut id) = (None, 0);
        if listening.any(TIMES) {
            region = stack::with(|stack, _| stack.region_for_launch(recorder)).flatten();
            id = arrow_from_open_zone(recorder).map_or(0, |(id, _)| id);
        } else if let Err(loss) = (recorder.tracy).map_or(Err(Loss::NoViewer), Tracy::would_admit) {
            recorder.follow_gap(listening, true);
            ledger.lose_many(loss, launches);
            return None;
        }
        ledger.lose_many(Loss::Unfinished, launches);
        Some(Self { region, id })
    }

    /// One of its launches. This is inlined, so that the facts are written once, where the caller keeps it.
    #[inline(always)]
    pub(crate) fn launch(self, kernel: &'static KernelData, details: &Details<'_>) -> DeviceLaunch {
        DeviceLaunch {
            kernel,
            region: details.region.or(self.region),
            id: self.id,
            facts: details.facts,
        }
    }
}

/// The id with which the trace draws an arrow from the innermost open zone, and the time at which that
/// began.
#[inline]
fn arrow_from_open_zone(recorder: &Recorder) -> Option<(u64, u64)> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    if !recorder.listeners.get().any(TRACE) {
        return None;
    }
    stack::with(|stack, _| {
        let zone = stack.innermost(recorder)?;
        if zone.launch_id == 0 {
            zone.launch_id = NEXT_ID.fetch_add(1, Relaxed);
        }
        Some((zone.launch_id, zone.start_ns?))
    })?
}

impl DeviceLaunch {
    /// Has its arrow come from a zone that was opened after its submission. Gives that zone's start.
    pub(crate) fn tie_to_open_zone(&mut self) -> Option<u64> {
        let (id, start_ns) = arrow_from_open_zone(self.kernel.recorder)?;
        self.id = id;
        Some(start_ns)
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
        let pass = self.kernel.ask_tracy(listening);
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
            counters: counted.as_ref(),
        };
        let is_taken = listening.any(TIMES) && recorder.deliver(ledger, &event);
        ledger.take_back(Loss::Unfinished);
        recorder.settle(ledger, in_tracy, is_taken);
        if !measured.is_aligned && (is_taken || in_tracy.is_ok()) {
            ledger.count(Count::Unaligned);
        }
    }

    #[inline]
    fn draw(
        &self,
        (pass, location): (Pass, Location),
        track: &mut DeviceTrack,
        measured: &Measured,
    ) -> Option<()> {
        if !measured.has_room {
            return None;
        }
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
            && let Some(pass) = recorder.tracy_pass()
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
