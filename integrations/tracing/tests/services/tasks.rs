//! tokio's tasks move between threads, and can be dropped at any `.await`.

use std::time::Duration;

use kernelscope::Profiler;
use tokio::time::{sleep, timeout};

use crate::{assert_regions, profiler, runtime};

/// One visit to `name`, with three launches 7 ms apart, and then `ending`.
async fn request(profiler: Profiler, name: &str, ending: impl Future<Output = ()>) {
    let visit = profiler.region(name).zone().start();
    let answer = async {
        for _ in 0..3 {
            profiler.kernel("k").zone().run(|| ());
            sleep(Duration::from_millis(7)).await;
        }
        ending.await;
    };
    visit.context().wrap(answer).await;
}

#[test]
fn a_request_is_one_visit_of_its_whole_length() {
    let (profiler, runtime) = (profiler(), runtime());
    let spawn = |at: usize| {
        runtime.spawn(request(
            profiler.clone(),
            ["chat", "batch"][at % 2],
            async {},
        ))
    };
    for task in Vec::from_iter((0..200).map(spawn)) {
        runtime.block_on(task).unwrap();
    }
    assert_regions(&profiler, [("batch", (100, 300)), ("chat", (100, 300))]);
    assert!(
        profiler
            .statistics()
            .regions()
            .iter()
            .all(|it| it.min() >= Duration::from_millis(21))
    );
}

#[test]
fn a_request_that_is_dropped_or_panics_still_ends_and_leaves_no_region_open() {
    let (profiler, runtime) = (profiler(), runtime());
    runtime.block_on(async {
        let (reached, has_reached) = tokio::sync::oneshot::channel();
        let stuck = async {
            reached.send(()).unwrap();
            std::future::pending().await
        };
        let aborted = tokio::spawn(request(profiler.clone(), "aborted", stuck));
        has_reached.await.unwrap();
        aborted.abort();
        aborted.await.unwrap_err();

        let panicking = request(profiler.clone(), "panicked", async { panic!("in a task") });
        tokio::spawn(panicking).await.unwrap_err();
        timeout(
            Duration::ZERO,
            request(profiler.clone(), "timed out", std::future::pending()),
        )
        .await
        .unwrap_err();

        for _ in 0..50 {
            let kernel = profiler.kernel("outside");
            tokio::spawn(async move { kernel.zone().run(|| ()) })
                .await
                .unwrap();
        }
    });
    let regions = crate::regions(&profiler);
    assert_eq!([regions["aborted"], regions["panicked"]], [(1, 3); 2]);
    assert_eq!((regions["timed out"].0, regions.len()), (1, 3));
}
