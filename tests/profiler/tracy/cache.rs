//! The cache is private, stays in its directory, is bounded, and may fail without harm.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use kernelscope::Options;
use kernelscope::executable::Executable;
use testkit::{Scenario, scratch_dir};

use crate::support::{assert_mentions, one_kernel, profiler};

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn no_embedded_path_leads_outside_or_overwrites_a_file() {
    Scenario::new().without_server().run(|| {
        let home = scratch_dir().join("home");
        let victim = home.join("victim");
        fs::create_dir(&home).unwrap();
        fs::write(&victim, "untouched").unwrap();
        let long = "n".repeat(100_000);
        let paths = [
            "../../../victim",
            "../../lock",
            victim.to_str().unwrap(),
            r"..\..\victim",
            "a\0b",
            "..",
            ".",
            "/",
            &long,
            "twin",
            "twin",
        ];
        let builder = paths
            .iter()
            .enumerate()
            .fold(Executable::builder(), |builder, (at, &path)| {
                builder.source(path, format!("text {at}"))
            });
        let profiler = profiler(Options::new().cache_dir(&home));
        profiler.load("m", &builder.build());
        assert_eq!(profiler.finish().warnings(), [""; 0]);

        let root = home.join("kernelscope");
        assert_eq!(
            fs::metadata(&root).unwrap().permissions().mode() & 0o777,
            0o700
        );
        assert_eq!(fs::read_to_string(&victim).unwrap(), "untouched");
        let mut copies = files_under(&home);
        copies.retain(|path| fs::read(path).unwrap().starts_with(b"text "));
        assert_eq!(copies.len(), paths.len());
        for copy in copies {
            assert_eq!(copy.ancestors().nth(2), Some(&*root));
            assert_eq!(
                fs::metadata(&copy).unwrap().modified().unwrap(),
                std::time::UNIX_EPOCH
            );
        }
    });
}

#[test]
fn a_cache_that_cannot_be_used_costs_one_warning_and_the_source() {
    for fault in ["file", "link"] {
        let scenario = Scenario::new();
        match fault {
            "file" => fs::write(scenario.dir().join("cache"), "in the way").unwrap(),
            _ => {
                fs::create_dir(scenario.dir().join("cache")).unwrap();
                symlink(scenario.dir(), scenario.dir().join("cache/kernelscope")).unwrap();
            }
        }
        let run = scenario.run(|| {
            let profiler = profiler(Options::new());
            for name in ["a", "b"] {
                assert_eq!(
                    profiler
                        .load("m", &one_kernel(name, "k.rs", 4, name))
                        .by_name(name)
                        .zone()
                        .run(|| 7),
                    7
                );
            }
        });
        let zone = run.capture.zones_of("b")[0];
        assert_eq!(
            (&*zone.file, zone.line, run.capture.sources.len()),
            ("<k.rs>", 4, 0)
        );
        assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
        assert_mentions(
            &run.stderr,
            &[
                "the cache cannot be written",
                "cache/kernelscope",
                "KERNELSCOPE_CACHE_DIR",
            ],
        );
    }
}

#[test]
fn a_second_process_trims_the_cache_but_not_what_a_live_one_uses() {
    let shared = tempfile::tempdir().unwrap();
    let first = std::env::var_os("KERNELSCOPE_CACHE_DIR")
        .is_none()
        .then(|| {
            let first = profiler(Options::new().cache_dir(shared.path()));
            first.load("m", &one_kernel("k", "live.rs", 1, "in use"));
            first.load("m", &one_kernel("k", "both.rs", 1, "shared"));
            first
        });
    let root = shared.path().join("kernelscope");
    let abandoned = root.join("0".repeat(32));
    fs::create_dir_all(&abandoned).unwrap();
    fs::File::create(abandoned.join("sparse"))
        .unwrap()
        .set_len(300 << 20)
        .unwrap();
    // The live entries are the oldest, and so the first to go if their lease is ignored.
    let run = Scenario::new()
        .env("KERNELSCOPE_CACHE_DIR", shared.path())
        .run(|| {
            profiler(Options::new())
                .load("m", &one_kernel("k", "both.rs", 1, "shared"))
                .by_name("k")
                .zone()
                .run(|| ());
        });
    assert_eq!(
        run.capture.source_line(run.capture.zones_of("k")[0]),
        Some("shared")
    );
    assert!(!abandoned.exists());
    assert!(
        files_under(&root)
            .iter()
            .any(|path| path.ends_with("live.rs"))
    );
    assert_eq!(first.unwrap().finish().warnings(), [""; 0]);
}
