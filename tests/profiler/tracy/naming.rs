//! Each zone has its own kernel's name, file and line, or the stated fallback.

use kernelscope::Options;
use kernelscope::executable::{Executable, Export};
use testkit::{Scenario, Viewer, Zone};

use crate::support::{assert_mentions, fixture, one_kernel, profiler, wait_until_connected};

fn place(zone: &Zone) -> (&str, u32) {
    (zone.file.rsplit('/').next().unwrap(), zone.line)
}

#[test]
fn every_export_of_a_real_module_has_its_own_name_file_and_line() {
    let module = fixture("mlp-cpu-g3.vmfb");
    let run = Scenario::new().run(|| {
        let kernels = profiler(Options::new()).load("given", &module);
        (0..4).for_each(|ordinal| kernels.by_ordinal(ordinal).zone().run(|| ()));
    });
    for export in module.exports() {
        let [zone] = run.capture.zones_of(export.name().unwrap())[..] else {
            panic!("{export:?}")
        };
        let first_stage = export.stages()[0].location().unwrap();
        assert_eq!(place(zone), (first_stage.file(), first_stage.line()));
        assert_mentions(
            run.capture.source_line(zone).unwrap(),
            &["func.func", export.name().unwrap()],
        );
        assert_ne!(zone.colour, 0);
    }
    let matmul = run.capture.zones_of("mlp_dispatch_2_matmul_64x32x256_f32")[0];
    assert_eq!(
        matmul.name,
        "matmul_64x32x256_f32 #2 | mlp_dispatch_2_matmul_64x32x256_f32"
    );

    // Every stage is in the capture, under the zone that loaded it.
    let load = &run.capture.zones[0];
    assert_eq!(
        (&*load.name, Some(&*load.text)),
        ("load", module.identifier())
    );
    assert_eq!(
        run.capture
            .zones
            .iter()
            .filter(|zone| zone.depth == 1)
            .count(),
        12
    );
    for source in module.sources() {
        let is_it = |(path, text): (&String, &Vec<u8>)| {
            path.ends_with(source.path()) && text == source.content()
        };
        assert!(
            run.capture.sources.iter().any(is_it),
            "{} is missing",
            source.path()
        );
    }
}

#[test]
fn what_is_missing_falls_back_to_the_identifier_and_the_ordinal() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let executable = Executable::builder()
            .export(Export::new("named").at("", 9))
            .export(Export::new("").with_entry_point("entry"))
            .export(Export::new(""))
            .export(
                Export::new("no_text")
                    .at("/far/away/mlp.mlir", 7)
                    .with_stage("0.source", "", 3),
            )
            .build();
        let kernels = profiler.load("model", &executable);
        [0, 1, 2, 3, 77]
            .into_iter()
            .for_each(|ordinal| kernels.by_ordinal(ordinal).zone().run(|| ()));
        kernels.by_name("unknown").zone().run(|| ());
        profiler
            .load_with("broken", || Executable::parse(b"junk"))
            .by_ordinal(5)
            .zone()
            .run(|| ());
    });
    let launches = run.capture.zones.iter().filter(|zone| zone.name != "load");
    let found: Vec<_> = launches
        .map(|zone| (&*zone.function, &*zone.file, zone.line))
        .collect();
    let expected = [
        ("named", "<model>", 0),
        ("entry", "<model>", 1),
        ("model#2", "<model>", 2),
        ("no_text", "</far/away/mlp.mlir>", 7),
        ("model#77", "<model>", 77),
        ("unknown", "<model>", 0),
        ("broken#5", "<broken>", 5),
    ];
    assert_eq!(found, expected);
    assert_mentions(
        &run.stderr,
        &[
            "broken: its kernels have no debug info",
            "KERNELSCOPE_SOURCE_DIR",
            "debug info (see",
        ],
    );
}

