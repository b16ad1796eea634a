//! No embedded path gives a file name that leaves its directory.

use std::path::{Component, Path};

use kernelscope::executable::Executable;
use proptest::prelude::*;

use crate::damaged_files::seeded;

fn file_name(path: &str) -> String {
    Executable::builder().source(path, "").build().sources()[0].file_name()
}

#[test]
fn only_a_plain_last_component_is_kept() {
    for (path, name) in [
        ("model.0.source.mlir", "model.0.source.mlir"),
        ("../../etc/passwd", "passwd"),
        (r"C:\Users\me\..\größe.cu", "größe.cu"),
        ("C:kernel.cu", "C_kernel.cu"),
        ("a\0b\n\x1b.cu", "a_b__.cu"),
        ("dir/", "dir"),
        ("..", "source"),
        ("/", "source"),
        ("", "source"),
        (".bashrc", "_.bashrc"),
        ("nul.txt", "_nul.txt"),
        ("COM1", "_COM1"),
        ("common.h", "common.h"),
    ] {
        assert_eq!(file_name(path), name);
    }
}

#[test]
fn a_long_name_keeps_both_ends() {
    let name = file_name(&format!(
        "dispatch_7_{}.1.configured.mlir",
        "é".repeat(100_000)
    ));
    assert!(
        name.len() <= 120
            && name.starts_with("dispatch_7_")
            && name.ends_with(".1.configured.mlir")
    );
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_path_gives_one_short_component(path in r"([./\\\x00: ]|\.\.|[a-c]{1,90}|\PC{1,40}){0,8}") {
        let name = file_name(&path);
        let components: Vec<_> = Path::new(&name).components().collect();
        prop_assert_eq!(components, [Component::Normal(name.as_ref())]);
        prop_assert!(name.len() <= 120 && !name.contains(['\\', '\0', ':']));
    }
}
