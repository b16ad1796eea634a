//! Steps and idle time as tables.

use std::cmp::Reverse;
use std::io;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use kernelscope::internal::statistics::Tables;
use kernelscope::internal::statistics::steps::{Block, Idle, Rhythm, StepKind, WarmUp};
use kernelscope::internal::table::{Cell, ROWS, Row, top};

use crate::output::counted;
use crate::statistics::{By, Choice};

/// The summary shows this many kinds of step, and as many groups of gaps for each device.
const SUMMARY_ROWS: usize = 6;

/// The kinds of step, the idle time and the warm-up, as `record` and `report` print them by default.
pub fn summary(rhythm: &Rhythm, tables: &mut Tables<'_>) -> io::Result<()> {
    kinds(rhythm, tables.top.unwrap_or(SUMMARY_ROWS), tables)?;
    for device in &rhythm.idle {
        idle(device, tables)?;
    }
    (rhythm.warm_up.iter()).try_for_each(|warm_up| tables.page.note(&describe_warm_up(warm_up)))
}

/// Fails, with the remedy, if a view of steps would have nothing to show.
pub fn check(rhythm: &Rhythm, by: By, is_sum: bool) -> Result<()> {
    let view = by.noun();
    ensure!(
        !is_sum,
        "--by {view} shows one run, since a sum or a difference has no order of launches; give one file"
    );
    ensure!(
        !rhythm.steps.is_empty() || rhythm.no_steps.is_some(),
        "--by {view} needs a trace, or statistics from `record`; KERNELSCOPE_TRACE=FILE writes a trace"
    );
    Ok(())
}

/// A row of `--by step` or `--by position`.
pub struct StepLine<'a> {
    /// Its place in the step, from 1. In a layer, that in the first of them.
    pub position: Option<u64>,
    pub name: &'a str,
    pub shape: &'a str,
    /// Its launches in one step, and their time.
    pub count: u64,
    pub total_ns: u64,
    pub share: f64,
    /// A group of kernels has none.
    pub p50_ns: Option<u64>,
}

/// The chosen kernels and groups of one kind, the longest first.
pub fn kernel_lines<'a>(kind: &'a StepKind, choice: &'a Choice) -> Vec<StepLine<'a>> {
    let whole_ns = kind
        .kernels
        .iter()
        .map(|it| it.total_ns as f64)
        .sum::<f64>();
    let mut lines = IndexMap::new();
    for kernel in &kind.kernels {
        let group = choice.group_of_name(&kernel.name);
        if choice.admits(&kernel.name, group) {
            let name = group.unwrap_or(&kernel.name);
            let line = lines.entry(name).or_insert(StepLine {
                position: None,
                name,
                shape: "",
                count: 0,
                total_ns: 0,
                share: 0.0,
                p50_ns: group.is_none().then_some(kernel.p50_ns),
            });
            line.count = line.count.saturating_add(kernel.count);
            line.total_ns = line.total_ns.saturating_add(kernel.total_ns);
            line.share = line.total_ns as f64 / whole_ns.max(1.0);
        }
    }
    (lines
        .into_values()
        .sorted_by_key(|line| Reverse(line.total_ns)))
    .collect()
}

/// Each block of a kind, with a line for each of its launches that is chosen.
pub fn position_lines<'a>(
    kind: &'a StepKind,
    choice: &Choice,
) -> Vec<(&'a Block, Vec<StepLine<'a>>)> {
    let whole_ns = kind
        .positions
        .iter()
        .map(|it| it.total_ns() as f64)
        .sum::<f64>();
    let mut before = 0_u64;
    let lines_of = |block: &'a Block| {
        let lines = block.launches.iter().zip(1..).map(|(position, at)| {
            let total_ns = position.p50_ns.saturating_mul(block.repeats);
            StepLine {
                position: Some(before.saturating_add(at)),
                name: kind.kernel_at(position),
                shape: &position.shape,
                count: block.repeats,
                total_ns,
                share: total_ns as f64 / whole_ns.max(1.0),
                p50_ns: Some(position.p50_ns),
            }
        });
        let lines = lines.filter(|line| choice.admits(line.name, choice.group_of_name(line.name)));
        let lines = Vec::from_iter(lines);
        before = before.saturating_add(block.repeats.saturating_mul(block.launches.len() as u64));
        (block, lines)
    };
    kind.positions
        .iter()
        .map(lines_of)
        .filter(|(_, lines)| !lines.is_empty())
        .collect()
}

