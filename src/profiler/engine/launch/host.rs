//! A zone on the host, from its beginning to its event.

use std::num::NonZeroU64;

use super::kernel_data::{KernelData, Role};
use super::ledger::{Count, Ledger};
use super::listeners::{CLOSED, COUNTERS, Listening, TIMES, TRACE};
use super::recorder::Recorder;
use super::stack::{self, OpenZone, Stack};
use crate::clock;
use crate::event::{CounterValues, Details, Event, Loss, MAX_TEXT, Region, VisitMarks, Work};
use crate::sink::tracy::HostZone;
use crate::text::append_clipped;

/// An open zone, which ends when this drops.
#[derive(Default)]
pub(crate) struct Entered {
    in_tracy: Option<HostZone>,
    /// The number by which the thread's stack knows the zone. `None` if only Tracy times it.
    measured: Option<NonZeroU64>,
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if let Some(number) = self.measured {
            leave(number, self.in_tracy.take());
        }
    }
}

/// Opens the zone around the call that enqueues a launch on a device.
#[inline]
pub(crate) fn enter_enqueue(kernel: &'static KernelData, details: &Details<'_>) -> Entered {
    match kernel.role {
        Role::Launch => enter_as(kernel, *details, Role::Enqueue),
        _ => Entered::default(),
    }
}

/// Opens a zone. This is inlined, and passes on copies of the details, so that a launch which needs none
/// of them never stores them.
#[inline(always)]
pub(crate) fn enter(kernel: &'static KernelData, details: Details<'_>) -> Entered {
    enter_as(kernel, details, kernel.role)
}

#[inline(always)]
fn enter_as(kernel: &'static KernelData, details: Details<'_>, role: Role) -> Entered {
    let (recorder, is_counted) = (kernel.recorder, role == Role::Launch);
    let listening = recorder.listeners.get();
    if listening.any(CLOSED) || !kernel.passes_filter(listening, &details.facts.place) {
        if is_counted {
            recorder.ledger().count(Count::Filtered);
        } else if role == Role::Region {
            return open_untimed_region(kernel, &{ details }, false);
        }
        return Entered::default();
    }
    let need_times = match role {
        Role::Call => TRACE,
        Role::Region if !listening.any(TIMES) => {
            return open_untimed_region(kernel, &{ details }, true);
        }
        _ => TIMES | COUNTERS,
    };
    if listening.any(need_times) {
        return measure(kernel, &{ details }, role, listening);
    }
    // Only Tracy takes this zone, and it reads its own clock.
    let count = |outcome| is_counted.then(|| recorder.settle(recorder.ledger(), outcome, false));
    let (pass, at) = match kernel.ask_tracy() {
        Ok(admitted) => admitted,
        Err(loss) => {
            count(Err(loss));
            return Entered::default();
        }
    };
    let in_tracy = Some(pass.begin(at, &kernel.info, &details.facts, details.text));
    count(Ok(()));
    let measured = None;
    Entered { in_tracy, measured }
}

/// Opens a region without starting its clock, because of a pause or because no output takes times from us.
/// It must be on the stack all the same. A pause may end inside it, and contexts and devices ask for it.
#[inline(never)]
fn open_untimed_region(
    kernel: &'static KernelData,
    details: &Details<'_>,
    is_drawn: bool,
) -> Entered {
    let opened = stack::with(|stack, number| {
        let fill = |zone: &mut OpenZone| zone.facts = details.facts;
        let region = details.region.or(stack.open_region(kernel.recorder));
        let opened = stack.push(number, (kernel, Role::Region), region, fill);
        opened.is_ok().then_some(number)
    });
    let pass = is_drawn.then(|| kernel.ask_tracy().ok()).flatten();
    Entered {
        in_tracy: pass.map(|(pass, at)| pass.begin(at, &kernel.info, &details.facts, details.text)),
        measured: opened.flatten(),
    }
}

