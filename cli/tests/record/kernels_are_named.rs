//! Names, sources and regions.

use serde_json::json;
use testkit::Scenario;

use crate::rig::{KERNELSCOPE, alone, json, number, record, shell, validated};

const SHADERS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../support/vulkan-programs/shaders"
);
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures");

#[test]
fn each_source_of_a_name_has_its_turn_and_names_are_stable() {
    let [first, second] = [(); 2].map(|()| record(validated(), "", "names"));
    let kernels = first.kernels();
    assert_eq!(kernels, second.kernels());
    let (names, counts): (Vec<_>, Vec<_>) = kernels.into_iter().unzip();
    assert_eq!(counts, [1, 2, 3, 4, 5, 6, 7, 8]);
    let plain = ["from \"pipeline\"", "from module", "from_entry", "count"];
    assert_eq!(names[..4], plain);
    for (pair, start) in names[4..].chunks(2).zip(["from_symbol ", "shader_"]) {
        assert!(pair.iter().all(|name| name.starts_with(start)), "{pair:?}");
        assert_ne!(pair[0], pair[1]);
    }
    assert_eq!(names[6].len(), "shader_".len() + 8);
}

#[test]
fn a_patched_copy_of_an_exported_shader_has_its_name() {
    let recorded = record(validated(), "", "patched");
    assert_eq!(recorded.kernels(), [("from_symbol", 1)]);
    assert_eq!(recorded.run.stderr, "");
}

#[test]
fn kernels_without_names_get_advice_once() {
    let stderr = shell(alone(), "", "vulkan-programs names; vulkan-programs names").stderr;
    assert_eq!(
        stderr.matches("some kernels have no name").count(),
        1,
        "{stderr}"
    );
}

#[test]
fn variants_are_told_apart_by_what_differs_and_keep_their_names_through_an_edit() {
    for version in 0..2 {
        let recorded = record(
            alone(),
            "--filter matvec,sum",
            &format!("variants {version}"),
        );
        let kernels = recorded.kernels();
        assert_eq!(
            kernels[..3],
            [
                ("matvec (0=1)", 1),
                ("matvec (0=4)", 2),
                ("sum (subgroup=default)", 3)
            ]
        );
        assert!(kernels[3].0.starts_with("sum (subgroup="), "{kernels:?}");
    }
}

#[test]
fn a_name_that_every_pipeline_shares_yields_to_a_better_one() {
    let recorded = record(validated(), "", "one-name-for-all");
    assert_eq!(
        recorded.kernels(),
        [("from_entry", 1), ("count", 2), ("pipeline", 3)]
    );
}

#[test]
fn debug_markers_give_names_and_regions() {
    let recorded = record(validated(), "", "markers 2");
    assert_eq!(recorded.kernels(), [("blur", 3)]);
    let region = recorded
        .list("regions")
        .iter()
        .find(|row| row["path"] == json!(["filters"]));
    assert_eq!(region.unwrap()["kernels"][0]["count"], 2);
}

#[test]
fn a_pipeline_that_gets_a_destroyed_ones_handle_has_its_own_name() {
    // The validation layer would make every handle unique.
    let recorded = record(alone(), "", "replaced");
    let kernels = recorded.kernels();
    let each_ran_once = kernels.iter().all(|&(_, count)| count == 1);
    assert!(kernels.len() > 1 && each_ran_once, "{kernels:?}");
}

#[test]
fn an_executable_comes_before_every_other_name() {
    let scenario = alone();
    let listed = scenario.dir().join("listed.spv");
    std::fs::copy(format!("{SHADERS}/plain.spv"), listed).unwrap();
    let unused = format!("{FIXTURES}/mlp-vulkan-g3.vmfb");
    std::fs::copy(unused, scenario.dir().join("unused.vmfb")).unwrap();
    let flags = "--executable listed.spv --executable unused.vmfb";
    let recorded = record(scenario, flags, "plain 2");
    assert_eq!(recorded.kernels(), [("listed", 2)]);
    let stderr = recorded.run.stderr;
    assert!(stderr.contains("unused.vmfb: the program dispatched none"));
    assert!(!stderr.contains("listed.spv: the program"), "{stderr}");
}

#[test]
fn a_file_of_cuda_code_does_not_stop_a_recording() {
    let scenario = alone();
    let code =
        ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry scale()\n{\nret;\n}\n";
    std::fs::write(scenario.dir().join("scale.ptx"), code).unwrap();
    let recorded = record(scenario, "--executable scale.ptx", "plain 2");
    recorded.expect(2, &[]);
    let stderr = recorded.run.stderr;
    assert!(stderr.contains("scale.ptx: it is not needed"), "{stderr}");
}

