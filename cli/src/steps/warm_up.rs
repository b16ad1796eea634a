//! The time that first launches take beyond later ones, as when a driver compiles a kernel on first use.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;
use kernelscope::internal::statistics::steps::{Idle, WarmUp};

use super::figures::{median, total};
use super::history::{Launch, Past};

/// The warm-up, if it is over a tenth of the run's time without its pauses. `launches` are in the order
/// of their starts on each device, and the devices were idle for `compiling_ns` while the host compiled.
pub fn of(past: &Past, launches: &[Launch], idle: &[Idle], compiling_ns: u64) -> Option<WarmUp> {
    // A first launch is compared with the later ones of its shape, since a prefill's are longer anyway.
    let mut firsts = HashMap::<_, (&Launch, Vec<u64>)>::default();
    for launch in launches
        .iter()
        .filter(|launch| !past.kernel(launch).is_copy)
    {
        (firsts.entry((launch.owner, launch.kernel)))
            .and_modify(|(first, later_ns)| {
                later_ns.extend((first.variant == launch.variant).then(|| launch.duration_ns()));
            })
            .or_insert((launch, Vec::new()));
    }
    let excesses = firsts.into_values().filter_map(|(first, mut later_ns)| {
        let usual_ns = Some(median(&mut later_ns)).filter(|_| !later_ns.is_empty())?;
        (first.duration_ns() > 2 * usual_ns).then(|| (first.kernel, first.duration_ns() - usual_ns))
    });
    let excesses = excesses.into_grouping_map().reduce(|a, _, b| total([a, b]));

    let total_ns = total(excesses.values().copied().chain([compiling_ns]));
    let run_ns: u64 = match idle {
        [] => total(launches.iter().map(Launch::duration_ns)),
        _ => total(idle.iter().map(|idle| idle.span_ns - idle.paused_ns)),
    };
    let longest = (excesses.into_iter()).sorted_by_key(|&(kernel, ns)| (Reverse(ns), kernel));
    let longest = longest.take_while(|&(_, ns)| ns > total_ns / 10).take(3);
    (total_ns > run_ns / 10).then(|| WarmUp {
        total_ns,
        compiling_ns,
        share: total_ns as f64 / run_ns as f64,
        kernels: longest
            .map(|(kernel, _)| past.kernels[kernel as usize].name.clone())
            .collect(),
    })
}