#[inline(never)]
fn measure(
    kernel: &'static KernelData,
    details: &Details<'_>,
    role: Role,
    listening: Listening,
) -> Entered {
    let (recorder, pass) = (kernel.recorder, kernel.ask_tracy());
    let lose = |loss| {
        if role == Role::Launch {
            recorder.ledger().lose(loss);
        }
        Entered::default()
    };
    // If Tracy refused the zone and no other output is open, nobody would get its counters.
    if let (&Err(loss), false) = (&pass, listening.any(TIMES)) {
        return lose(loss);
    }
    let opened = stack::with(|stack, number| {
        let region = details.region.or(stack.region_for_launch(recorder));
        let mut in_tracy = None;
        let zone = stack.push(number, (kernel, role), region, |zone| {
            zone.facts = details.facts;
            if role == Role::Enqueue {
                zone.facts.work = Work::default();
            }
            let mut text = details.text;
            if let Some(given) = text.filter(|_| listening.any(TRACE)) {
                zone.text.reserve(MAX_TEXT);
                append_clipped(&mut zone.text, given, MAX_TEXT);
                text = Some(&zone.text);
            }
            let drawn = pass.map(|(pass, at)| pass.begin(at, &kernel.info, &details.facts, text));
            zone.in_tracy = drawn.map(|drawn| in_tracy = Some(drawn));
        })?;
        if listening.any(COUNTERS) && role.is_kernel() {
            begin_counting(recorder, zone);
        }
        zone.start_ns = Some(clock::now_ns());
        let measured = Some(number);
        Ok(Entered { in_tracy, measured })
    });
    opened.unwrap_or(Err(Loss::Reentrant)).unwrap_or_else(lose)
}

fn leave(number: NonZeroU64, in_tracy: Option<HostZone>) {
    let end_ns = clock::now_ns();
    stack::with(|stack, _| {
        let (zone, lane, own_ns) = stack.pop(number, end_ns)?;
        let (recorder, start_ns) = (zone.kernel.recorder, zone.start_ns?);
        let (listening, ledger) = (recorder.listeners.get(), recorder.ledger());
        let counted = (listening.any(COUNTERS) && zone.role.is_kernel())
            .then(|| end_counting(recorder, ledger, zone));
        drop(in_tracy);
        let event = Event {
            region: zone.region,
            own_ns,
            call: zone.call,
            text: &zone.text,
            counters: counted.as_ref().filter(|values| !values.is_empty()),
            ..Event::on_host(&zone.kernel.info, &zone.facts, lane, start_ns..end_ns)
        };
        if zone.role != Role::Call {
            let is_taken = recorder.deliver(ledger, &event);
            if zone.role == Role::Launch {
                recorder.settle(ledger, zone.in_tracy, is_taken);
            }
        } else if listening.any(TRACE) {
            ledger.add_to_trace(|chunk| chunk.add_event(&event));
        }
        Some(())
    });
}

#[cold]
fn begin_counting(recorder: &'static Recorder, zone: &mut OpenZone) {
    let ledger = recorder.ledger();
    let mut sampler = ledger.sampler.lock();
    if sampler.is_none() && !ledger.is_shared {
        let warn = |error| (recorder.warnings).add(format_args!("COUNTERS: {error}"));
        *sampler = Some(recorder.counters.open().map_err(warn).unwrap_or_default());
    }
    zone.counts.clear();
    sampler.iter().for_each(|it| it.begin(&mut zone.counts));
}

#[cold]
fn end_counting(recorder: &Recorder, ledger: &Ledger, zone: &mut OpenZone) -> CounterValues {
    match &*ledger.sampler.lock() {
        Some(sampler) => sampler.end(&mut zone.counts),
        None => zone.counts.clear(),
    }
    let (values, are_all_there) = recorder.counters.values(&zone.counts);
    if !are_all_there {
        ledger.count(Count::Uncounted);
    }
    if zone.in_tracy.is_ok()
        && !values.is_empty()
        && let Some(pass) = recorder.tracy_pass()
    {
        let kept = zone.text.len();
        recorder.counters.describe(&zone.counts, &mut zone.text);
        pass.show_counters(&zone.text[kept..]);
        zone.text.truncate(kept);
    }
    values
}

/// The innermost of a profiler's regions that is open on this thread, and the visits that are under way.
#[inline]
pub(crate) fn open_region(recorder: &Recorder) -> Option<(&'static Region, VisitMarks)> {
    let open = |stack: &mut Stack, _| Some((stack.open_region(recorder)?, stack.visits(recorder)));
    (recorder.regions.is_used()).then(|| stack::with(open)?)?
}