#[test]
fn a_module_without_debug_info_goes_by_its_own_name() {
    let module = fixture("small-cpu-g0.vmfb");
    let run = Scenario::new().run(|| {
        profiler(Options::new())
            .load("given", &module)
            .by_ordinal(1)
            .zone()
            .run(|| ())
    });
    let zone = run
        .capture
        .zones_of("row_sum_dispatch_0_reduction_16x64_i32")[0];
    assert_eq!(
        place(zone),
        (&*format!("<{}>", module.identifier().unwrap()), 1)
    );
}

#[test]
fn the_stage_option_picks_the_file_that_zones_point_at() {
    let cases = [
        ("", "0.txt", 1),
        ("1.configured", "1.txt", 2),
        (" Configured ", "1.txt", 2),
        ("1", "1.txt", 2),
        ("MAIN", "m.txt", 3),
        ("confgured", "m.txt", 3),
    ];
    for (stage, file, line) in cases {
        let run = Scenario::new().env("KERNELSCOPE_STAGE", stage).run(|| {
            let export = Export::new("k")
                .at("m.txt", 3)
                .with_stage("0.source", "0.txt", 1)
                .with_stage("1.configured", "1.txt", 2);
            let builder = Executable::builder()
                .source("0.txt", "0")
                .source("1.txt", "1")
                .source("m.txt", "m");
            profiler(Options::new())
                .load("m", &builder.export(export).build())
                .by_name("k")
                .zone()
                .run(|| ());
        });
        assert_eq!(
            place(run.capture.zones_of("k")[0]),
            (file, line),
            "STAGE={stage}"
        );
        assert_eq!(
            run.stderr
                .contains("the choices were 0.source, 1.configured, main"),
            stage == "confgured"
        );
    }
}

#[test]
fn shaders_that_are_all_called_main_are_told_apart() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        for identifier in ["add", "scale"] {
            let shader = Executable::builder().export(Export::new("main")).build();
            profiler
                .load(identifier, &shader)
                .by_name("main")
                .zone()
                .run(|| ());
        }
    });
    assert_eq!(
        [
            run.capture.zones_of("add").len(),
            run.capture.zones_of("scale").len()
        ],
        [1, 1]
    );
}

#[test]
fn tags_and_text_reach_the_zone_whatever_they_hold() {
    let long = "é".repeat(50_000);
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let executable = Executable::builder()
            .export(Export::new("tagged").with_tag("64x32"))
            .build();
        let kernel = profiler.load("m", &executable).by_ordinal(0);
        kernel.zone().workgroups([8, 1, 1]).run(|| ());
        kernel.zone().text(&format_args!("step {}", 3)).run(|| ());
        profiler
            .kernel("a\0b %s\n\x1b[31m")
            .zone()
            .text(&long)
            .run(|| ());
        let _guard = profiler.kernel(&long).zone().enter();
    });
    let texts: Vec<_> = run
        .capture
        .zones_of("tagged")
        .iter()
        .map(|zone| &*zone.text)
        .collect();
    assert_eq!(texts, ["64x32", "64x32\nstep 3"]);
    assert_eq!(
        run.capture.zones_of(r"a\u{0}b %s\n\u{1b}[31m")[0].text,
        long[..4096]
    );
    let shortened = &run.capture.zones.last().unwrap().function;
    assert!(
        shortened.starts_with(&long[..512]) && shortened.len() < 1024,
        "{shortened}"
    );
}

#[test]
fn names_and_source_outlive_the_executable_and_the_profiler() {
    let run = Scenario::new().without_server().run(|| {
        let kernel = profiler(Options::new())
            .load("m", &one_kernel("k", "k.rs", 2, "one\ntwo\n"))
            .by_name("k");
        kernel.zone().run(|| ());
        testkit::viewer(Viewer::Connect);
        wait_until_connected(true);
    });
    assert_eq!(
        run.capture.source_line(run.capture.zones_of("k")[0]),
        Some("two")
    );
}
