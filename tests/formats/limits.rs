//! Small files that describe enormous executables are refused, and large honest ones are not.

use std::fmt::Write;

use kernelscope::executable::{Executable, Export, Module};

use crate::support::elf::{Elf, Relocations, Slot, Tables};
use crate::support::memory::peak_of;
use crate::support::spirv::*;
use crate::support::wire::{Value, Wire, module_of};
use crate::support::{assert_has, error, parse, summary};

const MANY: usize = 10_000;

fn large() -> String {
    "x".repeat(200_000)
}

/// Copied in full, each of these files would take two gigabytes or more.
#[track_caller]
fn assert_refused(bytes: &[u8]) {
    let (result, peak) = peak_of(|| Executable::parse(bytes).map(|e| e.exports().len()));
    assert_has(
        &result.unwrap_err().to_string(),
        "past the limit of 8 times their size plus 16 MiB",
    );
    assert!(peak < 64 << 20, "{peak}");
}

fn shared_source() -> Vec<u8> {
    let mut wire = Wire::default();
    let source = wire.source("a", &large());
    wire.cuda(&[], &[source; MANY])
}

#[test]
fn gpu_tables_that_share_a_string_or_a_table_are_refused() {
    assert_refused(&shared_source());

    let mut wire = Wire::default();
    let export = wire.export(&large(), Value::Absent);
    assert_refused(&wire.cuda(&[export; MANY], &[]));

    let mut wire = Wire::default();
    let stage = wire.table(&[]);
    let debug = wire.debug("k", Value::Absent, &[stage; MANY]);
    let export = wire.export("k", debug);
    assert_refused(&wire.cuda(&[export; MANY], &[]));
}

#[test]
fn a_library_that_shares_a_string_is_refused() {
    let mut elf = Elf::new();
    let name = elf.text(&large());
    let tables = Tables {
        names: elf.array(&[name; MANY]),
        ..Tables::of(MANY)
    };
    assert_refused(&elf.finish(tables, Relocations::Relative));
}

/// Found by fuzzing: a library of 3 KB made 233,000 empty stages before it met the limit.
#[test]
fn a_count_of_stages_with_nothing_behind_it_is_refused_at_once() {
    let mut elf = Elf::new();
    let stages = elf.array(&[Slot::Plain(1_000_000), Slot::Plain(0), Slot::Plain(0)]);
    let bytes = elf.finish(
        Tables {
            stages,
            ..Tables::of(1)
        },
        Relocations::Relative,
    );
    let (message, peak) = peak_of(|| error(&bytes));
    assert_has(
        &message,
        "exports[0]: 1000000 stages are over the limit of 256",
    );
    assert!(peak < 1 << 16, "{peak}");
}

#[test]
fn spirv_and_ptx_that_share_a_string_are_refused() {
    let (mut paths, mut texts) = (Spirv::new(), Spirv::new());
    paths
        .op_text(STRING, &[1], &large())
        .function(9, &[(LINE, &[1, 1, 0])]);
    texts
        .op_text(IMPORT, &[2], "NonSemantic.Shader.DebugInfo.100")
        .op_text(STRING, &[1], &large());
    for _ in 0..MANY {
        paths.op_text(ENTRY_POINT, &[5, 9], "k");
        texts.op(EXTENDED, &[0, 3, 2, 35, 0, 1]);
    }
    assert_refused(&paths.bytes());
    assert_refused(&texts.bytes());
    let entries = ".entry k { .loc 1 1 0 }\n".repeat(MANY);
    assert_refused(format!(".version 8.0 .file 1 \"{}\"\n{entries}", large()).as_bytes());
}

#[test]
fn segments_cannot_multiply_one_executable() {
    let mut wire = Wire::default();
    let source = wire.source("a", &large());
    let executable = wire.cuda(&[], &[source]);

    let mut wire = Wire::default();
    let inline = wire.inline_segment(&executable);
    assert_refused(&wire.module(&[inline; MANY]));

    let mut wire = Wire::default();
    let external = wire.external_segment(0, executable.len() as u64);
    let bytes = [wire.module(&[external; MANY]), executable].concat();
    let (joined, peak) = peak_of(|| parse(&bytes));
    assert_eq!(joined.sources().len(), 1);
    assert_has(
        &joined.warnings()[0],
        "segment 1: it overlaps another executable",
    );
    assert!(peak < 16 << 20, "{peak}");
}

#[test]
fn the_executables_of_a_module_share_one_allowance() {
    let mut wire = Wire::default();
    let source = wire.source("a", &"x".repeat(4000));
    let executable = wire.cuda(&[], &[source; 1000]);
    assert_eq!(parse(&executable).sources().len(), 1000);
    assert_refused(&module_of(&[&executable[..]; 500]));
}

