//! Kernels and copies have their names, shapes, tracks and source.

use serde_json::{Value, json};
use testkit::Scenario;

use crate::rig::{FIXTURES, alone, assert_mentions, number, record, record_in, text};
use crate::tape::{GET_FUNCTION, LAUNCH, LOAD_MODULE, Tape, UNLOAD_MODULE, WAIT};

#[test]
fn kernels_have_readable_names_and_grids_and_copies_their_bytes() {
    let recorded = record(&Tape::recorded("steps"), "");
    assert_eq!(
        recorded.counts(),
        [
            ("copy to device (pageable)", 1),
            ("copy to host (pageable)", 1),
            ("memset", 1),
            ("own_add", 10),
            ("own_scale<double>", 1),
            ("own_scale<float>", 5),
            ("own_spin", 10),
        ]
    );
    let add = recorded.kernel("own_add");
    let copy = recorded.kernel("copy to host (pageable)");
    assert_mentions(text(&add["shapes"][0]["shape"]), &["4096"]);
    assert_eq!(
        (text(&add["file"]), number(&add["line"])),
        ("/srv/demo/plain.cu", 23)
    );
    assert_eq!(
        (text(&copy["tag"]), number(&copy["bytes"])),
        ("copy", 4 << 20)
    );

    let resources = json!({"block": [256, 1, 1], "registers": 16, "shared_bytes": 0});
    assert_eq!(add["resources"], resources);

    let events = recorded.events();
    let add = events.iter().find(|it| it["name"] == "own_add").unwrap();
    assert_mentions(&add["args"].to_string(), &["block 256x1x1", "registers"]);
    let calls = events.iter().filter(|it| it["name"] == "cuLaunchKernel");
    let arrows = events.iter().filter(|it| it["flow_in"] == true);
    assert_eq!((calls.count(), arrows.count()), (27, 29));
    assert_mentions(
        text(&recorded.list("queues")[0]["name"]),
        &["stream", "NVIDIA H200"],
    );
}

/// The cubins' directory becomes `record`'s own, by a path of the same length.
fn with_sources_here(name: &str, scenario: &Scenario) -> Tape {
    let mut tape = Tape::recorded(name);
    for line in tape.lines.iter_mut().filter(|line| line["hex"].is_string()) {
        line["hex"] = text(&line["hex"])
            .replace(&hex::encode("/srv/demo"), &hex::encode("././././."))
            .into();
    }
    for (from, to) in [
        ("plain.cu", "plain.cu"),
        ("own_kernels.py.txt", "own_kernels.py"),
    ] {
        std::fs::copy(format!("{FIXTURES}/{from}"), scenario.dir().join(to)).unwrap();
    }
    tape
}

#[test]
fn in_tracy_a_kernel_of_a_graph_opens_at_its_cuda_c() {
    let scenario = Scenario::new();
    let tape = with_sources_here("graph", &scenario);
    let capture = record_in(scenario, &tape, "--tracy", "play tape")
        .run
        .capture;
    let zones = capture.gpu_zones_of("own_spin");
    assert_eq!(zones.len(), 20);
    assert_mentions(
        capture.source_line(zones[0]).unwrap(),
        &["__global__ void own_spin"],
    );
}

#[test]
fn in_tracy_each_variant_of_a_triton_kernel_opens_at_its_python() {
    let scenario = Scenario::new();
    let tape = with_sources_here("py-triton", &scenario);
    let recorded = record_in(scenario, &tape, "--tracy", "play tape");
    let mut variants = recorded.counts();
    variants.retain(|(name, _)| name.starts_with("own_norm"));
    variants.sort_by_key(|&(_, count)| count);
    assert!(matches!(variants[..], [(_, 4), (_, 6)]), "{variants:?}");
    for (name, count) in variants {
        let mut zones = recorded.run.capture.gpu_zones_of(name);
        zones.retain(|zone| zone.function == name);
        assert_eq!(zones.len() as u64, count, "{name}");
        assert_mentions(
            recorded.run.capture.source_line(zones[0]).unwrap(),
            &["def own_norm"],
        );
    }
}

