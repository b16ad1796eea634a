//! Contexts and visits carry regions between threads. The tests on rayon and tokio are in `integrations/tracing`.

use std::time::Duration;

use kernelscope::{Context, Options, Profiler};
use serde_json::{Value, json};
use testkit::scratch_dir;

use crate::support::{assert_mentions, perfetto, profiler, scenario};

fn quiet() -> Profiler {
    Profiler::new(Options::new().keep_statistics().tracy(false)).unwrap()
}

/// Each region's path, visits and kernels.
fn regions(profiler: &Profiler) -> Vec<String> {
    let statistics: Value = serde_json::from_str(&profiler.statistics().to_json()).unwrap();
    let rows = statistics["regions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|region| {
            let kernels = region["kernels"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| &it["name"]);
            json!([region["path"], region["count"], Vec::from_iter(kernels)])
                .to_string()
                .replace('"', "")
        });
    rows.collect()
}

#[test]
fn a_context_replaces_the_threads_regions_until_it_is_left() {
    let profiler = quiet();
    let launch = |name| profiler.kernel(name).zone().run(|| ());
    let theirs = profiler.region("theirs").zone().run(|| profiler.context());
    profiler.region("ours").zone().run(|| {
        theirs.run(|| profiler.region("inner").zone().run(|| launch("a")));
        let guard = Context::default().enter();
        launch("b");
        assert_eq!(format!("{:?}", profiler.context()), "Context([])");
        drop(guard);
        std::panic::catch_unwind(|| theirs.run(|| panic!("in a job"))).unwrap_err();
        launch("c");
    });
    assert_eq!(
        regions(&profiler),
        [
            "[[theirs],1,[]]",
            "[[theirs,inner],1,[a]]",
            "[[ours],1,[c]]"
        ]
    );
}

#[test]
fn a_job_that_interrupts_a_kernel_is_no_part_of_its_self_time() {
    let profiler = quiet();
    let pause = || std::thread::sleep(Duration::from_millis(30));
    let other_job = profiler.region("other").zone().run(|| profiler.context());
    profiler
        .kernel("interrupted")
        .zone()
        .run(|| other_job.run(pause));
    profiler
        .kernel("parallel")
        .zone()
        .run(|| profiler.context().run(pause));
    let statistics = profiler.statistics();
    let left_out = |name| {
        let row = statistics
            .kernels()
            .iter()
            .find(|it| it.name() == name)
            .unwrap();
        assert!(row.total() >= Duration::from_millis(30));
        row.total() - row.self_time()
    };
    assert!(left_out("interrupted") >= Duration::from_millis(29));
    assert_eq!(left_out("parallel"), Duration::ZERO);
}

#[test]
fn a_visit_ends_on_any_thread_and_each_output_shows_it() {
    let run = scenario().run(|| {
        let trace = scratch_dir().join("trace.json");
        let profiler = profiler(Options::new().keep_statistics().trace(trace));
        let [first, second] = [(); 2].map(|()| profiler.region("request").zone().start());
        let launch = profiler.kernel("k");
        first.context().run(|| launch.zone().run(|| ()));
        std::thread::sleep(Duration::from_millis(20));
        let finish = std::thread::spawn(move || first.context().run(|| launch.zone().run(|| ())));
        finish.join().unwrap();
        drop(second);
        assert_eq!(regions(&profiler), ["[[request],2,[k]]"]);
    });
    let found = perfetto(
        &run.dir().join("trace.json"),
        "select json_object(
           'visits', (select count(*) from slice where category = 'region' and dur >= 20e6),
           'stretches', (select count(distinct track_id) from slice where category = 'context'),
           'nested', (select count(*) from slice where name = 'k' and depth = 1),
           'errors', (select sum(value) from stats where severity != 'info'))",
    );
    assert_eq!(
        found,
        json!({"visits": 2, "stretches": 2, "nested": 2, "errors": 0})
    );
    if cfg!(feature = "profile") {
        let stretches = run.capture.zones_of("request");
        assert!(stretches.len() == 2 && stretches[0].thread != stretches[1].thread);
        assert!(run.capture.zones_of("k").iter().all(|zone| zone.depth == 1));
    }
}

#[test]
fn each_mistake_gets_one_warning() {
    let profiler = quiet();
    for _ in 0..3 {
        drop(profiler.region("hasty").zone().run(|| async {}));
        drop(profiler.kernel("no region").zone().start());
        let _ = profiler
            .kernel("k")
            .zone()
            .in_regions(&[profiler.kernel("nor this")]);
        let again = profiler.region("again").zone();
        let on_a_pool = std::thread::Builder::new().name("worker 1".into());
        let region = profiler.region("again");
        on_a_pool
            .spawn(move || region.zone().run(|| region.zone().run(|| ())))
            .unwrap()
            .join()
            .unwrap();
        // Recursion elsewhere is no mistake, and nor is a result that is an iterator.
        let recursive = profiler.region("recursive").zone();
        let _ = again.run(|| recursive.run(|| recursive.run(|| (0..1).map(|it| it + 1))));
    }
    let report = profiler.finish();
    assert_eq!(report.warnings().len(), 4, "{:?}", report.warnings());
    let expected = [
        "`hasty` closes around a future",
        "`no region` is a kernel",
        "`nor this` is a kernel",
        "`again` was opened inside itself",
    ];
    assert_mentions(&report.warnings().concat(), &expected);
}
