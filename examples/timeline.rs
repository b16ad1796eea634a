//! Feeds a `Timeline` the kernels of a real HIP or Metal executable, as a runtime on those APIs
//! would. No GPU is involved: the device and all of its times are SIMULATED.
//!
//! `cargo run --example timeline --features profile,iree [-- FILE]`

use std::error::Error;
use std::time::{Duration, Instant};

use kernelscope::device::{DeviceApi, Timeline};
use kernelscope::executable::{Executable, Format};
use kernelscope::{Options, Profiler};

/// A queue that runs kernels one after another, with a 32-bit counter of 10 ns ticks.
struct SimulatedQueue {
    powered_on: Instant,
    idle_at: Instant,
}

impl SimulatedQueue {
    /// The counter starts just short of a wrap.
    fn counter(&self, at: Instant) -> u64 {
        (0xffff_0000 + (at - self.powered_on).as_nanos() as u64 / 10) & 0xffff_ffff
    }

    /// Gives the timestamps that the device would write around a kernel of this length.
    fn enqueue(&mut self, length: Duration) -> (u64, u64) {
        let start = self.idle_at.max(Instant::now());
        self.idle_at = start + length;
        (self.counter(start), self.counter(self.idle_at))
    }

    fn wait(&self) {
        std::thread::sleep(self.idle_at.saturating_duration_since(Instant::now()));
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let bytes = match std::env::args_os().nth(1) {
        Some(path) => std::fs::read(path)?,
        None => include_bytes!("../tests/fixtures/small-hip-g3.vmfb").to_vec(),
    };
    let executable = Executable::parse(&bytes)?;
    println!("The kernels' names and source are real. Their times are simulated.");

    let profiler = Profiler::new(Options::new().stats("-").with_env())?;
    let kernels = profiler.load("model", &executable);
    let api = match executable.format() {
        Format::Metal => DeviceApi::Metal,
        _ => DeviceApi::Hip,
    };
    let timeline = Timeline::builder("simulated queue")
        .api(api)
        .period_ns(10.0)
        .valid_bits(32)
        .build(&profiler)?;

    let powered_on = Instant::now();
    let mut queue = SimulatedQueue {
        powered_on,
        idle_at: powered_on,
    };
    for _ in 0..50 {
        let now = Instant::now();
        timeline.calibrate(queue.counter(now), now);

        let mut in_flight = Vec::new();
        for ordinal in 0..executable.exports().len() {
            let length = Duration::from_micros(100 + 150 * (ordinal as u64 % 8));
            in_flight
                .push(timeline.launch(kernels.by_ordinal(ordinal), |_timed| queue.enqueue(length)));
        }
        queue.wait();
        for ((start, end), launch) in in_flight {
            if let Some(launch) = launch {
                timeline.complete(launch, start, end);
            }
        }
        timeline.flush();
        profiler.frame();
    }
    println!("{}", profiler.finish());
    Ok(())
}