#[test]
fn tracy_gets_a_zone_for_each_dispatch_with_its_embedded_source() {
    let capture = record(Scenario::new(), "--tracy", "names").run.capture;
    assert_eq!(capture.gpu_launches().count(), 36);
    let zones = capture.gpu_zones_of("count");
    assert_eq!(zones.len(), 4);
    assert_eq!(capture.source_line(zones[0]), Some("void main() {"));
    assert!(capture.gpu_launches().all(|zone| zone.duration() > 0));
}

#[test]
fn a_shader_without_source_opens_at_its_entry_point_in_its_disassembly() {
    let capture = record(Scenario::new(), "--tracy", "names").run.capture;
    let zone = capture.gpu_zones_of("from_entry")[0];
    assert!(zone.file.ends_with("from_entry.spvasm"), "{}", zone.file);
    let text = str::from_utf8(&capture.sources[&zone.file]).unwrap();
    assert!(text.starts_with("; Specialisation constants: "), "{text}");
    assert!(text.lines().nth(1).unwrap().contains("glslc -g"));

    let (function, rest) = capture
        .source_line(zone)
        .unwrap()
        .split_once(" = ")
        .unwrap();
    assert!(rest.starts_with("OpFunction "), "{rest}");
    assert!(text.contains(&format!("OpEntryPoint GLCompute {function} \"from_entry\"")));
    assert!(
        capture
            .gpu_launches()
            .all(|zone| capture.source_line(zone).is_some())
    );

    let explains = |message: &&String| message.contains("open at their SPIR-V disassembly");
    assert_eq!(capture.messages.iter().filter(explains).count(), 1);
}

#[test]
fn tracy_gets_the_work_that_was_in_flight_at_the_exit() {
    let run = record(Scenario::new(), "--tracy", "exit-in-flight").run;
    assert_eq!(run.capture.gpu_zones_of("count").len(), 8);
}

#[test]
fn irees_own_runtime_gets_zones_with_its_mlir() {
    let scenario = Scenario::new();
    let module = scenario.dir().join("mlp.vmfb");
    std::fs::copy(format!("{FIXTURES}/mlp-vulkan-g3.vmfb"), module).unwrap();
    let line = "iree-run-module --device=vulkan --module=mlp.vmfb --function=mlp --input=64x128xf32=1 \
                --input=128x256xf32=1 --input=256xf32=1 --input=256x32xf32=1";
    let capture = shell(scenario, "--tracy --executable mlp.vmfb", line).capture;
    let dispatches = || {
        capture
            .gpu_launches()
            .filter(|zone| !zone.function.starts_with("vkCmd"))
    };
    assert_eq!(dispatches().count(), 4);
    for (index, zone) in dispatches().enumerate() {
        assert!(zone.function.starts_with(&format!("mlp_dispatch_{index}_")));
        assert!(capture.source_line(zone).unwrap().contains(&zone.function));
    }
}

/// The runner links kernelscope too, and keeps its own statistics.
#[test]
fn an_iree_module_brings_its_lines() {
    let scenario = alone().env("KERNELSCOPE_STATS", "own.json");
    let module = scenario.dir().join("mlp.vmfb");
    std::fs::copy(format!("{FIXTURES}/mlp-vulkan-g3.vmfb"), module).unwrap();
    let line = format!(
        "'{KERNELSCOPE}' run mlp.vmfb --device vulkan --export 3 --workgroups 1 \
         --binding 64x32xf32=1 --binding 64x32xf32 --repeat 5"
    );
    let run = shell(scenario, "--stats stats.json --executable mlp.vmfb", &line);
    let [own, recorded] = ["own.json", "stats.json"].map(|file| {
        let row = &json(run.dir().join(file))["kernels"][0];
        ["name", "file", "line", "count"].map(|key| row[key].clone())
    });
    assert_eq!(own, recorded);
    assert!(recorded[1].as_str().unwrap().ends_with(".mlir"));
}

#[test]
fn labels_become_regions() {
    let recorded = record(validated(), "", "labels");
    recorded.expect(63, &[]);
    let regions = recorded.list("regions").iter();
    let regions = regions.map(|row| (row["path"].clone(), number(&row["kernels"][0]["count"])));
    assert_eq!(
        Vec::from_iter(regions),
        [
            (json!(["inference"]), 16 + 8),
            (json!(["inference", "layer"]), 1 + 2),
            (json!(["inference", "layer", "attention"]), 4),
        ]
    );
}

#[test]
#[ignore = "needs a newer lavapipe than Debian's: scripts/foreign-check runs it"]
fn inline_code_and_shader_objects() {
    let inline = record(alone(), "", "inline-code 3");
    assert_eq!(inline.executed(), 3);
    assert_eq!(inline.kernels(), [("from_symbol", 3)]);
    let objects = record(alone(), "", "shader-objects 3");
    assert_eq!(objects.executed(), 5);
    assert_eq!(objects.kernels(), [("count", 2), ("from_symbol", 3)]);
}
