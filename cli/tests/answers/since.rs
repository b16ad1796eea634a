//! `report NEW --since OLD` shows what happened between two snapshots of one process.

use kernelscope::{Options, Profiler};
use serde_json::{Value, json};

use crate::simulated::SimulatedDevice;
use crate::{Desk, assert_mentions, column, released, with};

/// A desk with a server's snapshots before and after a request, and the window that it took itself.
fn server() -> (Desk, Value) {
    let profiler = Profiler::new(Options::new().keep_statistics().tracy(false)).unwrap();
    let mut device = SimulatedDevice::named("q", &profiler);
    let mut run = |region, kernel, shape, durations: &[u64]| {
        let _server = profiler.region("serve").zone().enter();
        let _region = profiler.region(region).zone().enter();
        let zone = profiler.kernel(kernel).zone().shape(&[shape]).flops(100);
        durations.iter().for_each(|&ns| device.run(zone, ns));
        profiler.frame();
    };
    let desk = Desk::new();
    run("warm-up", "load", 1, &[1_000_000]);
    run("request", "matmul", 8, &[5, 90_000, 100]);
    run("request", "matmul", 4, &[70]);
    desk.write("before", profiler.statistics().to_json());
    profiler.take_statistics();
    run("request", "matmul", 8, &[100, 110, 120]);
    run("request", "sample", 1, &[4321]);
    desk.write("after", profiler.statistics().to_json());
    let window = serde_json::from_str(&profiler.take_statistics().to_json());
    (desk, window.unwrap())
}

#[test]
fn the_difference_is_what_the_program_itself_would_have_taken() {
    let (desk, window) = server();
    let since = desk.json("report after --since before");
    for key in ["frames", "launched", "recorded", "kernels", "queues"] {
        assert_eq!(since[key], window[key], "{key}");
    }
    for key in ["path", "count", "device_ns", "kernels"] {
        let [since, window] = [&since, &window].map(|run| column(&run["regions"], key));
        assert_eq!(since, window, "{key}");
    }
    assert_eq!(
        column(&since["kernels"], "name"),
        json!(["sample", "matmul"])
    );
    let nothing = desk.json("report after --since after");
    assert_eq!([&nothing["kernels"], &nothing["regions"]], [&json!([]); 2]);
}

#[test]
fn steps_are_dropped() {
    let (desk, _) = server();
    let steps = json!({"steps": [{"kind": "A", "count": 3}]});
    desk.save("stepped", &with(desk.json("report after"), steps));
    assert_eq!(
        desk.json("report stepped --since before").get("steps"),
        None
    );
}

#[test]
fn anything_but_an_earlier_snapshot_of_the_same_process_is_an_error() {
    let (desk, _) = server();
    let changed = |members| with(desk.json("report before"), members);
    desk.save("other", &changed(json!({"pid": 1})))
        .save(
            "restarted",
            &changed(json!({"date": "2001-01-01T00:00:00Z"})),
        )
        .write("released", released());
    for (words, cause) in [
        ("after --since other", "different processes"),
        ("after --since restarted", "different processes"),
        ("before --since after", "the later of the two"),
        ("after other --since before", "not a merged file"),
        ("released --since released", "one process's own snapshot"),
    ] {
        let outcome = desk.run(&format!("report {words}"));
        assert_eq!((outcome.status, &*outcome.stdout), (1, ""), "{words}");
        assert_mentions(&outcome.stderr, &["cannot subtract", cause]);
    }
}
