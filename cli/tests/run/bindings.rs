//! Values and `.npy` files, in and out.

use std::fs;

use crate::*;

const ROW_SUM: &str = "small-cpu-g3.vmfb --export 1 --workgroups 8";
const FROM_FILE: &str = "--binding 16x64xi32=@in.npy --binding 16xi32 --output 1=out.npy";

/// A `.npy` file as NumPy lays it out, written without the library that the command uses.
fn npy(
    descr: &str,
    fortran: &str,
    shape: &str,
    data: impl IntoIterator<Item = [u8; 4]>,
) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}");
    let mut bytes = b"\x93NUMPY\x01\x00\x76\x00".to_vec();
    bytes.extend(format!("{header:117}\n").bytes());
    bytes.extend(data.into_iter().flatten());
    bytes
}

fn with_input(bytes: &[u8]) -> Scenario {
    let scenario = alone();
    fs::write(scenario.dir().join("in.npy"), bytes).unwrap();
    scenario
}

#[test]
fn npy_files_are_read_in_either_order_and_byte_order() {
    let by_rows = || 0..1024i32;
    let by_columns = by_rows().map(|i| i % 16 * 64 + i / 16);
    for file in [
        npy("<i4", "False", "(16, 64)", by_rows().map(i32::to_le_bytes)),
        npy(">u4", "False", "(16, 64)", by_rows().map(i32::to_be_bytes)),
        npy("<i4", "True", "(16, 64)", by_columns.map(i32::to_le_bytes)),
    ] {
        let run = run_in(with_input(&file), &format!("{ROW_SUM} {FROM_FILE}"));
        let sums = (0..16).map(|row| row * 64 * 64 + 2016).collect();
        assert_eq!(read_npy::<i32>(&run, "out.npy"), (vec![16], sums));
    }
}

#[test]
fn a_wrong_npy_file_is_refused_with_what_it_holds() {
    let zeros = |count| vec![[0; 4]; count];
    for (file, status, text) in [
        (
            npy("<f4", "False", "(16, 64)", zeros(1024)),
            2,
            "dtype '<f4', which is not 16x64xi32",
        ),
        (
            npy("<i8", "False", "(16, 64)", zeros(2048)),
            2,
            "dtype '<i8'",
        ),
        (
            npy("<i4", "False", "(64, 16)", zeros(1024)),
            2,
            "shape [64, 16]",
        ),
        (
            npy("<i4", "False", "(16, 64)", zeros(1000)),
            1,
            "cut short: 4000 of 4096 bytes",
        ),
        (
            npy("<i4", "False", "(9999999, 9999999)", zeros(1)),
            2,
            "shape [9999999, 9999999]",
        ),
        (
            b"1,2,3".to_vec(),
            1,
            "binding 0: \"in.npy\": not a .npy file",
        ),
    ] {
        let line = format!("{ROW_SUM} {FROM_FILE}");
        let run = assert_fails_in(with_input(&file), &line, status, text);
        assert!(!run.dir().join("out.npy").exists());
    }
    assert_fails(
        &format!("{ROW_SUM} {FROM_FILE}"),
        1,
        "\"in.npy\": No such file",
    );
}

#[test]
fn a_file_can_be_both_input_and_output_and_survives_a_failure() {
    let file = npy("<f4", "False", "(3,)", [1f32, 2., 3.].map(f32::to_le_bytes));
    let line = "small-cpu-g2.vmfb --export 0 --workgroups 1 --binding 3xf32=@in.npy \
                --binding 3xf32=10,20,30 --binding 3xf32=@in.npy --output 2=in.npy";
    let run = run_in(with_input(&file), &format!("{line} --constant 3,0,3,0"));
    assert_eq!(read_npy::<f32>(&run, "in.npy").1, [12., 24., 36.]);

    let run = assert_fails_in(with_input(&file), line, 2, "takes 4 constants, not 0");
    assert_eq!(fs::read(run.dir().join("in.npy")).unwrap(), file);
}

#[test]
fn values_work_as_people_type_them() {
    let scenario = alone();
    let mut command = command(&scenario, "small-cpu_system-g3.vmfb");
    command.args([
        "--export",
        " axpy_dispatch_0_elementwise_D_f32 ",
        "--device",
        "CPU",
    ]);
    command.args(["--workgroups", "1, 1, 1", "--repeat", "1_0"]);
    command.args(["--constant", "0x4", "--constant", "0", "--constant", "4, 0"]);
    command.args(["--binding", "2 X 2 x F32 = [1, -2.5] [1e3 inf]"]);
    command.args(["--binding", "4xf32= 0.5", "--binding", "4xf32"]);
    let run = scenario.command(&mut command);
    assert_eq!(run.stdout, "binding 2: 4xf32=2.5 -4.5 2000.5 inf\n");
}

/// Version 4 records no counts, so the kernel can be given bindings that it does not use.
#[test]
fn every_element_type_is_saved_with_its_dtype_and_bytes() {
    let cases: [(&str, &str, &[u8]); 9] = [
        ("f16=1.5", "<f2", &[0x00, 0x3e]),
        ("bf16=-2", "<u2", &[0x00, 0xc0]),
        ("f64=1", "<f8", &1f64.to_le_bytes()),
        ("i1=1", "|b1", &[1]),
        ("i8=255", "|i1", &[255]),
        ("ui8=7", "|u1", &[7]),
        ("si16=-2", "<i2", &[0xfe, 0xff]),
        ("u64=0xffffffffffffffff", "<u8", &[0xff; 8]),
        ("i64=-3", "<i8", &(-3i64).to_le_bytes()),
    ];
    let scenario = alone();
    compile_library(&scenario, &["-DVERSION=4"]);
    let mut line = "library.so --export fail --workgroups 1 --constant 1 --constant 0.5".to_owned();
    for (index, (binding, ..)) in cases.iter().enumerate() {
        line += &format!(" --binding 3x{binding} --output {index}={index}.npy");
    }
    let run = run_in(scenario, &line);
    assert_eq!(run.stdout, "binding 8: 3xi64=-3 -3 -3\n");
    for (index, (binding, descr, element)) in cases.into_iter().enumerate() {
        let bytes = fs::read(run.dir().join(format!("{index}.npy"))).unwrap();
        assert!(String::from_utf8_lossy(&bytes).contains(descr), "{binding}");
        assert!(
            bytes.ends_with(&[b"\n", &element.repeat(3)[..]].concat()),
            "{binding}"
        );
    }
}

#[test]
fn a_binding_that_is_too_small_is_named() {
    let softmax = |input, output, workgroups| {
        let bindings = format!("--binding {input}xf32=1 --binding {output}xf32");
        format!(
            "mlp-cpu-g3.vmfb --export 3 --workgroups {workgroups} {bindings} --output 1=out.npy"
        )
    };
    for (line, text) in [
        (softmax(16, 2048, 8), "of binding 0, which has 64"),
        (softmax(2048, 1024, 8), "of binding 1, which has 4096"),
        // One element short ends in the padding before the guard page.
        (
            softmax(2047, 2048, 8),
            "read past the end of binding 0 (8188 bytes)",
        ),
        (
            softmax(2048, 2047, 8),
            "wrote outside binding 1 (8188 bytes)",
        ),
    ] {
        let run = assert_fails(&line, 1, text);
        assert!(!run.dir().join("out.npy").exists());
    }
    let axpy = "small-cpu-g2.vmfb --export 0 --workgroups 1 --constant 6,0,6,0 \
                --binding 5xf32 --binding 5xf32 --binding 5xf32";
    assert_fails(axpy, 1, "wrote outside binding 2 (20 bytes)");
}
