//! Regions in a service, on the real tokio, rayon and `tracing`.

mod pools;
mod spans;
mod tasks;

use std::collections::BTreeMap;

use kernelscope::{Options, Profiler};
use serde_json::Value;

fn profiler() -> Profiler {
    Profiler::new(Options::new().keep_statistics().tracy(false)).unwrap()
}

fn runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(3).enable_time().build().unwrap()
}

/// Each region's path, with its visits and the launches directly in it.
fn regions(profiler: &Profiler) -> BTreeMap<String, (u64, u64)> {
    let statistics: Value = serde_json::from_str(&profiler.statistics().to_json()).unwrap();
    let list = |value: &Value| value.as_array().unwrap().clone();
    let rows = list(&statistics["regions"]).into_iter().map(|region| {
        let path = Vec::from_iter(
            list(&region["path"])
                .iter()
                .map(|it| it.as_str().unwrap().to_owned()),
        );
        let launches = list(&region["kernels"])
            .iter()
            .map(|it| it["count"].as_u64().unwrap())
            .sum();
        (
            path.join("/"),
            (region["count"].as_u64().unwrap(), launches),
        )
    });
    rows.collect()
}

#[track_caller]
fn assert_regions<const N: usize>(profiler: &Profiler, expected: [(&str, (u64, u64)); N]) {
    let expected = expected.map(|(path, figures)| (path.to_owned(), figures));
    assert_eq!(regions(profiler), BTreeMap::from(expected));
}
