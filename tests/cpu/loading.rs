//! Verification, imports and reflection.

use kernelscope::run::ErrorKind::*;
use kernelscope::run::cpu::{Loader, ParameterKind};

use crate::sample::*;

#[test]
fn executable_constants_must_match_and_reach_the_kernel() {
    for version in VERSIONS {
        let bytes = compile(version, &["-DCONSTANTS=2"]);
        let with = |constants| load(Loader::new().constants(constants), &bytes);
        let few = "requires 2 executable constants, not 1";
        assert_error(with(&[1]), InvalidArgument, few);
        assert_error(with(&[1, 2, 3]), InvalidArgument, "not 3");
        assert_eq!(echo(&with(&[7, 8]).unwrap())[10..], [7, 8]);

        let unverified = load(Loader::new().constants(&[5, 6, 7]).verify(false), &bytes);
        assert_eq!(echo(&unverified.unwrap())[10..], [5, 6]);
    }
}

#[test]
fn attributes_are_required_from_version_5() {
    for version in VERSIONS {
        let bytes = compile(version, &["-DNO_ATTRIBUTES"]);
        let mut library = load(Loader::new(), &bytes);
        if version >= 5 {
            assert_error(library, InvalidExecutable, "no dispatch attributes");
            library = load(Loader::new().verify(false), &bytes);
        }
        let library = library.unwrap();
        assert_eq!(library.export(ECHO).unwrap().binding_count(), None);
        assert_eq!(echo(&library)[..2], [41, 42]);
    }
}

#[test]
fn names_are_required_unless_verification_is_off() {
    for version in VERSIONS {
        let bytes = compile(version, &["-DNO_NAMES"]);
        let verified = load(Loader::new(), &bytes);
        assert_error(verified, InvalidExecutable, "export 0 has no name");
        let library = load(Loader::new().verify(false), &bytes).unwrap();
        assert_eq!(library.export(ECHO).unwrap().name(), None);
        assert_error(library.export_by_name("echo"), NotFound, "echo");
        assert_eq!(echo(&library)[..2], [41, 42]);
    }
}

#[test]
fn an_export_takes_at_most_64_constants_and_64_bindings() {
    for version in [5, 6] {
        let full = library(version, &["-DFAIL_CONSTANTS=64", "-DFAIL_BINDINGS=64"]);
        assert_eq!(full.export(FAIL).unwrap().binding_count(), Some(64));
        for (flag, text) in [
            ("-DFAIL_CONSTANTS=65", "(\"fail\") takes 65 constants"),
            ("-DFAIL_BINDINGS=65", "(\"fail\") takes 65 bindings"),
        ] {
            let bytes = compile(version, &[flag]);
            assert_error(load(Loader::new(), &bytes), InvalidExecutable, text);
            load(Loader::new().verify(false), &bytes).unwrap();
        }
    }
}

#[test]
fn imports_are_called_with_their_contexts() {
    for version in VERSIONS {
        let mut asked = Vec::new();
        let loader = Loader::new().imports(|name| {
            asked.push(name.to_owned());
            Some(if name == "negate" {
                negate()
            } else {
                add_context(&5)
            })
        });
        let library = load(loader, &compile(version, &["-DIMPORTS"])).unwrap();
        assert_eq!(asked, ["add_context", "negate"]);

        let mut values = Aligned([10u32, 1]);
        run_on(&library, CALL, &mut values.0).unwrap();
        assert_eq!(values.0, [15, !1]);

        values.0[0] = u32::MAX;
        assert_error(run_on(&library, CALL, &mut values.0), Kernel(7), "code 7");
    }
}

#[test]
fn a_missing_optional_import_is_null() {
    let loader = Loader::new().imports(|name| (name == "add_context").then(|| add_context(&2)));
    let library = load(loader, &compile(6, &["-DIMPORTS"])).unwrap();
    let mut values = Aligned([10u32, 1]);
    run_on(&library, CALL, &mut values.0).unwrap();
    assert_eq!(values.0, [12, 1]);
}

