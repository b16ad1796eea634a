//! The profiler's side of a launch on a device: the filter, the counts, and the outputs.

use super::detailed::Role;
use super::kernel::{KernelData, Mode};
use super::zone::{Open, Zone, ZoneGuard};
use crate::event::{Clock, Counter, CounterValues, Facts, Interval, Loss, Track, Work};
use crate::tracy::{GpuTrack, Location};

/// A launch that counts as unfinished until it is recorded or lost.
#[derive(Clone, Copy)]
pub(crate) struct DeviceLaunch {
    kernel: &'static KernelData,
}

impl Zone<'_> {
    #[inline(always)]
    pub(crate) fn passes_filter(&self) -> bool {
        self.0.get().is_some_and(|data| {
            let kernel = data.kernel;
            !kernel.is_excluded
                && !kernel.is_region
                && kernel.engine.places.admits(data.facts.place)
        })
    }

    /// Counts one execution on a device, if Tracy has admitted it already and nothing needs its facts.
    #[inline(always)]
    pub(crate) fn submit_plain(&self) -> Option<DeviceLaunch> {
        let data = self.0.get()?;
        let (kernel, slot) = (data.kernel, data.kernel.engine.slot());
        let is_plain = kernel.mode == Mode::Plain
            || (kernel.mode == Mode::Timed && (data.facts.work.flops | data.facts.work.bytes) == 0);
        (is_plain && slot.take_admission()).then(|| {
            slot.lost(Loss::Unfinished).add(1);
            DeviceLaunch { kernel }
        })
    }

    /// Counts one execution on a device. `None` means that nothing wants its times. The facts come
    /// with it if anything needs them.
    pub(crate) fn submit(&self) -> Option<(DeviceLaunch, Option<Facts>)> {
        let data = self.0.get()?;
        let (kernel, engine) = (data.kernel, data.kernel.engine);
        let slot = engine.slot();
        if !self.passes_filter() {
            slot.filtered.add((!kernel.is_region).into());
            return None;
        }
        if !slot.would_admit(engine) && !engine.measures() {
            slot.lost(Loss::NoViewer).add(1);
            return None;
        }
        slot.lost(Loss::Unfinished).add(1);
        let needs_facts = engine.has_sinks()
            || (engine.keeps_statistics && (data.facts.work.flops | data.facts.work.bytes) != 0);
        Some((DeviceLaunch { kernel }, needs_facts.then_some(data.facts)))
    }

    /// Opens the host zone around the call that enqueues a launch.
    #[inline(always)]
    pub(crate) fn enter_enqueue(self) -> ZoneGuard {
        ZoneGuard::new(
            self.0
                .map(|data| Open::detailed(data.kernel, data.facts, data.text, Role::Enqueue)),
        )
    }
}

impl DeviceLaunch {
    #[inline(always)]
    pub(crate) fn location(self) -> Location {
        self.kernel.location
    }

    /// A number for its profiler, which is never 0.
    #[inline(always)]
    pub(crate) fn profiler_id(self) -> usize {
        std::ptr::from_ref(self.kernel.engine).addr()
    }

    pub(crate) fn has_sinks(self) -> bool {
        self.kernel.engine.has_sinks()
    }

    /// Records launches of this one's profiler, which has no sinks, once Tracy has taken them all.
    /// Each comes with its duration and its work.
    pub(crate) fn record_drawn(self, launches: impl ExactSizeIterator<Item = (Self, i64, Work)>) {
        let (engine, count) = (self.kernel.engine, launches.len() as i64);
        let slot = engine.slot();
        if engine.keeps_statistics {
            let mut statistics = slot.statistics.lock();
            for (Self { kernel }, duration_ns, work) in launches {
                super::engine::record_plain(
                    &mut statistics,
                    &kernel.info,
                    Clock::Device,
                    duration_ns as u64,
                    work,
                );
            }
        }
        slot.lost(Loss::Unfinished).add(-count);
        slot.recorded.add(count);
        slot.renew_admission(engine);
    }

    pub(crate) fn lose(self, loss: Loss) {
        let slot = self.kernel.engine.slot();
        slot.lost(Loss::Unfinished).add(-1);
        slot.lost(loss).add(1);
    }

    /// Sends the launch to every output. `gpu_track` is asked only if Tracy takes a zone now.
    #[inline(always)]
    pub(crate) fn record<'a>(
        self,
        (start_ns, end_ns): (i64, i64),
        facts: Option<&Facts>,
        invocations: Option<u64>,
        track: &Track,
        gpu_track: impl FnOnce() -> Option<&'a mut GpuTrack>,
    ) {
        let (kernel, engine) = (self.kernel, self.kernel.engine);
        let slot = engine.slot();
        let admitted = slot.admit(engine);
        let gpu_track = admitted.then(gpu_track).flatten();
        let in_tracy = gpu_track
            .map(|track| track.emit(kernel.location, start_ns, end_ns))
            .is_some();

        let mut counted;
        let mut counters = CounterValues::NONE;
        if let Some(invocations) = invocations {
            engine.mark_sampled(Counter::Invocations);
            counted = CounterValues::default();
            counted.set(Counter::Invocations, invocations);
            counters = &counted;
            if in_tracy {
                kernel.location.plot(Counter::Invocations, invocations);
            }
        }
        let in_sink = engine.measures() && {
            let facts = &facts.copied().unwrap_or_default();
            let (start_ns, duration_ns) = (start_ns as u64, (end_ns - start_ns) as u64);
            let (kernel, clock) = (&kernel.info, Clock::Device);
            engine.deliver(
                slot,
                &Interval(crate::event::Event {
                    kernel,
                    clock,
                    track,
                    start_ns,
                    duration_ns,
                    facts,
                    counters,
                    region: None,
                    own_ns: duration_ns,
                    launch_id: 0,
                    text: "",
                }),
            )
        };
        slot.lost(Loss::Unfinished).add(-1);
        slot.settle(
            in_tracy,
            in_sink,
            if admitted {
                Loss::NoTrack
            } else {
                Loss::NoViewer
            },
        );
    }
}
