//! A sink of your own: it keeps each kernel's slowest launch, and needs no viewer.
//!
//! `cargo run --example sink --features profile`

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kernelscope::sink::{Interval, Sink};
use kernelscope::{Options, Profiler, SetupError};

/// For each kernel, how long its slowest launch took, and when that began.
#[derive(Default)]
struct Slowest(Mutex<BTreeMap<String, (Duration, Duration)>>);

impl Sink for Slowest {
    fn interval(&self, launch: &Interval<'_>) -> std::io::Result<()> {
        let mut slowest = self.0.lock().unwrap();
        let entry = slowest.entry(launch.name().to_owned()).or_default();
        *entry = (launch.duration(), launch.start()).max(*entry);
        Ok(())
    }
}

fn main() -> Result<(), SetupError> {
    let slowest = Arc::new(Slowest::default());
    let profiler = Profiler::new(
        Options::new()
            .sink(Arc::clone(&slowest))
            .stats("-")
            .with_env(),
    )?;
    let (sum, sort) = (profiler.kernel("sum"), profiler.kernel("sort"));
    for length in (1..=50).map(|step| step * 1000) {
        let mut values: Vec<u64> = (0..length).map(|at| at * 7919 % 1013).collect();
        sort.zone().run(|| values.sort_unstable());
        black_box(sum.zone().run(|| values.iter().sum::<u64>()));
    }
    profiler.finish();
    for (name, (took, at)) in slowest.0.lock().unwrap().iter() {
        println!("the slowest {name} took {took:.1?}, {at:.1?} into the run");
    }
    Ok(())
}