#[test]
fn a_missing_required_import_is_named_even_without_verification() {
    let bytes = compile(6, &["-DIMPORTS"]);
    for verify in [true, false] {
        let error = load(Loader::new().verify(verify), &bytes).unwrap_err();
        assert!(!error.to_string().contains("negate"), "{error}");
        assert_error(Err::<(), _>(error), MissingImport, "\"add_context\"");
    }
}

#[test]
fn export_info_holds_what_each_version_records() {
    for version in VERSIONS {
        let library = library(version, &[]);
        assert_eq!(library.abi_version(), version);
        assert_eq!(library.export_count(), 6);
        let (counted, latest) = (version >= 5, version == 6);

        let echo = library.export(ECHO).unwrap();
        assert_eq!((echo.ordinal(), echo.name()), (ECHO, Some("echo")));
        assert_eq!(echo.constant_count(), counted.then_some(1));
        assert_eq!(echo.binding_count(), counted.then_some(2));
        assert_eq!(echo.parameter_count(), latest.then_some(4));
        assert_eq!(echo.workgroup_size(), latest.then_some([4, 3, 2]));
        assert_eq!(echo.has_dynamic_workgroup_size(), latest);
        assert!(!echo.is_sequential());
        assert_eq!(echo.local_memory_bytes(), 0);

        let visit = library.export(VISIT).unwrap();
        assert_eq!(visit.is_sequential(), latest);
        assert!(!visit.has_dynamic_workgroup_size());
        assert_eq!(library.export(SCRATCH).unwrap().local_memory_bytes(), 12288);
    }
}

#[test]
fn parameters_are_reflected_or_not_available() {
    let latest = library(6, &[]);
    let parameters = latest.export(ECHO).unwrap().parameters().unwrap();
    let parameters = parameters.iter();
    let parameters = parameters.map(|p| (p.name(), p.kind(), p.size(), p.flags(), p.offset()));
    assert_eq!(
        parameters.collect::<Vec<_>>(),
        [
            (Some("input"), ParameterKind::Binding, 8, 0, 0),
            (None, ParameterKind::Binding, 8, 0, 1),
            (Some("value"), ParameterKind::Constant, 4, 5, 0),
            (Some("address"), ParameterKind::BufferPointer, 8, 0, 8),
        ]
    );
    let without = latest.export(VISIT).unwrap().parameters();
    assert_error(without, NotAvailable, "not available for export 0");
    let older = library(5, &[]);
    let without = older.export(ECHO).unwrap().parameters();
    assert_error(without, NotAvailable, "not available for export 1");
}

#[test]
fn not_found_and_out_of_range_are_distinct() {
    let library = library(6, &[]);
    assert_eq!(library.export_by_name("fail").unwrap().ordinal(), FAIL);
    assert_error(library.export_by_name("fai"), NotFound, "\"fai\"");
    assert_error(library.export(6), OutOfRange, "the library has 6");
}

#[test]
fn what_cannot_run_here_is_refused_with_the_cause() {
    let refuse = |bytes: &[u8], kind, text| assert_error(load(Loader::new(), bytes), kind, text);
    refuse(&compile(7, &[]), Unsupported, "ABI versions 3 to 6");
    refuse(&compile(6, &["-DSANITIZER=1"]), Unsupported, "sanitizer");
    refuse(&compile(6, &["-DNO_QUERY"]), InvalidExecutable, "_query");
    refuse(b"", InvalidExecutable, "ELF");
    refuse(b"module { func.func @main() }", InvalidExecutable, "ELF");

    let mut bytes = compile(6, &[]);
    for length in (0..bytes.len()).step_by(509) {
        refuse(&bytes[..length], InvalidExecutable, "ELF");
    }
    const EM_S390: u16 = 22;
    bytes[18..20].copy_from_slice(&EM_S390.to_le_bytes());
    refuse(&bytes, Unsupported, "compiled for s390x");
}

#[test]
fn a_library_is_never_mistaken_for_an_earlier_one() {
    // The second cannot be unloaded, so the dynamic loader remembers its path.
    for (stamp, link) in [(1, "-Wl,-z,now"), (2, "-Wl,-z,nodelete"), (3, "-Wl,-z,now")] {
        let library = library(6, &[&format!("-DSTAMP={stamp}"), link]);
        assert_eq!(echo(&library)[8], stamp);
    }
}
