//! WGSL text.

use kernelscope::executable::{Executable, Export, Format};

use crate::support::{assert_has, error, fixture, parse, sources, summary};

const SHADER: &str = "\u{feff}enable f16;
/* /* nested */ @compute fn hidden() {} */
const SIDE: u32 = 8u;
override width = 4;
struct Pair { a: f32, b: f32 }
fn helper() {}
@vertex fn draw() -> @builtin(position) vec4f { return vec4f(); }

@workgroup_size(SIDE, 2,) // @compute fn hidden() {}
@compute
fn tile(@builtin(global_invocation_id) id: vec3u) { if true { helper(); } }
@ compute @workgroup_size(width) fn größe() {}
@compute @workgroup_size(SIDE * 2) fn main() {}
";

#[test]
fn each_compute_entry_point_has_its_line_and_the_text_is_the_source() {
    for text in [SHADER, &SHADER.replace('\n', "\r\n")] {
        let executable = parse(text.as_bytes());
        assert_eq!(executable.format(), Format::Wgsl);
        assert_eq!(
            summary(&executable),
            [
                "tile shader.wgsl:11",
                "größe shader.wgsl:12",
                "main shader.wgsl:13"
            ]
        );
        assert_eq!(sources(&executable), [("shader.wgsl", text)]);
        let sizes = executable.exports().iter().map(Export::workgroup_size);
        assert_eq!(Vec::from_iter(sizes), [Some([8, 2, 1]), None, None]);
    }
}

#[test]
fn attaching_the_same_text_gives_it_its_path_and_names_main() {
    let executable = parse(SHADER.as_bytes()).with_source("filters/blur.wgsl", SHADER);
    assert_eq!(summary(&executable)[2], "blur filters/blur.wgsl:13");
    assert_eq!(sources(&executable), [("filters/blur.wgsl", SHADER)]);
}

#[test]
fn wgsl_agrees_with_what_naga_made_of_it() {
    let facts = |name| {
        let executable = parse(&fixture(name));
        let facts = executable.exports().iter().map(|export| {
            let entry_point = export.entry_point().unwrap().to_owned();
            let line = export.location().unwrap().line();
            (entry_point, line, export.workgroup_size().unwrap())
        });
        Vec::from_iter(facts)
    };
    assert_eq!(
        facts("spirv/activations.wgsl"),
        facts("spirv/activations-g.spv")
    );
}

#[test]
fn what_cannot_be_read_is_explained() {
    let kernel = "@compute @workgroup_size(1)\nfn k() {}";
    let utf16: Vec<_> = kernel.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [
        (
            kernel.trim_end_matches('}').as_bytes(),
            "line 2: the text ends",
        ),
        (format!("{kernel}\n}}").as_bytes(), "line 3: a brace closes"),
        (b"fn main() {}", "this is text, but not PTX"),
        (&utf16, "this is UTF-16 text"),
    ] {
        assert_has(&error(bytes), cause);
    }
    let graphics = Executable::parse(b"@fragment fn shade() {}").unwrap_err();
    assert!(graphics.is_without_metadata(), "{graphics}");
}
