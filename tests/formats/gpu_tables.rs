//! GPU tables that the current compiler does not emit, and tables with gaps.

use kernelscope::executable::Format;

use crate::support::wire::{Value, Wire, with_header};
use crate::support::{assert_has, error, parse, sources, summary};

/// Many exports, so that an offset to a module could be mistaken for an index.
#[test]
fn every_current_layout_is_read_with_and_without_the_header() {
    // The fields of the export's entry point and debug table, then of the root's three lists.
    for (identifier, format, headers, export, root) in [
        ("CDA1", Format::Cuda, &[false, true][..], [1, 6], [0, 1, 2]),
        ("HIP1", Format::Hip, &[false, true], [1, 6], [0, 1, 2]),
        ("MTL1", Format::Metal, &[false, true], [1, 7], [0, 1, 2]),
        ("VKE1", Format::Vulkan, &[false, true], [1, 4], [0, 3, 4]),
        ("WGS1", Format::Webgpu, &[false, true], [1, 5], [0, 1, 2]),
        ("AMD1", Format::Amdgpu, &[false], [0, 4], [0, 1, 2]),
        ("AMD1", Format::Amdgpu, &[true], [0, 4], [1, 2, 3]),
    ] {
        for &header in headers {
            let mut wire = Wire::default();
            let location = wire.location("m.mlir", 2);
            let stage = wire.stage("0.source", "s.mlir", 8);
            let debug = wire.debug("pretty", location, &[stage]);
            let entry_point = wire.text("symbol");
            let mut exports = vec![wire.table(&[(export[0], entry_point)]); 50];
            exports[0] = wire.table(&[(export[0], entry_point), (export[1], debug)]);
            let (source, module) = (wire.source("s.mlir", "text"), wire.table(&[]));
            let modules = (root[1], wire.list(&[module]));
            let fields = [
                modules,
                (root[0], wire.list(&exports)),
                (root[2], wire.list(&[source])),
            ];
            let bytes = wire.finish(identifier, &fields);

            let executable = parse(&if header { with_header(bytes) } else { bytes });
            assert_eq!(
                (executable.format(), executable.exports().len()),
                (format, 50)
            );
            assert_eq!(
                summary(&executable)[..2],
                ["pretty m.mlir:2 [0.source s.mlir:8]", "symbol -"]
            );
            assert_eq!(executable.exports()[0].entry_point(), Some("symbol"));
            assert_eq!(sources(&executable), [("s.mlir", "text")]);
        }
    }
}

#[test]
fn a_metal_pipeline_without_debug_information_goes_by_its_name_field() {
    let mut wire = Wire::default();
    let fields = [
        (1, wire.text("my_mod_async")),
        (8, wire.text("my.mod$async")),
    ];
    let export = wire.table(&fields);
    let exports = wire.list(&[export]);
    let executable = parse(&with_header(wire.finish("MTL1", &[(0, exports)])));
    assert_eq!(summary(&executable), ["my.mod$async -"]);
    assert_eq!(executable.exports()[0].entry_point(), Some("my_mod_async"));
}

#[test]
fn old_webgpu_tables_have_nameless_exports_and_their_sources() {
    for header in [false, true] {
        let mut wire = Wire::default();
        let (code, source) = (wire.text("fn d0() {}"), wire.source("s.mlir", "text"));
        let module = wire.table(&[(0, code)]);
        let fields = [
            (0, wire.list(&[module, module])),
            (1, wire.words(&[1, 0, 0])),
            (2, wire.list(&[source])),
        ];
        let bytes = wire.finish("WGS1", &fields);
        let executable = parse(&if header { with_header(bytes) } else { bytes });
        assert_eq!(summary(&executable), ["- -"; 3]);
        assert_eq!(sources(&executable), [("s.mlir", "text")]);
    }
}

#[test]
fn legacy_vectors_may_be_absent_or_short_and_lines_negative() {
    for identifier in ["ROCM", "CUDA", "SPVE"] {
        for present in [true, false] {
            let mut wire = Wire::default();
            let names = ["a", "b", "c"].map(|name| wire.text(name));
            let locations = [wire.location("a.mlir", 5), wire.location("b.mlir", -7)];
            let stage = wire.stage("0.source", "s.mlir", 8);
            let stages = wire.list(&[stage]);
            let stages = wire.table(&[(0, stages)]);
            let fields = [
                (0, wire.list(&names)),
                (4, wire.list(&locations)),
                (5, wire.list(&[stages])),
            ];
            let bytes = wire.finish(identifier, &fields[..if present { 3 } else { 1 }]);
            let expected = match present {
                true => ["a a.mlir:5 [0.source s.mlir:8]", "b b.mlir:0", "c -"],
                false => ["a -", "b -", "c -"],
            };
            assert_eq!(summary(&parse(&bytes)), expected);
        }
    }
}

