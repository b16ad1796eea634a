//! `workload tiny LENGTH` or `workload inference`: runs a round for each line of input, and prints
//! its nanoseconds. `overhead` has two builds of this take turns, one with `profile` off.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Cores differ in speed from moment to moment, so both builds use the same one. Threads that have
/// started already, such as Tracy's, may still use any.
fn stay_on_one_core() {
    let (allowed, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set(
        (0..CpuSet::MAX_CPU)
            .rfind(|&core| allowed.is_set(core))
            .unwrap(),
    );
    sched_setaffinity(None, &one).unwrap();
}

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let mut workload = match &args[..] {
        [name, length] if name == "tiny" => {
            benches::workloads::tiny(length.parse().expect("a length"))
        }
        [name] if name == "inference" => benches::workloads::inference(),
        _ => panic!("usage: workload tiny LENGTH | workload inference"),
    };
    stay_on_one_core();
    for _ in std::io::stdin().lines() {
        println!("{}", workload().as_nanos());
    }
}
