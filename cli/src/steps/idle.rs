//! The gaps in which a device ran nothing, and what the host was doing in each.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use kernelscope::internal::statistics::steps::{Gaps, Idle};

use super::history::{Launch, NO_REGION, Past, Span, SpanKind};

/// The statistics list this many groups of gaps for each device.
const MAX_GROUPS: usize = 50;

/// Whether a gap is a pause between requests, and no part of the work, where a step takes `step_ns`.
/// It must last as long as ten steps, and at least 100 ms. A second is always enough.
pub fn is_long_pause(gap_ns: u64, step_ns: u64) -> bool {
    gap_ns >= step_ns.saturating_mul(10).clamp(100_000_000, 1_000_000_000)
}

/// The idle time of the device that ran `launches`, which are in the order of their starts. Also gives
/// the part of it in which the host was compiling.
pub fn of(past: &Past, launches: &[Launch], step_ns: u64) -> (Idle, u64) {
    let mut idle = Idle {
        device: past.device_name(past.owner(&launches[0])).to_owned(),
        knows_calls: launches.iter().any(|launch| launch.called_ns > 0),
        ..Idle::default()
    };
    let (mut host, mut compiling_ns, mut not_recorded_ns) = (Host::new(past), 0, 0);
    let mut groups = HashMap::<_, (u64, u64)>::default();
    let mut busy_until_ns = launches[0].start_ns;
    for launch in launches {
        let gap = busy_until_ns..launch.start_ns;
        busy_until_ns = busy_until_ns.max(launch.end_ns);
        if gap.is_empty() {
            continue;
        }
        let gap_ns = gap.end - gap.start;
        let doing = host.during(&gap, launch);
        if let Some((SpanKind::NotRecorded, _)) = doing {
            not_recorded_ns += gap_ns;
            continue;
        }
        idle.idle_ns += gap_ns;
        idle.late_ns += launch.called_ns.clamp(gap.start, gap.end) - gap.start;
        let is_in_call = doing.is_some_and(|(kind, _)| kind != SpanKind::Visit);
        if is_long_pause(gap_ns, step_ns) && !is_in_call {
            idle.pauses += 1;
            idle.paused_ns += gap_ns;
            continue;
        }
        if let Some((SpanKind::Compilation, _)) = doing {
            compiling_ns += gap_ns;
        }
        let (count, total_ns) = groups.entry((launch.kernel, doing)).or_default();
        (*count, *total_ns) = (*count + 1, *total_ns + gap_ns);
    }
    idle.span_ns = busy_until_ns - launches[0].start_ns - not_recorded_ns;
    let longest = (groups.into_iter()).sorted_by_key(|&(key, (_, ns))| (Reverse(ns), key));
    let rows = longest
        .take(MAX_GROUPS)
        .map(|((kernel, doing), (count, total_ns))| Gaps {
            before: past.kernels[kernel as usize].name.clone(),
            count,
            total_ns,
            host: doing
                .map(|(kind, name)| format!("{} {}", kind.noun(), past.names[name as usize])),
        });
    idle.gaps = rows.collect();
    (idle, compiling_ns)
}

/// Goes through the host's calls and visits in step with a device's gaps.
struct Host<'a> {
    past: &'a Past,
    /// The index of the first span that has not begun.
    next: usize,
    /// The spans that had begun and not ended at the middle of the latest gap.
    open: Vec<&'a Span>,
    /// The thread that made each call, by the time at which the call returned.
    threads: HashMap<u64, u32>,
}

impl<'a> Host<'a> {
    fn new(past: &'a Past) -> Self {
        let calls = (past.spans.iter())
            .filter(|span| !matches!(span.kind, SpanKind::Frame | SpanKind::Visit));
        Self {
            past,
            next: 0,
            open: Vec::new(),
            threads: calls.map(|span| (span.times_ns.end, span.owner)).collect(),
        }
    }

    /// What the host was in for at least half of the gap before `launch`. That is a stretch in which
    /// its process was not recorded or compiled, or else the innermost call or region of the thread
    /// that launched it. Failing those, it is the launch's own region, unless its call had returned by then.
    fn during(&mut self, gap: &Range<u64>, launch: &Launch) -> Option<(SpanKind, u32)> {
        let (past, middle_ns) = (self.past, gap.start.midpoint(gap.end));
        self.open.retain(|span| span.times_ns.end >= middle_ns);
        while let Some(span) = past
            .spans
            .get(self.next)
            .filter(|it| it.times_ns.start <= middle_ns)
        {
            self.open
                .extend(Some(span).filter(|span| span.times_ns.end >= middle_ns));
            self.next += 1;
        }
        let thread = self.threads.get(&launch.called_ns);
        let process = past.owner(launch).process;
        let explains = |span: &&&Span| {
            let shared_ns = span.times_ns.end.min(gap.end) - span.times_ns.start.max(gap.start);
            2 * shared_ns >= gap.end - gap.start
                && match span.kind {
                    SpanKind::Frame => false,
                    SpanKind::NotRecorded | SpanKind::Compilation => {
                        past.span_owner(span).process == process
                    }
                    _ => Some(&span.owner) == thread,
                }
        };
        let rank = |span: &&&Span| {
            let is_of_process =
                [SpanKind::NotRecorded, SpanKind::Compilation].map(|it| it == span.kind);
            (
                is_of_process,
                Reverse(span.times_ns.end - span.times_ns.start),
            )
        };
        let found = self.open.iter().filter(explains).max_by_key(rank);
        let was_launched = (1..=gap.start).contains(&launch.called_ns);
        let is_in_own_region = launch.region != NO_REGION && !was_launched;
        let own_region = is_in_own_region.then_some((SpanKind::Visit, launch.region));
        found.map(|span| (span.kind, span.name)).or(own_region)
    }
}