#[test]
fn code_and_paths_need_not_be_utf8() {
    let mut wire = Wire::default();
    let (name, binary) = (wire.text("a"), wire.bytes(b"caf\xe9.mlir"));
    let location = wire.table(&[(0, binary), (1, Value::U32(3))]);
    let fields = [
        (0, wire.list(&[name])),
        (3, binary),
        (4, wire.list(&[location])),
    ];
    assert_eq!(
        summary(&parse(&wire.finish("ROCM", &fields))),
        ["a caf\u{fffd}.mlir:3"]
    );
}

#[test]
fn verify_names_the_field_that_loading_treats_as_missing() {
    type Fault = fn(&mut Wire) -> (Value, Value);
    let cases: [(Fault, &str, &str); 5] = [
        (
            |w| (w.location("", 3), w.stage("b", "b", 2)),
            "location.file is empty",
            "- [a a:1] [b b:2]",
        ),
        (
            |w| (Value::Absent, w.stage("", "b", 2)),
            "stages[1].name is empty",
            "- [a a:1] [ b:2]",
        ),
        (
            |w| (Value::Absent, w.stage("b", "", 2)),
            "stages[1].location.file is empty",
            "- [a a:1] [b -]",
        ),
        (
            |w| (Value::Absent, w.table(&[])),
            "stages[1] is missing",
            "- [a a:1] [ -]",
        ),
        (
            |w| {
                let name = w.text("b");
                (Value::Absent, w.table(&[(0, name)]))
            },
            "stages[1].location is missing",
            "- [a a:1] [b -]",
        ),
    ];
    for (fault, message, loaded) in cases {
        let mut wire = Wire::default();
        let (location, stage) = fault(&mut wire);
        let stages = [wire.stage("a", "a", 1), stage];
        let debug = wire.debug("", location, &stages);
        let exports = [
            wire.export("fine", Value::Absent),
            wire.export("entry", debug),
        ];
        let executable = parse(&wire.cuda(&exports, &[]));
        assert_eq!(
            executable.verify().unwrap_err().to_string(),
            format!("exports[1].{message}")
        );
        assert_eq!(summary(&executable)[1], format!("entry {loaded}"));
    }
}

#[test]
fn verify_rejects_a_source_without_a_path() {
    let mut wire = Wire::default();
    let files = [wire.source("a", "text"), wire.source("", "text")];
    assert_eq!(
        parse(&wire.cuda(&[], &files)).verify().unwrap_err().field(),
        "sources[1].path"
    );
}

#[test]
fn a_null_in_the_list_of_stages_is_a_missing_entry() {
    let mut wire = Wire::default();
    let null_offset = wire.words(&[0]);
    let debug = wire.table(&[(2, null_offset)]);
    let export = wire.export("entry", debug);
    let fault = parse(&wire.cuda(&[export], &[])).verify().unwrap_err();
    assert_eq!(fault.to_string(), "exports[0].stages[0] is missing");
}

#[test]
fn unknown_versions_are_named() {
    let mut bytes = Wire::default().cuda(&[], &[]);
    bytes[4] = 2;
    assert_has(
        &error(&bytes),
        "cuda executable: header: version 2 cannot be read",
    );
    for identifier in ["CDA2", "MTLE"] {
        let bytes = Wire::default().finish(identifier, &[]);
        assert_has(
            &error(&bytes),
            &format!("IREE executable with the identifier {identifier}"),
        );
    }
    assert_has(
        &error(&with_header(Wire::default().finish("NPU1", &[]))),
        "identifier NPU1",
    );
}

#[test]
fn damage_is_reported_with_the_path_of_its_field() {
    let mut wire = Wire::default();
    let exports = [
        wire.export("fine", Value::Absent),
        wire.export("MARK", Value::Absent),
    ];
    let mut bytes = wire.cuda(&exports, &[]);
    assert_has(&error(&bytes[..bytes.len() - 1]), "header: it promises");
    let length = bytes.windows(4).position(|text| text == b"MARK").unwrap() - 4;
    bytes[length + 2] = 1;
    assert_has(
        &error(&bytes),
        "cuda executable: exports[1].entry_point: bytes ",
    );
}
