//! Embedded source reaches the capture, on this machine or another, and nothing else does.

use std::fs;
use std::process::Command;

use kernelscope::Options;
use kernelscope::executable::{Executable, Export};
use testkit::{Scenario, scratch_dir};

use crate::support::{assert_mentions, one_kernel, profiler};

/// Options whose cache has a path that leads nowhere in the server's process.
fn hidden_from_the_server() -> Options {
    std::env::set_current_dir(scratch_dir()).unwrap();
    Options::new().cache_dir("/proc/self/cwd/hidden")
}

fn numbered_lines(count: u32) -> String {
    (1..=count)
        .map(|line| format!("line {line:<50}\n"))
        .collect()
}

#[test]
fn a_remote_server_gets_the_exact_bytes_of_a_file_that_is_not_on_disk() {
    let content = b"fn k() {}\r\n\xff\x00 no newline at the end";
    let run = Scenario::new().run(|| {
        let builder = Executable::builder()
            .source("/no/such/k.rs", content)
            .source("other.rs", "unused");
        let executable = builder
            .export(Export::new("k").at("/no/such/k.rs", 1))
            .build();
        profiler(hidden_from_the_server())
            .load("m", &executable)
            .by_name("k")
            .zone()
            .run(|| ());
    });
    let file = &run.capture.zones_of("k")[0].file;
    assert!(
        fs::metadata(file).is_err(),
        "the server could have read {file} by itself"
    );
    assert_eq!(run.capture.sources[file], content);
    assert!(run.capture.sources.values().any(|text| text == b"unused"));
}

#[test]
fn two_models_with_one_file_name_show_their_own_text_and_never_a_stale_file() {
    let run = Scenario::new().run(|| {
        let path = scratch_dir().join("model.mlir");
        fs::write(&path, "stale").unwrap();
        fs::File::open(&path)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
        let profiler = profiler(Options::new());
        for text in ["first", "second", "first"] {
            profiler
                .load(text, &one_kernel("k", path.to_str().unwrap(), 1, text))
                .by_name("k")
                .zone()
                .run(|| ());
        }
    });
    let shown: Vec<_> = run
        .capture
        .zones_of("k")
        .iter()
        .map(|zone| run.capture.source_line(zone).unwrap())
        .collect();
    assert_eq!(shown, ["first", "second", "first"]);
    assert_eq!(
        run.capture.zones_of("model.mlir").len(),
        2,
        "one zone for each content"
    );
}

#[test]
fn a_path_that_is_only_named_is_never_opened() {
    let run = Scenario::new().run(|| {
        let (secret, fifo) = (scratch_dir().join("secret"), scratch_dir().join("fifo"));
        fs::write(&secret, "private").unwrap();
        fs::File::open(&secret)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
        assert!(
            Command::new("mkfifo")
                .arg(&fifo)
                .status()
                .unwrap()
                .success()
        );
        let profiler = profiler(Options::new());
        for path in [secret.to_str().unwrap(), fifo.to_str().unwrap()] {
            let executable = Executable::builder()
                .export(Export::new("k").at(path, 1))
                .export(Export::new("j"))
                .build();
            let kernels = profiler.load(path, &executable);
            (0..3).for_each(|ordinal| kernels.by_ordinal(ordinal).zone().run(|| ()));
        }
    });
    assert_eq!(run.capture.zones_of("k").len(), 2);
    assert!(
        run.capture.sources.is_empty(),
        "{:?}",
        run.capture.sources.keys()
    );
}

#[test]
fn a_source_too_large_to_transfer_arrives_as_excerpts_with_the_right_lines() {
    const LINES: [u32; 4] = [1, 4_000, 49_000, 60_000];
    let run = Scenario::new().run(|| {
        let mut builder = Executable::builder().source("big.mlir", numbered_lines(60_000));
        for line in LINES {
            builder = builder.export(Export::new(format!("k{line}")).at("big.mlir", line));
        }
        let fits = "x".repeat(262_127);
        let executable = builder
            .source("fits", &fits)
            .source("over", fits + "x")
            .build();
        let kernels = profiler(hidden_from_the_server()).load("m", &executable);
        (0..LINES.len()).for_each(|ordinal| kernels.by_ordinal(ordinal).zone().run(|| ()));
    });
    for line in LINES {
        let zone = run.capture.zones_of(&format!("k{line}"))[0];
        assert_eq!(
            run.capture.source_line(zone).unwrap().trim(),
            format!("line {line}")
        );
        assert!(
            zone.line == line || line > 50_000,
            "line numbers are kept where there is room"
        );
        assert_mentions(
            str::from_utf8(&run.capture.sources[&zone.file]).unwrap(),
            &["kernelscope: an excerpt"],
        );
    }
    let size = |name| {
        run.capture
            .sources
            .iter()
            .find(|(path, _)| path.ends_with(name))
            .unwrap()
            .1
            .len()
    };
    assert_eq!(size("/fits"), 262_127);
    assert!(size("/over") < 262_127);
    assert_mentions(
        &run.stderr,
        &["big.mlir has 3360000 bytes", "over has 262128 bytes"],
    );
}

#[test]
fn a_server_on_this_machine_gets_the_whole_of_a_large_source_too() {
    let text = numbered_lines(6_000);
    let run = Scenario::new()
        .run(|| drop(profiler(Options::new()).load("m", &one_kernel("k", "big", 1, &text))));
    assert!(
        run.capture
            .sources
            .values()
            .any(|source| source == text.as_bytes())
    );
}

/// The feature's own test is the command's, which turns it on.
#[cfg(not(feature = "resolve-program-path"))]
#[test]
fn a_program_started_through_path_is_warned_that_remote_source_will_be_missing() {
    use std::os::unix::process::CommandExt;

    const TEST: &str = "tracy::sources::a_program_started_through_path_is_warned_that_remote_source_will_be_missing";
    if std::env::args().next().unwrap() == "found-through-path" {
        return drop(
            profiler(hidden_from_the_server()).load("m", &one_kernel("k", "k.rs", 1, "text")),
        );
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let run = Scenario::new().command(command.arg0("found-through-path").args(["--exact", TEST]));
    assert_mentions(
        &run.stderr,
        &["started through PATH", "resolve-program-path"],
    );
    assert_eq!(
        (
            run.capture.zones_of("k.rs").len(),
            run.capture.sources.len()
        ),
        (1, 0)
    );
}
