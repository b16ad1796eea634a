//! Tracy, the statistics and the trace file, as Perfetto reads it, agree about one run.

use std::collections::BTreeMap;

use kernelscope::{Loss, Options};
use serde_json::{Value, json};
use testkit::scratch_dir;

use crate::support::{SimulatedDevice, perfetto, profiler, scenario};

const HOSTILE: &str = "say \"hi\"\\\n\x1b[31m é";

#[test]
fn every_output_agrees_on_counts_and_on_device_totals() {
    let run = scenario().run(|| {
        let profiler = profiler(
            Options::new()
                .stats(scratch_dir().join("stats.json"))
                .trace(scratch_dir().join("trace.json")),
        );
        let [outer, hostile] = ["outer", HOSTILE].map(|name| profiler.kernel(name));
        std::thread::scope(|scope| {
            for name in ["one", HOSTILE] {
                let mut device = SimulatedDevice::named(&format!("queue {name}"), &profiler);
                let work = move || {
                    for step in 0..1_500 {
                        outer
                            .zone()
                            .run(|| hostile.zone().workgroups([1, 2, 3]).run(|| ()));
                        device.run(if step % 3 == 0 { outer } else { hostile }, 1_001 + step);
                    }
                    // Two that overlap, one with bad times, and one that is never collected.
                    let [a, b, bad, _pending] =
                        [(); 4].map(|()| device.timeline.submit(outer).unwrap());
                    let at = SimulatedDevice::ticks(device.now);
                    device.advance(100);
                    device.timeline.complete(a, at, at + 70);
                    device.timeline.complete(b, at + 30, at + 100);
                    device.timeline.complete(bad, at + 9, at);
                };
                std::thread::Builder::new()
                    .name(name.into())
                    .spawn_scoped(scope, work)
                    .unwrap();
            }
        });
        let report = profiler.finish();
        assert_eq!((report.launched(), report.recorded()), (9_008, 9_004));
        assert_eq!(
            [Loss::ReversedTime, Loss::Unfinished].map(|loss| report.lost_to(loss)),
            [2, 2]
        );
    });

    // Each output as {"clock name": [count, device total]}.
    let stats: Value =
        serde_json::from_slice(&std::fs::read(run.dir().join("stats.json")).unwrap()).unwrap();
    let row = |row: &Value| {
        let key = format!(
            "{} {}",
            row["clock"].as_str().unwrap(),
            row["name"].as_str().unwrap()
        );
        (
            key,
            json!([
                row["count"],
                if row["clock"] == "device" {
                    &row["total_ns"]
                } else {
                    &Value::Null
                }
            ]),
        )
    };
    let from_stats = json!(
        stats["kernels"]
            .as_array()
            .unwrap()
            .iter()
            .map(row)
            .collect::<BTreeMap<_, _>>()
    );
    assert_eq!(
        from_stats["device outer"],
        json!([1_004, 2 * (500 * 1_001 + 3 * 499 * 250 + 140)])
    );
    assert_eq!(
        stats["lost"]
            .as_object()
            .unwrap()
            .values()
            .map(|count| count.as_u64().unwrap())
            .sum::<u64>(),
        4
    );

    #[cfg(feature = "profile")]
    {
        let mut from_tracy = BTreeMap::new();
        for (name, shown) in [("outer", "outer"), (HOSTILE, r#"say "hi"\\n\u{1b}[31m é"#)] {
            let on_device = run.capture.gpu_zones_of(shown);
            let total: i64 = on_device.iter().map(|zone| zone.duration()).sum();
            from_tracy.insert(format!("device {name}"), json!([on_device.len(), total]));
            from_tracy.insert(
                format!("host {name}"),
                json!([run.capture.zones_of(shown).len(), null]),
            );
        }
        assert_eq!(json!(from_tracy), from_stats);
    }

    let trace = run.dir().join("trace.json");
    serde_json::from_slice::<Value>(&std::fs::read(&trace).unwrap())
        .expect("the trace is strict JSON");
    let found = perfetto(
        &trace,
        "select json_object(
           'totals', json((select json_group_object(label, json_array(launches, total)) from
             (select category || ' ' || name as label, count(*) as launches, sum(iif(category = 'device', dur, null)) as total
              from slice group by label))),
           'tracks', json((select json_group_array(name) from (select name from thread where name is not null order by name))),
           'nested', (select count(*) from slice where depth > 0),
           'errors', (select sum(value) from stats where severity != 'info'))",
    );
    assert_eq!(found["totals"], from_stats);
    let queues =
        ["one", HOSTILE].map(|name| [format!("queue {name}"), format!("queue {name} (lane 2)")]);
    assert_eq!(
        found["tracks"],
        json!(
            [
                &["one".to_owned()][..],
                queues.as_flattened(),
                &[HOSTILE.to_owned()]
            ]
            .concat()
        )
    );
    assert_eq!(
        (&found["nested"], &found["errors"]),
        (&json!(3_000), &json!(0))
    );
}

#[cfg(feature = "profile")]
#[test]
fn each_frame_mark_is_a_frame() {
    let run = scenario().run(|| {
        let profiler = profiler(Options::new());
        (0..5).for_each(|_| profiler.frame());
    });
    assert_eq!(run.capture.frames, 5);
}
