//! NVIDIA's cubin and fatbin files. The expected lines are those that `nvdisasm -g` prints.

use kernelscope::executable::{Executable, Format};

use crate::support::memory::peak_of;
use crate::support::{assert_has, error, fixture, parse, parse_fixture, summary, text_at};

const KERNELS: [&str; 2] = [
    "rows::count_up<int, 2> /build/rows.cu:10",
    "squash_row /build/rows.cu:5",
];

/// Offsets in a fatbin, of fields in the header of its first image.
const KIND: usize = 16;
const FLAGS: usize = 16 + 40;
const DECOMPRESSED_SIZE: usize = 16 + 56;

/// The order of the kernels is the compiler's, and differs between GPUs.
fn sorted(executable: &Executable) -> Vec<String> {
    let mut lines = summary(executable);
    lines.sort();
    lines
}

fn edited(name: &str, at: usize, value: &[u8]) -> Vec<u8> {
    let mut bytes = fixture(name);
    bytes[at..at + value.len()].copy_from_slice(value);
    bytes
}

#[test]
fn kernels_have_their_names_and_lines_and_device_functions_are_left_out() {
    for (name, format) in [
        ("rows-sm80.cubin", Format::Cubin),
        ("rows-sm120.cubin", Format::Cubin),
        ("rows-lz4.fatbin", Format::Fatbin),
        ("rows-zstd.fatbin", Format::Fatbin),
    ] {
        let executable = parse_fixture(&format!("cubin/{name}"));
        assert_eq!(executable.format(), format);
        assert_eq!(sorted(&executable), KERNELS, "{name}");
    }
}

#[test]
fn without_line_information_the_lines_are_found_in_attached_text() {
    let executable = parse_fixture("cubin/rows-plain.cubin");
    assert_eq!(
        sorted(&executable),
        ["rows::count_up<int, 2> -", "squash_row -"]
    );
    let attached = executable.with_source("/build/rows.cu", fixture("cubin/rows.cu"));
    assert_eq!(sorted(&attached), KERNELS);
}

#[test]
fn a_kernel_in_several_images_counts_once_with_what_each_knows() {
    let executable = parse_fixture("cubin/rows-mixed.fatbin");
    assert_eq!(executable.exports().len(), 2);
    for (line, expected) in sorted(&executable).iter().zip(KERNELS) {
        assert!(line.starts_with(expected), "{line}");
    }
    for export in executable.exports() {
        let entry = format!(".entry {}(", export.entry_point().unwrap());
        assert_has(text_at(&executable, export.stages()[1].location()), &entry);
    }
}

#[test]
fn containers_may_follow_one_another_as_a_linker_leaves_them() {
    let first = fixture("cubin/rows-lz4.fatbin");
    let second = fixture("cubin/rows-zstd.fatbin");
    let joined = [&first[..], &[0; 24], &second, &[0; 8]].concat();
    assert_eq!(sorted(&parse(&joined)), KERNELS);
    let message = error(&[&first[..], b"more"].concat());
    assert_has(&message, &format!("starts at byte {}", first.len()));
}

#[test]
fn damage_is_reported_with_its_image_and_cause() {
    let (lz4, zstd) = ("cubin/rows-lz4.fatbin", "cubin/rows-zstd.fatbin");
    let size = |size: u64| edited(zstd, DECOMPRESSED_SIZE, &size.to_le_bytes());
    for (bytes, cause) in [
        (fixture(zstd)[..900].into(), "fatbin: it is cut off"),
        (fixture("cubin/rows-sm80.cubin")[..900].into(), "cubin: "),
        (edited(lz4, 200, &[0xff; 64]), "image 0: its LZ4 data"),
        (edited(zstd, 200, &[0xff; 64]), "image 0: its Zstandard"),
        (edited(zstd, FLAGS + 1, &[0x40]), "an unknown way (0x4000)"),
        (size(100), "does not decompress to the 100 bytes"),
        (size(1 << 29), "limit of 256 times its size plus 32 MiB"),
        (size(u64::MAX), "over the limit of 1 GiB"),
    ] {
        let (message, peak) = peak_of(|| error(&bytes));
        assert_has(&message, cause);
        assert!(peak < 16 << 20, "{cause}: {peak}");
    }
}

#[test]
fn a_fatbin_with_neither_cubin_nor_ptx_is_not_called_damaged() {
    let error = Executable::parse(&edited("cubin/rows-zstd.fatbin", KIND, &[8])).unwrap_err();
    assert!(error.is_without_metadata(), "{error}");
}
