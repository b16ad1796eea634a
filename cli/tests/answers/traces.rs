//! Traces are read wherever statistics are: our own from every release, and PyTorch's.

use std::io::Write;
use std::time::Duration;

use flate2::{Compression, write::GzEncoder};
use kernelscope::device::DeviceApi;
use kernelscope::past::{Batch, Track};
use kernelscope::{Options, Profiler};
use serde_json::{Value, json};

use crate::made_up::{Program, traced};
use crate::simulated::SimulatedDevice;
use crate::{Desk, RELEASED, assert_mentions, column};

fn gzipped(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(text.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// What a trace must give back of each kernel, region, queue and memory, in no order.
fn rows(statistics: &Value) -> Vec<String> {
    let lists = [
        (
            "kernels",
            &[
                "name", "clock", "file", "line", "tag", "count", "total_ns", "self_ns", "counters",
                "shapes",
            ][..],
        ),
        (
            "regions",
            &["path", "count", "host_ns", "device_ns", "shapes"],
        ),
        ("queues", &["name", "busy_ns", "span_ns"]),
        ("memory", &["name", "bytes", "peak_bytes"]),
    ];
    let rows = lists.iter().flat_map(|(list, keys)| {
        let rows = statistics[list].as_array().into_iter().flatten();
        rows.map(|row| Value::from_iter(keys.iter().map(|key| row[key].clone())).to_string())
    });
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    rows
}

/// Writes `run/stats.json` and `run/trace.json`, of a run with every kind of event.
fn record_a_run(desk: &Desk) {
    desk.write("run/notes.txt", "");
    let file = |name| desk.0.path().join("run").join(name);
    let options = Options::new().tracy(false).stats(file("stats.json"));
    let options = options.counters("task-clock,page-faults");
    let profiler = Profiler::new(options.trace(file("trace.json"))).unwrap();
    let mut device = SimulatedDevice::named("Vulkan 0 queue 0", &profiler);
    let (outer, inner) = (profiler.kernel("outer"), profiler.kernel("in\"ner"));
    profiler.memory("heap").allocated(100);
    for tokens in 1..=3 {
        profiler.region("layer").zone().shape(&[tokens]).run(|| {
            outer
                .zone()
                .shape(&[8, 384])
                .flops(9)
                .run(|| inner.zone().run(|| ()));
            let ((), launch) = device.timeline.launch(profiler.kernel("softmax"), |_| ());
            let beside = device.timeline.submit(profiler.kernel("beside"));
            device.finish([(launch.unwrap(), 0, 700), (beside.unwrap(), 100, 900)]);
        });
        let request = profiler.region("request").zone().start();
        request.context().run(|| inner.zone().run(|| ()));
        profiler.frame();
    }
    profiler.memory("heap").freed(30);
    let other = Track::queue(&profiler, "Vulkan 0 queue 1", DeviceApi::Vulkan);
    let label = profiler.submission().in_region(profiler.region("label"));
    let times = Duration::from_secs(1)..Duration::from_secs(2);
    let mut batch = Batch::new(&profiler);
    batch.launch(&other, profiler.kernel("late"), times.clone(), label);
    batch.visit(&other, times, label);
}

#[test]
fn our_trace_gives_the_statistics_of_its_run() {
    let desk = Desk::new();
    record_a_run(&desk);
    let [stored, traced] =
        ["stats", "trace"].map(|file| desk.json(&format!("report run/{file}.json")));
    assert_eq!(rows(&traced), rows(&stored));
    assert_eq!(rows(&stored).len(), 6 + 3 + 2 + 1);
    for key in ["recorded", "frames", "program", "pid", "complete"] {
        assert_eq!(traced[key], stored[key], "{key}");
    }
    let tables = desk.run("report run/trace.json").stdout;
    assert_mentions(&tables, &["task-clock"]);
    let shapes = desk.run("report run/trace.json --by shape").stdout;
    assert_mentions(&shapes, &["outer [8x384]"]);
}

#[test]
fn a_filtered_trace_does_not_pass_for_an_idle_device_or_for_a_faster_run() {
    let desk = Desk::new();
    for (side, filter) in [("old", None), ("new", Some("a"))] {
        desk.write(&format!("{side}/notes.txt"), "");
        for run in 0..5 {
            let trace = desk.0.path().join(format!("{side}/{run}.json"));
            let options = Options::new().tracy(false).trace(trace);
            let profiler =
                Profiler::new(filter.into_iter().fold(options, Options::filter)).unwrap();
            let queue = Track::queue(&profiler, "Vulkan 0 queue 0", DeviceApi::Vulkan);
            let mut batch = Batch::new(&profiler);
            for (ms, name) in (0..20).zip(["a", "b"].iter().cycle()) {
                let times = Duration::from_millis(ms)..Duration::from_millis(ms + 1);
                batch.launch(&queue, profiler.kernel(name), times, profiler.submission());
            }
        }
    }
    assert_eq!(desk.json("report old/0.json")["idle"][0]["idle_ns"], 0);
    let filtered = desk.json("report new/0.json");
    assert_eq!(column(&filtered["kernels"], "count"), json!([10]));
    assert_eq!(
        [&filtered["idle"], &filtered["queues"]],
        [&Value::Null, &json!([])]
    );
    assert_mentions(
        &desk.run("report new/0.json").stdout,
        &["written with a filter"],
    );
    assert_eq!(desk.run("compare old new --fail-above 5%").status, 3);
    assert_eq!(desk.run("compare new new --fail-above 5%").status, 0);
}

#[test]
fn a_pause_between_launches_is_not_idle_time() {
    let desk = Desk::new();
    let trace = desk.0.path().join("trace.json");
    let profiler = Profiler::new(Options::new().tracy(false).trace(trace)).unwrap();
    let queue = Track::queue(&profiler, "queue", DeviceApi::Other);
    let length = Duration::from_micros(1);
    let launch = |end| {
        let kernel = profiler.kernel("k");
        Batch::new(&profiler).launch(&queue, kernel, end - length..end, profiler.submission());
    };
    launch(profiler.now());
    profiler.pause();
    std::thread::sleep(Duration::from_secs(1));
    profiler.resume();
    launch(profiler.now());
    profiler.finish();
    let idle = &desk.json("report trace.json")["idle"][0];
    assert_eq!([&idle["idle_ns"], &idle["span_ns"]], [0, 2_000]);
}

#[test]
fn a_directory_counts_a_run_once_and_uses_its_trace_where_that_is_needed() {
    let desk = Desk::new();
    record_a_run(&desk);
    let recorded = desk.json("report run/stats.json")["recorded"].clone();
    for words in ["run", "run/stats.json run/trace.json", "run --from 0"] {
        assert_eq!(
            desk.json(&format!("report {words}"))["recorded"],
            recorded,
            "{words}"
        );
    }
    assert_mentions(
        &desk.run("report run --by step").stdout,
        &["the program's frames"],
    );
    assert_mentions(
        &desk.run("compare run run").stdout,
        &["1 old run against 1 new run"],
    );

    // The trace of another run counts.
    let mut program = Program::default();
    program.launch("k", 1);
    desk.write("run/other.json.gz", gzipped(program.trace()));
    assert_eq!(
        desk.json("report run")["recorded"],
        recorded.as_u64().unwrap() + 1
    );
}

#[test]
fn the_traces_of_every_release_give_their_runs_kernels() {
    for release in ["d5da083", "e35b5d2"] {
        let desk = Desk::new();
        let [stored, traced] = ["statistics", "trace"].map(|file| {
            let report = desk.json(&format!("report {RELEASED}/{release}/{file}.json"));
            let kernels = report["kernels"].as_array().unwrap().iter();
            Vec::from_iter(
                kernels.map(|it| json!([it["clock"], it["line"], it["count"], it["total_ns"]])),
            )
        });
        assert_eq!(traced, stored, "{release}");
    }
}

#[test]
fn our_trace_opens_wherever_it_is_cut() {
    let whole = std::fs::read(format!("{RELEASED}/d5da083/trace.json")).unwrap();
    let first_launch = whole.windows(8).position(|it| it == b"softmax\"").unwrap();
    let desk = Desk::new();
    let mut recorded = Value::Null;
    for end in (first_launch..whole.len() - 3)
        .step_by(61)
        .chain([whole.len() - 3])
    {
        let report = desk
            .write("cut.json", &whole[..end])
            .json("report cut.json");
        assert_eq!(report["complete"], false, "at {end}");
        assert_ne!(report["recorded"], 0, "at {end}");
        recorded = report["recorded"].clone();
    }
    assert_eq!(
        recorded,
        desk.write("all.json", &whole).json("report all.json")["recorded"]
    );
    let packed = gzipped(&whole);
    let report = desk
        .write("cut.gz", &packed[..packed.len() - 40])
        .json("report cut.gz");
    assert_eq!(report["complete"], false);
}

#[test]
fn pytorchs_kernels_copies_and_annotations_are_read_to_the_nanosecond() {
    let mut program = Program::default();
    program.annotate("forward", |program| {
        program.annotate("mlp", |program| {
            program.launch("void at::gemm<float, 2>(float*, int)", 50)
        });
        program.copy(4_000, 2);
    });
    program.event(
        "kernel",
        "_Z5scalePf",
        [100_001, 1_234],
        [0, 1],
        json!({"correlation": 999}),
    );
    program.event(
        "cpu_op",
        "aten::mm",
        [0, 9_000],
        [77, 77],
        json!({"Input Dims": [[1], []], "bytes": "many"}),
    );
    let desk = program.saved();
    desk.write("trace.json.gz", gzipped(program.trace()));
    let report = desk.json("report trace.json.gz");
    assert_eq!(report, desk.json("report trace.json"));

    let kernels = &report["kernels"];
    assert_eq!(
        column(kernels, "name"),
        json!([
            "at::gemm<float, 2>",
            "Memcpy DtoH (Device -> Pinned)",
            "scale"
        ])
    );
    assert_eq!(column(kernels, "total_ns"), json!([50_000, 2_000, 1_234]));
    assert_eq!(
        [&kernels[1]["tag"], &kernels[0]["shapes"][0]["shape"]],
        ["copy", "8x1x1"]
    );
    assert_eq!(kernels[1]["gigabytes_per_second"], 2.0);
    assert_eq!(
        column(&report["regions"], "path"),
        json!([["forward"], ["forward", "mlp"]])
    );
    assert_eq!(
        column(&report["regions"], "device_ns"),
        json!([52_000, 50_000])
    );
    assert_eq!(report["idle"][0]["idle_ns"], 43_001);
    assert_eq!(report["devices"][0]["name"], "NVIDIA H100");
}

#[test]
fn a_trace_that_is_larger_than_the_buffer_or_saved_by_windows_reads_the_same() {
    let mut program = Program::default();
    program.request(300);
    let desk = program.saved();
    let text = format!("\u{feff}{}", program.trace().replace('\n', "\r\n"));
    assert!(text.len() > 2 << 20);
    desk.write(
        "utf16",
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    let report = desk.json("report trace.json");
    assert_eq!(report["recorded"], 301 * 23);
    assert_eq!(desk.write("utf8", text).json("report utf8"), report);
    assert_eq!(desk.json("report utf16"), report);
}

#[test]
fn from_and_to_choose_one_request() {
    let desk = traced(|program| {
        for tokens in [3, 5, 7] {
            program.request(tokens);
            program.now = (program.now / 1_000_000 + 1) * 1_000_000;
        }
    });
    let report = desk.json("report trace.json --from 0.9 --to 1.9s");
    assert_eq!(
        [&report["recorded"], &report["wall_ns"]],
        [6 * 23, 1_000_000_000]
    );
    assert_eq!(column(&report["regions"], "count"), json!([6]));
    assert_mentions(
        &desk.run("report trace.json --from 9").stderr,
        &["ends before --from"],
    );
    assert_mentions(
        &desk.run("report trace.json --from 2 --to 1").stderr,
        &["later than --from"],
    );
}

#[test]
fn each_bad_trace_is_named_with_its_cause() {
    let mut program = Program::default();
    program.request(2);
    let good = program.trace();
    let with_event = |event: &str| good.replacen("[\n", &format!("[\n{event},"), 1);
    let timed = |ts: &str, dur: &str| {
        let times = format!(r#""ts": {ts}, "dur": {dur}, "args": {{"correlation": 1}}"#);
        with_event(&format!(
            r#"{{"ph": "X", "cat": "kernel", "name": "k", {times}}}"#
        ))
    };
    let mut corrupt = gzipped(&good);
    *corrupt.iter_mut().nth_back(6).unwrap() ^= 1;
    let chromes = r#"{"traceEvents": [{"ph": "X", "cat": "v8", "name": "GC", "ts": 1, "dur": 2}]}"#;
    let bomb = gzipped(vec![b' '; 1 << 20]).repeat(40);
    let cases: [(Vec<u8>, &str); 11] = [
        (chromes.into(), "another tool"),
        (
            r#"[{"ph": "X"}]"#.into(),
            "not a statistics file or a trace",
        ),
        (good[..good.len() / 2].into(), "cut short"),
        (
            with_event("{\"ph\": X}").into(),
            "not valid JSON after byte",
        ),
        (with_event("7").into(), "invalid type"),
        (format!("{good}{good}").into(), "more after the trace's end"),
        (timed("5", "-1").into(), "absurd time: its `dur` is -1"),
        (timed("1e300", "1").into(), "absurd time: its `ts` is 1e300"),
        (timed("5", "1").into(), "over a year later"),
        (corrupt, "checksum"),
        (
            [gzipped(r#"{"traceEvents": ["#), bomb].concat(),
            "unpacks to over 500 times",
        ),
    ];
    for (content, cause) in cases {
        let outcome = Desk::new().write("bad", content).run("report bad");
        assert_eq!((outcome.status, &*outcome.stdout), (1, ""), "{cause}");
        assert_mentions(&outcome.stderr, &["cannot read bad", cause]);
    }
}
