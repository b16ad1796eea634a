//! Files that are named but not embedded come from the user's directories, and only from there.

use std::fs;
use std::os::unix::fs::symlink;

use kernelscope::Options;
use kernelscope::executable::{Executable, Export};
use testkit::{Scenario, scratch_dir};

use crate::support::{assert_mentions, fixture, profiler};

#[test]
fn a_plainly_compiled_model_shows_its_own_mlir_or_says_how_to_get_it() {
    for dirs in [
        "",
        concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/src:",
            env!("CARGO_MANIFEST_DIR"),
            "/tests/fixtures"
        ),
    ] {
        let run = Scenario::new().env("KERNELSCOPE_SOURCE_DIR", dirs).run(|| {
            profiler(Options::new())
                .load("m", &fixture("mlp-cpu-g2.vmfb"))
                .by_ordinal(0)
                .zone()
                .run(|| ());
        });
        let shown = run
            .capture
            .source_line(run.capture.zones_of("mlp_dispatch_0_matmul_64x256x128_f32")[0]);
        if dirs.is_empty() {
            assert_eq!(shown, None);
            assert_mentions(
                &run.stderr,
                &[
                    "4 kernels have no source",
                    "mlp.mlir",
                    "KERNELSCOPE_SOURCE_DIR",
                ],
            );
        } else {
            assert_mentions(shown.unwrap(), &["func.func @mlp"]);
            assert_eq!(run.stderr, "");
        }
    }
}

#[test]
fn paths_from_other_machines_are_found_and_nothing_outside_is_read() {
    let cases = [
        ("/home/builder/models/v2/net.mlir", Some("v2")),
        ("/home/builder/net.mlir", Some("top")),
        (r"C:\models\v2\net.mlir", Some("v2")),
        ("../v2/./net.mlir", Some("v2")),
        ("inner_link", Some("top")),
        ("../secret", None),
        ("v2/../../secret", None),
        ("outer_link", None),
        ("outer_dir/secret", None),
        ("fifo", None),
        ("v2", None),
        ("nul\0", None),
    ];
    let run = Scenario::new().run(|| {
        let (outside, dir) = (scratch_dir(), scratch_dir().join("src"));
        fs::create_dir_all(dir.join("v2")).unwrap();
        for (path, text) in [
            (dir.join("net.mlir"), "top"),
            (dir.join("v2/net.mlir"), "v2"),
            (outside.join("secret"), "secret"),
        ] {
            fs::write(path, text).unwrap();
        }
        for (target, link) in [
            ("net.mlir", "inner_link"),
            ("../secret", "outer_link"),
            ("..", "outer_dir"),
        ] {
            symlink(target, dir.join(link)).unwrap();
        }
        assert!(
            std::process::Command::new("mkfifo")
                .arg(dir.join("fifo"))
                .status()
                .unwrap()
                .success()
        );
        let secret = outside.join("secret");
        let paths = cases.iter().map(|&(path, _)| path).chain(secret.to_str());
        let builder = paths.fold(Executable::builder(), |builder, path| {
            builder.export(Export::new("k").at(path, 1))
        });
        let kernels = profiler(Options::new().source_dir(dir)).load("m", &builder.build());
        (0..=cases.len()).for_each(|ordinal| kernels.by_ordinal(ordinal).zone().run(|| ()));
    });
    let shown: Vec<_> = run
        .capture
        .zones_of("k")
        .iter()
        .map(|zone| run.capture.source_line(zone))
        .collect();
    assert_eq!(
        shown,
        cases
            .iter()
            .map(|&(_, text)| text)
            .chain([None])
            .collect::<Vec<_>>()
    );
    assert!(run.capture.sources.values().all(|text| text != b"secret"));
}
