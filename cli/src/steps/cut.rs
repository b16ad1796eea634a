//! Cuts one process's launches on one device into steps.
//!
//! `--step-at` decides first, then the program's own frames, and then the cycle of the kernels.

use std::ops::Range;

use kernelscope::internal::NameFilter;

use super::cycle::{Cycle, Sequence};
use super::figures::median;
use super::history::{Launch, Owner, Past, Span, SpanKind};

pub struct Steps {
    /// Each step's launches, in the order of time.
    pub ranges: Vec<Range<usize>>,
    /// Each step's length, if the program measured them itself as frames. Otherwise this is empty.
    pub frames_ns: Vec<u64>,
    /// How they were cut, such as `begins at get_rows`.
    pub cut: String,
    /// Whether the host ran on from turn to turn, so that a turn may be a layer and no step.
    pub is_repeat: bool,
}

/// `launches` must be in the order of their starts. Cutting at frames or regions reorders them, so that
/// each step's lie together. An error says why there are no steps.
pub fn into_steps(
    past: &Past,
    launches: &mut [Launch],
    step_at: Option<&str>,
) -> Result<Steps, String> {
    let owner = past.owner(&launches[0]);
    let spans = |kind| spans_of(past, owner).filter(move |span| span.kind == kind);
    let Some(globs) = step_at else {
        let frames = Vec::from_iter(spans(SpanKind::Frame));
        if frames.len() >= 2 {
            let (ranges, frames_ns): (Vec<_>, _) =
                in_spans(past, launches, &frames).into_iter().unzip();
            if !ranges.is_empty() {
                let steps = Steps::new(ranges, "the program's frames".into());
                return Ok(Steps { frames_ns, ..steps });
            }
        }
        return by_cycle(past, launches);
    };
    let filter = NameFilter::parse(globs)?;
    let matches = |name: &str| filter.admits(&[name], Vec::new);
    let kernels = Vec::from_iter(past.kernels.values().map(|kernel| matches(&kernel.name)));
    let cuts = (0..launches.len()).filter(|&at| kernels[launches[at].kernel as usize]);
    let mut ranges = between(Vec::from_iter(cuts), launches.len());
    if ranges.is_empty() {
        let names = Vec::from_iter(past.names.iter().map(|name| matches(name)));
        let visits = spans(SpanKind::Visit).chain(spans(SpanKind::Frame));
        let visits = Vec::from_iter(visits.filter(|span| names[span.name as usize]));
        ranges.extend(
            in_spans(past, launches, &visits)
                .into_iter()
                .map(|(range, _)| range),
        );
    }
    match ranges.is_empty() {
        true => Err(format!(
            "`{globs}` matches no kernel, and no region with launches in it"
        )),
        false => Ok(Steps::new(ranges, format!("--step-at {globs}"))),
    }
}

impl Steps {
    fn new(ranges: Vec<Range<usize>>, cut: String) -> Self {
        Self {
            ranges,
            frames_ns: Vec::new(),
            cut,
            is_repeat: false,
        }
    }
}

/// The spans of the owner's process, on its threads and on this device, in the order of their starts.
fn spans_of(past: &Past, owner: Owner) -> impl Iterator<Item = &Span> {
    past.spans.iter().filter(move |span| {
        let other = past.span_owner(span);
        other == owner || (!other.is_device && other.process == owner.process)
    })
}

fn between(cuts: Vec<usize>, end: usize) -> Vec<Range<usize>> {
    let ends = cuts.iter().skip(1).copied().chain([end]);
    cuts.iter()
        .zip(ends)
        .map(|(&start, end)| start..end)
        .collect()
}

/// Gives the launches and the length of each outermost span that has any. A launch belongs to a span on
/// the host by its launch call, since the device may run it much later, and to one on the device by its start.
fn in_spans(past: &Past, launches: &mut [Launch], spans: &[&Span]) -> Vec<(Range<usize>, u64)> {
    let mut outermost = spans.to_vec();
    outermost.sort_by_key(|span| (span.times_ns.start, !span.times_ns.end));
    outermost.dedup_by(|later, kept| later.times_ns.end <= kept.times_ns.end);
    let is_on_host = (outermost.first()).is_some_and(|span| !past.span_owner(span).is_device);
    let by_call = is_on_host && launches.iter().any(|launch| launch.called_ns > 0);
    let span_of = |launch: &Launch| {
        // A call may return at the very end of the span that it was made in.
        let at_ns = if by_call {
            launch.called_ns.checked_sub(1)?
        } else {
            launch.start_ns
        };
        let index =
            (outermost.partition_point(|span| span.times_ns.start <= at_ns)).checked_sub(1)?;
        outermost[index].times_ns.contains(&at_ns).then_some(index)
    };
    launches.sort_by_cached_key(span_of);
    let (mut ranges, mut start) = (Vec::new(), 0);
    for together in launches.chunk_by(|a, b| span_of(a) == span_of(b)) {
        let times_ns = span_of(&together[0]).map(|index| &outermost[index].times_ns);
        ranges.extend(times_ns.map(|ns| (start..start + together.len(), ns.end - ns.start)));
        start += together.len();
    }
    ranges
}

