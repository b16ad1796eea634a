//! A wrong call exits with 2 and a failure with 1, and each says why.

use crate::*;

#[test]
fn a_malformed_argument_is_a_wrong_call() {
    for (extra, text) in [
        ("--binding 4xf33", "the types are f16, f32"),
        ("--binding 64x32", "\"32\" is not an element type"),
        ("--binding ?x4xf32", "\"?\" is not a dimension"),
        ("--binding 0xf32", "\"0\" is not a dimension"),
        ("--binding 99999999999x99999999999xf32", "at most 16 GiB"),
        ("--binding 4xi8=256", "\"256\" is not a value of type i8"),
        ("--binding 4xu8=-1", "\"-1\" is not a value of type u8"),
        ("--binding 4xi32=1.5", "not a value of type i32"),
        ("--binding 4xf16=1e9", "not a value of type f16"),
        ("--binding 4xf32=1,2", "one value or all 4, not 2"),
        ("--binding 4xf32=@", "after @"),
        ("--constant 4294967296", "low word first"),
        ("--repeat 0", "from 1"),
        ("--device metal", "cpu, vulkan or cuda"),
        ("--output out.npy", "1=result.npy"),
        ("--output 2=out.npy", "--output 2: there is no such binding"),
        ("--output 0=a.npy --output 1=a.npy", "named twice"),
        (
            "--output 1=missing/out.npy",
            "cannot write \"missing/out.npy\"",
        ),
    ] {
        assert_fails(&format!("{SOFTMAX} {extra}"), 2, text);
    }
    for workgroups in ["0", "8,1,1,1", "8,", "many"] {
        let line = SOFTMAX.replace("groups 8", &format!("groups {workgroups}"));
        assert_fails(&line, 2, "X,Y,Z");
    }
    assert_fails("mlp-cpu-g3.vmfb --export 3", 2, "--workgroups");
}

#[test]
fn a_call_that_does_not_fit_the_file_is_a_wrong_call() {
    let listing = format!("3  {SOFTMAX_NAME}");
    for (line, text) in [
        (
            SOFTMAX.replace("export 3", "export 4"),
            "export 4 is out of range; there are 4",
        ),
        (
            SOFTMAX.replace("export 3", "export relu"),
            "\"relu\" was not found",
        ),
        (SOFTMAX.replace("export 3", "export relu"), &listing),
        (
            format!("{SOFTMAX} --binding 4xf32"),
            "takes 2 bindings, not 3",
        ),
        (
            format!("{SOFTMAX} --constant -1"),
            "takes 0 constants, not 1",
        ),
        (
            format!("{SOFTMAX} --device cuda"),
            "code for cpu, but not for --device cuda",
        ),
        (
            SOFTMAX.replace("groups 8", "groups 1,1,70000"),
            "the limit is 65535",
        ),
    ] {
        let run = assert_fails(&line, 2, text);
        assert_eq!(
            run.stderr.matches("kernelscope:").count(),
            1,
            "{}",
            run.stderr
        );
    }
}

#[test]
fn ordinals_count_across_a_modules_executables() {
    let line = "mlp-vulkan-g3.vmfb --export 4 --workgroups 1";
    let run = assert_fails(line, 2, "there are 4 for vulkan");
    assert!(
        run.stderr.contains(&format!("3  {SOFTMAX_NAME}")),
        "{}",
        run.stderr
    );
}

#[test]
fn a_file_that_cannot_run_is_a_failure() {
    for (file, text) in [
        ("missing.vmfb", "\"missing.vmfb\": "),
        (
            "small-cpu_aarch64-g3.vmfb",
            "compiled for aarch64, and this machine is x86_64",
        ),
        ("small-hip-g3.vmfb", "it holds hip code"),
        ("small-vmvx-g2.vmfb", "small-vmvx-g2.vmfb"),
    ] {
        assert_fails(&format!("{file} --export 0 --workgroups 1"), 1, text);
    }
}

#[test]
fn verification_can_be_turned_off() {
    let line = "library.so --export 5 --workgroups 1 --binding f32=3";
    let nameless = || {
        let scenario = alone();
        compile_library(&scenario, &["-DVERSION=6", "-DNO_NAMES"]);
        scenario
    };
    assert_fails_in(
        nameless(),
        line,
        1,
        "has no name (--no-verify runs it anyway)",
    );
    let run = run_in(nameless(), &format!("{line} --no-verify"));
    assert_eq!(run.stdout, "binding 0: f32=1.5\n");
}

#[test]
fn a_kernel_that_crashes_is_reported() {
    let scenario = alone();
    // Without imports, `call` follows a null pointer.
    compile_library(&scenario, &["-DVERSION=6"]);
    let line = "library.so --export call --workgroups 1 --binding 16xi32";
    assert_fails_in(
        scenario,
        line,
        1,
        "the kernel crashed with signal 11 at address 0x0",
    );
}
