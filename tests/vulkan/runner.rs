//! `run::vulkan`, with results checked numerically.

use bytemuck::{cast_slice, cast_slice_mut};
use kernelscope::run::vulkan::{Device, Dispatch};
use kernelscope::run::{Error, ErrorKind};

use crate::{HAS_TRACY, fixture, mlp, quiet, validated};

const ABIS: [&str; 2] = ["vulkan", "vulkan_bda"];

fn entry(name: &str, index: usize) -> Vec<u8> {
    fixture(name).entries()[index].bytes().to_vec()
}

#[track_caller]
fn refused<T>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("an error");
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?}"
    );
}

#[test]
fn a_model_gives_the_hosts_result_with_both_abis() {
    let capture = quiet(validated().run(|| {
        let device = Device::open(kernelscope::global(), 0).unwrap();
        for abi in ABIS {
            // SAFETY: the fixture is the compiler's output.
            let load =
                |index| unsafe { device.load("mlp", &entry(&format!("mlp-{abi}-g3"), index), 0) };
            let functions = [0, 1, 2, 3].map(|index| load(index).unwrap());
            let mut contents = mlp::buffers();
            assert!(mlp::error(&contents[7]) > 0.1);
            let buffers = contents
                .each_ref()
                .map(|values| device.buffer(cast_slice(values)).unwrap());
            let bindings =
                mlp::BINDINGS.map(|list| Vec::from_iter(list.iter().map(|&i| &buffers[i])));
            let dispatches = [0, 1, 2, 3].map(|kernel| {
                Dispatch::new(&functions[kernel], [[4, 64, 1, 1][kernel], 1, 1])
                    .bindings(&bindings[kernel])
                    .flops(mlp::FLOPS[kernel])
            });
            // SAFETY: these are the model's shapes and workgroup counts.
            unsafe { device.run(&dispatches, 5) }.unwrap();
            buffers[7].read(cast_slice_mut(&mut contents[7])).unwrap();
            assert!(mlp::error(&contents[7]) < 1e-5, "{abi}");
        }
    }));
    assert_eq!(capture.gpu_zones().count(), 40);
    for zone in capture.gpu_zones() {
        let name = zone.function.split(' ').next().unwrap();
        assert!(!HAS_TRACY || capture.source_line(zone).unwrap().contains(name));
    }
}

#[test]
fn constants_and_buffers_of_many_megabytes_work_with_both_abis() {
    quiet(validated().without_server().run(|| {
        const LENGTH: u32 = 5_000_001;
        let device = Device::open(kernelscope::global(), 0).unwrap();
        for abi in ABIS {
            // SAFETY: the fixture is the compiler's output.
            let axpy =
                unsafe { device.load("small", &entry(&format!("small-{abi}-g3"), 0), 0) }.unwrap();
            let mut values = Vec::from_iter((0..LENGTH).map(|n| n as f32));
            let [a, out] = [(); 2].map(|()| device.buffer(cast_slice(&values)).unwrap());
            let (bindings, constants) = ([&a, &a, &out], [LENGTH, 0, LENGTH, 0]);
            let dispatch = Dispatch::new(&axpy, [1000, 1, 1])
                .bindings(&bindings)
                .constants(&constants);
            // SAFETY: each binding has that length.
            unsafe { device.run(&[dispatch], 1) }.unwrap();
            out.read(cast_slice_mut(&mut values)).unwrap();
            assert!(
                values.into_iter().eq((0..LENGTH).map(|n| 3.0 * n as f32)),
                "{abi}"
            );
        }
    }));
}

#[test]
fn wrong_calls_and_unmet_needs_are_named() {
    quiet(validated().without_server().run(|| {
        use ErrorKind::{InvalidArgument, InvalidExecutable, NoDevice, OutOfRange, Unsupported};
        refused(
            Device::open(kernelscope::global(), 99),
            NoDevice,
            "no Vulkan device 99",
        );
        let device = Device::open(kernelscope::global(), 0).unwrap();
        // SAFETY: the SPIR-V is the compiler's, or is refused before the driver sees it.
        let load = |bytes: &[u8], ordinal| unsafe { device.load("small", bytes, ordinal) };
        let bytes = entry("small-vulkan-g0", 0);
        refused(
            load(&entry("small-cuda-g0", 0), 0),
            InvalidExecutable,
            "cuda code",
        );
        refused(load(&bytes, 1), OutOfRange, "no export 1");

        let changed = |from: &[u32], to: &[u32]| {
            let (mut bytes, from) = (bytes.clone(), cast_slice::<_, u8>(from));
            let at = bytes
                .windows(from.len())
                .position(|window| window == from)
                .unwrap();
            bytes[at..][..from.len()].copy_from_slice(cast_slice(to));
            load(&bytes, 0)
        };
        // `OpCapability Matrix`, `LocalSize 64 1 1`, and the header's magic number and version.
        refused(
            changed(&[0x2_0011, 0], &[0x2_0011, 6]),
            Unsupported,
            "capability Kernel",
        );
        refused(
            changed(&[17, 64, 1, 1], &[17, 64, 64, 64]),
            Unsupported,
            "262144 threads",
        );
        refused(
            changed(&[0x0723_0203, 0x1_0000], &[0x0723_0203, 0x2_0000]),
            Unsupported,
            "SPIR-V 2.0",
        );

        let axpy = load(&bytes, 0).unwrap();
        let buffer = device.buffer(&[0; 16]).unwrap();
        let run = |workgroups, bindings: &[_], constants: &[_]| {
            let dispatch = Dispatch::new(&axpy, workgroups)
                .bindings(bindings)
                .constants(constants);
            // SAFETY: each of these is refused.
            unsafe { device.run(&[dispatch], 1) }
        };
        let four = &[4, 0, 4, 0];
        refused(
            run([1; 3], &[&buffer; 2], four),
            InvalidArgument,
            "3 bindings, not 2",
        );
        refused(
            run([1; 3], &[&buffer; 3], &[4]),
            InvalidArgument,
            "4 constants, not 1",
        );
        refused(
            run([1, 1, u32::MAX], &[&buffer; 3], four),
            InvalidArgument,
            "in z",
        );
    }));
}