#[test]
fn an_executable_over_the_limit_does_not_starve_the_next() {
    let mut wire = Wire::default();
    let export = wire.export("k", Value::Absent);
    let module =
        Module::parse(&module_of(&[&shared_source(), &wire.cuda(&[export], &[])])).unwrap();
    assert_eq!(summary(&module.into_executable().unwrap()), ["k -"]);
}

#[test]
fn a_symbol_that_demangles_to_gigabytes_stays_mangled() {
    // Each argument is a pair of the previous argument.
    let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars();
    let symbol = digits.fold("_Z1f1PIiiE".to_owned(), |text, n| {
        format!("{text}S_IS{n}_S{n}_E")
    });
    let text = format!(".version 8.0 .entry {symbol} {{}} .entry _Z1fi {{}}");
    let executable = parse(text.as_bytes());
    assert_eq!(executable.exports()[0].name(), Some(&*symbol));
    assert_eq!(executable.exports()[1].name(), Some("f(int)"));
}

/// Without limits the first symbol would take minutes, and so would the others together.
#[test]
fn symbols_that_make_the_demangler_backtrack_stay_mangled() {
    let deep = format!(".entry _Z{} {{}}", "1aIL".repeat(17));
    let many = format!(".entry _Z{} {{}}", "cvT_I".repeat(12)).repeat(MANY / 2);
    let executable = parse(format!(".version 8.0 .entry _Z1gi {{}} {deep} {many}").as_bytes());
    assert_eq!(executable.exports()[0].name(), Some("g"));
    assert!(
        executable.exports()[1..]
            .iter()
            .all(|e| e.name() == e.entry_point())
    );
    assert_has(&executable.warnings()[0], "demangling took too long");
}

#[test]
fn a_macro_that_expands_to_gigabytes_is_cut_short() {
    let mut text = "#define M0 x\n#define K(n) kernel void k_##n() {}\n".to_owned();
    for level in 0..40 {
        writeln!(text, "#define M{} M{level} M{level}", level + 1).unwrap();
    }
    let builder = Executable::builder().source("a.metal", text + "K(1)\nM40");
    let (built, peak) = peak_of(|| builder.export(Export::new("k_1")).build());
    assert_eq!(summary(&built), ["k_1 a.metal:43"]);
    assert!(peak < 64 << 20, "{peak}");
}

#[test]
fn ten_thousand_exports_that_share_a_long_path_are_read_in_every_format() {
    let path = format!("{}kernels.cu", "directory/".repeat(40));
    let names: Vec<_> = (1..=MANY)
        .map(|number| format!("kernel_{number}"))
        .collect();
    let (mut wire, mut elf, mut spirv) = (Wire::default(), Elf::new(), Spirv::new());
    let (mut exports, mut places) = (Vec::new(), Vec::new());
    let mut ptx = format!(".version 8.0 .file 1 \"{path}\"\n");
    let (mut builder, mut text) = (Executable::builder(), String::new());
    let (wire_path, elf_path) = (wire.text(&path), elf.text(&path));
    spirv.op_text(STRING, &[0], &path);
    for (line, name) in (1..).zip(&names) {
        let location = wire.table(&[(0, wire_path), (1, Value::U32(line))]);
        let debug = wire.debug(name, location, &[]);
        exports.push(wire.export(name, debug));
        places.extend([
            Slot::Plain((path.len() as u64) << 32 | u64::from(line)),
            elf_path,
        ]);
        spirv
            .op_text(ENTRY_POINT, &[5, line], name)
            .function(line, &[(LINE, &[0, line, 0])]);
        writeln!(ptx, ".entry {name}() {{ .loc 1 {line} 0 }}").unwrap();
        writeln!(text, "__global__ void {name}() {{}}").unwrap();
        builder = builder.export(Export::new(name).in_file(&path));
    }
    let tables = Tables {
        names: elf.strings(&names.iter().map(String::as_str).collect::<Vec<_>>()),
        locations: elf.array(&places),
        ..Tables::of(MANY)
    };
    let files = [
        wire.cuda(&exports, &[]),
        elf.finish(tables, Relocations::Relative),
        spirv.bytes(),
        ptx.into(),
    ];
    let built = builder.source(&path, text).build();
    for executable in files.iter().map(|bytes| parse(bytes)).chain([built]) {
        assert_eq!(executable.exports().len(), MANY);
        for ((line, name), export) in (1..).zip(&names).zip(executable.exports()) {
            let location = export.location().unwrap();
            assert_eq!(
                (export.name(), location.file(), location.line()),
                (Some(&**name), &*path, line)
            );
        }
    }
}
