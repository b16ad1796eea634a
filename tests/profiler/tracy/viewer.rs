//! The obvious clicks in the viewer lead to the right answer.

use kernelscope::executable::{Executable, Export};
use kernelscope::{Loss, Options};
use testkit::{Scenario, Viewer};

use crate::support::{
    SimulatedDevice, assert_mentions, one_kernel, profiler, wait_until_connected,
};

#[test]
fn a_load_is_not_found_by_its_kernels_name_and_its_file_opens_at_the_kernel() {
    let run = Scenario::new().run(|| {
        let model = one_kernel("matmul", "k.rs", 2, "// one\nfn matmul()\n");
        profiler(Options::new()).load("matmul", &model);
    });
    let [load, file] = &run.capture.zones[..] else {
        panic!("{:?}", run.capture.zones)
    };
    assert_eq!((&*load.name, &*load.text), ("load", "matmul"));
    assert_eq!(run.capture.source_line(file), Some("fn matmul()"));
    assert_eq!(file.file.rsplit('/').nth(1).unwrap().len(), 12);
}

#[test]
fn a_host_zone_says_its_facts_and_a_device_zone_holds_one_for_its_shape() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let mut device = SimulatedDevice::named("q", &profiler);
        let matmul = profiler.kernel("matmul").zone().workgroups([4, 1, 1]);
        matmul
            .shape(&[8, 1536, 384])
            .flops(5)
            .bytes(6)
            .text(&"f32")
            .run(|| ());
        device.run(matmul, 7);
        (0..2_100).for_each(|rows| device.run(matmul.shape(&[rows, 384]), 10));
        device.run(matmul.shape(&[8, 384]), 20);
    });
    let host = run.capture.zones_of("matmul")[0];
    assert_eq!(host.text, "f32\nshape 8x1536x384\n5 FLOPs\n6 bytes");
    let kernels = run.capture.gpu_zones_of("matmul");
    assert_eq!(
        (kernels.len(), kernels[0].is_named, host.is_named),
        (2_102, true, false)
    );
    let shaped = run.capture.gpu_zones_of("8x384 matmul");
    let shaped = shaped.iter().map(|zone| (zone.depth, zone.duration()));
    assert_eq!(shaped.collect::<Vec<_>>(), [(1, 10), (1, 20)]);
    assert_eq!(
        run.capture
            .gpu_zones()
            .filter(|zone| zone.depth == 1)
            .count(),
        2_001
    );
}

#[test]
fn a_late_viewer_is_told_where_and_how_many_launches_are_missing() {
    let run = Scenario::new().without_server().run(|| {
        let profiler = profiler(Options::new().backlog(10));
        (0..234).for_each(|_| profiler.kernel("k").zone().run(|| ()));
        testkit::viewer(Viewer::Connect);
        wait_until_connected(true);
        profiler.kernel("k").zone().run(|| ());
    });
    assert_mentions(&run.capture.messages[0], &["224 launches are missing"]);
    let zones = run.capture.zones_of("k");
    let [gap] = run.capture.named_frames["launches missing"][..] else {
        panic!("{:?}", run.capture.named_frames)
    };
    assert!((1..=zones[10].start - zones[9].end).contains(&gap));
}

#[test]
fn a_viewer_that_stopped_for_a_while_gets_zones_again() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new().backlog(100).keep_statistics());
        let skipped = || profiler.finish().not_in_tracy();
        let mut noise = (1..).map(|n: u128| n.wrapping_mul(u128::MAX / 0x9e37_79b9_7f4b));
        testkit::viewer(Viewer::Stop);
        while skipped() == 0 {
            let launch = |text| profiler.kernel("flood").zone().text(&text).run(|| ());
            noise.by_ref().take(1_000).for_each(launch);
        }
        testkit::viewer(Viewer::Continue);
        while {
            let before = skipped();
            profiler.kernel("again").zone().run(|| ());
            skipped() > before
        } {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        assert_eq!(profiler.finish().lost_to(Loss::SlowViewer), 0);
        println!("{} launches are missing", skipped());
    });
    assert_eq!(run.capture.zones_of("again").len(), 1);
    let said = run.stdout.lines().last().unwrap();
    assert_mentions(&run.capture.messages.concat(), &[said]);
}

#[test]
fn warnings_settings_and_memory_are_in_the_capture() {
    let run = Scenario::new().env("KERNELSCOPE_FILTER", "k*").run(|| {
        let profiler = profiler(Options::new());
        let bare = Executable::builder().export(Export::new("k")).build();
        SimulatedDevice::named("Acme 9000", &profiler)
            .run(profiler.load("m", &bare).by_name("k"), 5);
        profiler.memory("device 0").allocated(100);
        profiler.memory("device 0").freed(30);
    });
    assert_mentions(
        &run.capture.messages.concat(),
        &["1 kernels have no source"],
    );
    let version = concat!("kernelscope ", env!("CARGO_PKG_VERSION"));
    assert_mentions(
        &run.capture.app_info.join("\n"),
        &[version, "FILTER=k*", "Acme 9000"],
    );
    let plot = &run.capture.plots[0];
    assert_eq!(
        (&*plot.name, &plot.values[..]),
        ("device 0", &[100.0, 70.0][..])
    );
}

#[test]
fn a_named_kernel_points_at_its_first_caller_under_the_rule_for_paths() {
    for source_dir in ["", env!("CARGO_MANIFEST_DIR")] {
        let run = Scenario::new()
            .env("KERNELSCOPE_SOURCE_DIR", source_dir)
            .run(|| {
                let profiler = profiler(Options::new().keep_statistics());
                let first = profiler.kernel("cublas_gemm");
                first
                    .zone()
                    .run(|| profiler.kernel("cublas_gemm").zone().run(|| ()));
                assert_eq!(profiler.statistics().kernels()[0].file(), "");
            });
        let zone = run.capture.zones_of("cublas_gemm")[1];
        match run.capture.source_line(zone) {
            Some(line) => assert_mentions(line, &["let first ="]),
            None => assert_eq!((&*zone.file, source_dir), (concat!("<", file!(), ">"), "")),
        }
    }
}

#[test]
fn long_names_that_differ_anywhere_stay_distinct() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        for at in [0, 1_000, 2_999] {
            let name = format!("{}!{}", "x".repeat(at), "x".repeat(2_999 - at));
            profiler.kernel(&name).zone().run(|| ());
        }
        profiler.kernel(&"x".repeat(3_000)).zone().run(|| ());
    });
    let names: std::collections::HashSet<_> = run.capture.zones.iter().map(|it| &it.name).collect();
    assert_eq!(names.len(), 4);
}

#[test]
fn with_tracy_off_no_source_is_published_and_no_advice_is_given() {
    let run = Scenario::new()
        .without_server()
        .env("KERNELSCOPE_TRACY", "off")
        .run(|| {
            let profiler = profiler(Options::new().keep_statistics());
            let kernel = profiler
                .load("m", &one_kernel("k", "k.rs", 1, ""))
                .by_name("k");
            kernel.zone().run(|| profiler.frame());
            assert_eq!(
                (
                    profiler.finish().recorded(),
                    profiler.finish().not_in_tracy()
                ),
                (1, 0)
            );
        });
    assert_eq!(run.stderr, "");
    assert!(!run.dir().join("cache").exists());
}
