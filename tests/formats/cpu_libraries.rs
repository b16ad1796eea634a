//! CPU libraries with what the compiler never puts in them, or linked in other ways.

use crate::support::elf::{Elf, NULL, Relocations, Slot, Tables};
use crate::support::{assert_has, error, member, parse, sources, summary};

/// Three stages and a path of six bytes both look like the version number of a header.
#[test]
fn pointers_are_followed_through_every_kind_of_relocation() {
    for relocations in [
        Relocations::Relative,
        Relocations::Symbolic,
        Relocations::Packed,
    ] {
        let mut elf = Elf::new();
        let stage_names = elf.strings(&["x", "y", "z"]);
        let stage_places = elf.locations(&[("s.mlir", 1), ("s.mlir", 2), ("s.mlir", 3)]);
        let source = [
            Slot::Plain(6),
            elf.text("s.mlir"),
            Slot::Plain(4),
            elf.text("text and more"),
        ];
        let tables = Tables {
            names: elf.strings(&["first", ""]),
            tags: elf.strings(&["", "fused"]),
            locations: elf.locations(&[("a.mlir", 4), ("b.mlir", -1)]),
            stages: elf.array(&[Slot::Plain(3), stage_names, stage_places, NULL, NULL, NULL]),
            sources: (1, elf.array(&source)),
            ..Tables::of(2)
        };
        let executable = parse(&elf.finish(tables, relocations));
        let expected = [
            "first a.mlir:4 [x s.mlir:1] [y s.mlir:2] [z s.mlir:3]",
            "- b.mlir:0",
        ];
        assert_eq!(summary(&executable), expected, "{relocations:?}");
        let tags: Vec<_> = executable
            .exports()
            .iter()
            .map(|export| export.tag())
            .collect();
        assert_eq!(tags, [None, Some("fused")]);
        assert_eq!(sources(&executable), [("s.mlir", "text")]);
    }
}

#[test]
fn every_array_may_be_null_and_there_may_be_no_exports() {
    for count in [0, 2] {
        let bytes = Elf::new().finish(Tables::of(count), Relocations::Relative);
        assert_eq!(summary(&parse(&bytes)), vec!["- -"; count]);
    }
}

#[test]
fn an_unknown_version_is_named() {
    for version in [2, 7] {
        let bytes = Elf::new().finish(
            Tables {
                version,
                ..Tables::of(1)
            },
            Relocations::Relative,
        );
        assert_has(
            &error(&bytes),
            &format!("IREE CPU library of version {version}"),
        );
    }
}

#[test]
fn a_wild_pointer_is_reported_with_its_export() {
    let mut elf = Elf::new();
    let names = [elf.text("fine"), Slot::Pointer(u64::MAX)];
    let tables = Tables {
        names: elf.array(&names),
        ..Tables::of(2)
    };
    let message = error(&elf.finish(tables, Relocations::Relative));
    assert_has(
        &message,
        "exports[1]: name: the 1 bytes at address 0xffffffffffffffff",
    );
}

#[test]
fn other_libraries_are_not_taken_for_irees() {
    let mut bytes = member("small-cpu-g2.vmfb", 0);
    let symbol = bytes
        .windows(8)
        .position(|text| text == b"iree_hal")
        .unwrap();
    bytes[symbol] = b't';
    assert_has(&error(&bytes), "it is not IREE's");
    bytes[18] = 224;
    assert_has(&error(&bytes), "AMD GPU code object");
    assert_has(&error(b"\xcf\xfa\xed\xfe\x0c\0\0\x01"), "Mach-O");
}
