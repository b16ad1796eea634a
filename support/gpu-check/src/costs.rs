//! What timing adds to a tiny kernel, beside bare launches and a timer that waits for each one.

use std::time::{Duration, Instant};

use anyhow::Result;
use kernelscope::device::cuda::CudaTimer;
use kernelscope::device::cuda::cudarc::driver::{CudaContext, sys};
use kernelscope::run::vulkan::{Device, Dispatch};
use kernelscope::{Options, Profiler};
use serde_json::{Value, json};

use crate::axpy::with_axpy;
use crate::kernels::Kernels;

const LAUNCHES: usize = 1000;
/// Few enough that, with their events, they fit in the driver's queue without blocking.
const BATCH: usize = 200;
const REPEATS: usize = 9;

/// Microseconds per launch.
fn time(launches: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1e6 / launches as f64)
}

/// The median of each case. `round` runs every case once, so that they alternate.
fn medians<const N: usize>(
    names: [&str; N],
    mut round: impl FnMut() -> Result<[f64; N]>,
) -> Result<Value> {
    let mut rounds = (0..REPEATS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    let mut facts = json!({});
    for (case, name) in names.into_iter().enumerate() {
        rounds.sort_by(|a, b| a[case].total_cmp(&b[case]));
        facts[name] = rounds[REPEATS / 2][case].into();
    }
    Ok(facts)
}

pub fn cuda(profiler: &Profiler) -> Result<Value> {
    let context = CudaContext::new(0)?;
    let (kernels, stream) = (Kernels::load(&context)?, context.new_stream()?);
    let timer = CudaTimer::new(profiler, &stream);
    let kernel = profiler.kernel("increment");
    let event = || context.new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
    let (start, end) = (event()?, event()?);

    let bare = || kernels.increment(&stream);
    let timed = || timer.launch(kernel, bare);
    let waiting = || {
        start.record(&stream)?;
        bare()?;
        end.record(&stream)?;
        start.elapsed_ms(&end).map(drop)
    };
    let in_all = |launch: &dyn Fn() -> Result<(), _>| {
        time(LAUNCHES, || {
            (0..LAUNCHES).try_for_each(|_| launch())?;
            timer.finish();
            Ok(stream.synchronize()?)
        })
    };
    // Behind a long kernel nothing finishes, so launching does no collecting.
    let launching = |launch: &dyn Fn() -> Result<(), _>| {
        kernels.spin(&stream, Duration::from_millis(20))?;
        let cost = time(BATCH, || Ok((0..BATCH).try_for_each(|_| launch())?));
        stream.synchronize()?;
        cost
    };
    let collect = || {
        timer.collect();
        Ok(())
    };
    let names = [
        "bare",
        "timed",
        "waiting",
        "bare call",
        "timed call",
        "collection",
    ];
    medians(names, || {
        Ok([
            in_all(&bare)?,
            in_all(&timed)?,
            in_all(&waiting)?,
            launching(&bare)?,
            launching(&timed)?,
            time(BATCH, collect)?,
        ])
    })
}

pub fn vulkan(profiler: &Profiler) -> Result<Value> {
    // A dispatch that is filtered out gets no query.
    let blind = Profiler::new(Options::new().filter("no kernel"))?;
    let (bare_device, device) = (Device::open(&blind, 0)?, Device::open(profiler, 0)?);
    let in_all = |device: &Device, dispatches: &[Dispatch]| {
        let repeat = (LAUNCHES / dispatches.len()) as u64;
        // SAFETY: the bindings have the length that the constants give.
        time(LAUNCHES, || Ok(unsafe { device.run(dispatches, repeat) }?))
    };
    with_axpy(&bare_device, 64, |bare| {
        with_axpy(&device, 64, |timed| {
            medians(["bare", "timed", "waiting"], || {
                Ok([
                    in_all(&bare_device, &[bare; 50])?,
                    in_all(&device, &[timed; 50])?,
                    in_all(&bare_device, &[bare])?,
                ])
            })
        })
    })
}
