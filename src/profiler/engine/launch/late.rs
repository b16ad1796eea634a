//! Intervals whose times were measured elsewhere, and become known after they have ended.

use std::num::NonZeroU64;
use std::ops::Range;

use super::kernel_data::{KernelData, Role};
use super::ledger::Count;
use super::listeners::{SINKS, STATISTICS, TIMES, TRACE};
use super::recorder::Recorder;
use super::submission::SubmissionData;
use crate::event::{
    Clock, Counter, CounterValues, Details, Event, Facts, Form, Interval, KernelInfo, Lane, Loss,
    Region, Shape,
};
use crate::sink::tracy::{GpuTrack, Location, Pass, RegionRow, Tracy};

/// A launch or a host call, with all that is known of it but its times.
#[derive(Clone, Copy)]
pub(crate) struct Late {
    kernel: &'static KernelData,
    facts: Facts,
    /// Whether its regions were recorded with it, so that a command buffer visits them anew each time it runs.
    has_own_regions: bool,
    pub(crate) submission: SubmissionData,
}

/// A lane, with its counterpart in Tracy.
pub(crate) struct LateLane {
    lane: Lane,
    /// Tracy's tracks are scarce, so one is taken with the first zone that it gets.
    in_tracy: Option<GpuTrack>,
}

/// The times of a late interval, and what was measured with them.
pub(crate) struct Measured<'a> {
    pub(crate) clock: Clock,
    /// On the host's clock.
    pub(crate) times_ns: Range<u64>,
    /// The part of that time in which its track ran no launch that was recorded before it.
    pub(crate) own_ns: u64,
    /// Whether the device's clock gave its position, and not only its duration.
    pub(crate) is_aligned: bool,
    /// Whether it follows all else on its lane, as Tracy requires.
    pub(crate) is_in_order: bool,
    /// Whether Tracy shows its workgroups as its shape, if it has no other.
    pub(crate) draws_workgroups: bool,
    pub(crate) invocations: Option<u64>,
    pub(crate) text: &'a str,
}

impl Late {
    /// This is inlined, so that the facts are written once, where the caller keeps them.
    #[inline(always)]
    pub(crate) fn new(
        kernel: &'static KernelData,
        details: &Details<'_>,
        submission: SubmissionData,
    ) -> Self {
        let mut submission = submission.for_kernel(kernel);
        if details.region.is_some() {
            (submission.region, submission.visits) = (details.region, details.visits);
        }
        let facts = details.facts;
        Self {
            kernel,
            facts,
            has_own_regions: details.region.is_some(),
            submission,
        }
    }

