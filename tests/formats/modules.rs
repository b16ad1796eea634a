//! The `.vmfb` container.

use std::io::{Seek, SeekFrom, Write};

use kernelscope::executable::Module;

use crate::support::memory::peak_of;
use crate::support::wire::{Value, Wire, module_of};
use crate::support::{assert_has, error, fixture, fixture_path, member, parse, summary};

fn executable(name: &str) -> Vec<u8> {
    let mut wire = Wire::default();
    let export = wire.export(name, Value::Absent);
    wire.cuda(&[export], &[])
}

#[test]
fn inline_and_external_executables_are_found_among_constants_and_strings() {
    let (mut wire, external) = (Wire::default(), executable("external"));
    let segments = [
        wire.inline_segment(b"the CUDA device is not available"),
        wire.external_segment(0, 4096),
        wire.inline_segment(&executable("inline")),
        wire.external_segment(4096, external.len() as u64),
        wire.inline_segment(b""),
    ];
    // Weights that repeat, as the identifier in a header does.
    let weights = b"abcd".repeat(1024);
    let executable = parse(&[wire.module(&segments), weights, external].concat());
    assert_eq!(summary(&executable), ["inline -", "external -"]);
    assert!(executable.warnings().is_empty());
}

#[test]
fn one_unreadable_executable_does_not_hide_the_others() {
    let (mut future, code_object) = (executable("future"), member("small-hsaco-g2.vmfb", 0));
    future[4] = 1;
    let bytes = module_of(&[&future, &executable("a"), &code_object, &executable("b")]);
    let module = Module::parse(&bytes).unwrap();
    let readable: Vec<_> = module
        .entries()
        .iter()
        .map(|entry| entry.executable().is_ok())
        .collect();
    assert_eq!(readable, [false, true, false, true]);

    let joined = parse(&bytes);
    assert_eq!(summary(&joined), ["a -", "b -"]);
    let [first, second] = joined.warnings() else {
        panic!("{:?}", joined.warnings())
    };
    assert_has(first, "segment 0: cuda executable: header: version 1");
    assert_has(second, "segment 2: this is a bare AMD GPU code object");
}

#[test]
fn an_executable_whose_signature_is_destroyed_is_still_reported_by_its_zip_name() {
    let mut bytes = fixture("small-vulkan-g2.vmfb");
    let start = bytes.windows(4).position(|text| text == b"VKE1").unwrap();
    bytes[start..start + 72].fill(0xaa);
    let joined = parse(&bytes);
    assert_eq!(joined.exports().len(), 1);
    assert_has(
        &joined.warnings()[0],
        "(axpy_dispatch_0_vulkan_spirv_fb): this is no IREE",
    );
}

#[test]
fn a_module_that_is_cut_off_gives_what_comes_before_the_cut() {
    let bytes = fixture("small-vulkan-g3.vmfb");
    let cut = bytes.len() - 2000;
    let joined = parse(&bytes[..cut]);
    assert_has(&summary(&joined).concat(), "axpy_dispatch_0");
    assert_has(
        &joined.warnings()[0],
        &format!("the file ends at byte {cut}"),
    );
    assert_has(
        &error(&bytes[..1000]),
        "module tables: the file ends at byte 1000",
    );
}

#[test]
fn all_the_segments_after_a_cut_make_one_warning() {
    let (first, weights) = (executable("first"), [7; 100]);
    let bytes = module_of(&[&first, &weights, &weights, &weights]);
    let joined = parse(&bytes[..bytes.len() - 250]);
    let [warning] = joined.warnings() else {
        panic!("{:?}", joined.warnings())
    };
    assert_has(warning, "segment 1: the file ends");
    assert_has(warning, "(segments cut off: 3)");
}

#[test]
fn other_zips_and_modules_without_executables_are_told_apart() {
    let zip = [&b"PK\x03\x04"[..], &[0; 26], b"some other member"].concat();
    assert_has(
        &error(&zip),
        "zip archive, but its first member is no IREE module",
    );
    assert!(
        Module::parse(&module_of(&[b"weights"]))
            .unwrap()
            .entries()
            .is_empty()
    );
    assert_has(&error(&module_of(&[])), "a module with no executables");
}

#[test]
fn gigabytes_of_weights_are_never_read() {
    const WEIGHTS: u64 = 6 << 30;
    let (mut wire, last) = (Wire::default(), executable("last"));
    let segments = [
        wire.external_segment(0, WEIGHTS),
        wire.external_segment(WEIGHTS, last.len() as u64),
    ];
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&wire.module(&segments)).unwrap();
    file.seek(SeekFrom::Current(WEIGHTS.cast_signed())).unwrap();
    file.write_all(&last).unwrap();

    let before = bytes_read();
    let (module, peak) = peak_of(|| Module::open(file.path()).unwrap());
    assert!(bytes_read() - before < 1 << 16 && peak < 1 << 16, "{peak}");
    assert_eq!(summary(&module.into_executable().unwrap()), ["last -"]);
}

/// How much this thread has read from files.
fn bytes_read() -> u64 {
    let counters = std::fs::read_to_string("/proc/thread-self/io").unwrap();
    let count = counters
        .lines()
        .find_map(|line| line.strip_prefix("rchar: "));
    count.unwrap().parse().unwrap()
}

#[test]
fn huge_files_of_other_kinds_are_refused_unread() {
    for (head, message) in [
        (&b"GGUF"[..], "no IREE module"),
        (b"\x50\xed\x55\xba", "over the limit of 1 GiB"),
        (b"\x7fELF", "over the limit of 8 GiB"),
    ] {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(head).unwrap();
        file.as_file().set_len(9 << 30).unwrap();
        let (result, peak) = peak_of(|| Module::open(file.path()));
        assert_has(&result.unwrap_err().to_string(), message);
        assert!(peak < 1 << 16);
    }
}

#[test]
fn open_and_parse_agree_on_modules_and_bare_files() {
    for name in [
        "small-metal-g3.vmfb",
        "small-cpu_unzipped-g2.vmfb",
        "ptx/kernels-plain.ptx",
    ] {
        let opened = Module::open(fixture_path(name))
            .unwrap()
            .into_executable()
            .unwrap();
        assert_eq!(summary(&opened), summary(&parse(&fixture(name))));
    }
}
