//! Each span is one visit to a region.

use std::time::Duration;

use kernelscope_tracing::layer;
use tracing::subscriber::with_default;
use tracing::{Instrument, debug_span, info_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::{assert_regions, profiler, runtime};

#[test]
fn a_span_is_one_visit_however_often_it_is_polled() {
    let (profiler, runtime) = (profiler(), runtime());
    let kernel = profiler.kernel("k");
    let answer = move || async move {
        for _ in 0..3 {
            kernel.zone().run(|| ());
            tokio::time::sleep(Duration::from_millis(7)).await;
        }
    };
    with_default(
        tracing_subscriber::registry().with(layer(&profiler)),
        || {
            let requests = (0..20).map(|_| answer().instrument(info_span!("chat")));
            let dispatch = tracing::dispatcher::get_default(Clone::clone);
            let spawn = |request| {
                runtime.spawn(tracing::instrument::WithSubscriber::with_subscriber(
                    request,
                    dispatch.clone(),
                ))
            };
            for task in Vec::from_iter(requests.map(spawn)) {
                runtime.block_on(task).unwrap();
            }
        },
    );
    drop(runtime);
    assert_regions(&profiler, [("chat", (20, 60))]);
    assert!(profiler.statistics().regions()[0].min() >= Duration::from_millis(21));
}

#[test]
fn explicit_parents_are_followed_and_regions_mix_with_spans() {
    let profiler = profiler();
    let launch = || profiler.kernel("k").zone().run(|| ());
    with_default(
        tracing_subscriber::registry().with(layer(&profiler)),
        || {
            let request = info_span!("request");
            let _elsewhere = info_span!("elsewhere").entered();
            info_span!(parent: &request, "child").in_scope(launch);
            info_span!(parent: None, "root").in_scope(launch);
            profiler
                .region("layer")
                .zone()
                .run(|| info_span!("inner").in_scope(launch));

            // Spans may be left in any order.
            let first = info_span!(parent: None, "first").entered();
            let second = info_span!(parent: None, "second").entered();
            drop(first);
            launch();
            drop(second);
            launch();
        },
    );
    let expected = [
        ("elsewhere", (1, 1)),
        ("elsewhere/layer", (1, 0)),
        ("elsewhere/layer/inner", (1, 1)),
        ("first", (1, 0)),
        ("request", (1, 0)),
        ("request/child", (1, 1)),
        ("root", (1, 1)),
        ("second", (1, 1)),
    ];
    assert_regions(&profiler, expected);
}

#[test]
fn a_span_that_a_filter_leaves_out_is_no_region() {
    let profiler = profiler();
    let launch = || profiler.kernel("k").zone().run(|| ());
    // The second layer wants every span, so only the first one's own filter hides any.
    let all = tracing_subscriber::layer::Identity::new().with_filter(LevelFilter::TRACE);
    let subscriber =
        tracing_subscriber::registry().with(layer(&profiler).with_filter(LevelFilter::INFO));
    with_default(subscriber.with(all), || {
        let detail = info_span!("request").in_scope(|| debug_span!("detail"));
        info_span!(parent: &detail, "child").in_scope(|| debug_span!("noise").in_scope(launch));
    });
    assert_regions(&profiler, [("request", (1, 0)), ("request/child", (1, 1))]);
}
