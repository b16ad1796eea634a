//! A host zone with everything: a filter by place, text, counters and sinks.

use std::fmt::{self, Write};
use std::sync::Arc;

use super::counters::{Reading, Sampler};
use super::engine::Engine;
use super::kernel::KernelData;
use super::slot::Slot;

use crate::clock;
use crate::event::{Clock, Facts, Interval, Loss, Track, Work};
use crate::text::clip;
use crate::tracy::{HostZone, MAX_TEXT};

/// What a host zone stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The kernel itself.
    Kernel,
    /// The call that hands a kernel to a device. The launch is counted, and works, over there.
    Enqueue,
}

/// What belongs to the thread that holds a slot.
struct Tools {
    track: Track,
    sampler: Sampler,
}

/// Memory that a thread's zones use again and again, so that they allocate nothing.
#[derive(Default)]
pub(super) struct Scratch {
    tools: Option<Arc<Tools>>,
    /// Boxed, so that a guard stays small enough for registers.
    #[expect(clippy::vec_box)]
    spare: Vec<Box<State>>,
}

pub(super) struct State {
    tools: Arc<Tools>,
    slot: &'static Slot,
    kernel: &'static KernelData,
    facts: Facts,
    is_counted: bool,
    start_ns: Option<i64>,
    text: String,
    readings: Vec<Option<Reading>>,
}

#[inline(never)]
pub(super) fn open(
    kernel: &'static KernelData,
    facts: &Facts,
    text: Option<&dyn fmt::Display>,
    role: Role,
) -> (Option<HostZone>, Option<Box<State>>) {
    let engine = kernel.engine;
    let slot = engine.slot();
    let is_counted = role == Role::Kernel && !kernel.is_region;
    if is_counted && !engine.places.admits(facts.place) {
        slot.filtered.add(1);
        return (None, None);
    }
    let (in_tracy, measures) = (slot.admit(engine), !kernel.is_region && engine.measures());
    if !in_tracy && !measures {
        slot.lost(Loss::NoViewer).add(is_counted.into());
        return (None, None);
    }

    let mut state = take_state(slot, kernel);
    state.is_counted = is_counted;
    state.facts = *facts;
    if role == Role::Enqueue {
        state.facts.work = Work::default();
    }
    state.text.clear();
    if let Some(text) = text.filter(|_| in_tracy) {
        // An error means that the text is too long, or that its `Display` gave up.
        let _ = write!(Clipped(&mut state.text), "{text}");
    }
    let zone = in_tracy.then(|| kernel.location.begin());
    if let Some(zone) = &zone {
        if kernel.location.is_overflow() {
            zone.rename(&kernel.info.name);
        }
        zone.add_text(&kernel.tag);
        zone.add_text(&state.text);
    }
    if !kernel.is_region {
        state.tools.sampler.begin(&mut state.readings);
    }
    state.start_ns = measures.then(clock::now_ns);
    (zone, Some(state))
}

#[inline(never)]
pub(super) fn close(zone: Option<HostZone>, mut state: Box<State>) {
    let State { kernel, slot, .. } = *state;
    let engine = kernel.engine;
    let times = state
        .start_ns
        .map(|start| (start as u64, (clock::now_ns() - start) as u64));

    let mut counters = Default::default();
    if engine.counters.has_cpu() && !kernel.is_region {
        state.tools.sampler.end(&mut state.readings);
        state.text.clear();
        let complete;
        (counters, complete) = engine.counters.describe(&state.readings, &mut state.text);
        counters
            .iter()
            .for_each(|(counter, _)| engine.mark_sampled(counter));
        slot.uncounted.add((!complete).into());
        if let Some(zone) = &zone {
            zone.add_text(&state.text);
        }
    }
    let in_tracy = zone.map(drop).is_some();

    let in_sink = times.is_some_and(|(start_ns, duration_ns)| {
        let (track, facts, counters) = (&state.tools.track, &state.facts, &counters);
        let (kernel, clock) = (&kernel.info, Clock::Host);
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
    });
    if state.is_counted {
        slot.settle(in_tracy, in_sink, Loss::NoViewer);
    }
    slot.scratch.lock().spare.push(state);
}

fn take_state(slot: &'static Slot, kernel: &'static KernelData) -> Box<State> {
    let mut scratch = slot.scratch.lock();
    if let Some(mut state) = scratch.spare.pop() {
        state.kernel = kernel;
        return state;
    }
    Box::new(State {
        tools: Arc::clone(
            scratch
                .tools
                .get_or_insert_with(|| Arc::new(Tools::new(kernel.engine))),
        ),
        slot,
        kernel,
        facts: Facts::default(),
        is_counted: false,
        start_ns: None,
        text: String::with_capacity(MAX_TEXT),
        readings: Vec::new(),
    })
}

impl Tools {
    fn new(engine: &Engine) -> Self {
        let name = std::thread::current().name().map(str::to_owned);
        let sampler = engine.counters.open().unwrap_or_else(|error| {
            engine
                .warnings
                .add(format_args!("a thread cannot open its counters: {error}"));
            Sampler::default()
        });
        Self {
            track: Track::new(|id| name.unwrap_or_else(|| format!("thread {id}")), None),
            sampler,
        }
    }
}

/// Stops the formatting once a zone's text is full.
struct Clipped<'a>(&'a mut String);

impl Write for Clipped<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let kept = clip(text, MAX_TEXT - self.0.len());
        self.0.push_str(kept);
        if kept.len() == text.len() {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}
