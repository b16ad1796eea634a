//! SPIR-V from glslang and naga, and forms that other compilers use.

use kernelscope::executable::Format;

use crate::support::spirv::*;
use crate::support::{assert_has, error, fixture, parse, parse_fixture, sources, summary, text_at};

#[test]
fn glslang_gives_the_line_of_main_and_the_exact_text() {
    for flags in ["g", "g-vulkan1.2", "gVS"] {
        let executable = parse_fixture(&format!("spirv/softmax-{flags}.spv"));
        assert_eq!(executable.format(), Format::Spirv);
        assert_eq!(summary(&executable), ["softmax softmax.comp:12"], "{flags}");
        assert_eq!(executable.exports()[0].entry_point(), Some("main"));
        assert_eq!(executable.sources().len(), 1);
        assert_eq!(
            executable.sources()[0].content(),
            fixture("spirv/softmax.comp")
        );
        assert_eq!(
            text_at(&executable, executable.exports()[0].location()),
            "void main() {"
        );
    }
}

#[test]
fn glslang_may_give_a_line_without_text_or_nothing() {
    let lines_only = parse_fixture("spirv/softmax-gV.spv");
    assert_eq!(summary(&lines_only), ["softmax softmax.comp:12"]);
    assert!(lines_only.sources().is_empty());
    assert_eq!(
        summary(&parse_fixture("spirv/softmax-plain.spv")),
        ["main -"]
    );
}

#[test]
fn naga_gives_each_entry_point_its_own_definition() {
    let executable = parse_fixture("spirv/activations-g.spv");
    assert_eq!(
        summary(&executable),
        [
            "activations activations.wgsl:9",
            "square activations.wgsl:14"
        ]
    );
    assert_eq!(
        executable.sources()[0].content(),
        fixture("spirv/activations.wgsl")
    );
    assert_eq!(
        summary(&parse_fixture("spirv/activations-plain.spv")),
        ["main -", "square -"]
    );
}

#[test]
fn attached_source_gives_a_plain_module_its_name_and_line() {
    let text = fixture("spirv/softmax.comp");
    let plain = parse_fixture("spirv/softmax-plain.spv");
    assert_eq!(
        summary(&plain.clone().with_source("gpu/rows.comp.glsl", &text)),
        ["rows gpu/rows.comp.glsl:12"]
    );
    // This file's name says no more than `main`, which the profiler replaces with the identifier.
    assert_eq!(
        summary(&plain.with_source("shader.comp", &text)),
        ["main shader.comp:12"]
    );
}

#[test]
fn the_callers_name_wins_and_the_entry_point_stays() {
    let executable = parse_fixture("spirv/softmax-plain.spv")
        .with_export_name(0, "attention softmax")
        .with_export_name(1, "nothing")
        .with_source("softmax.comp", fixture("spirv/softmax.comp"));
    assert_eq!(summary(&executable), ["attention softmax softmax.comp:12"]);
    assert_eq!(executable.exports()[0].entry_point(), Some("main"));
    assert_has(
        &executable.warnings()[0],
        "export 1 cannot be named \"nothing\"",
    );
}

#[test]
fn the_other_byte_order_reads_the_same() {
    let mut bytes = fixture("spirv/softmax-g.spv");
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    assert_eq!(summary(&parse(&bytes)), ["softmax softmax.comp:12"]);
}

#[test]
fn continued_text_is_joined_and_searched_when_there_are_no_lines() {
    let mut module = Spirv::new();
    module
        .op_text(ENTRY_POINT, &[5, 9], "blur")
        .op_text(STRING, &[1], "blur.hlsl")
        .op_text(
            SOURCE,
            &[5, 600, 1],
            "// blur()\n[numthreads(8, 8, 1)]\nvoid bl",
        )
        .op_text(
            SOURCE_CONTINUED,
            &[],
            "ur(uint3 id : SV_DispatchThreadID) {}\n",
        )
        .function(9, &[]);
    let executable = parse(&module.bytes());
    assert_eq!(summary(&executable), ["blur blur.hlsl:3"]);
    assert_has(
        text_at(&executable, executable.exports()[0].location()),
        "void blur(uint3",
    );
}

#[test]
fn a_debug_function_gives_the_line_even_in_a_second_file() {
    let mut module = Spirv::new();
    module
        .op_text(IMPORT, &[1], "NonSemantic.Shader.DebugInfo.100")
        .op_text(IMPORT, &[2], "GLSL.std.450")
        .op_text(ENTRY_POINT, &[5, 30], "first")
        .op_text(ENTRY_POINT, &[5, 31], "second");
    for (id, text) in (3..).zip(["top.slang", "included.slang", "one ", "two"]) {
        module.op_text(STRING, &[id], text);
    }
    module
        .op(CONSTANT, &[0, 10, 41])
        .op(CONSTANT, &[0, 11, 44])
        .op(EXTENDED, &[0, 20, 1, 35, 3])
        .op(EXTENDED, &[0, 21, 1, 35, 4, 5])
        .op(EXTENDED, &[0, 0, 1, 102, 6])
        .op(EXTENDED, &[0, 22, 1, 20, 0, 0, 21, 10])
        .function(
            30,
            &[
                (EXTENDED, &[0, 0, 1, 101, 22, 30]),
                (EXTENDED, &[0, 0, 1, 103, 20, 11]),
            ],
        )
        // Number 103 of another instruction set is no DebugLine.
        .function(
            31,
            &[
                (EXTENDED, &[0, 0, 2, 103, 21, 10]),
                (EXTENDED, &[0, 0, 1, 103, 20, 11]),
            ],
        );
    let executable = parse(&module.bytes());
    assert_eq!(
        summary(&executable),
        ["first included.slang:41", "second top.slang:44"]
    );
    assert_eq!(sources(&executable), [("included.slang", "one two")]);
}

#[test]
fn without_text_the_first_statement_gives_the_line() {
    let mut module = Spirv::new();
    module
        .op_text(ENTRY_POINT, &[5, 9], "k")
        .op_text(STRING, &[1], "k.cl");
    module.function(
        9,
        &[(LINE, &[1, 0, 0]), (LINE, &[1, 7, 0]), (LINE, &[1, 9, 0])],
    );
    assert_eq!(summary(&parse(&module.bytes())), ["k k.cl:7"]);
}

#[test]
fn damage_is_reported_with_its_place() {
    let mut bytes = fixture("spirv/softmax-g.spv");
    assert_has(&error(&bytes[..bytes.len() - 4]), "it ends inside function");
    assert_has(
        &error(&bytes[..24]),
        "the instruction at byte 20: its 2 words run past the end",
    );
    assert_has(
        &error(&Spirv::new().op_text(ENTRY_POINT, &[5, 9], "k").bytes()),
        "function %9 is missing",
    );
    assert_has(&error(&Spirv::new().bytes()), "no entry points");
    bytes[22] = 0;
    assert_has(
        &error(&bytes),
        "the instruction at byte 20: its length is 0",
    );
    bytes[6] = 2;
    assert_has(&error(&bytes), "version 2.0 cannot be read");
}
