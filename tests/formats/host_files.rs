//! CUDA code inside the host's libraries and object files, as nvcc, g++ and ar leave it.

use kernelscope::executable::{Executable, Format, Module};

use crate::support::{assert_has, error, fixture, fixture_path, parse, parse_fixture, text_at};

fn names(executable: &Executable) -> Vec<&str> {
    let mut names = Vec::from_iter(executable.exports().iter().filter_map(|it| it.name()));
    names.sort_unstable();
    names
}

#[test]
fn static_namesakes_stay_apart_and_a_shared_template_counts_once() {
    for name in ["libops.so", "libops.a", "libops-rdc.so"] {
        let module = Module::open(fixture_path(&format!("host/{name}"))).unwrap();
        let executable = module.into_executable().unwrap();
        assert_eq!(executable.format(), Format::Fatbin);
        assert_eq!(
            names(&executable),
            ["apply", "apply", "fill<float>"],
            "{name}"
        );
    }
    assert_eq!(
        names(&parse_fixture("host/negate.o")),
        ["apply", "fill<float>"]
    );
}

#[test]
fn each_namesake_has_the_ptx_of_its_own_file() {
    let executable = parse_fixture("host/libops.so");
    let namesakes = executable
        .exports()
        .iter()
        .filter(|it| it.name() == Some("apply"));
    let listings = namesakes.map(|export| {
        assert_has(
            text_at(&executable, export.location()),
            ".entry _Z5applyPf(",
        );
        export.location().unwrap().file()
    });
    assert_eq!(Vec::from_iter(listings), ["kernels.ptx", "kernels-2.ptx"]);
}

#[test]
fn members_that_are_no_cuda_objects_are_passed_over() {
    let mut archive = fixture("host/libops.a");
    let header = format!("{:48}{:<10}`\n", "notes.txt/", 4);
    archive.extend([&header, "text"].concat().bytes());
    assert_eq!(parse(&archive).exports().len(), 3);
}

#[test]
fn a_file_without_cuda_code_says_what_it_is() {
    let empty = Executable::parse(b"!<arch>\n").unwrap_err();
    assert!(empty.is_without_metadata(), "{empty}");
    assert_has(&error(b"!<thin>\n"), "a thin archive");
    assert_has(&error(&fixture("host/libops.a")[..9000]), "archive: ");
    assert_has(
        &error(&fixture("host/negate.o")[..9000]),
        "no CUDA code was found",
    );
}