/// A launch of a kernel, and what the device did before it.
struct Beat {
    /// Its place among all launches, copies included.
    at: usize,
    /// How long the device was idle since the kernel before.
    idle_ns: u64,
    /// Whether its launch call returned while the device still had earlier kernels to finish.
    was_ahead: bool,
}

fn beats(past: &Past, launches: &[Launch]) -> Vec<Beat> {
    let (mut busy_until_ns, mut kernels_until_ns, mut idle_ns) = (launches[0].start_ns, 0, 0);
    let beats = launches.iter().enumerate().filter_map(|(at, launch)| {
        idle_ns += launch.start_ns.saturating_sub(busy_until_ns);
        busy_until_ns = busy_until_ns.max(launch.end_ns);
        (!past.kernel(launch).is_copy).then(|| {
            let was_ahead = (1..kernels_until_ns).contains(&launch.called_ns);
            kernels_until_ns = kernels_until_ns.max(launch.end_ns);
            let idle_ns = std::mem::take(&mut idle_ns);
            Beat {
                at,
                idle_ns,
                was_ahead,
            }
        })
    });
    beats.collect()
}

/// Finds the cycle, and turns it to begin where the device idles longest, since the host waits there.
fn by_cycle(past: &Past, launches: &[Launch]) -> Result<Steps, String> {
    let beats = beats(past, launches);
    let sequence = Sequence::new(beats.iter().map(|beat| launches[beat.at].kernel).collect());
    let cycle = (sequence.cycle()).ok_or("no cycle of kernels covers half of the launches")?;

    let at_offset = |offset: usize| {
        (cycle.turns.iter())
            .map(move |turn| turn + offset)
            .filter_map(|at| beats.get(at))
    };
    let idle_at = |offset| {
        median(&mut Vec::from_iter(
            at_offset(offset).map(|beat| beat.idle_ns),
        ))
    };
    let idle_ns = Vec::from_iter((1..=cycle.length).map(idle_at));
    let natural = sequence.natural_offset(&cycle);
    let longest = (1..=cycle.length).max_by_key(|&offset| (idle_ns[offset - 1], offset == natural));
    let longest = longest.unwrap_or(natural);

    let is_most = |count: usize| 2 * count > cycle.turns.len();
    let runs_ahead = is_most(at_offset(longest).filter(|beat| beat.was_ahead).count());
    let stands_out = 2 * idle_ns[longest - 1] > idle_ns.iter().sum();
    let waits = stands_out || is_most(turns_with_a_wait(past, launches, &beats, &cycle));
    let is_repeat = launches.iter().any(|it| it.called_ns > 0) && (runs_ahead || !waits);

    let offset = if is_repeat { natural } else { longest };
    let cuts = sequence.turned(&cycle, offset);
    let cuts = cuts
        .into_iter()
        .map(|cut| if cut == 0 { 0 } else { beats[cut].at });
    let beginning = &launches[beats[cycle.turns[0] + offset % cycle.length].at];
    Ok(Steps {
        ranges: between(cuts.collect(), launches.len()),
        frames_ns: Vec::new(),
        cut: format!("begins at {}", past.kernel(beginning).name),
        is_repeat,
    })
}

/// In how many turns a call that waits for a device returned.
fn turns_with_a_wait(past: &Past, launches: &[Launch], beats: &[Beat], cycle: &Cycle) -> usize {
    let waits = spans_of(past, past.owner(&launches[0])).filter(|span| span.kind == SpanKind::Wait);
    let mut ends_ns = Vec::from_iter(waits.map(|span| span.times_ns.end));
    ends_ns.sort_unstable();
    let waits_before = |at: usize| {
        let start_ns = beats
            .get(at)
            .map_or(u64::MAX, |beat| launches[beat.at].start_ns);
        ends_ns.partition_point(|&end_ns| end_ns < start_ns)
    };
    let has_wait = |&&turn: &&usize| waits_before(turn + cycle.length) > waits_before(turn);
    cycle.turns.iter().filter(has_wait).count()
}
