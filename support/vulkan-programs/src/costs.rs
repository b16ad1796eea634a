//! Programs for the benchmarks.

use std::time::Duration;

use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};

use crate::gpu::Gpu;

/// The dispatches in a command buffer, about as many as in one inference of a small model.
const BATCH: u32 = 100;
/// Each side takes as many turns as there are command buffers in this many dispatches.
const DISPATCHES: u32 = 10_000;
const LAYERS: &str = "VK_INSTANCE_LAYERS";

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

/// Prints the median nanoseconds that it takes to record and submit a dispatch, `batch` to a command
/// buffer: `bare`, with two `timestamps`, and
/// under the `layers` of `VK_INSTANCE_LAYERS`. The three take turns.
pub fn cost(batch: u32) {
    // The loader reads the variable for each instance. No other thread exists yet.
    let layers = std::env::var_os(LAYERS).unwrap_or_default();
    unsafe { std::env::remove_var(LAYERS) };
    let (bare, by_hand) = (Gpu::new(), Gpu::new());
    // The driver's threads are idle.
    unsafe { std::env::set_var(LAYERS, layers) };
    let layered = Gpu::new();

    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(2 * batch);
    let pool = unsafe { by_hand.device.create_query_pool(&info, None) }.unwrap();
    by_hand.defer(move |device| unsafe { device.destroy_query_pool(pool, None) });

    let sides = [
        ("bare", &bare, None),
        ("timestamps", &by_hand, Some(pool)),
        ("layers", &layered, None),
    ];
    let mut sides = sides.map(|(name, gpu, pool)| {
        (
            name,
            gpu,
            pool,
            gpu.allocate(gpu.pool, Level::PRIMARY),
            Vec::new(),
        )
    });
    for _ in 0..(DISPATCHES / batch).max(1) {
        for (_, gpu, pool, commands, times) in &mut sides {
            // The first runs of a turn find the heap and the caches as another side left them.
            let turn = [(); 6].map(|()| time(gpu, *commands, *pool, batch));
            times.extend_from_slice(&turn[2..]);
        }
    }
    for (name, .., mut times) in sides {
        times.sort();
        let median = times[times.len() / 2].as_nanos() as f64;
        println!("{name} {}", median / f64::from(batch));
    }
}

/// The CPU time of this thread, which leaves out the turns that the driver's threads take on its core.
fn thread_time() -> Duration {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// Each dispatch has its pipeline bound, and a barrier. The work waits behind a gate while this is
/// timed, so that a software driver does not compete with it.
fn time(
    gpu: &Gpu,
    commands: vk::CommandBuffer,
    pool: Option<vk::QueryPool>,
    batch: u32,
) -> Duration {
    let (device, gate) = (&gpu.device, gpu.timeline());
    let stamp = |query| {
        if let Some(pool) = pool {
            let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
            unsafe { device.cmd_write_timestamp(commands, stage, pool, query) };
        }
    };
    let start = thread_time();
    gpu.fill(commands, Usage::ONE_TIME_SUBMIT, |_| {
        if let Some(pool) = pool {
            unsafe { device.cmd_reset_query_pool(commands, pool, 0, 2 * batch) };
        }
        for index in 0..batch {
            gpu.bind(commands, gpu.count);
            gpu.barrier(commands);
            stamp(2 * index);
            unsafe { device.cmd_dispatch(commands, 1, 1, 1) };
            stamp(2 * index + 1);
        }
    });
    gpu.submit_behind(gate, &[commands]);
    let took = thread_time() - start;
    gpu.open_gate(gate);
    gpu.wait();
    took
}
