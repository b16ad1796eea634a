//! PTX from NVRTC, and forms that other compilers use.

use kernelscope::executable::{Executable, Format};

use crate::support::{assert_has, error, fixture, parse, parse_fixture, summary, text_at};

const NAMES: [&str; 5] = [
    "relu",
    "clear(float*)",
    "clear(int*)",
    "negate_f64",
    "ops::scale<float, 2>",
];

fn names(executable: &Executable) -> Vec<&str> {
    executable
        .exports()
        .iter()
        .map(|export| export.name().unwrap())
        .collect()
}

#[track_caller]
fn assert_lines(executable: &Executable, file: &str, lines: [u32; 5]) {
    for (export, line) in executable.exports().iter().zip(lines) {
        // Zones point at the first stage.
        for location in [export.location(), export.stages()[0].location()] {
            assert_eq!(location.map(|l| (l.file(), l.line())), Some((file, line)));
        }
    }
}

#[test]
fn without_source_the_ptx_is_shown_at_each_entry_whatever_the_line_ends() {
    let with_nul = String::from_utf8(fixture("ptx/kernels-plain.ptx")).unwrap();
    let without = with_nul.strip_suffix('\0').unwrap();
    for text in [
        &with_nul,
        without,
        &with_nul.replace('\n', "\r\n"),
        &format!("\u{feff}{without}"),
    ] {
        let executable = parse(text.as_bytes());
        assert_eq!(
            (executable.format(), names(&executable)),
            (Format::Ptx, NAMES.into())
        );
        assert_eq!(
            executable.sources()[0].content(),
            text.trim_end_matches('\0').as_bytes()
        );
        for export in executable.exports() {
            let declaration = format!(".entry {}(", export.entry_point().unwrap());
            assert_has(text_at(&executable, export.location()), &declaration);
        }
    }
}

#[test]
fn lineinfo_gives_each_kernels_line_and_keeps_the_ptx_as_a_stage() {
    let text = String::from_utf8(fixture("ptx/kernels-lineinfo.ptx")).unwrap();
    for text in [text.replace('\n', "\r\n"), text] {
        let executable = parse(text.as_bytes());
        assert_eq!(names(&executable), NAMES);
        assert_lines(&executable, "/build/kernels.cu", [7, 19, 20, 24, 13]);
        let listing = &executable.exports()[2].stages()[1];
        assert_eq!(listing.name(), "ptx");
        assert_has(
            text_at(&executable, listing.location()),
            ".entry _Z5clearPi(",
        );
    }
}

#[test]
fn attached_text_serves_the_recorded_file_under_any_name() {
    let compiled = parse_fixture("ptx/kernels-lineinfo.ptx");
    let text = fixture("ptx/kernels.cu");
    for (path, shown) in [
        ("/build/kernels.cu", "/build/kernels.cu"),
        ("src/kernels.cu", "/build/kernels.cu"),
        ("other.cu", "other.cu"),
    ] {
        let executable = compiled.clone().with_source(path, &text);
        assert_lines(&executable, shown, [7, 19, 20, 24, 13]);
        assert_eq!(executable.sources()[1].content(), text);
    }
}

#[test]
fn without_lineinfo_the_lines_are_found_in_attached_text() {
    let executable = parse_fixture("ptx/kernels-plain.ptx")
        .with_source("before.h", "extern \"C\" __global__ void relu(float *x);")
        .with_source("kernels.cu", fixture("ptx/kernels.cu"))
        .with_source("after.h", "void launch() { relu<<<1, 1>>>(x); }");
    // The search does not read parameters, so overloads share the first one's line.
    assert_lines(&executable, "kernels.cu", [7, 19, 19, 24, 13]);
    assert_eq!(executable.exports()[0].stages().len(), 2);
}

#[test]
fn only_entries_with_bodies_outside_comments_and_strings_count() {
    let text = r#"/* .entry a() {
        } */ .version 8.0
        // .entry b() {}
        .extern .entry declared(.param .u64 p);
        .func helper() { .loc 1 3 0
            ret; }
        .visible .entry
            f(.param .u64 p) .maxntid 64, 1, 1 .pragma "nounroll; .entry c() {";
        { .loc 1 0 0
          { .loc 2 90 1, function_name $L__info_string0+4, inlined_at 1 12 5 } }
        .entry g { .loc 2 8 0 }
        .entry h { .loc 7 8 0 }
        .file 1 "C:\\work\\caf\303\251.cu", 1339013327, 64118
        .file 2 "/src" "lib.rs""#;
    let expected = [
        r"f C:\work\café.cu:12 [source C:\work\café.cu:12] [ptx kernels.ptx:7]",
        "g /src/lib.rs:8 [source /src/lib.rs:8] [ptx kernels.ptx:11]",
        "h kernels.ptx:12 [ptx kernels.ptx:12]",
    ];
    assert_eq!(summary(&parse(text.as_bytes())), expected);
}

#[test]
fn rust_symbols_are_demangled_and_broken_ones_kept() {
    let text = ".version 8.0 .entry _ZN3gpu3add17h0123456789abcdefE {} .entry _Z99short {}";
    assert_eq!(names(&parse(text.as_bytes())), ["gpu::add", "_Z99short"]);
}

#[test]
fn damage_is_reported_with_its_line() {
    for (text, message) in [
        (
            ".version 8.0\n.entry k() {\nret;\n",
            "PTX line 4: the text ends inside the .entry of line 2",
        ),
        (".version 8.0\n\n.entry (", "PTX line 3: .entry has no name"),
        (".version 8.0\n}", "PTX line 2: a brace closes nothing"),
        (
            ".version 8.0\n.file 1 \"open\n",
            "PTX line 2: .file needs a number and a quoted path",
        ),
        ("// CUDA C\n__global__ void k() {}", "not PTX"),
    ] {
        assert_has(&error(text.as_bytes()), message);
    }
}
