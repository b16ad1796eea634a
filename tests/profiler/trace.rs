//! What the trace file carries besides launches, as Perfetto reads it.

use kernelscope::Options;
use serde_json::json;
use testkit::{Scenario, scratch_dir};

use crate::support::{SimulatedDevice, perfetto, profiler};

#[test]
fn it_has_regions_shapes_text_memory_the_program_and_arrows() {
    let run = Scenario::new().without_server().run(|| {
        let profiler = profiler(Options::new().trace(scratch_dir().join("trace.json")));
        let memory = profiler.memory("device 0");
        let mut device = SimulatedDevice::named("q", &profiler);
        let matmul = profiler.kernel("matmul").zone().shape(&[8, 384]);
        memory.allocated(100);
        profiler.region("layer").zone().run(|| {
            let ((), launch) = device.timeline.launch(matmul.text(&"step \"1\""), |_| ());
            let start = SimulatedDevice::ticks(device.now);
            device.advance(10);
            device.timeline.complete(launch.unwrap(), start, start + 10);
            let submit = profiler.region("submit").zone();
            submit.run(|| ["a", "b"].map(|name| device.run(profiler.kernel(name), 10)));
        });
        memory.freed(30);
    });
    let found = perfetto(
        &run.dir().join("trace.json"),
        "select json_object(
           'program', (select name from process where name is not null),
           'host', json((select json_group_array(json_array(category, name, depth,
               extract_arg(arg_set_id, 'args.shape'), extract_arg(arg_set_id, 'args.text')))
             from (select * from slice where category != 'device' order by ts))),
           'arrows', json((select json_group_array(label) from
             (select a.name || ' > ' || b.name || ' in ' || extract_arg(b.arg_set_id, 'args.region') as label
              from flow join slice a on a.id = slice_out join slice b on b.id = slice_in order by b.ts))),
           'memory', json((select json_group_array(json_array(name, cast(value as int)))
             from counter join counter_track on track_id = counter_track.id)),
           'errors', (select sum(value) from stats where severity != 'info'))",
    );
    let program = std::env::current_exe().unwrap();
    let expected = json!({
        "program": program.file_name().unwrap().to_str(),
        "host": [
            ["region", "layer", 0, null, null],
            ["host", "matmul", 1, "8x384", "step \"1\""],
            ["region", "submit", 1, null, null],
        ],
        "arrows": ["matmul > matmul in layer", "submit > a in layer / submit", "submit > b in layer / submit"],
        "memory": [["device 0 bytes", 100], ["device 0 bytes", 70]],
        "errors": 0,
    });
    assert_eq!(found, expected);
}

#[test]
fn a_flood_from_several_threads_loses_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let profiler = profiler(Options::new().trace(file.path()).tracy(false));
    let flood = || (0..30_000).for_each(|_| profiler.kernel("k").zone().run(|| ()));
    std::thread::scope(|scope| [(); 3].map(|()| drop(scope.spawn(flood))));
    assert_eq!(profiler.finish().not_in_trace(), 0);
    assert_eq!(perfetto(file.path(), "select count(*) from slice"), 90_000);
}

#[test]
fn traces_start_and_stop_at_any_time_while_the_statistics_go_on() {
    let dir = tempfile::tempdir().unwrap();
    let file = |number: u64| dir.path().join(format!("{number}.json"));
    let profiler = profiler(Options::new().keep_statistics().trace(file(0)).tracy(false));
    let launch = |count| (0..count).for_each(|_| profiler.kernel("k").zone().run(|| ()));
    let refused = profiler.start_trace(file(9)).unwrap_err();
    assert!(refused.to_string().contains("being written already") && !file(9).exists());
    launch(5);
    profiler.stop_trace();
    profiler.stop_trace();
    assert!(
        profiler
            .start_trace(dir.path().join("no/such/folder"))
            .is_err()
    );
    for number in 1..=3 {
        launch(20_000);
        profiler.start_trace(file(number)).unwrap();
        launch(number * 10_000);
        profiler.stop_trace();
    }
    assert_eq!(profiler.statistics().kernels()[0].count(), 120_005);
    let report = profiler.finish();
    assert_eq!((report.not_in_trace(), report.warnings()), (0, &[][..]));
    assert!(profiler.start_trace(file(9)).is_err());

    for (number, launches) in [(0, 5), (1, 10_000), (3, 30_000)] {
        let trace: serde_json::Value =
            serde_json::from_slice(&std::fs::read(file(number)).unwrap()).unwrap();
        let events = trace["traceEvents"].as_array().unwrap();
        let count = |name| events.iter().filter(|event| event["name"] == name).count();
        assert_eq!((count("k"), count("thread_name")), (launches, 1));
    }
}

#[test]
fn threads_that_launch_while_traces_come_and_go_lose_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let profiler = profiler(Options::new().keep_statistics().tracy(false));
    let flood = || (0..100_000).for_each(|_| profiler.kernel("k").zone().run(|| ()));
    std::thread::scope(|scope| {
        let threads = [(); 2].map(|()| scope.spawn(flood));
        while !threads.iter().all(|thread| thread.is_finished()) {
            profiler.start_trace(file.path()).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(5));
            profiler.stop_trace();
            serde_json::from_slice::<serde_json::Value>(&std::fs::read(file.path()).unwrap())
                .unwrap();
        }
    });
    let report = profiler.finish();
    assert_eq!((report.recorded(), report.not_in_trace()), (200_000, 0));
}

#[test]
fn a_filtered_trace_says_so_and_opens() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let profiler = profiler(Options::new().trace(file.path()).filter("kept"));
    for name in ["kept", "left out"] {
        profiler.kernel(name).zone().run(|| ());
    }
    profiler.finish();
    let text = std::fs::read_to_string(file.path()).unwrap();
    assert!(text.contains(r#""otherData":{"filtered":true}"#), "{text}");
    assert_eq!(perfetto(file.path(), "select count(*) from slice"), 1);
}