/// `--by step`: the kernels of each kind, per step.
pub fn by_step(rhythm: &Rhythm, choice: &Choice, tables: &mut Tables<'_>) -> io::Result<()> {
    kinds(rhythm, tables.limit(ROWS), tables)?;
    for kind in commonest(rhythm).take(tables.style().rows(2)) {
        let lines = kernel_lines(kind, choice);
        let rows = lines.iter().map(|line| {
            let count = ("count", Cell::Count(line.count));
            Row::new(
                line.name,
                [count]
                    .into_iter()
                    .chain(times(line.p50_ns, line.total_ns, line.share)),
            )
        });
        let heading = format!("kernel in {} {}", noun(kind), kind.kind);
        tables.page.table(&heading, top(rows, tables.limit(ROWS)))?;
    }
    Ok(())
}

/// `--by position`: the launches of each kind in their order, under a row for each block.
pub fn by_position(rhythm: &Rhythm, choice: &Choice, tables: &mut Tables<'_>) -> io::Result<()> {
    kinds(rhythm, tables.limit(ROWS), tables)?;
    for kind in commonest(rhythm).take(tables.style().rows(2)) {
        let mut rows = Vec::new();
        for (block, lines) in position_lines(kind, choice) {
            let launches = counted(block.launches.len() as u64, "launch", "launches");
            let total_ns = lines
                .iter()
                .map(|line| line.total_ns)
                .fold(0, u64::saturating_add);
            let (title, once_ns) = match block.repeats {
                0 | 1 => (launches, None),
                repeats => (format!("{repeats} × {launches}"), Some(total_ns / repeats)),
            };
            let row = |name, shape: &str, times| {
                let shape = Some(shape)
                    .filter(|it| !it.is_empty())
                    .map(|it| Cell::Text(it.into()));
                Row::new(
                    name,
                    [("shape", shape.unwrap_or(Cell::Empty))]
                        .into_iter()
                        .chain(times),
                )
            };
            let share = lines.iter().map(|line| line.share).sum();
            rows.push(row(title, "", times(once_ns, total_ns, share)));
            rows.extend(lines.iter().map(|line| {
                let name = format!("{:>6} {}", line.position.unwrap_or(0), line.name);
                row(
                    name,
                    line.shape,
                    times(line.p50_ns, line.total_ns, line.share),
                )
            }));
        }
        let heading = format!("position in {} {}", noun(kind), kind.kind);
        tables.page.table(&heading, rows.iter().cloned())?;
    }
    Ok(())
}

/// The kinds with the most steps first, which puts the tokens before a prefill.
fn commonest(rhythm: &Rhythm) -> impl Iterator<Item = &StepKind> {
    rhythm
        .steps
        .iter()
        .sorted_by_key(|kind| Reverse(kind.count))
}

fn times(p50_ns: Option<u64>, total_ns: u64, share: f64) -> [(&'static str, Cell<'static>); 4] {
    [
        ("median", p50_ns.map_or(Cell::Empty, Cell::Time)),
        ("per step", Cell::Total(total_ns)),
        ("share", Cell::Share(share)),
        ("", Cell::Bar(share)),
    ]
}

fn noun(kind: &StepKind) -> &'static str {
    if kind.is_repeat { "repeat" } else { "step" }
}

