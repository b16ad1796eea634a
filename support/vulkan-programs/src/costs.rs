//! Programs for the benchmarks.

use std::time::{Duration, Instant};

use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};

use crate::gpu::Gpu;

/// The dispatches in a command buffer, about as many as in one inference of a small model.
const BATCH: u32 = 100;

/// Runs that many dispatches, and prints the most memory that the process has held.
pub fn stream(dispatches: u32) {
    let gpu = Gpu::new();
    let (commands, fence) = (gpu.allocate(gpu.pool, Level::PRIMARY), gpu.fence());
    for _ in 0..dispatches / BATCH {
        gpu.fill(commands, Usage::ONE_TIME_SUBMIT, |_| {
            gpu.dispatch(commands, BATCH)
        });
        gpu.submit(&[commands], fence);
        gpu.wait_for(fence);
    }
    gpu.report();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!("peak_kib {}", peak.unwrap().trim_end_matches("kB").trim());
}

pub fn bare(rounds: u32) {
    let gpu = Gpu::new();
    time(&gpu, rounds, |commands, _| gpu.dispatch(commands, 1));
}

/// What a program must do at the least to time its dispatches itself.
pub fn with_timestamps(rounds: u32) {
    let gpu = Gpu::new();
    let (device, stage) = (&gpu.device, vk::PipelineStageFlags::BOTTOM_OF_PIPE);
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(2 * BATCH);
    let pool = unsafe { device.create_query_pool(&info, None) }.unwrap();
    gpu.defer(move |device| unsafe { device.destroy_query_pool(pool, None) });
    time(&gpu, rounds, |commands, index| unsafe {
        if index == 0 {
            device.cmd_reset_query_pool(commands, pool, 0, 2 * BATCH);
        }
        gpu.barrier(commands);
        device.cmd_write_timestamp(commands, stage, pool, 2 * index);
        device.cmd_dispatch(commands, 1, 1, 1);
        device.cmd_write_timestamp(commands, stage, pool, 2 * index + 1);
    });
}

/// Prints the median time that it takes to record and submit a dispatch, each with its own pipeline
/// bound. The work waits behind a gate meanwhile, so that a software driver takes no time from it.
fn time(gpu: &Gpu, rounds: u32, dispatch: impl Fn(vk::CommandBuffer, u32)) {
    let commands = gpu.allocate(gpu.pool, Level::PRIMARY);
    let round = |_| {
        let gate = gpu.timeline();
        let start = Instant::now();
        gpu.fill(commands, Usage::ONE_TIME_SUBMIT, |_| {
            for index in 0..BATCH {
                gpu.bind(commands, gpu.count);
                dispatch(commands, index);
            }
        });
        gpu.submit_behind(gate, &[commands]);
        let took = start.elapsed();
        gpu.open_gate(gate);
        gpu.wait();
        took
    };
    let mut times: Vec<Duration> = (0..rounds).map(round).collect();
    times.sort();
    let median = times[times.len() / 2].as_nanos() as f64;
    println!("ns_per_dispatch {}", median / f64::from(BATCH));
}
