//! `run::cuda`. The stand-in runs no PTX: it imitates `axpy`, which shows that arguments arrive.

use bytemuck::{cast_slice, cast_slice_mut};
use kernelscope::executable::Module;
use kernelscope::run::cuda::{Device, Dispatch};
use kernelscope::run::{Error, ErrorKind};
use kernelscope::{Options, Profiler};

use crate::install::without_driver;
use crate::rig::{HAS_TRACY, calls, with_stand_in};

const AXPY: &str = "axpy_dispatch_0_elementwise_D_f32";

fn executable(fixture: &str) -> Vec<u8> {
    let path = format!(
        "{}/tests/fixtures/{fixture}.vmfb",
        env!("CARGO_MANIFEST_DIR")
    );
    Module::open(path).unwrap().entries()[0].bytes().to_vec()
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
fn addresses_then_constants_reach_the_kernel_and_zones_have_its_source() {
    let run = with_stand_in().run(|| {
        let device = Device::open(kernelscope::global(), 1).unwrap();
        let axpy = device
            .load("small", &executable("small-cuda-g3"), 0)
            .unwrap();
        let mut values: Vec<_> = (0..100).map(|n| n as f32).collect();
        let [a, b] = [(); 2].map(|()| device.buffer(cast_slice(&values)).unwrap());
        let bindings = [&a, &b, &b];
        let dispatch = Dispatch::new(&axpy, [4, 1, 1])
            .bindings(&bindings)
            .constants(&[100, 0, 100, 0]);
        // SAFETY: each binding holds 100 floats.
        unsafe { device.run(&[dispatch], 3) }.unwrap();
        b.read(cast_slice_mut(&mut values)).unwrap();
        assert!(values.into_iter().eq((0..100).map(|n| 7.0 * n as f32)));
        drop((a, b, axpy));
        assert_eq!((calls(c"cuMemFree"), calls(c"cuModuleUnload")), (2, 1));
    });
    let zones = run.capture.gpu_zones_of(AXPY);
    assert_eq!(zones.len(), 3);
    assert_eq!(
        run.capture.gpu_tracks[0].name,
        "CUDA 1 stream 0 (kernelscope stand-in)"
    );
    assert!(zones[0].file.ends_with(".mlir"), "{zones:?}");
    if HAS_TRACY {
        assert!(run.capture.source_line(zones[0]).unwrap().contains(AXPY));
    }
}

#[test]
fn wrong_calls_and_faults_are_named() {
    with_stand_in().without_server().run(|| {
        use ErrorKind::{InvalidArgument, InvalidExecutable, NoDevice, OutOfRange, Unsupported};
        let profiler = kernelscope::global();
        refused(Device::open(profiler, 2), NoDevice, "no CUDA device 2");
        let counting = Profiler::new(Options::new().counters("invocations")).unwrap();
        refused(Device::open(&counting, 0), Unsupported, "invocations");

        let [device, other] = [0, 1].map(|ordinal| Device::open(profiler, ordinal).unwrap());
        let load = |fixture, ordinal| device.load("small", &executable(fixture), ordinal);
        refused(load("small-hip-g3", 0), InvalidExecutable, "hip code");
        refused(load("small-cuda-g0", 2), OutOfRange, "no export 2");
        refused(device.buffer(&[]), InvalidArgument, "empty");

        let axpy = load("small-cuda-g0", 0).unwrap();
        let [own, foreign] = [&device, &other].map(|device| device.buffer(&[0; 16]).unwrap());
        refused(own.read(&mut [0; 17]), InvalidArgument, "17 bytes");
        let run = |workgroups, bindings: &[_], constants: &[_]| {
            let dispatch = Dispatch::new(&axpy, workgroups)
                .bindings(bindings)
                .constants(constants);
            // SAFETY: the stand-in checks each address.
            unsafe { device.run(&[dispatch], 1) }
        };
        let (one, four) = ([1, 1, 1], &[4, 0, 4, 0]);
        refused(
            run(one, &[&own; 2], four),
            InvalidArgument,
            "3 bindings, not 2",
        );
        refused(
            run(one, &[&own; 3], &[]),
            InvalidArgument,
            "4 constants, not 0",
        );
        refused(
            run(one, &[&foreign; 3], four),
            InvalidArgument,
            "another device",
        );
        refused(
            run([1, 65_536, 1], &[&own; 3], four),
            InvalidArgument,
            "in y",
        );
        run([0, 1, 1], &[&own; 3], four).unwrap();
        refused(
            run(one, &[&own; 3], &[5, 0, 5, 0]),
            ErrorKind::Device,
            "outside its bindings",
        );
    });
}

#[test]
fn code_for_a_newer_gpu_is_a_clear_error() {
    with_stand_in()
        .without_server()
        .env("STAND_IN_COMPUTE_MAJOR", "7")
        .run(|| {
            let device = Device::open(kernelscope::global(), 0).unwrap();
            let loaded = device.load("small", &executable("small-cuda-g0"), 0);
            refused(
                loaded,
                ErrorKind::Unsupported,
                "(sm_70) cannot run this code",
            );
        });
}

#[test]
fn no_driver_is_an_error_and_not_a_panic() {
    without_driver().without_server().run(|| {
        refused(
            Device::open(kernelscope::global(), 0),
            ErrorKind::NoDevice,
            "no CUDA driver",
        );
    });
}

#[test]
fn a_driver_with_no_device_is_an_error() {
    with_stand_in()
        .without_server()
        .env("CUDA_VISIBLE_DEVICES", "")
        .run(|| {
            refused(
                Device::open(kernelscope::global(), 0),
                ErrorKind::NoDevice,
                "CUDA_ERROR_NO_DEVICE",
            );
        });
}
