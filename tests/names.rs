//! Each kernel gets a row, a name and a line of its own, whichever compiler made it.

use std::collections::HashSet;
use std::path::Path;

use kernelscope::executable::{Executable, Export};
use kernelscope::{Options, Profiler};
use serde_json::Value;
use testkit::{Run, Scenario, scratch_dir};

fn fixture(name: &str) -> Vec<u8> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::fs::read(fixtures.join(name)).unwrap()
}

fn parse(bytes: impl AsRef<[u8]>) -> Executable {
    Executable::parse(bytes.as_ref()).unwrap()
}

/// Loads each executable twice, as a program that reloads its model would, and launches each kernel
/// once after each load. The table goes to standard output.
#[track_caller]
fn profile(executables: &[(&str, Executable)]) -> Run {
    Scenario::new().run(|| {
        let options = Options::new().stats(scratch_dir().join("run.json"));
        let profiler = Profiler::new(options.with_env()).unwrap();
        for (identifier, executable) in executables.iter().chain(executables) {
            let kernels = profiler.load(identifier, executable);
            for export in executable.exports() {
                kernels.by_ordinal(export.ordinal()).zone().run(|| ());
            }
        }
        println!("{}", profiler.statistics());
        profiler.finish();
    })
}

/// The names of the rows, in order. Each row has its two launches, and its own label in Tracy.
#[track_caller]
fn rows(run: &Run) -> Vec<String> {
    let json = std::fs::read(run.dir().join("run.json")).unwrap();
    let json: Value = serde_json::from_slice(&json).unwrap();
    let rows = json["kernels"].as_array().unwrap();
    assert!(rows.iter().all(|row| row["count"] == 2), "{json}");
    let mut names = Vec::from_iter(
        rows.iter()
            .map(|row| row["name"].as_str().unwrap().to_owned()),
    );
    names.sort();
    assert!(names.is_sorted_by(|a, b| a < b), "{names:?}");
    let labels: HashSet<_> = launches(run).map(|zone| &zone.name).collect();
    assert_eq!(labels.len(), names.len(), "{labels:?}");
    names
}

/// The zones that are not part of loading.
fn launches(run: &Run) -> impl Iterator<Item = &testkit::Zone> {
    let zones = run.capture.zones.iter();
    zones.filter(|zone| zone.depth == 0 && zone.function != "load")
}

#[track_caller]
fn assert_shown_at(run: &Run, name: &str, text: &str) {
    let zone = run.capture.zones_of(name)[0];
    let line = run.capture.source_line(zone).unwrap();
    assert!(line.contains(text), "{name}: {line}");
}

#[test]
fn shaders_that_share_a_main_or_a_source_have_their_own_rows() {
    let names = ["unary_floor", "unary_cube", "step_int", "step_float"];
    let run = profile(&names.map(|name| (name, parse(fixture(&format!("names/{name}.spv"))))));
    assert_eq!(
        rows(&run),
        [
            "step (step_float)",
            "step (step_int)",
            "unary_cube",
            "unary_floor"
        ]
    );
    assert_shown_at(&run, "unary_cube", "void main()");
}

/// As Triton compiles for each tile size: only the code differs.
#[test]
fn variants_with_one_name_line_and_attached_source_have_their_own_rows() {
    let tile = |threads| {
        let ptx =
            format!(".version 8.0 .file 1 \"k.py\" .entry add .reqntid {threads} {{ .loc 1 2 0 }}");
        parse(ptx).with_source("k.py", "@triton.jit\ndef add(x, BLOCK): pass\n")
    };
    let run = profile(&[("add_64", tile(64)), ("add_512", tile(512))]);
    assert_eq!(rows(&run), ["add (add_512)", "add (add_64)"]);
    assert_shown_at(&run, "add", "def add(");
}

/// As XLA names each module's kernels afresh, and Numba compiles for each type.
#[test]
fn kernels_with_one_name_and_identifier_are_told_apart_by_a_hash() {
    let flags = "cw51cXTL".repeat(11);
    let entries = [
        "fusion { add.f32 a, b, c; }".into(),
        "fusion { sub.f32 a, b, c; }".into(),
        format!("_ZN3ops4reluB2v1B88{flags}Ef {{}}"),
        format!("_ZN3ops4reluB2v2B88{flags}Ed {{}}"),
    ];
    let run = profile(&entries.map(|entry| ("jit", parse(format!(".version 8.0 .entry {entry}")))));
    let rows = rows(&run);
    let stems = Vec::from_iter(rows.iter().map(|name| name.split_once(" (#").unwrap().0));
    assert_eq!(stems, ["fusion", "fusion", "ops::relu", "ops::relu"]);
}

#[test]
fn long_names_that_differ_only_at_their_ends_stay_distinct_in_the_table_and_in_tracy() {
    let run = profile(&[("policies", parse(fixture("names/policies.ptx")))]);
    assert_eq!(rows(&run).len(), 2);
    for end in ["4> >", "8> >"] {
        let is_its_row = |line: &str| line.contains("policies::") && line.contains(end);
        assert!(run.stdout.lines().any(is_its_row), "{}", run.stdout);
    }
}

#[test]
fn binaries_private_kernels_and_metal_show_their_source() {
    let attached = |file, source| parse(fixture(file)).with_source(source, fixture(source));
    let metal = Executable::builder()
        .source("kernels.metal", fixture("names/kernels.metal"))
        .export(Export::new("shift_u8"))
        .export(Export::new("sort_rows"));
    let run = profile(&[
        ("rows", attached("cubin/rows-zstd.fatbin", "cubin/rows.cu")),
        ("private", attached("names/private.ptx", "names/private.cu")),
        ("metal", metal.build()),
    ]);
    let expected = [
        ("(anonymous namespace)::halve", "void halve("),
        ("rows::count_up<int, 2>", "void count_up("),
        ("shift_u8", "SHIFT(u8, uint8_t)"),
        ("sort_rows", "[[kernel, "),
        ("square", "void square("),
        ("squash_row", "void squash_row("),
    ];
    assert_eq!(rows(&run), expected.map(|(name, _)| name));
    for (name, text) in expected {
        assert_shown_at(&run, name, text);
    }
}

#[test]
fn a_source_in_utf16_is_reported_once() {
    let text = "\u{feff}__global__ void k() {}".encode_utf16();
    let text = Vec::from_iter(text.flat_map(u16::to_le_bytes));
    let run = profile(&[(
        "k",
        parse(".version 8.0 .entry k {}").with_source("k.cu", text),
    )]);
    assert_eq!(rows(&run), ["k"]);
    assert_eq!(
        run.stderr.matches("it is UTF-16").count(),
        1,
        "{}",
        run.stderr
    );
}
