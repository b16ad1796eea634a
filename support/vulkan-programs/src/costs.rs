//! Programs for the benchmarks.

use std::time::{Duration, Instant};

use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};

use crate::gpu::Gpu;

/// The dispatches in a command buffer, about as many as in one inference of a small model.
const BATCH: u32 = 100;
/// The variables through which the loader finds explicit and implicit layers.
const LAYERS: [&str; 2] = ["VK_INSTANCE_LAYERS", "XDG_DATA_DIRS"];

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

/// Prints the nanoseconds that it takes to record and submit a dispatch: `bare`, with two `timestamps`,
/// and under the `layers` that its variables name. The three take turns.
pub fn cost(rounds: u32) {
    // The loader reads the variables for each instance. No other thread exists yet.
    let values = LAYERS.map(std::env::var_os);
    LAYERS
        .iter()
        .for_each(|name| unsafe { std::env::remove_var(name) });
    let (bare, by_hand) = (Gpu::new(), Gpu::new());
    // The driver's threads are idle.
    for (name, value) in LAYERS.into_iter().zip(values) {
        value.inspect(|value| unsafe { std::env::set_var(name, value) });
    }
    let layered = Gpu::new();

    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(2 * BATCH);
    let pool = unsafe { by_hand.device.create_query_pool(&info, None) }.unwrap();
    by_hand.defer(move |device| unsafe { device.destroy_query_pool(pool, None) });

    let sides = [
        ("bare", &bare, None),
        ("timestamps", &by_hand, Some(pool)),
        ("layers", &layered, None),
    ];
    let sides =
        sides.map(|(name, gpu, pool)| (name, gpu, pool, gpu.allocate(gpu.pool, Level::PRIMARY)));
    let round = |_| {
        sides.each_ref().map(|&(_, gpu, pool, commands)| {
            // The first run of a turn finds the heap and the caches as another side left them.
            let [_, took] = [(); 2].map(|()| time(gpu, commands, pool));
            took.as_nanos() as f64 / f64::from(BATCH)
        })
    };
    let rounds = Vec::from_iter((0..rounds).map(round));
    let bare = median(rounds.iter().map(|times| times[0]));
    for (side, (name, ..)) in sides.iter().enumerate() {
        // The machine's speed changes less within a round than between them.
        let added = median(rounds.iter().map(|times| times[side] - times[0]));
        println!("{name} {}", bare + added);
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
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
fn time(gpu: &Gpu, commands: vk::CommandBuffer, pool: Option<vk::QueryPool>) -> Duration {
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
            unsafe { device.cmd_reset_query_pool(commands, pool, 0, 2 * BATCH) };
        }
        for index in 0..BATCH {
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

/// Runs as llama.cpp generates: each token is 200 small dispatches with barriers, recorded anew in ten
/// submissions, under a queue label that is never closed. Prints the median `token_ns`.
pub fn tokens(tokens: u32) {
    let gpu = Gpu::new();
    let buffers = [(); 10].map(|()| gpu.allocate(gpu.pool, Level::PRIMARY));
    let fence = gpu.fence();
    let label = vk::DebugUtilsLabelEXT::default().label_name(c"token");
    let token = |_| {
        let start = Instant::now();
        unsafe {
            gpu.debug
                .queue_begin_debug_utils_label(gpu.queues[0].1, &label)
        };
        for (index, commands) in buffers.into_iter().enumerate() {
            gpu.fill(commands, Usage::ONE_TIME_SUBMIT, |_| {
                gpu.dispatch(commands, 20)
            });
            let is_last = index + 1 == buffers.len();
            gpu.submit(&[commands], if is_last { fence } else { vk::Fence::null() });
        }
        while !unsafe { gpu.device.get_fence_status(fence) }.unwrap() {
            std::thread::yield_now();
        }
        unsafe { gpu.device.reset_fences(&[fence]) }.unwrap();
        start.elapsed().as_nanos() as f64
    };
    println!("token_ns {}", median((0..tokens).map(token)));
    gpu.report();
}
