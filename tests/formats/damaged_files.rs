//! Seeded property tests: no damage makes a parser panic, or take memory out of proportion.

use std::sync::LazyLock;

use kernelscope::executable::{Executable, Export};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::support::memory::peak_of;
use crate::support::wire::{Value, Wire};
use crate::support::{fixture, member, parse, sources, summary};

/// The same cases on every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A small real file of each kind.
static SAMPLES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let whole = [
        "small-vulkan-g2.vmfb",
        "small-cpu_unzipped-g2.vmfb",
        "releases/pair-rocm-20240410.vmfb",
        "spirv/softmax-g.spv",
        "spirv/softmax-gVS.spv",
        "spirv/activations-g.spv",
        "ptx/kernels-lineinfo.ptx",
        "cubin/rows-sm80.cubin",
        "cubin/rows-lz4.fatbin",
        "cubin/rows-zstd.fatbin",
        "cubin/rows-mixed.fatbin",
        "host/libops.a",
        "host/libops.so",
    ];
    let members = [
        "small-cpu-g2.vmfb",
        "small-cuda-g2.vmfb",
        "small-vulkan-g2.vmfb",
        "small-metal-g3.vmfb",
        "releases/pair-cpu_arm32-g3.vmfb",
        "releases/pair-amdgpu-3.1.vmfb",
        "releases/pair-vulkan-20240410.vmfb",
    ];
    whole
        .map(fixture)
        .into_iter()
        .chain(members.map(|name| member(name, 0)))
        .collect()
});

/// Parses, and checks what holds for any outcome.
fn survives(bytes: &[u8]) {
    let (result, peak) = peak_of(|| Executable::parse(bytes));
    assert!(peak < 64 << 20, "{peak}");
    match result {
        Ok(executable) => {
            for (ordinal, export) in executable.exports().iter().enumerate() {
                assert_eq!(export.ordinal(), ordinal);
                assert_ne!(export.name(), Some(""));
            }
            let _ = executable.verify();
        }
        Err(error) => assert_eq!(error.to_string().lines().count(), 1, "{error}"),
    }
    #[cfg(feature = "run")]
    let _ = kernelscope::executable::Pipeline::parse(bytes, 0);
}

#[test]
fn every_sample_survives_being_cut_anywhere() {
    for sample in SAMPLES.iter() {
        let lengths = (0..200).chain((200..sample.len()).step_by(sample.len() / 300));
        lengths.for_each(|length| survives(&sample[..length]));
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    /// Tables lie near the ends of these files, with code and text between them.
    #[test]
    fn every_sample_survives_overwritten_words(
        sample: Index,
        edits in prop::collection::vec(
            (any::<Index>(), 0..3, prop_oneof![0..300_u32, any::<u32>(), Just(u32::MAX), Just(1 << 31)]),
            1..6,
        ),
    ) {
        let mut bytes = sample.get(&SAMPLES).clone();
        let words = bytes.as_chunks_mut::<4>().0;
        for (index, region, value) in edits {
            let at = match region {
                0 => index.index(400),
                1 => words.len() - 1 - index.index(400),
                _ => index.index(words.len()),
            };
            words[at] = value.to_le_bytes();
        }
        survives(&bytes);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn noise_behind_a_real_start_survives(sample: Index, kept in 4..90_usize, noise: Vec<u8>) {
        survives(&[&sample.get(&SAMPLES)[..kept], &noise].concat());
    }

    #[test]
    fn any_text_is_searched_and_gives_a_line_inside_it(
        text in r#"(k|fn |void |def |[(){}<>;'"\\#r\n]|/\*|\*/|//|\PC){0,60}"#,
        path in r"a\.(rs|cu|py|wgsl)",
    ) {
        let export = Export::new("k").in_file(&path);
        let executable = Executable::builder().source(&path, &text).export(export).build();
        let line = executable.exports()[0].location().unwrap().line() as usize;
        prop_assert!(line == 0 || text.lines().nth(line - 1).unwrap().contains('k'));
    }

    #[test]
    fn any_macros_and_attributes_survive(
        text in r#"(\n#define |A|B|k|##?|[(),{}; ]|\.\.\.|"k"|\\\n|\[\[host_name|@compute fn ){0,60}"#,
    ) {
        survives(text.as_bytes());
        let executable = Executable::builder().source("a.metal", &text).export(Export::new("k")).build();
        let line = executable.exports()[0].location().map_or(0, |location| location.line());
        prop_assert!(line as usize <= text.lines().count());
    }

    #[test]
    fn whatever_is_written_is_read_back(rows: Vec<(String, String, i32)>, text: String) {
        let mut wire = Wire::default();
        let (mut exports, mut expected) = (Vec::new(), Vec::new());
        for (name, file, line) in rows {
            let (name, file) = (format!("k{name}"), format!("f{file}"));
            let stage = wire.stage(&name, &file, line);
            let debug = wire.debug(&name, Value::Absent, &[stage]);
            exports.push(wire.export("entry", debug));
            expected.push(format!("{name} - [{name} {file}:{}]", line.max(0)));
        }
        let source = wire.source("path", &text);
        let executable = parse(&wire.cuda(&exports, &[source]));
        prop_assert_eq!(summary(&executable), expected);
        prop_assert_eq!(sources(&executable), [("path", text.as_str())]);
    }
}
