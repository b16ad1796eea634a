//! The JSON still has every key and value that the release e35b5d2 wrote for the same work.

use kernelscope::executable::{Executable, Export};
use kernelscope::{Loss, Profiler};
use serde_json::Value;

use crate::simulated::SimulatedDevice;
use crate::{json, profiler};

const RELEASED: &str = include_str!("../fixtures/released/e35b5d2/statistics.json");

fn infer(profiler: &Profiler) {
    let load = |identifier, export| {
        let executable = Executable::builder().export(export).build();
        profiler.load(identifier, &executable).by_ordinal(0)
    };
    let matmul = load("m", Export::new("matmul").at("k.c", 1).with_tag("MatMul"));
    let softmax = load("m", Export::new("soft\"max").at("k.c", 20));
    let namesakes = [30, 40].map(|line| load("m", Export::new("k").at("k.c", line)));
    let tokenize = load("host", Export::new("tokenize").at("host.c", 3));
    let mut device = SimulatedDevice::named("queue 0", profiler);
    let memory = profiler.memory("device 0");
    for tokens in [8, 8, 64, 8] {
        memory.allocated(4096);
        let _request = profiler.region("request").zone().shape(&[tokens]).enter();
        tokenize.zone().bytes(100).run(|| ());
        profiler.region("layer 0").zone().run(|| {
            let zone = matmul.zone().shape(&[tokens, 384]).flops(5000).bytes(700);
            device.run(zone, 1000 * tokens as u64 + device.now % 977);
            device.run(softmax.zone().workgroups([2, 1, 1]), 300);
        });
        device.run(matmul, 77);
        device.run(namesakes[0], 20);
        device.run(namesakes[1], 10);
        device.advance(500);
        memory.freed(1024);
        profiler.frame();
    }
    let failed = device.timeline.submit(matmul).unwrap();
    device.timeline.abandon(failed, Loss::LaunchFailed);
}

/// What the host's clock measured differs from run to run, so there only the kind of value counts.
fn assert_same(found: &Value, golden: &Value, place: &str, on_host: bool) {
    match golden {
        Value::Object(members) => {
            let on_host = match members.get("clock") {
                Some(clock) => clock == "host",
                None => on_host || members.contains_key("path"),
            };
            for (key, golden) in members {
                let place = format!("{place}/{key}");
                let found = found.get(key).unwrap_or_else(|| panic!("no {place}"));
                let is_timed = key.ends_with("_ns") && key != "device_ns"
                    || ["histogram", "gigabytes_per_second"].contains(&key.as_str());
                let of_process = ["program", "pid", "wall_ns", "not_in_tracy"];
                if on_host && is_timed || of_process.contains(&key.as_str()) {
                    let kind = std::mem::discriminant;
                    assert_eq!(kind(found), kind(golden), "{place}");
                } else {
                    assert_same(found, golden, &place, on_host);
                }
            }
        }
        Value::Array(golden) => {
            let in_order = |rows: &[Value]| {
                let mut rows = rows.to_vec();
                rows.sort_by_key(|row| ["name", "shape"].map(|key| row[key].to_string()));
                rows
            };
            let (found, golden) = (in_order(found.as_array().unwrap()), in_order(golden));
            assert_eq!(found.len(), golden.len(), "{place}");
            for (at, (found, golden)) in found.iter().zip(&golden).enumerate() {
                assert_same(found, golden, &format!("{place}/{at}"), on_host);
            }
        }
        _ => assert_eq!(found, golden, "{place}"),
    }
}

#[test]
fn the_same_work_gives_the_same_json() {
    let profiler = profiler();
    infer(&profiler);
    profiler.finish();
    let golden = serde_json::from_str(RELEASED).unwrap();
    assert_same(&json(&profiler.statistics()), &golden, "", false);
}
