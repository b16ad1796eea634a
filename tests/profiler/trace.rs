//! What the trace file carries besides launches, as Perfetto reads it.

use kernelscope::Options;
use serde_json::json;
use testkit::{Scenario, scratch_dir};

use crate::support::{SimulatedDevice, perfetto, profiler};

#[test]
fn it_has_regions_shapes_text_memory_the_program_and_arrows() {
    let run = Scenario::new().without_server().run(|| {
        let profiler = profiler(Options::new().trace(scratch_dir().join("trace.json")));
        let (memory, mut device) = (
            profiler.memory("device 0"),
            SimulatedDevice::named("q", &profiler),
        );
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