/// A table of the first `limit` kinds for each process and device, under a line that says how it was cut.
fn kinds(rhythm: &Rhythm, limit: usize, tables: &mut Tables<'_>) -> io::Result<()> {
    if rhythm.launches_forgotten > 0 {
        tables.page.note(&format!(
            "Steps and idle time cover the last million launches, and leave out the {} before them.",
            rhythm.launches_forgotten
        ))?;
    }
    if let Some(why) = &rhythm.no_steps {
        tables.page.note(&format!("There are no steps: {why}."))?;
    }
    let owners = Vec::from_iter(
        rhythm
            .steps
            .iter()
            .unique_by(|kind| (&kind.device, kind.pid)),
    );
    for first in &owners {
        let mut note = match (owners.len(), first.pid) {
            (1, _) => String::new(),
            (_, Some(pid)) => format!("{}, process {pid}. ", first.device),
            (_, None) => format!("{}. ", first.device),
        };
        note += &match first.cut.strip_prefix("begins at ") {
            Some(kernel) => format!("A {} begins at {}.", noun(first), abridged(kernel)),
            None => format!("Steps are cut by {}.", first.cut),
        };
        if first.is_repeat {
            note += " The host does not wait in each, so it may be a layer.";
        }
        tables.page.note(&note)?;
        let kinds =
            (rhythm.steps.iter()).filter(|it| (&it.device, it.pid) == (&first.device, first.pid));
        let rows = kinds.map(|kind| {
            let idle = 1.0 - kind.busy_ns as f64 / kind.wall_ns.max(kind.busy_ns).max(1) as f64;
            let cells = [
                ("count", Cell::Count(kind.count)),
                ("launches", Cell::Count(kind.launches)),
                ("wall", Cell::Time(kind.wall_ns)),
                ("busy", Cell::Time(kind.busy_ns)),
                ("idle", Cell::Share(idle)),
            ];
            Row::new(&kind.kind, cells)
        });
        tables.page.table(noun(first), rows.take(limit))?;
    }
    Ok(())
}

/// A C++ kernel's name can fill a screen, so a sentence has only its beginning.
fn abridged(name: &str) -> String {
    match name.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

fn idle(idle: &Idle, tables: &mut Tables<'_>) -> io::Result<()> {
    let [idle_time, span, late, paused] =
        [idle.idle_ns, idle.span_ns, idle.late_ns, idle.paused_ns].map(Cell::Time);
    let mut note = format!("idle on {}: {idle_time} of {span}", idle.device);
    if idle.knows_calls {
        note += &format!(", and for {late} of that the next kernel had not been launched yet");
    }
    if idle.pauses > 0 {
        let pauses = counted(idle.pauses, "long pause", "long pauses");
        let rest = Cell::Time(idle.idle_ns.saturating_sub(idle.paused_ns));
        note += &format!(". {paused} of it is {pauses}, and the gaps below share the other {rest}");
    }
    tables.page.note(&format!("{note}."))?;
    let rows = idle.gaps.iter().map(|gaps| {
        let host = gaps.host.as_deref().map(abridged);
        let cells = [
            ("gaps", Cell::Count(gaps.count)),
            ("total", Cell::Total(gaps.total_ns)),
            ("the host was in", host.map_or(Cell::Empty, Cell::Text)),
        ];
        Row::new(&gaps.before, cells)
    });
    (tables.page).table("before", rows.take(tables.top.unwrap_or(SUMMARY_ROWS)))
}

fn describe_warm_up(warm_up: &WarmUp) -> String {
    let compiling =
        (warm_up.compiling_ns > warm_up.total_ns / 10).then(|| "compiling on the host".to_owned());
    let causes = warm_up
        .kernels
        .iter()
        .map(|name| format!("the first {}", abridged(name)));
    let causes = match causes.chain(compiling).join(" and ") {
        causes if causes.is_empty() => causes,
        causes => format!(", above all in {causes}"),
    };
    format!(
        "Warm-up took {}, which is {} of the time{causes}. `record --delay` or `report --from` leaves it out.",
        Cell::Time(warm_up.total_ns),
        Cell::Share(warm_up.share)
    )
}
