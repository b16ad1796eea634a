//! rayon's threads take up other jobs while they wait.

use std::hint::black_box;
use std::time::{Duration, Instant};

use kernelscope::Context;
use rayon::prelude::*;

use crate::{assert_regions, profiler};

const THREADS: u32 = 4;

fn pool() -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new()
        .num_threads(THREADS as usize)
        .build()
        .unwrap()
}

#[test]
fn requests_that_share_a_pool_keep_their_regions_and_count_no_time_twice() {
    let (profiler, pool, start) = (profiler(), pool(), Instant::now());
    let request = |name: &str, heads: usize| {
        let _request = profiler.region(name).zone().enter();
        let here = profiler.context();
        let head = || {
            profiler
                .kernel("head")
                .zone()
                .run(|| (0..2_000).map(black_box).sum::<u64>())
        };
        let attend = || {
            (0..heads)
                .into_par_iter()
                .map(|_| here.run(head))
                .sum::<u64>()
        };
        profiler.kernel("attend").zone().run(attend);
    };
    pool.scope(|scope| {
        for at in 0..1_250 {
            let (name, heads) = if at % 25 == 0 {
                ("batch", 64)
            } else {
                ("chat", 4)
            };
            scope.spawn(move |_| Context::default().run(|| request(name, heads)));
        }
    });
    let (statistics, elapsed) = (profiler.statistics(), start.elapsed());
    assert_regions(
        &profiler,
        [("batch", (50, 50 * 65)), ("chat", (1_200, 1_200 * 5))],
    );
    let self_time: Duration = statistics.kernels().iter().map(|it| it.self_time()).sum();
    assert!(
        self_time <= elapsed * THREADS,
        "{self_time:?} in {elapsed:?}"
    );
    assert_eq!(profiler.finish().warnings(), [""; 0]);
}

#[test]
fn a_job_that_panics_leaves_its_thread_with_no_region() {
    let (profiler, pool) = (profiler(), pool());
    let visit = profiler.region("request").zone().start();
    let jobs = || pool.broadcast(|_| visit.context().run(|| panic!("in a job")));
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(jobs)).unwrap_err();
    pool.broadcast(|_| profiler.kernel("k").zone().run(|| ()));
    drop(visit);
    assert_regions(&profiler, [("request", (1, 0))]);
}