fn load(tape: &mut Tape, cubin: Value) {
    tape.call_with(LOAD_MODULE, &[], &[cubin], json!({"made": 100}));
    tape.call_with(GET_FUNCTION, &[0, 100], &[], json!({"made": 200}));
}

#[test]
fn a_handle_that_is_used_again_stands_for_the_new_cubin() {
    let mut tape = Tape::new();
    for (bytes, launches) in [(1, 1), (2, 2), (1, 4)] {
        load(&mut tape, json!({"is": "module", "id": 6, "bytes": bytes}));
        (0..launches).for_each(|_| _ = tape.launch(200, "k"));
        tape.call(UNLOAD_MODULE, &[100]);
    }
    // Nothing says where this one's function came from.
    tape.launch(200, "k");
    let mut counts = Vec::from_iter(record(&tape, "").counts().iter().map(|row| row.1));
    counts.sort_unstable();
    assert_eq!(counts, [1, 2, 5]);
}

#[test]
fn without_a_handle_a_kernel_is_found_by_name_unless_two_cubins_have_it() {
    let cubin = Tape::recorded("steps").cubin();
    let mut other = cubin.clone();
    other["hex"] = format!("{}00", text(&cubin["hex"])).into();
    for (cubins, line) in [(vec![cubin.clone()], 12), (vec![cubin, other], 0)] {
        let mut tape = Tape::new();
        tape.lines.extend(cubins);
        tape.launch(200, "_Z8own_spiny");
        assert_eq!(record(&tape, "").kernel("own_spin")["line"], line);
    }
}

#[test]
fn kernels_that_overlap_on_a_stream_keep_their_durations_in_tracy() {
    let recorded = record_in(
        Scenario::new(),
        &Tape::recorded("threads"),
        "--tracy",
        "play tape",
    );
    let zones = recorded.run.capture.gpu_zones_of("own_early");
    let in_tracy: i64 = zones.iter().map(|zone| zone.duration()).sum();
    assert_eq!(
        (zones.len(), in_tracy as u64),
        (6, number(&recorded.kernel("own_early")["total_ns"]))
    );
}

#[test]
fn the_processes_and_gpus_of_a_job_share_rows_and_have_their_own_tracks() {
    let mut tape = Tape::new();
    for device in [0, 1] {
        tape.call(LAUNCH, &[1]).run("k", |it| it.on(device, 7));
    }
    tape.call(WAIT, &[]);
    let recorded = record_in(alone(), &tape, "", "play tape & play tape; wait");
    assert_eq!(
        (recorded.counts(), recorded.list("queues").len()),
        (vec![("k", 4)], 4)
    );
    let waits = recorded
        .events()
        .into_iter()
        .filter(|it| it["name"] == "cuStreamSynchronize");
    assert_eq!(waits.count(), 2);
}

#[test]
fn a_record_that_comes_before_its_call_returns_still_gets_the_calls_range() {
    let mut tape = Tape::new();
    tape.push("step").launch(1, "k").pop();
    tape.lines.swap(4, 5);
    // Enough further records to fill the buffer, which hands the first one over at once.
    let record = tape.lines[4]["records"][0].clone();
    tape.lines.splice(
        5..5,
        [
            json!({"is": "idle"}),
            json!({"is": "buffer", "records": vec![record; 700]}),
        ],
    );
    assert_eq!(
        crate::rig::record(&tape, "").counts_by_region(),
        ["step: 701"]
    );
}

#[test]
fn the_replays_of_a_graph_are_steps() {
    let recorded = record(&Tape::recorded("graph"), "");
    let step = &recorded.list("steps")[0];
    assert_eq!((number(&step["count"]), number(&step["launches"])), (10, 5));
    assert_mentions(&recorded.list("idle")[0].to_string(), &["NVIDIA H200"]);
}

#[test]
fn a_stream_for_each_request_loses_no_kernel() {
    let mut tape = Tape::new();
    (0..1100).for_each(|stream| _ = tape.call(LAUNCH, &[1]).run("k", |it| it.on(0, stream)));
    let recorded = record(&tape, "");
    assert_eq!(
        (recorded.counts(), recorded.lost()),
        (vec![("k", 1100)], vec![])
    );
}
