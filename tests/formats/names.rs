//! Kernels get the names that their authors know, whatever the compiler made of them.

use kernelscope::executable::Executable;

use crate::support::spirv::{ENTRY_POINT, NAME, Spirv};
use crate::support::{assert_has, fixture, parse, parse_fixture, summary};

fn names(executable: &Executable) -> Vec<&str> {
    let exports = executable.exports().iter();
    exports.map(|export| export.name().unwrap()).collect()
}

#[test]
fn a_main_in_a_shared_include_is_named_after_the_file_that_was_compiled() {
    for name in ["unary_floor", "unary_cube"] {
        let executable = parse_fixture(&format!("names/{name}.spv"));
        assert_eq!(summary(&executable), [format!("{name} ./unary.glsl:4")]);
    }
}

#[test]
fn an_entry_point_that_was_renamed_main_takes_its_functions_name() {
    for (debug_name, expected) in [
        ("sharpen", "sharpen"),
        ("src.sharpen", "sharpen"),
        ("sharpen(vu3;", "sharpen"),
        ("main_1", "main"),
    ] {
        let mut module = Spirv::new();
        module
            .op_text(ENTRY_POINT, &[5, 9], "main")
            .op_text(NAME, &[8], "other")
            .op_text(NAME, &[9], debug_name)
            .function(9, &[]);
        let executable = parse(&module.bytes());
        assert_eq!(names(&executable), [expected]);
        assert_eq!(executable.exports()[0].entry_point(), Some("main"));
    }
}

#[test]
fn deeply_nested_templates_are_demangled_even_on_a_small_stack() {
    let thread = std::thread::Builder::new().stack_size(512 << 10);
    let parsing = thread.spawn(|| parse_fixture("names/policies.ptx"));
    let executable = parsing.unwrap().join().unwrap();
    assert_eq!(names(&executable).len(), 2);
    for (name, warps) in names(&executable).iter().zip([4, 8]) {
        assert!(name.starts_with("policies::device_entry<"), "{name}");
        assert!(name.ends_with(&format!(", {warps}> >")), "{name}");
        assert_eq!(name.matches("PipelineStageWithPrefetch<").count(), 12);
    }
    let attached = executable.with_source("policies.cu", fixture("names/policies.cu"));
    assert_has(&summary(&attached)[1], " policies.cu:18 ");
}

#[test]
fn numbas_flags_are_dropped_and_its_overloads_told_apart() {
    let flags = "cw51cXTL".repeat(11);
    let entry = |serial, element| {
        format!(
            ".entry _ZN5model4reluB2v{serial}B88{flags}E5ArrayI{element}Li1E1C7mutable7alignedE {{}}"
        )
    };
    let alone = parse(format!(".version 8.0 {}", entry(1, 'f')).as_bytes());
    assert_eq!(names(&alone), ["model::relu"]);
    let both = parse(format!(".version 8.0 {} {}", entry(1, 'f'), entry(2, 'd')).as_bytes());
    assert_eq!(
        names(&both),
        ["float", "double"].map(|t| format!("model::relu(Array<{t}, 1, C, mutable, aligned>)"))
    );
    let tagged = parse(b".version 8.0 .entry _Z4copyB5cxx11v {}");
    assert_eq!(names(&tagged), ["copy[abi:cxx11]"]);
}

#[test]
fn private_kernels_lose_their_prefix_and_are_found_in_their_source() {
    let executable =
        parse_fixture("names/private.ptx").with_source("private.cu", fixture("names/private.cu"));
    let mut lines = summary(&executable);
    lines.sort();
    assert!(lines[0].starts_with("(anonymous namespace)::halve private.cu:2 "));
    assert!(lines[1].starts_with("square private.cu:5 "), "{lines:?}");
}

#[test]
fn a_source_that_is_not_utf8_gets_a_warning_that_names_the_cause() {
    let text = "// Größe\r\n__global__ void k() {}";
    let little: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin: Vec<_> = text.chars().map(|c| c as u8).collect();
    for (bytes, cause) in [
        (&[b"\xff\xfe", &little[..]].concat(), "it is UTF-16"),
        (&little, "it is UTF-16"),
        (&latin, "line 1 has bytes of another encoding"),
    ] {
        for executable in [
            Executable::builder().source("k.cu", bytes).build(),
            parse(b".version 8.0 .entry k {}").with_source("k.cu", bytes),
        ] {
            let [warning] = executable.warnings() else {
                panic!("{executable:?}")
            };
            assert_has(warning, &format!("\"k.cu\" is not UTF-8: {cause}"));
        }
    }
    let fine = Executable::builder().source("k.cu", text).build();
    assert!(fine.warnings().is_empty());
}

#[test]
fn sycl_kernels_are_named_after_their_types_in_spirv_and_ptx() {
    let nested = format!("_ZTS{}i{}", "1AI".repeat(20), "E".repeat(20));
    let deep = format!("{}int>{}", "A<".repeat(20), " >".repeat(19));
    for (symbol, expected) in [
        ("_ZTS11ScaleKernelILb1ELi4EE", "ScaleKernel<true, 4>"),
        (
            "_ZTSN3ops4ReluIfEE_with_offset",
            "ops::Relu<float>_with_offset",
        ),
        ("_ZTSZ4mainE6Reduce", "main::Reduce"),
        ("_ZTSZ7softmaxPfEUlvE0_", "softmax(float*)::{lambda()#2}"),
        ("_Z5scalePf", "scale"),
        (&nested, &deep),
    ] {
        let mut module = Spirv::new();
        module
            .op_text(ENTRY_POINT, &[6, 9], symbol)
            .function(9, &[]);
        let ptx = format!(".version 8.0\n.entry {symbol}() {{ ret; }}");
        for executable in [parse(&module.bytes()), parse(ptx.as_bytes())] {
            assert_eq!(names(&executable), [expected]);
            assert_eq!(executable.exports()[0].entry_point(), Some(symbol));
        }
    }
}