    #[inline]
    fn recorder(&self) -> &'static Recorder {
        self.kernel.recorder
    }

    /// Whether it is of a kernel. A region or a call that is given as a launch is passed over.
    pub(crate) fn is_launch(&self) -> bool {
        self.kernel.role == Role::Launch
    }

    /// Whether the filter lets the launch in. Pauses are another matter.
    #[inline]
    pub(crate) fn passes_filter(&self) -> bool {
        self.kernel.wants(&self.facts.place)
    }

    /// A launch that counts as unfinished, until [`arrive`](Self::arrive) is called. `None` means that
    /// its times are not needed, and that it has been counted as left out or as lost instead.
    #[inline(always)]
    pub(crate) fn expected(
        kernel: &'static KernelData,
        details: &Details<'_>,
        submission: SubmissionData,
    ) -> Option<Self> {
        let submission = submission.for_kernel(kernel);
        let (recorder, ledger) = (kernel.recorder, kernel.recorder.ledger());
        if submission.is_paused {
            ledger.count(Count::Filtered);
            return None;
        }
        if !recorder.listeners.get().any(TIMES)
            && let Err(loss) = (recorder.tracy).map_or(Err(Loss::NoViewer), Tracy::would_admit)
        {
            recorder.follow_gap(true);
            ledger.lose(loss);
            return None;
        }
        ledger.lose(Loss::Unfinished);
        Some(Self::new(kernel, details, submission))
    }

    /// Stops counting the launch as unfinished. It must be recorded or lost next.
    #[inline]
    pub(crate) fn arrive(&self) {
        self.recorder().ledger().take_back(Loss::Unfinished);
    }

    /// Counts an expected launch as lost to `loss`.
    pub(crate) fn abandon(&self, loss: Loss) {
        self.arrive();
        self.recorder().ledger().lose(loss);
    }

    /// Counts a launch that was not expected as lost, or as filtered if it would have been left out.
    pub(crate) fn lose_if_wanted(&self, loss: Loss) {
        match self.is_launch() {
            false => {}
            true if self.submission.is_paused || !self.passes_filter() => self.leave_out(),
            true => self.recorder().ledger().lose(loss),
        }
    }

    /// Counts a launch that the filter or a pause leaves out.
    pub(crate) fn leave_out(&self) {
        self.recorder().ledger().count(Count::Filtered);
    }

    /// Adds a launch that the filter leaves out to the busy time of its queue, but gives it no row.
    pub(crate) fn record_as_busy(&self, lane: &LateLane, measured: &Measured<'_>) {
        let recorder = self.recorder();
        if let Some(queue) = &lane.lane.queue
            && recorder.listeners.get().any(STATISTICS)
        {
            let mut statistics = recorder.ledger().statistics.lock();
            statistics.record_busy(&queue.name, measured.times_ns.clone(), measured.own_ns);
        }
        self.show_unlisted(lane, measured);
    }

    fn show_unlisted(&self, lane: &LateLane, measured: &Measured<'_>) {
        let recorder = self.recorder();
        if recorder.listeners.get().any(SINKS) {
            let interval = Interval(self.event(lane, measured));
            let warn = |warning| recorder.warnings.add(warning);
            recorder.outlets.call(|sink| sink.unlisted(&interval), warn);
        }
    }

    /// Sends a launch to every output, and counts it. One that Tracy gets also goes into `regions`.
    #[inline]
    pub(crate) fn record_launch(
        &self,
        lane: &mut LateLane,
        regions: Option<&mut RegionRow>,
        measured: &Measured<'_>,
    ) {
        let (recorder, ledger) = (self.recorder(), self.recorder().ledger());
        let pass = self.kernel.ask_tracy();
        let in_tracy = pass.and_then(|pass| self.draw(pass, lane, measured).ok_or(Loss::NoTrack));
        if let (Ok(()), Some(regions), Some(tracy)) = (in_tracy, regions, recorder.tracy) {
            let command = self.facts.place.command().filter(|_| self.has_own_regions);
            let inside = (self.submission.region, self.submission.visits);
            regions.add(tracy, inside, command, measured.times_ns.clone());
        }
        let counted = (measured.invocations).map(|count| self.count_invocations(count, in_tracy));
        let event = Event {
            counters: counted.as_ref(),
            ..self.event(lane, measured)
        };
        let is_taken = recorder.deliver(ledger, &event);
        recorder.settle(ledger, in_tracy, is_taken);
        if !measured.is_aligned && (is_taken || in_tracy.is_ok()) {
            ledger.count(Count::Unaligned);
        }
    }

    /// Sends a host call to the trace.
    pub(crate) fn record_call(&self, lane: &LateLane, measured: &Measured<'_>) {
        let recorder = self.recorder();
        if recorder.listeners.get().any(TRACE) {
            let event = self.event(lane, measured);
            (recorder.ledger()).add_to_trace(|chunk| chunk.add_event(&event));
        }
        self.show_unlisted(lane, measured);
    }

    #[inline]
    fn event<'a>(&'a self, lane: &'a LateLane, measured: &Measured<'a>) -> Event<'a> {
        Event {
            call: self.submission.call,
            called_ns: NonZeroU64::new(self.submission.at_ns)
                .filter(|_| self.submission.is_after_call),
            ..measured.event(&self.kernel.info, self.submission.region, &self.facts, lane)
        }
    }

    #[inline]
    fn draw(
        &self,
        (pass, location): (Pass, Location),
        lane: &mut LateLane,
        measured: &Measured<'_>,
    ) -> Option<()> {
        if !measured.is_in_order {
            return None;
        }
        if lane.in_tracy.is_none() {
            let tracy = self.recorder().tracy?;
            lane.in_tracy = tracy.gpu_track(&pass, &lane.lane, measured.times_ns.start);
        }
        let times = measured.times_ns.clone();
        let shape = match self.facts.workgroups {
            Some(count) if measured.draws_workgroups && self.facts.shape.is_empty() => {
                &Shape::new(&count.map(|extent| extent as usize))
            }
            _ => &self.facts.shape,
        };
        (lane.in_tracy.as_mut()?).send(pass, location, shape, times);
        Some(())
    }

    fn count_invocations(&self, count: u64, in_tracy: Result<(), Loss>) -> CounterValues {
        let recorder = self.recorder();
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

impl<'a> Measured<'a> {
    /// An interval at its true place, with nothing else measured.
    #[inline]
    pub(crate) fn new(clock: Clock, times_ns: Range<u64>, own_ns: u64) -> Self {
        Self {
            clock,
            times_ns,
            own_ns,
            is_aligned: true,
            is_in_order: false,
            draws_workgroups: false,
            invocations: None,
            text: "",
        }
    }

    #[inline]
    fn event(
        &self,
        kernel: &'static KernelInfo,
        region: Option<&'static Region>,
        facts: &'a Facts,
        lane: &'a LateLane,
    ) -> Event<'a> {
        Event {
            kernel,
            form: Form::Nested,
            region,
            facts,
            lane: &lane.lane,
            clock: self.clock,
            start_ns: self.times_ns.start,
            duration_ns: self.times_ns.end - self.times_ns.start,
            own_ns: self.own_ns,
            call: 0,
            called_ns: None,
            text: self.text,
            counters: None,
        }
    }
}

impl SubmissionData {
    /// Sends a visit to its innermost region to the statistics, the trace and the sinks.
    pub(crate) fn record_visit(&self, shape: Shape, lane: &LateLane, measured: &Measured<'_>) {
        if let Some(region) = self.visited() {
            let facts = Facts {
                shape,
                ..Facts::default()
            };
            let event = measured.event(region.info, Some(region), &facts, lane);
            self.recorder.deliver(self.recorder.ledger(), &event);
        }
    }
}

impl LateLane {
    pub(crate) fn new(lane: Lane) -> Self {
        let in_tracy = None;
        Self { lane, in_tracy }
    }
}
