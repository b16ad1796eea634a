//! However a guard is dropped, its launch is counted once, with its own time, in its own region.

use std::cell::RefCell;
use std::time::Duration;

use kernelscope::sink::{Interval, Sink, Statistics};
use kernelscope::{Kernel, Loss, Options, Profiler, ZoneGuard};
use testkit::scratch_dir;

use crate::support::{perfetto, profiler, scenario};

const PAUSE: Duration = Duration::from_millis(3);

fn row<'a>(statistics: &'a Statistics, name: &str) -> &'a kernelscope::sink::KernelStatistics {
    let mut rows = statistics.kernels().iter();
    rows.find(|row| row.name() == name).expect(name)
}

#[test]
fn guards_that_drop_out_of_order_each_keep_their_time() {
    let run = scenario().run(|| {
        let options = Options::new().keep_statistics();
        let profiler = profiler(options.trace(scratch_dir().join("trace.json")));
        profiler.kernel("outer").zone().run(|| {
            let first = profiler.kernel("first").zone().enter();
            let second = profiler.kernel("second").zone().enter();
            drop(first);
            std::thread::sleep(PAUSE);
            drop(second);
        });
        let statistics = profiler.statistics();
        let [outer, first, second] = ["outer", "first", "second"].map(|it| row(&statistics, it));
        assert!(second.total() >= PAUSE && first.total() + PAUSE <= outer.total());
        let self_times = outer.self_time() + first.self_time() + second.self_time();
        assert_eq!(self_times, outer.total());
    });
    let sql = "select json_array(count(*), (select sum(value) from stats where severity != 'info'))
               from slice";
    assert_eq!(
        perfetto(&run.dir().join("trace.json"), sql),
        serde_json::json!([3, 0])
    );
    #[cfg(feature = "profile")]
    {
        let drawn = run
            .capture
            .zones
            .iter()
            .map(|zone| (&*zone.name, zone.depth));
        let expected = [("outer", 0), ("first", 1), ("second", 2), ("second", 1)];
        assert_eq!(drawn.collect::<Vec<_>>(), expected);
        assert!(run.capture.zones_of("(continued)")[0].duration() > 2_900_000);
    }
}

#[test]
fn a_reassigned_region_takes_the_place_of_the_last_one() {
    scenario().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let _inference = profiler.region("inference").zone().enter();
        let mut layer = None;
        for at in 0..100 {
            layer.replace(profiler.region(&format!("layer {}", at % 2)).zone().enter());
            profiler.kernel("k").zone().run(|| ());
        }
        drop(layer);
        let json: serde_json::Value = profiler.statistics().to_json().parse().unwrap();
        let regions = json["regions"].as_array().unwrap().iter();
        let found = regions.map(|it| {
            format!(
                "{} {} {}",
                it["path"], it["count"], it["kernels"][0]["count"]
            )
        });
        let expected = [
            r#"["inference"] 0 null"#,
            r#"["inference","layer 0"] 50 50"#,
            r#"["inference","layer 1"] 50 50"#,
        ];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    });
}

#[test]
fn a_guard_in_a_thread_local_ends_with_its_thread() {
    thread_local! {
        static HELD: RefCell<Vec<ZoneGuard>> = const { RefCell::new(Vec::new()) };
    }
    let run = scenario().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let kernel = profiler.kernel("held");
        // One thread's own thread-local is destroyed after the profiler's, and the other's before.
        for is_first in [true, false].repeat(50) {
            let hold = move || {
                if is_first {
                    HELD.take();
                }
                let guards = vec![kernel.zone().enter(), kernel.zone().enter()];
                HELD.set(guards);
            };
            std::thread::spawn(hold).join().unwrap();
        }
        assert_eq!(
            profiler.finish().to_string(),
            "200 launches: 200 recorded, 0 lost"
        );
        assert_eq!(row(&profiler.statistics(), "held").count(), 200);
    });
    let zones = run.capture.zones_of("held");
    assert_eq!(zones.len(), if cfg!(feature = "profile") { 200 } else { 0 });
    assert!(zones.iter().all(|zone| zone.end >= zone.start));
}

#[test]
fn a_launch_from_inside_a_sink_is_counted_and_does_no_harm() {
    struct Launches(std::sync::OnceLock<Kernel>);
    impl Sink for Launches {
        fn interval(&self, _: &Interval<'_>) -> std::io::Result<()> {
            self.0.wait().zone().run(|| Ok(()))
        }
    }
    let sink = std::sync::Arc::new(Launches(Default::default()));
    let profiler = Profiler::new(Options::new().sink(sink.clone())).unwrap();
    sink.0
        .get_or_init(|| profiler.kernel("k"))
        .zone()
        .run(|| ());
    let report = profiler.finish();
    assert_eq!((report.recorded(), report.lost_to(Loss::Reentrant)), (1, 1));
}
