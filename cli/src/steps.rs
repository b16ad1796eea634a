//! What the order of a run's launches shows: its steps, its idle time and its warm-up.
//!
//! Statistics are running totals, and forget that order. So a [`History`] listens to the profiler as
//! a sink, and keeps the latest launches. At the end, [`analyse`] cuts them into steps for each process
//! and device, and finds the gaps on each device.

mod cut;
mod cycle;
mod figures;
mod history;
mod idle;
mod kinds;
mod owner;
mod warm_up;

use std::cmp::Reverse;

use itertools::Itertools;
use kernelscope::internal::NameFilter;
use kernelscope::internal::statistics::steps::Rhythm;

pub use history::History;

/// The statistics list this many kinds of step, of all processes and devices together.
const MAX_KINDS: usize = 64;
/// This many of them, the commonest, also list their launches in order.
const MAX_KINDS_WITH_POSITIONS: usize = 8;

/// The flag that `record`, `report` and `compare` share.
#[derive(Clone, Default, clap::Args)]
pub struct StepAt {
    /// Begin a step at each launch of a kernel, or visit to a region, whose name matches
    #[arg(long = "step-at", value_name = "GLOB", value_parser = parse_globs)]
    pub globs: Option<String>,
}

fn parse_globs(text: &str) -> Result<String, String> {
    NameFilter::parse(text).map(|_| text.to_owned())
}

/// Empties `history`, and gives what it showed.
pub fn analyse(history: &History, step_at: &StepAt) -> Rhythm {
    let mut past = history.take();
    let mut launches = Vec::from(std::mem::take(&mut past.launches));
    // A thread's launches say where the time goes only if no device ran any.
    if launches.iter().any(|launch| past.owner(launch).is_device) {
        launches.retain(|launch| past.owner(launch).is_device);
    }
    let mut rhythm = Rhythm {
        launches_forgotten: past.forgotten,
        ..Rhythm::default()
    };

    launches.sort_by_key(|launch| (launch.owner, launch.start_ns));
    for launches in launches.chunk_by_mut(|a, b| a.owner == b.owner) {
        match cut::into_steps(&past, launches, step_at.globs.as_deref()) {
            Ok(steps) => rhythm
                .steps
                .extend(kinds::of(&past, launches, &steps, MAX_KINDS)),
            Err(why) => rhythm.no_steps = Some(why),
        }
    }
    if !rhythm.steps.is_empty() {
        rhythm.no_steps = None;
    }
    (rhythm.steps).sort_by_key(|kind| Reverse(kind.wall_ns.saturating_mul(kind.count)));
    rhythm.steps.truncate(MAX_KINDS);
    for (rank, kind) in rhythm.steps.iter_mut().enumerate() {
        kind.kind = letters(rank);
    }
    let commonest = rhythm
        .steps
        .iter_mut()
        .sorted_by_key(|kind| Reverse(kind.count));
    commonest
        .skip(MAX_KINDS_WITH_POSITIONS)
        .for_each(|kind| kind.positions.clear());

    launches.sort_by_key(|launch| (past.owner(launch).device, launch.start_ns));
    let mut compiling_ns = 0;
    for launches in launches.chunk_by(|a, b| past.owner(a).device == past.owner(b).device) {
        if past.owner(&launches[0]).is_device {
            let device = past.device_name(past.owner(&launches[0]));
            let longest_kind = rhythm.steps.iter().find(|kind| kind.device == device);
            let (idle, ns) = idle::of(&past, launches, longest_kind.map_or(0, |it| it.wall_ns));
            rhythm.idle.push(idle);
            compiling_ns += ns;
        }
    }
    if past.forgotten == 0 {
        rhythm.warm_up = warm_up::of(&past, &launches, &rhythm.idle, compiling_ns);
    }
    rhythm
}

/// `A` to `Z`, then `AA`, `AB` and so on.
fn letters(rank: usize) -> String {
    let before = (rank / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (rank % 26) as u8))
}
