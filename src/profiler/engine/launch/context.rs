//! Contexts and visits, which free a region from the thread that opened it.
//!
//! Entering a context puts an entry on the thread's stack, as opening a region does. The entry names its
//! own region instead of extending the one beneath it, and is no visit.

use std::num::NonZeroU64;

use super::kernel_data::{KernelData, Role};
use super::listeners::{CLOSED, TIMES, TRACE};
use super::recorder::Recorder;
use super::stack::{self, Stack, ZoneId};
use crate::clock;
use crate::event::{Details, Event, Facts, Form, Lane, Region, VisitMarks};
use crate::sink::tracy::HostZone;

/// The state behind a [`Context`](crate::Context).
#[derive(Clone, Copy, Default)]
pub(crate) struct ContextData {
    /// The innermost region: its node in the tree, and what it is drawn as.
    region: Option<(&'static Region, &'static KernelData)>,
    visits: VisitMarks,
    /// The launch that was open where the context was taken. Work in the context is that launch's own.
    launch: Option<ZoneId>,
}

impl ContextData {
    /// The regions of one profiler that are open on this thread.
    pub(crate) fn here(recorder: &'static Recorder) -> Self {
        stack::with(|stack, _| Self::on(stack, recorder)).unwrap_or_default()
    }

    fn on(stack: &mut Stack, recorder: &'static Recorder) -> Self {
        let node = match recorder.listeners.get().any(CLOSED) {
            true => stack.open_region(recorder),
            false => stack.region_for_launch(recorder),
        };
        Self {
            region: node.zip(stack.region_name(recorder)),
            visits: stack.visits(recorder),
            launch: stack.innermost_launch(),
        }
    }

    pub(crate) fn path(&self) -> Vec<&'static str> {
        self.region.map(|(node, _)| node.path()).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn warn_if_future<R>(&self) {
        self.region.inspect(|(_, name)| name.warn_if_future::<R>());
    }

    #[inline]
    pub(crate) fn enter(self) -> EnteredContext {
        stack::with(|stack, number| self.enter_on(stack, number))
            .flatten()
            .unwrap_or_default()
    }

    #[inline]
    fn enter_on(self, stack: &mut Stack, number: NonZeroU64) -> Option<EnteredContext> {
        // A context without regions only hides those beneath it, so it needs no entry on an empty stack.
        let name = self.region.map(|(_, name)| name).or(stack.top_kernel())?;
        let listening = name.recorder.listeners.get();
        let is_drawn = self.region.is_some() && !listening.any(CLOSED);
        let is_foreign = stack
            .innermost_launch()
            .is_some_and(|open| Some(open) != self.launch);
        let role = Role::Context { is_foreign };
        let node = self.region.map(|(node, _)| node);
        let entry = stack
            .push(number, (name, role), node, |entry| {
                entry.visits = self.visits
            })
            .ok()?;
        let pass = is_drawn.then(|| name.ask_tracy().ok()).flatten();
        let in_tracy = pass.map(|(pass, at)| pass.begin(at, &name.info, &Facts::default(), None));
        let is_timed = is_foreign || (is_drawn && listening.any(TRACE));
        entry.start_ns = is_timed.then(clock::now_ns);
        Some(EnteredContext {
            number: Some(number),
            is_timed,
            _in_tracy: in_tracy,
        })
    }
}

/// A context that a thread is in, until this drops.
#[derive(Default)]
pub(crate) struct EnteredContext {
    /// The number of its entry on the thread's stack, if it has one.
    number: Option<NonZeroU64>,
    is_timed: bool,
    _in_tracy: Option<HostZone>,
}

impl Drop for EnteredContext {
    #[inline]
    fn drop(&mut self) {
        let Some(number) = self.number else { return };
        let end_ns = if self.is_timed { clock::now_ns() } else { 0 };
        stack::with(|stack, _| {
            let (entry, lane, _) = stack.pop(number, end_ns)?;
            let recorder = entry.kernel.recorder;
            let start_ns = entry.start_ns?;
            let node = entry.region?;
            if recorder.has_trace() && !recorder.listeners.get().any(CLOSED) {
                let facts = Facts::default();
                let stretch = Event {
                    form: Form::Stretch,
                    call: entry.call,
                    ..region_event((node, entry.kernel), &facts, lane, start_ns..end_ns)
                };
                recorder
                    .ledger()
                    .add_to_trace(|chunk| chunk.add_event(&stretch));
            }
            Some(())
        });
    }
}

/// The state behind a [`Visit`](crate::Visit).
pub(crate) struct VisitData {
    inside: ContextData,
    facts: Facts,
    /// `None` if it is not recorded: it began in a pause, or the tree of regions had no room for it.
    start_ns: Option<u64>,
}

impl VisitData {
    /// Begins a visit inside `outer`, or else inside the regions that are open on this thread.
    pub(crate) fn start(
        name: &'static KernelData,
        details: &Details<'_>,
        outer: Option<ContextData>,
    ) -> Self {
        let recorder = name.recorder;
        let is_ours = |(_, name): &(_, &KernelData)| std::ptr::eq(name.recorder, recorder);
        let outer = outer.unwrap_or_else(|| ContextData::here(recorder));
        let parent = details
            .region
            .or(outer.region.filter(is_ours).map(|(node, _)| node));
        let start_ns = clock::now_ns();
        let child = || stack::with(|stack, _| stack.child_region(parent, name))?;
        let node = name.is_region_or_warn().then(child).flatten();
        let is_recorded = node.is_some() && !recorder.listeners.get().any(CLOSED);
        Self {
            inside: ContextData {
                region: node.map(|node| (node, name)).or(outer.region),
                // Visits begin on any thread, so their times serve as their numbers.
                visits: node.map_or(outer.visits, |node| outer.visits.with(node, start_ns)),
                launch: outer.launch,
            },
            facts: details.facts,
            start_ns: is_recorded.then_some(start_ns),
        }
    }

    #[inline]
    pub(crate) fn context(&self) -> ContextData {
        self.inside
    }
}

impl Drop for VisitData {
    fn drop(&mut self) {
        let (Some(start_ns), Some(region)) = (self.start_ns, self.inside.region) else {
            return;
        };
        let (recorder, end_ns) = (region.1.recorder, clock::now_ns());
        if recorder.listeners.get().any(TIMES) {
            stack::with(|stack, _| {
                let visit = region_event(region, &self.facts, stack.lane(), start_ns..end_ns);
                recorder.deliver(recorder.ledger(), &visit);
            });
        }
    }
}

fn region_event<'a>(
    (node, name): (&'static Region, &'static KernelData),
    facts: &'a Facts,
    lane: &'a Lane,
    times_ns: std::ops::Range<u64>,
) -> Event<'a> {
    Event {
        form: Form::WholeVisit,
        region: Some(node),
        ..Event::on_host(&name.info, facts, lane, times_ns)
    }
}
